//! Makes things go wrong in the scripted world, and keeps its own account of what was proved.

use std::{
    collections::{BTreeMap, BTreeSet},
    str::FromStr,
};

use crate::model::{
    base::{
        digest::Sealed,
        ids::{DiffHash, Digest, ExampleId, TaskId, TreeId},
        time::Time,
    },
    campaign::{
        apply::open,
        blocker::Blocker,
        event::{Author, Event, Origin},
        job::Job,
        scripted_world::ScriptedWorld,
        state::Campaign,
        task::Blocked,
    },
    evidence::{
        agent_run::AgentRun,
        approval::{ApprovalMethod, Ask, Person},
        attestation::Landing,
        deviation::Declaration,
        exam::{ExampleOutcome, RulingOutcome},
        fault::{Fault, FaultKind},
        finding::Issue,
        gate_result::Outcome,
        review::{RaisedFinding, Review},
    },
    terms::{
        budget::{Budget, Clock},
        gate::Gate,
        plan::{Plan, TaskSpec},
        policy::{GOAL_TEMPLATE, Policy, ReviewPolicy},
        role::Role,
        severity::Severity,
        spend::Usage,
    },
};

/// No task has this path in its scope.
const PATH_OUT_OF_SCOPE: &str = "elsewhere";

/// Nor has any task this one, which implementers declare or ask for.
const DECLARED_PATH: &str = "declared";

/// The test that fails whenever the gate does.
pub const FAILING_TEST: &str = "adds";

/// A campaign that takes more jobs than this is taken to be in a loop.
const MAX_JOBS: usize = 1000;

/// How a job turns out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobOutcome {
    Good,
    /// The job runs to its end, and shows something wrong with the work.
    Bad,
    /// An implementer goes beyond the plan and says so. Any other job turns out well.
    Deviates,
    /// An implementer says that it is blocked, and asks for a path or for none. Any other job turns out well.
    Blocked {
        asks_for_scope: bool,
    },
    /// The agent's provider fails.
    Fault,
    /// The driver dies.
    Crash,
}

#[derive(Clone)]
pub struct Simulation {
    world: ScriptedWorld,
    /// Every event so far, beginning with `Opened`.
    pub log: Vec<Event>,
    pub most_jobs_at_once: usize,
    green_trees: BTreeSet<TreeId>,
    passed_diffs: BTreeSet<DiffHash>,
    /// The examples that have been written and not withdrawn, with the trees that each has passed on.
    examples: BTreeMap<(TaskId, ExampleId), BTreeSet<TreeId>>,
}

pub fn spec(name: &str, scope: &str, depends_on: &[&str]) -> TaskSpec {
    let mut spec = TaskSpec::new(name.parse().unwrap(), "Do".into(), vec!["Done".into()], vec![scope.into()]);
    spec.depends_on = depends_on.iter().map(|name| name.parse().unwrap()).collect();
    spec
}

impl Simulation {
    /// Creates a campaign with one gate, approves it, and starts its first jobs.
    pub fn approved(tasks: Vec<TaskSpec>, budget: Budget) -> Self {
        let gates = vec![Gate::new(id("gate"), vec!["true".into()])];
        let review = ReviewPolicy { examples: true, ..ReviewPolicy::default() };
        let prompts = [(GOAL_TEMPLATE.into(), String::new())].into();
        let policy = Sealed::new(Policy { gates, budget, prompts, review, ..Policy::default() });
        let mut simulation = Self {
            world: ScriptedWorld::new(open(origin(), policy.clone())),
            log: vec![Event::Opened { origin: origin(), policy: Box::new(policy) }],
            most_jobs_at_once: 0,
            green_trees: BTreeSet::new(),
            passed_diffs: BTreeSet::new(),
            examples: BTreeMap::new(),
        };

        let plan = Sealed::new(Plan { tasks, ..Plan::default() });
        simulation.record(vec![
            Event::PlanProposed { plan, author: Author::Person },
            Event::CriticSkipped { reason: "a test".into() },
        ]);
        simulation.schedule();
        simulation.play(&[]);
        assert_eq!(simulation.campaign().blocker, Some(Blocker::Approval));

        let covers = simulation.campaign().terms().unwrap();
        let approval = simulation.world.events_of_request(Ask::Approve { covers, method: ApprovalMethod::Terminal });
        simulation.record(approval);
        simulation.schedule();
        simulation
    }

    pub fn campaign(&self) -> &Campaign {
        &self.world.campaign
    }

    /// Ends jobs until none runs, and resumes after each fault. Each move chooses a running job and its outcome.
    /// When the moves are used up, every job turns out well.
    pub fn play(&mut self, moves: &[(usize, JobOutcome)]) {
        self.play_only(moves);
        self.play_only(&[(0, JobOutcome::Good); MAX_JOBS]);
        assert!(self.campaign().running.is_empty(), "the campaign does not end");
    }

    /// Plays as `play` does, and leaves the jobs running when the moves are used up.
    pub fn play_only(&mut self, moves: &[(usize, JobOutcome)]) {
        for &(choice, outcome) in moves {
            let running = &self.campaign().running;
            if running.is_empty() {
                return;
            }
            let job = running[choice % running.len()].clone();
            self.end_job(job, outcome);
            self.schedule();

            let campaign = self.campaign();
            if campaign.running.is_empty() && matches!(campaign.blocker, Some(Blocker::Fault { .. })) {
                self.record(vec![Event::Resumed]);
                self.schedule();
            }
        }
    }

    pub fn end_job(&mut self, job: Job, outcome: JobOutcome) {
        let mut events = match outcome {
            JobOutcome::Good => self.events_of_success(&job),
            JobOutcome::Bad => self.events_of_failure(&job),
            JobOutcome::Deviates | JobOutcome::Blocked { .. } => {
                self.events_of_success(&job).into_iter().map(|event| with_a_report(event, outcome)).collect()
            }
            JobOutcome::Fault => {
                vec![Event::Faulted { job: job.clone(), fault: Fault::new(FaultKind::Provider, "down") }]
            }
            JobOutcome::Crash => vec![Event::Resumed],
        };
        events.push(Event::Ended { job });
        for event in &events {
            self.account_for(event);
        }
        self.record(events);
    }

    fn events_of_success(&mut self, job: &Job) -> Vec<Event> {
        let mut events = Vec::new();
        if job.runs_an_agent() {
            events.push(Event::AgentRan { run: run_that_costs_a_dollar() });
        }
        events.extend(self.world.events_of_success(job).unwrap());
        events
    }

    fn events_of_failure(&mut self, job: &Job) -> Vec<Event> {
        let mut events = self.events_of_success(job);
        // Examples that fail on the tip are not filed.
        if events.iter().any(|event| matches!(event, Event::ExamplesRan { runs, .. } if !runs.is_empty())) {
            events.retain(|event| !matches!(event, Event::ExamplesPublished { .. }));
        }
        let mut events: Vec<Event> = events.into_iter().map(spoiled).collect();
        if let Some(Event::GatesRan { task: Some(id), results }) = events.first() {
            let campaign = self.campaign();
            events.extend(campaign.events_for_failures(Some(&campaign.tasks[id]), results));
        }
        events
    }

    /// Notes what an event proves, and holds a landing against those notes. This does not rely on `accept`.
    fn account_for(&mut self, event: &Event) {
        match event {
            Event::GatesRan { results, .. } => {
                for result in results.iter().filter(|result| result.outcome == Outcome::Passed) {
                    self.green_trees.insert(result.tree.clone());
                }
            }
            Event::Reviewed { review } if review.findings.is_empty() => {
                self.passed_diffs.insert(review.diff_hash.clone());
            }
            Event::ExamplesWritten { task, exam } => {
                // A task that is sent back or restated starts again with no examples.
                if self.campaign().tasks[task].exam.is_none() {
                    self.examples.retain(|(owner, _), _| owner != task);
                }
                for entry in &exam.entries {
                    self.examples.insert((task.clone(), entry.id.clone()), BTreeSet::new());
                }
            }
            Event::ExamplesRan { task, runs } => {
                for run in runs.iter().filter(|run| run.outcome == ExampleOutcome::Passed) {
                    self.examples.get_mut(&(task.clone(), run.example.clone())).unwrap().insert(run.tree.clone());
                }
            }
            Event::ExamplesSettled { task, rulings } => {
                for ruling in rulings.iter().filter(|ruling| ruling.outcome != RulingOutcome::Upheld) {
                    self.examples.remove(&(task.clone(), ruling.example.clone()));
                }
            }
            // A waiver may lift any of what is asserted there.
            Event::Landed { task, landing, .. } if self.campaign().waivers.is_empty() => {
                self.assert_fit_to_land(task, landing)
            }
            _ => {}
        }
    }

    fn assert_fit_to_land(&self, id: &TaskId, landing: &Landing) {
        assert!(self.green_trees.contains(&landing.tree), "{id} lands a tree that no gate passed");
        assert!(self.passed_diffs.contains(&landing.diff_hash), "{id} lands a diff that no review passed");

        let tasks = &self.campaign().tasks;
        assert!(tasks[id].exam.is_some(), "{id} lands before its examiner has replied");
        for ((task, example), trees) in &self.examples {
            assert!(task != id || trees.contains(&landing.tree), "{id} lands a tree that {example} has not passed on");
        }
        let diff = &tasks[id].work.as_ref().unwrap().candidate.diff;
        assert_ne!(diff.changes[0].path, PATH_OUT_OF_SCOPE, "{id} lands a change outside its scope");
        for dependency in &tasks[id].spec.depends_on {
            assert!(tasks[dependency].is_landed(), "{id} lands before {dependency}");
        }
    }

    pub fn every_example_has_passed_on_the_tip(&self) -> bool {
        self.examples.values().all(|trees| trees.contains(self.campaign().tip_tree()))
    }

    /// Records what a person asks for, and lets the campaign go on if it still can.
    pub fn request(&mut self, asks: Vec<Ask>) {
        for ask in asks {
            let mut events = self.world.events_of_request(ask);
            events.truncate(1);
            self.record(events);
        }
        if self.campaign().state.is_unfinished() {
            self.record(vec![Event::Resumed]);
            self.schedule();
        }
    }

    /// Records a request while the jobs under way go on. With none, it is as `request`.
    pub fn request_of_the_driver(&mut self, ask: Ask) {
        if self.campaign().running.is_empty() {
            return self.request(vec![ask]);
        }
        let mut events = self.world.events_of_request(ask);
        events.truncate(1);
        self.record(events);
        self.schedule();
    }

    pub fn record(&mut self, events: Vec<Event>) {
        self.world.record(&events).unwrap();
        self.log.extend(events);
    }

    /// The scheduler only starts jobs and never ends one, so the most run at once when it is done.
    pub fn schedule(&mut self) {
        let events = self.world.schedule(Clock::default()).unwrap();
        self.log.extend(events);
        let on_tracks = self.campaign().running.iter().filter(|job| !matches!(job, Job::Examine(_)));
        self.most_jobs_at_once = self.most_jobs_at_once.max(on_tracks.count());
    }
}

fn with_a_report(mut event: Event, outcome: JobOutcome) -> Event {
    let Event::Attempted { attempt, candidate, .. } = &mut event else { return event };
    if let JobOutcome::Blocked { asks_for_scope } = outcome {
        let needs_scope = if asks_for_scope { vec![DECLARED_PATH.into()] } else { Vec::new() };
        attempt.report.blocked = Some(Blocked { reason: "it cannot".into(), needs_scope, resume_when: None });
    } else {
        candidate.diff.changes[0].path = DECLARED_PATH.into();
        attempt.report.deviations = vec![Declaration { path: DECLARED_PATH.into(), reason: "it must".into() }];
    }
    event
}

/// Turns the event of a success into that of a failure. The gates on the tip stay green, and a landing cannot fail.
fn spoiled(mut event: Event) -> Event {
    match &mut event {
        Event::Attempted { candidate, .. } => candidate.diff.changes[0].path = PATH_OUT_OF_SCOPE.into(),
        Event::GatesRan { task: Some(_), results } => {
            results[0].outcome = Outcome::Failed;
            results[0].failures.count = 1;
            results[0].failures.names = vec![FAILING_TEST.into()];
        }
        Event::ExamplesRan { runs, .. } if !runs.is_empty() => runs[0].outcome = ExampleOutcome::Failed,
        Event::ExamplesSettled { rulings, .. } => rulings[0].outcome = RulingOutcome::Withdrawn,
        Event::Reviewed { review } => raise_a_blocking_finding(review),
        Event::Replayed { task, .. } => return Event::Conflicted { task: task.clone(), paths: vec!["file".into()] },
        _ => {}
    }
    event
}

fn raise_a_blocking_finding(review: &mut Review) {
    let issue = Issue {
        severity: Severity::P1,
        category: String::new(),
        path: None,
        line: None,
        problem: format!("a problem that only review {} sees", review.id),
        evidence: String::new(),
        fix: String::new(),
    };
    let id = issue.id_on(&review.diff_hash);
    review.upheld.push(id.clone());
    review.findings.push(RaisedFinding { id, issue });
}

fn id<T: FromStr<Err = String>>(name: &str) -> T {
    Digest::of(name).parse().unwrap()
}

fn origin() -> Origin {
    Origin {
        id: id("campaign"),
        goal: "Goal".into(),
        draft: None,
        issue: None,
        base: id("base"),
        base_tree: id("tree"),
        dirty_base: false,
        target: Some("main".into()),
        opened_by: Person { name: "Test User".into(), email: "test@example.invalid".into() },
        opened_at: Time::default(),
        opened_in: id("clone"),
    }
}

fn run_that_costs_a_dollar() -> AgentRun {
    AgentRun {
        id: id("run"),
        role: Role::Planner,
        task: None,
        attempt: 1,
        profile: id("profile"),
        model: None,
        prompt: id("prompt"),
        output: id("output"),
        ending: String::new(),
        duration_ms: 1,
        usage: Usage { input_tokens: 1, output_tokens: 1, cost_usd: Some(1.0), ..Usage::default() },
        sandboxed: false,
        fault: None,
        continued: None,
    }
}
