//! Walks a plan through the real scheduler, with a script in place of every agent and gate. Nothing is run or stored.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    apply::{Illegal, apply},
    blocker::Blocker,
    event::{Event, Job},
    extension::Draft,
    milestone::Acceptance,
    next::{next, roles},
    state::{Campaign, CampaignState},
    task::{Attempt, ImplementerReport},
};
use crate::model::{
    base::{
        diff::{Candidate, Change, ChangeKind, Diff},
        ids::{Digest, TaskId, TreeId},
        scope::{Scope, sample},
        text::join,
    },
    evidence::{
        answer::{Answer, CriterionAnswer, Verdict},
        approval::{ApprovalMethod, Ask, Request},
        attestation::Landing,
        gate_result::{GateResult, Outcome},
        review::{Review, ReviewMetadata, Reviewer},
    },
    terms::{budget::Clock, criterion::Criterion, gate::Gate, plan::TaskSpec, protocol::Protocol, role::Role},
};

const SCRIPTED: &str = "scripted";

#[derive(Default, Serialize, JsonSchema)]
pub struct Rehearsal {
    /// Whether it came to `ready`.
    pub ready: bool,
    /// What happened, in order. The jobs of one line ran side by side.
    pub steps: Vec<String>,
    /// Where a real run would wait for a person.
    pub needs_a_person: Vec<String>,
    /// The agent runs that it took, with nothing going wrong and one task for each milestone.
    pub agent_runs: usize,
    pub blocker: Option<Blocker>,
}

struct Script {
    campaign: Campaign,
    rehearsal: Rehearsal,
    ids: u64,
}

/// Takes a campaign that has its plan, and that was never stored.
pub fn rehearse(campaign: Campaign, clock: Clock) -> Result<Rehearsal, Illegal> {
    let mut script = Script { campaign, rehearsal: Rehearsal::default(), ids: 0 };
    while script.advance(clock)? {}
    let Campaign { state, blocker, .. } = script.campaign;
    Ok(Rehearsal { ready: state == CampaignState::Ready, blocker, ..script.rehearsal })
}

impl Script {
    fn record(&mut self, event: Event) -> Result<(), Illegal> {
        match &event {
            Event::Parked { .. } => self.rehearsal.needs_a_person.extend(event.narrate()),
            Event::MilestoneOpened { .. } => self.rehearsal.steps.extend(event.narrate()),
            _ => {}
        }
        apply(&mut self.campaign, &event)
    }

    /// Says whether there is more to do.
    fn advance(&mut self, clock: Clock) -> Result<bool, Illegal> {
        while let events @ [_, ..] = &next(&self.campaign, clock)[..] {
            events.iter().try_for_each(|event| self.record(event.clone()))?;
        }
        let jobs = self.campaign.running.clone();
        if jobs.is_empty() {
            return self.stand_in_for_a_person();
        }
        self.rehearsal.steps.push(join(&jobs));
        for job in jobs {
            self.rehearsal.agent_runs += roles(&self.campaign, &job).len();
            self.play(job.clone())?
                .into_iter()
                .chain([Event::Ended { job }])
                .try_for_each(|event| self.record(event))?;
        }
        Ok(true)
    }

    fn stand_in_for_a_person(&mut self) -> Result<bool, Illegal> {
        let reserved = self.campaign.ordered_tasks().find(|task| matches!(task.parked, Some(Blocker::Reserved { .. })));
        let ask = match (reserved, self.campaign.terms()) {
            (Some(task), _) => Ask::Reconcile { task: task.spec.id.clone() },
            (None, Some(covers)) if self.campaign.blocker == Some(Blocker::Approval) => {
                Ask::Approve { covers, method: ApprovalMethod::Terminal }
            }
            _ => return Ok(false),
        };
        let request =
            Request { id: self.id(), by: self.campaign.origin.opened_by.clone(), at: self.campaign.updated_at, ask };
        [Event::Requested { request }, Event::Resumed]
            .into_iter()
            .try_for_each(|event| self.record(event))
            .map(|()| true)
    }

    fn id<T: FromStr<Err = String>>(&mut self) -> T {
        self.ids += 1;
        Digest::of(self.ids.to_be_bytes()).parse().expect("a digest is a valid id of any kind")
    }

    fn play(&mut self, job: Job) -> Result<Vec<Event>, Illegal> {
        let campaign = &self.campaign.clone();
        let offered = |id: &TaskId| campaign.tasks[id].work.clone().ok_or("no work is on offer");
        let event = match job {
            Job::Baseline => {
                Event::GatesRan { task: None, results: passes(campaign, campaign.tip_gates_due(), campaign.tip_tree()) }
            }
            Job::Scan => return Err("a scan cannot be rehearsed".into()),
            Job::Plan => self.draft()?,
            Job::Critique => Event::PlanCritiqued { answer: answer(Vec::new()) },
            Job::Implement(task) => self.attempt(task),
            Job::Gate(id) => {
                let results = passes(campaign, campaign.gates_of(&campaign.tasks[&id]), &offered(&id)?.candidate.tree);
                return Ok(vec![
                    Event::GatesRan { task: Some(id.clone()), results },
                    Event::Inspected { task: id, flags: Vec::new() },
                ]);
            }
            Job::Review(id) => self.review(Role::Reviewer, Some(&id), &offered(&id)?.candidate, Vec::new()),
            Job::Replay(task) => Event::Replayed { candidate: self.candidate(offered(&task)?.candidate.diff), task },
            Job::Land(task) => self.land(task)?,
            Job::Audit => {
                let change = campaign.milestone_change().or(campaign.whole.clone()).ok_or("nothing has landed")?;
                self.review(Role::Auditor, None, &change, Vec::new())
            }
            Job::Assess | Job::Bundle => {
                let ((milestone, _), plan) =
                    campaign.open_milestone().zip(campaign.plan.as_deref()).ok_or("no milestone")?;
                match (job, campaign.milestone_change()) {
                    (Job::Assess, Some(change)) => {
                        self.review(Role::Reviewer, None, &change, plan.criteria_of(milestone))
                    }
                    _ => Event::MilestoneAccepted {
                        milestone: milestone.id.clone(),
                        acceptance: Acceptance { bundle: self.id(), through_step: 0 },
                    },
                }
            }
        };
        Ok(vec![event])
    }

    /// One task does all of a milestone.
    fn draft(&self) -> Result<Event, Illegal> {
        let (milestone, _) = self.campaign.open_milestone().ok_or("only a milestone's planning can be rehearsed")?;
        let (approved_scope, objective) = (self.campaign.approved_scope(Some(milestone)), milestone.objective.clone());
        let spec = TaskSpec::new(milestone.id.parse()?, objective, milestone.acceptance.clone(), approved_scope.scope);
        let tasks = vec![TaskSpec { fixes: milestone.fixes.clone(), effects: approved_scope.effects, ..spec }];
        Ok(Event::Drafted { draft: Draft { tasks, ..Draft::default() } })
    }

    fn diff(&mut self, changes: Vec<Change>) -> Diff {
        Diff { hash: self.id(), files: changes.len(), changes }
    }

    fn candidate(&mut self, diff: Diff) -> Candidate {
        Candidate { base: self.campaign.tip().clone(), commit: self.id(), tree: self.id(), diff }
    }

    /// It changes one path in its scope, and the results if it may.
    fn attempt(&mut self, task: TaskId) -> Event {
        let state = &self.campaign.tasks[&task];
        let (patterns, number) = (&state.spec.scope, state.attempt_count() + 1);
        let results = self.campaign.protocol().map_or(&[][..], |protocol| &protocol.results);
        let narrower =
            |ours: &[String], theirs| ours.iter().find(|pattern| Scope::new(theirs).covers(pattern)).cloned();
        let path = narrower(results, patterns.as_slice())
            .or_else(|| narrower(patterns, results))
            .unwrap_or(patterns[0].clone());
        let path = if Scope::new(patterns).contains(&sample(&path)) { sample(&path) } else { path };
        let diff = self.diff(vec![Change { path, kind: ChangeKind::Added }]);
        let candidate = self.candidate(diff);
        let attempt = Attempt {
            number,
            run: self.id(),
            ending: SCRIPTED.into(),
            base: candidate.base.clone(),
            commit: candidate.commit.clone(),
            diff_hash: candidate.diff.hash.clone(),
            report: ImplementerReport::default(),
            left_ignored: Vec::new(),
            sandboxed: false,
        };
        Event::Attempted { task, attempt, candidate }
    }

    fn review(&mut self, role: Role, task: Option<&TaskId>, candidate: &Candidate, criteria: Vec<Criterion>) -> Event {
        let (model, own_prompts, prompt_digests, sandboxed, self_review, panel, first_errors) = Default::default();
        let (profile, profile_digest, template_digest) = (self.id(), self.id(), self.id());
        let reviewer = Reviewer {
            role,
            profile,
            profile_digest,
            model,
            template_digest,
            own_prompts,
            prompt_digests,
            sandboxed,
            self_review,
            panel,
            first_errors,
        };
        let (id, base_tree, campaign) = (self.id(), self.id(), self.campaign.link(task));
        let (at, footprint, branch, open, waived, confirmed) = Default::default();
        let metadata = ReviewMetadata {
            id,
            at,
            candidate,
            base_tree,
            footprint,
            branch,
            campaign,
            reviewer,
            open,
            waived,
            confirmed,
        };
        Event::Reviewed { review: Box::new(Review::new(metadata, answer(criteria))) }
    }

    fn land(&mut self, task: TaskId) -> Result<Event, Illegal> {
        let work = self.campaign.tasks[&task].work.clone().ok_or("no work is on offer")?;
        let Candidate { base: parent, commit, tree, diff: own } = work.candidate;
        let earlier = self.campaign.whole.iter().flat_map(|whole| whole.diff.changes.clone());
        let diff = self.diff(earlier.chain(own.changes.clone()).collect());
        let whole =
            Candidate { base: self.campaign.origin.base.clone(), commit: commit.clone(), tree: tree.clone(), diff };
        let landing = Landing {
            campaign: self.campaign.link(Some(&task)).ok_or("the plan is not approved")?,
            commit,
            parent,
            tree,
            diff_hash: own.hash.clone(),
            review: self.id(),
            reviewed_diff_hash: own.hash,
            sandboxed: false,
            unlocked: Vec::new(),
            protocol: self.campaign.protocol().map(Protocol::hash),
        };
        Ok(Event::Landed { task, landing, gates: work.gates, whole, since_baseline: Some(self.diff(own.changes)) })
    }
}

fn answer(criteria: Vec<Criterion>) -> Answer {
    let criteria =
        criteria.into_iter().map(|criterion| CriterionAnswer { criterion, met: true, evidence: SCRIPTED.into() });
    let (findings, resolutions, confidence, root_cause) = Default::default();
    Answer {
        verdict: Verdict::Pass,
        summary: SCRIPTED.into(),
        criteria: criteria.collect(),
        findings,
        resolutions,
        confidence,
        root_cause,
    }
}

fn passes<'g>(campaign: &Campaign, gates: impl Iterator<Item = &'g Gate>, tree: &TreeId) -> Vec<GateResult> {
    gates
        .map(|gate| GateResult::of(gate, &campaign.policy.workspace, tree, Outcome::Passed, campaign.updated_at))
        .collect()
}
