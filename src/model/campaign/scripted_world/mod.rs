//! A world in which a script stands in for the driver, the agents and the gates. Nothing is run or stored.
//!
//! The real scheduler chooses the jobs, and the script makes each one succeed. A rehearsal uses it as it is, and the
//! scheduler's tests spoil some of its events. A new kind of `Job` is taught to both in `events_of_success`.

mod examples;
mod replanning;
mod rewind;

use std::{collections::BTreeMap, str::FromStr};

use super::{
    apply::{Illegal, apply},
    event::Event,
    extension::Draft,
    job::Job,
    milestone::Acceptance,
    next::next,
    state::Campaign,
    task::{Attempt, ImplementerReport, Work},
};
use crate::model::{
    base::{
        diff::{Candidate, Change, ChangeKind, Diff, Footprint},
        ids::{CommitId, Digest, TaskId, TreeId},
        scope::{Scope, sample},
        time::Time,
    },
    evidence::{
        answer::{Answer, CriterionAnswer, CriterionOutcome, Resolution, Verdict},
        approval::{Ask, Request},
        attestation::Landing,
        example::Example,
        finding::FindingStatus,
        flag::{Flag, FlagKind},
        gate_result::{GateResult, Outcome},
        probe::Probe,
        review::{Review, ReviewMetadata, Reviewer},
    },
    terms::{budget::Clock, criterion::Criterion, gate::Gate, plan::TaskSpec, protocol::Protocol, role::Role},
};

const SCRIPTED: &str = "scripted";

/// A campaign that lives only in memory.
#[derive(Clone)]
pub struct ScriptedWorld {
    pub campaign: Campaign,
    ids: IdSource,
    /// The examples that the scripted examiner has written.
    secrets: BTreeMap<Digest, Example>,
    /// Each commit that has landed, which stands in for the repository.
    commits: BTreeMap<CommitId, rewind::LandedCommit>,
}

/// Makes up ids, each different from all before it.
#[derive(Clone, Default)]
struct IdSource {
    issued: u64,
}

impl IdSource {
    fn fresh<T: FromStr<Err = String>>(&mut self) -> T {
        self.issued += 1;
        Digest::of(self.issued.to_be_bytes()).parse().expect("a digest is a valid id of any kind")
    }
}

impl ScriptedWorld {
    pub fn new(campaign: Campaign) -> Self {
        Self { campaign, ids: IdSource::default(), secrets: BTreeMap::new(), commits: BTreeMap::new() }
    }

    pub fn record(&mut self, events: &[Event]) -> Result<(), Illegal> {
        for event in events {
            apply(&mut self.campaign, event)?;
        }
        Ok(())
    }

    /// Records the scheduler's events until it has no more, and returns them.
    pub fn schedule(&mut self, clock: Clock) -> Result<Vec<Event>, Illegal> {
        let mut recorded = Vec::new();
        loop {
            let events = next(&self.campaign, clock);
            if events.is_empty() {
                return Ok(recorded);
            }
            self.record(&events)?;
            recorded.extend(events);
        }
    }

    /// Returns the events by which the campaign's owner asks for something, and then lets the campaign go on.
    pub fn events_of_request(&mut self, ask: Ask) -> Vec<Event> {
        let by = self.campaign.origin.opened_by.clone();
        let request = Request { id: self.ids.fresh(), by, at: self.campaign.updated_at, ask };
        vec![Event::Requested { request }, Event::Resumed]
    }

    /// Returns the events that a job gives when it succeeds, without its `Ended`.
    pub fn events_of_success(&mut self, job: &Job) -> Result<Vec<Event>, Illegal> {
        let event = match job {
            Job::Baseline => {
                let results = self.passes(self.campaign.tip_gates_due(), self.campaign.tip_tree());
                Event::GatesRan { task: None, results }
            }
            Job::Scan => return Err("a scan cannot be rehearsed".into()),
            Job::Plan => match self.campaign.task_being_replanned() {
                Some(parked) => replanning::split(parked)?,
                None => self.draft_milestone()?,
            },
            Job::Critique => Event::PlanCritiqued { answer: passing_answer(Vec::new()) },
            Job::Implement(task) => self.attempt(task),
            Job::Examine(task) => self.write_example(task),
            Job::RunExamples(task) => return self.pass_examples(task),
            Job::SettleExamples(task) => self.uphold_examples(task)?,
            Job::SettleFindings(_) => return Err("a scripted implementer disputes nothing".into()),
            Job::Gate(task) => return self.pass_gates(task),
            Job::Review(task) => {
                let candidate = self.work_of(task)?.candidate;
                self.review(Role::Reviewer, Some(task), &candidate, Vec::new())
            }
            Job::Replay(task) => {
                let diff = self.work_of(task)?.candidate.diff;
                Event::Replayed { task: task.clone(), candidate: self.candidate_on_the_tip(diff) }
            }
            Job::Land(task) => return self.land(task),
            Job::Rewind => self.rewind()?,
            Job::Audit => self.audit()?,
            Job::CheckGoal => self.check_goal()?,
            Job::Assess => self.assess_milestone()?,
            Job::Probe => Event::Probed { probe: Probe::of(self.campaign.tip_tree()) },
            Job::CarryWaivers => Event::WaiversCarried { tree: self.campaign.tip_tree().clone(), waivers: Vec::new() },
            Job::Bundle => self.accept_milestone()?,
        };
        Ok(vec![event])
    }

    fn work_of(&self, task: &TaskId) -> Result<Work, Illegal> {
        Ok(self.campaign.tasks[task].work.clone().ok_or("no work is on offer")?)
    }

    fn diff(&mut self, changes: Vec<Change>) -> Diff {
        Diff { hash: self.ids.fresh(), files: changes.len(), changes }
    }

    fn candidate_on_the_tip(&mut self, diff: Diff) -> Candidate {
        Candidate { base: self.campaign.tip().clone(), commit: self.ids.fresh(), tree: self.ids.fresh(), diff }
    }

    /// Drafts one task that does all of the open milestone.
    fn draft_milestone(&self) -> Result<Event, Illegal> {
        let (milestone, _) = self.campaign.open_milestone().ok_or("only a milestone's planning can be rehearsed")?;
        let approved = self.campaign.approved_scope(Some(milestone));
        let id = milestone.id.parse()?;
        let mut spec = TaskSpec::new(id, milestone.objective.clone(), milestone.acceptance.clone(), approved.scope);
        spec.fixes = milestone.fixes.clone();
        spec.effects = approved.effects;
        Ok(Event::Drafted { draft: Draft { tasks: vec![spec], ..Draft::default() } })
    }

    /// Makes an attempt that adds one file in the task's scope.
    fn attempt(&mut self, id: &TaskId) -> Event {
        let task = &self.campaign.tasks[id];
        let number = task.attempt_count() + 1;
        let path = path_to_change(&task.spec.scope, self.campaign.protocol());
        let diff = self.diff(vec![Change { path, kind: ChangeKind::Added }]);
        let candidate = self.candidate_on_the_tip(diff);
        let attempt = Attempt {
            number,
            run: self.ids.fresh(),
            ending: SCRIPTED.into(),
            base: candidate.base.clone(),
            commit: candidate.commit.clone(),
            diff_hash: candidate.diff.hash.clone(),
            report: ImplementerReport::default(),
            left_ignored: Vec::new(),
            sandboxed: false,
        };
        Event::Attempted { task: id.clone(), attempt, candidate }
    }

    fn pass_gates(&self, id: &TaskId) -> Result<Vec<Event>, Illegal> {
        let gates = self.campaign.gates_due_on_work_of(&self.campaign.tasks[id]);
        let candidate = self.work_of(id)?.candidate;
        let results = self.passes(gates, &candidate.tree);
        let flags = self.flags_for_straying(id, &candidate.diff);
        Ok(vec![Event::GatesRan { task: Some(id.clone()), results }, Event::Inspected { task: id.clone(), flags }])
    }

    fn flags_for_straying(&self, id: &TaskId, diff: &Diff) -> Vec<Flag> {
        let limits = self.campaign.path_limits(&self.campaign.tasks[id]);
        let mut flags = Vec::new();
        for change in diff.changes.iter().filter(|change| !limits.reaches(&change.path, diff)) {
            let flag = Flag::on_diff(FlagKind::OutOfScope, &diff.hash, SCRIPTED);
            flags.push(Flag { path: Some(change.path.clone()), ..flag });
        }
        flags
    }

    fn passes<'g>(&self, gates: impl Iterator<Item = &'g Gate>, tree: &TreeId) -> Vec<GateResult> {
        let workspace = &self.campaign.policy.workspace;
        gates.map(|gate| GateResult::of(gate, workspace, tree, Outcome::Passed, self.campaign.updated_at)).collect()
    }

    /// Makes a review that passes the change, and finds every open finding fixed.
    fn review(&mut self, role: Role, task: Option<&TaskId>, candidate: &Candidate, criteria: Vec<Criterion>) -> Event {
        let reviewer = self.reviewer(role);
        let open = self.campaign.findings_to_review(task);
        let mut answer = passing_answer(criteria);
        for finding in &open {
            let id = finding.id.clone();
            answer.resolutions.push(Resolution { id, status: FindingStatus::Fixed, evidence: SCRIPTED.into() });
        }

        let metadata = ReviewMetadata {
            id: self.ids.fresh(),
            at: Time::default(),
            candidate,
            base_tree: self.ids.fresh(),
            footprint: Footprint::default(),
            branch: None,
            campaign: self.campaign.link(task),
            reviewer,
            open: &open,
            waived: &[],
            confirmed: &[],
            overruled: Vec::new(),
        };
        Event::Reviewed { review: Box::new(Review::new(metadata, answer)) }
    }

    fn reviewer(&mut self, role: Role) -> Reviewer {
        Reviewer {
            role,
            profile: self.ids.fresh(),
            profile_digest: self.ids.fresh(),
            model: None,
            template_digest: self.ids.fresh(),
            own_prompts: None,
            prompt_digests: Vec::new(),
            sandboxed: false,
            self_review: false,
            panel: None,
            first_errors: Vec::new(),
        }
    }

    fn land(&mut self, task: &TaskId) -> Result<Vec<Event>, Illegal> {
        let Work { candidate, gates, flags, .. } = self.work_of(task)?;
        let deviations = self.campaign.deferred_deviations(&self.campaign.tasks[task], &flags.unwrap_or_default());
        let mut all_changes = match &self.campaign.whole {
            Some(whole) => whole.diff.changes.clone(),
            None => Vec::new(),
        };
        all_changes.extend_from_slice(&candidate.diff.changes);
        let whole = Candidate {
            base: self.campaign.base().clone(),
            commit: candidate.commit.clone(),
            tree: candidate.tree.clone(),
            diff: self.diff(all_changes),
        };

        let commit = rewind::LandedCommit { change: candidate.clone(), whole: whole.clone() };
        self.commits.insert(candidate.commit.clone(), commit);

        let landing = Landing {
            campaign: self.campaign.link(Some(task)).ok_or("the plan is not approved")?,
            commit: candidate.commit,
            parent: candidate.base,
            tree: candidate.tree,
            diff_hash: candidate.diff.hash.clone(),
            review: self.ids.fresh(),
            reviewed_diff_hash: candidate.diff.hash,
            sandboxed: false,
            unlocked: Vec::new(),
            protocol: self.campaign.protocol().map(Protocol::hash),
        };
        let since_baseline = Some(self.diff(candidate.diff.changes));
        let exam = self.campaign.tasks[task].exam.clone();
        let publication = exam.map(|exam| self.publication(task, exam, &landing, &landing.tree));
        let mut events = vec![Event::Landed { task: task.clone(), landing, gates, whole, since_baseline, deviations }];
        events.extend(publication);
        Ok(events)
    }

    fn audit(&mut self) -> Result<Event, Illegal> {
        let change = self.campaign.milestone_change().or(self.campaign.whole.clone()).ok_or("nothing has landed")?;
        Ok(self.review(Role::Auditor, None, &change, Vec::new()))
    }

    fn check_goal(&mut self) -> Result<Event, Illegal> {
        let whole = self.campaign.whole.clone().ok_or("nothing has landed")?;
        Ok(self.review(Role::Reviewer, None, &whole, self.campaign.goal_criteria()))
    }

    fn assess_milestone(&mut self) -> Result<Event, Illegal> {
        let (milestone, _) = self.campaign.open_milestone().ok_or("no milestone")?;
        let plan = self.campaign.plan.as_deref().ok_or("no milestone")?;
        let criteria = plan.criteria_of(milestone);
        let change = self.campaign.milestone_change().ok_or("nothing has landed")?;
        Ok(self.review(Role::Reviewer, None, &change, criteria))
    }

    fn accept_milestone(&mut self) -> Result<Event, Illegal> {
        let (milestone, _) = self.campaign.open_milestone().ok_or("no milestone")?;
        let acceptance = Acceptance { bundle: self.ids.fresh(), through_step: 0 };
        Ok(Event::MilestoneAccepted { milestone: milestone.id.clone(), acceptance })
    }
}

/// Makes up a path in a task's scope. It is among a protocol's results if it can be, since a study must have some.
fn path_to_change(scope: &[String], protocol: Option<&Protocol>) -> String {
    let results: &[String] = match protocol {
        Some(protocol) => &protocol.results,
        None => &[],
    };
    let in_both = first_covered(results, scope).or_else(|| first_covered(scope, results));
    let pattern = in_both.unwrap_or(&scope[0]);

    let path = sample(pattern);
    if Scope::new(scope).contains(&path) { path } else { pattern.clone() }
}

/// Returns the first of the patterns that lies wholly inside the others.
fn first_covered<'a>(patterns: &'a [String], others: &[String]) -> Option<&'a String> {
    let others = Scope::new(others);
    patterns.iter().find(|pattern| others.covers(pattern))
}

fn passing_answer(criteria: Vec<Criterion>) -> Answer {
    let mut answers = Vec::new();
    for criterion in criteria {
        answers.push(CriterionAnswer { criterion, outcome: CriterionOutcome::Met, evidence: SCRIPTED.into() });
    }
    Answer {
        verdict: Verdict::Pass,
        summary: SCRIPTED.into(),
        criteria: answers,
        findings: Vec::new(),
        resolutions: Vec::new(),
        confidence: None,
        root_cause: None,
    }
}
