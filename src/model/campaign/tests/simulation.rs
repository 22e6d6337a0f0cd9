//! Stands in for the driver and its jobs, and keeps its own account of what was proved.

use std::{collections::BTreeSet, str::FromStr};

use serde_json::{from_value, json};

use crate::model::{
    base::{
        diff::{Candidate, Change, ChangeKind, Diff},
        digest::Sealed,
        ids::{DiffHash, Digest, TaskId, TreeId},
    },
    campaign::{
        apply::{apply, open},
        blocker::Blocker,
        event::{Author, Event, Job, Origin},
        next::next,
        state::Campaign,
    },
    evidence::{
        approval::{ApprovalMethod, Ask, Person, Request},
        attestation::Landing,
        fault::{Fault, FaultKind},
        gate_result::GateResult,
        review::{Review, ReviewMetadata},
    },
    terms::{
        budget::{Budget, Clock},
        gate::Gate,
        plan::{Plan, TaskSpec},
        policy::Policy,
    },
};

/// How a job turns out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Good,
    Bad,
    Fault,
    /// The driver dies.
    Crash,
}

pub struct Simulation {
    pub campaign: Campaign,
    pub events: Vec<Event>,
    pub most_running: usize,
    green_trees: BTreeSet<TreeId>,
    passed_diffs: BTreeSet<DiffHash>,
}

fn id<T: FromStr<Err = String>>(text: impl AsRef<[u8]>) -> T {
    Digest::of(text).parse().unwrap()
}

pub fn spec(name: &str, scope: &str, after: &[&str]) -> TaskSpec {
    let spec = TaskSpec::new(name.parse().unwrap(), "Do".into(), vec!["Done".into()], vec![scope.into()]);
    TaskSpec { depends_on: after.iter().map(|name| name.parse().unwrap()).collect(), ..spec }
}

impl Simulation {
    pub fn approved(tasks: Vec<TaskSpec>, budget: Budget) -> Self {
        let by = Person { name: "Test User".into(), email: "test@example.invalid".into() };
        let gates = vec![Gate::new(id("gate"), vec!["true".into()])];
        let policy = Sealed::new(Policy { gates, budget, ..Policy::default() });
        let origin = Origin {
            id: id("campaign"),
            goal: "Goal".into(),
            draft: None,
            base: id("base"),
            base_tree: id("tree"),
            dirty_base: false,
            target: None,
            opened_by: by.clone(),
            opened_at: Default::default(),
            opened_in: id("clone"),
        };
        let (green_trees, passed_diffs) = Default::default();
        let campaign = open(origin.clone(), policy.clone());
        let events = vec![Event::Opened { origin, policy: Box::new(policy) }];
        let mut simulation = Self { campaign, events, most_running: 0, green_trees, passed_diffs };
        let plan = Sealed::new(Plan { tasks, ..Plan::default() });
        simulation.record(Event::PlanProposed { plan, author: Author::Person });
        simulation.record(Event::CriticSkipped { reason: "a test".into() });
        simulation.schedule();
        simulation.play(&[]);
        assert_eq!(simulation.campaign.blocker, Some(Blocker::Approval));
        let ask = Ask::Approve { covers: simulation.campaign.terms().unwrap(), method: ApprovalMethod::Terminal };
        simulation.record(Event::Requested { request: Request { id: id("yes"), by, at: Default::default(), ask } });
        simulation.record(Event::Resumed);
        simulation.schedule();
        simulation
    }

    /// Ends running jobs in the given order with the given fates, and the rest well, resuming after each fault.
    pub fn play(&mut self, fates: &[(usize, Fate)]) {
        for (choice, fate) in fates.iter().copied().chain(std::iter::repeat_n((0, Fate::Good), 1000)) {
            let running = &self.campaign.running;
            let Some(job) = running.get(choice % running.len().max(1)).cloned() else { return };
            let event = match fate {
                Fate::Crash => Event::Resumed,
                Fate::Fault => Event::Faulted { job: job.clone(), fault: Fault::new(FaultKind::Provider, "down") },
                _ => self.outcome(&job, fate == Fate::Good),
            };
            self.record(event);
            self.record(Event::Ended { job });
            self.schedule();
            if self.campaign.running.is_empty() && matches!(self.campaign.blocker, Some(Blocker::Fault { .. })) {
                self.record(Event::Resumed);
                self.schedule();
            }
        }
        panic!("the campaign does not end");
    }

    fn record(&mut self, event: Event) {
        apply(&mut self.campaign, &event).unwrap();
        self.events.push(event);
        self.most_running = self.most_running.max(self.campaign.running.len());
    }

    fn schedule(&mut self) {
        while let events @ [_, ..] = &next(&self.campaign, Clock::default())[..] {
            events.iter().for_each(|event| self.record(event.clone()));
        }
    }

    fn fresh<T: FromStr<Err = String>>(&self) -> T {
        id(self.events.len().to_string())
    }

    fn candidate(&self, path: &str) -> Candidate {
        let diff =
            Diff { hash: self.fresh(), files: 1, changes: vec![Change { path: path.into(), kind: ChangeKind::Added }] };
        Candidate { base: self.campaign.tip().clone(), commit: self.fresh(), tree: self.fresh(), diff }
    }

    fn offered(&self, task: &TaskId) -> Candidate {
        self.campaign.tasks[task].work.clone().unwrap().candidate
    }

    fn outcome(&mut self, job: &Job, good: bool) -> Event {
        if job.runs_an_agent() {
            let usage = json!({ "input_tokens": 1, "cached_tokens": 0, "cache_creation_tokens": 0, "output_tokens": 1, "cost_usd": 1.0 });
            let run = json!({ "id": "r", "role": "planner", "attempt": 1, "profile": "p", "prompt": id::<Digest>(""),
                "output": id::<Digest>(""), "ending": "", "duration_ms": 1, "usage": usage });
            self.record(Event::AgentRan { run: from_value(run).unwrap() });
        }
        match job.clone() {
            Job::Scan | Job::Plan | Job::Critique | Job::Assess | Job::Bundle => unreachable!("the plan is given"),
            Job::Baseline => Event::GatesRan { task: None, results: self.gate(self.campaign.tip_tree().clone(), true) },
            Job::Implement(task) => {
                let candidate =
                    self.candidate(if good { &self.campaign.tasks[&task].spec.scope[0] } else { "elsewhere" });
                let attempt = json!({ "number": 1, "run": "r", "ending": "", "base": candidate.base, "commit": candidate.commit,
                    "diff_hash": candidate.diff.hash, "assumptions": [], "left_ignored": [] });
                Event::Attempted { task, attempt: from_value(attempt).unwrap(), candidate }
            }
            Job::Gate(task) => {
                self.record(Event::Inspected { task: task.clone(), flags: Vec::new() });
                Event::GatesRan { results: self.gate(self.offered(&task).tree, good), task: Some(task) }
            }
            Job::Review(task) => self.review(Some(&task), &self.offered(&task), good),
            Job::Audit => self.review(None, &self.campaign.whole.clone().unwrap(), good),
            Job::Replay(task) if good => {
                Event::Replayed { candidate: Candidate { diff: self.offered(&task).diff, ..self.candidate("") }, task }
            }
            Job::Replay(task) => Event::Conflicted { task, paths: vec!["file".into()] },
            Job::Land(task) => self.land(task),
        }
    }

    fn gate(&mut self, tree: TreeId, good: bool) -> Vec<GateResult> {
        let Policy { gates, workspace, .. } = &self.campaign.policy;
        let result = json!({ "gate": gates[0].name, "command": "", "definition": gates[0].definition(workspace), "tree": tree,
            "outcome": if good { "passed" } else { "failed" }, "detail": "", "excerpt": "", "at": self.campaign.updated_at, "duration_ms": 1 });
        self.green_trees.extend(good.then_some(tree));
        vec![from_value(result).unwrap()]
    }

    fn review(&mut self, task: Option<&TaskId>, candidate: &Candidate, good: bool) -> Event {
        let (open, digest) = (self.campaign.open_findings(task), self.fresh::<Digest>());
        let fixed = open.iter().map(|finding| json!({ "id": finding.id, "status": "fixed", "evidence": "" }));
        let flaw = json!({ "severity": "P1", "category": "", "problem": digest, "evidence": "", "fix": "" });
        let answer = json!({ "verdict": "pass", "summary": "", "criteria": [], "findings": Vec::from_iter((!good).then_some(flaw)),
            "resolutions": Vec::from_iter(fixed) });
        let reviewer = json!({ "role": "reviewer", "profile": "p", "profile_digest": digest, "template_digest": digest, "prompt_digests": [] });
        let (campaign, reviewer) = (self.campaign.link(task), from_value(reviewer).unwrap());
        let metadata = ReviewMetadata {
            id: self.fresh(),
            at: Default::default(),
            candidate,
            base_tree: self.fresh(),
            footprint: Default::default(),
            branch: None,
            campaign,
            reviewer,
            open: &open,
            waived: &[],
            confirmed: &[],
        };
        let review = Box::new(Review::new(metadata, from_value(answer).unwrap()));
        self.passed_diffs.extend(good.then(|| candidate.diff.hash.clone()));
        Event::Reviewed { review }
    }

    fn land(&self, task: TaskId) -> Event {
        let (Candidate { base, tree, diff, .. }, state) = (self.offered(&task), &self.campaign.tasks[&task]);
        assert!(self.green_trees.contains(&tree) && self.passed_diffs.contains(&diff.hash));
        assert!(
            diff.changes[0].path != "elsewhere"
                && state.spec.depends_on.iter().all(|id| self.campaign.tasks[id].is_landed())
        );
        let whole = Candidate { base: self.campaign.origin.base.clone(), tree: tree.clone(), ..self.candidate("") };
        let landing = Landing {
            campaign: self.campaign.link(Some(&task)).unwrap(),
            commit: whole.commit.clone(),
            parent: base,
            tree,
            review: self.fresh(),
            reviewed_diff_hash: diff.hash.clone(),
            diff_hash: diff.hash,
            sandboxed: false,
            unlocked: Vec::new(),
            protocol: None,
        };
        Event::Landed { gates: state.work.clone().unwrap().gates, task, landing, whole, since_baseline: None }
    }
}
