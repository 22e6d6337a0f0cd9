//! When a parked task goes back to the planner, what may take its place, and the question that a smaller task raises.

use proptest::{collection::vec, prelude::*};

use super::{
    any_outcome, replayed_from, seeded_cases,
    simulation::{JobOutcome, Simulation, spec},
    tasks_of,
};
use crate::model::{
    base::{
        digest::Sealed,
        ids::{Digest, TaskId},
    },
    campaign::{
        blocker::Blocker,
        event::{Author, Event},
        extension::{Cause, Draft, ItemAnswer},
        job::Job,
        questions::YesOrNo,
        state::CampaignState,
        task::Task,
    },
    evidence::{
        accept::Reason,
        approval::{ApprovalMethod, Ask, Request},
        fault::{Fault, FaultKind},
    },
    terms::{
        budget::{Budget, Resource},
        gate::Gate,
        plan::{Plan, Sensitive, TaskSpec},
        policy::REPLANNING_TEMPLATE,
    },
};

fn id(name: &str) -> TaskId {
    name.parse().unwrap()
}

fn task<'a>(simulation: &'a Simulation, name: &str) -> &'a Task {
    &simulation.campaign().tasks[&id(name)]
}

fn ask(simulation: &mut Simulation, ask: Ask) {
    let campaign = simulation.campaign();
    let request = Request {
        id: Digest::of(simulation.log.len().to_string()).parse().unwrap(),
        by: campaign.origin.opened_by.clone(),
        at: campaign.updated_at,
        ask,
    };
    simulation.record(vec![Event::Requested { request }, Event::Resumed]);
}

fn approve(simulation: &mut Simulation) {
    let covers = simulation.campaign().terms().unwrap();
    ask(simulation, Ask::Approve { covers, method: ApprovalMethod::Terminal });
}

/// Returns an approved campaign that has the prompt for replanning, and in which nothing runs yet.
fn approved(tasks: Vec<TaskSpec>, budget: Budget) -> Simulation {
    let mut simulation = Simulation::approved(tasks, budget);
    let mut policy = simulation.campaign().policy.clone();
    policy.prompts.insert(REPLANNING_TEMPLATE.into(), String::new());
    simulation.record(vec![Event::PolicyChanged { policy: Box::new(Sealed::new(policy)) }]);
    approve(&mut simulation);
    simulation
}

fn stalled() -> Blocker {
    Blocker::Stalled { reasons: Vec::new() }
}

fn park(simulation: &mut Simulation, name: &str, blocker: Blocker) {
    simulation.record(vec![Event::Parked { task: id(name), blocker }]);
    simulation.schedule();
}

/// Returns a campaign whose planner is at work on `a`, which `b` waits for.
fn with_a_parked() -> Simulation {
    let mut simulation = approved(vec![spec("a", "src/**", &[]), spec("b", "b", &["a"])], Budget::default());
    park(&mut simulation, "a", stalled());
    assert_eq!(simulation.campaign().running, [Job::Plan]);
    simulation
}

fn draft_of(tasks: Vec<TaskSpec>) -> Draft {
    let answer = ItemAnswer { id: "a".into(), answer: "It was too much".into(), task: None, outcome: None };
    Draft { tasks, answers: vec![answer], decisions: Vec::new() }
}

fn problems_of(simulation: &Simulation, tasks: Vec<TaskSpec>) -> Vec<String> {
    let campaign = simulation.campaign();
    campaign.draft_problems(campaign.extension.as_ref().unwrap(), &draft_of(tasks))
}

/// Has the planner give these tasks and the critic pass them. Nothing runs afterwards.
fn replan(simulation: &mut Simulation, tasks: Vec<TaskSpec>) {
    assert_eq!(problems_of(simulation, tasks.clone()), [""; 0]);
    simulation.record(vec![Event::Drafted { draft: draft_of(tasks) }, Event::Ended { job: Job::Plan }]);
    simulation.schedule();
    simulation.end_job(Job::Critique, JobOutcome::Good);
    simulation.schedule();
    simulation.record(vec![Event::Resumed]);
}

fn finish(simulation: &mut Simulation) {
    simulation.schedule();
    simulation.play(&[]);
}

fn restated(criteria: &[&str]) -> TaskSpec {
    let acceptance = criteria.iter().map(ToString::to_string).collect();
    TaskSpec { objective: "Do it another way".into(), acceptance, ..spec("a", "src/**", &[]) }
}

fn parked_blocker() -> Option<Blocker> {
    Some(Blocker::TasksParked { tasks: vec![id("a")] })
}

#[test]
fn only_a_task_that_another_plan_could_help_goes_to_the_planner() {
    let declined = |resume_when| Blocker::Declined { reason: "No".into(), needs_scope: Vec::new(), resume_when };
    for (blocker, is_replanned) in [
        (stalled(), true),
        (Blocker::AttemptsSpent { attempts: 3, reasons: Vec::new() }, true),
        (Blocker::ReviewRoundsSpent { rounds: 3, reasons: Vec::new() }, true),
        (declined(None), true),
        (declined(Some("true".into())), false),
        (Blocker::Stopped, false),
        (Blocker::Reserved { effects: Vec::new() }, false),
        (Blocker::Uncertain { effects: Vec::new() }, false),
        (Blocker::Fault { fault: Fault::new(FaultKind::Reply, "prose") }, false),
    ] {
        let mut simulation = approved(vec![spec("a", "a", &[])], Budget::default());
        park(&mut simulation, "a", blocker.clone());
        assert_eq!(simulation.campaign().running == [Job::Plan], is_replanned, "{blocker}");
    }
}

#[test]
fn a_campaign_that_was_approved_without_the_prompt_is_not_replanned() {
    let mut simulation = Simulation::approved(vec![spec("a", "a", &[])], Budget::default());
    simulation.record(vec![Event::Resumed]);
    park(&mut simulation, "a", stalled());
    assert_eq!(simulation.campaign().blocker, parked_blocker());
}

#[test]
fn no_part_is_replanned_and_no_task_twice() {
    let mut simulation = with_a_parked();
    replan(&mut simulation, vec![restated(&["Done"]), spec("rest", "src/rest", &[])]);
    simulation.record(vec![Event::Parked { task: id("rest"), blocker: stalled() }]);
    park(&mut simulation, "a", stalled());
    assert_eq!(simulation.campaign().blocker, Some(Blocker::TasksParked { tasks: vec![id("a"), id("rest")] }));
}

#[test]
fn a_dependant_waits_for_each_part_that_does_not_wait_for_it() {
    let mut simulation = with_a_parked();
    let approval = simulation.campaign().approval().cloned();
    replan(&mut simulation, vec![restated(&["Done"]), spec("rest", "src/r", &[]), spec("last", "src/l", &["b"])]);
    assert_eq!(task(&simulation, "b").spec.depends_on, [id("a"), id("rest")]);

    finish(&mut simulation);
    assert_eq!(simulation.campaign().state, CampaignState::Ready);
    assert_eq!(simulation.campaign().approval(), approval.as_ref());
    assert_eq!(task(&simulation, "a").added, Some(Cause::Replanning));
}

#[test]
fn a_draft_keeps_the_id_the_limits_and_the_checks() {
    let gate = Gate::new("own".parse().unwrap(), vec!["true".into()]);
    let original = TaskSpec { gates: vec![gate], touches: vec![Sensitive::Api], ..spec("a", "src/**", &[]) };
    let mut simulation =
        approved(vec![original.clone(), spec("b", "b", &["a"])], Budget { tasks: 3, ..Budget::default() });
    park(&mut simulation, "a", stalled());
    let sound = TaskSpec { objective: "Do it another way".into(), ..original.clone() };
    assert_eq!(problems_of(&simulation, vec![sound.clone()]), [""; 0]);

    let new_gate = Gate::new("new".parse().unwrap(), vec!["true".into()]);
    for (tasks, problem) in [
        (vec![original], "the task is as it was"),
        (vec![TaskSpec { id: id("other"), ..sound.clone() }], "must keep the id `a`"),
        (vec![sound.clone(), spec("b", "b", &[])], "two tasks have the id `b`"),
        (vec![sound.clone(), spec("c", "b", &[]), spec("d", "b", &[])], "has room for 1 more"),
        (vec![sound.clone(), spec("c", "b", &[])], "every task must list `api`"),
        (vec![TaskSpec { scope: vec!["docs/**".into()], ..sound.clone() }], "it reaches docs/**"),
        (vec![TaskSpec { may_change_tests: vec!["src/**".into()], ..sound.clone() }], "it may weaken"),
        (vec![TaskSpec { gates: vec![new_gate], ..sound.clone() }], "it brings the gates new"),
        (vec![TaskSpec { gates: Vec::new(), ..sound.clone() }], "no task has gate `own`"),
        (vec![TaskSpec { depends_on: vec![id("b")], ..sound }], "form a cycle"),
    ] {
        let problems = problems_of(&simulation, tasks).join("; ");
        assert!(problems.contains(problem), "{problem} is not in: {problems}");
    }
}

#[test]
fn a_spent_budget_does_not_hide_the_parked_task_or_use_up_its_replanning() {
    let mut simulation = with_a_parked();
    let blocker = Blocker::BudgetSpent { resource: Resource::Deadline };
    simulation.record(vec![Event::Paused { blocker }, Event::Ended { job: Job::Plan }]);
    simulation.schedule();
    assert_eq!(simulation.campaign().blocker, parked_blocker());

    simulation.record(vec![Event::Resumed]);
    finish(&mut simulation);
    assert_eq!(simulation.campaign().state, CampaignState::Ready);
}

#[test]
fn a_planner_that_the_budget_refuses_leaves_the_task_as_the_cause() {
    let mut simulation = approved(vec![spec("a", "a", &[])], Budget { cost_usd: 1.0, ..Budget::default() });
    simulation.schedule();
    simulation.end_job(Job::Examine(id("a")), JobOutcome::Good);
    simulation.record(vec![Event::Resumed]);
    park(&mut simulation, "a", stalled());
    assert_eq!(simulation.campaign().blocker, parked_blocker());
}

#[test]
fn replanning_gives_the_campaign_no_failures_back() {
    let budget = Budget { attempts: 1, failures: 2, ..Budget::default() };
    let mut simulation = approved(vec![spec("a", "a", &[])], budget);
    simulation.schedule();
    simulation.play(&[(0, JobOutcome::Bad)]);
    assert_eq!(simulation.campaign().state, CampaignState::Ready);
    assert_eq!((task(&simulation, "a").attempt_count(), simulation.campaign().failures()), (2, 1));
}

#[test]
fn a_task_that_a_person_gets_going_meanwhile_keeps_its_plan_and_its_chance() {
    let mut simulation = with_a_parked();
    approve(&mut simulation);
    finish(&mut simulation);
    assert_eq!(simulation.campaign().state, CampaignState::Ready);
    assert_eq!((task(&simulation, "a").added, &task(&simulation, "a").replanning), (None, &None));
}

/// Returns a campaign whose work is finished, with `a` restated to ask for less.
fn with_a_question() -> Simulation {
    let mut simulation = with_a_parked();
    replan(&mut simulation, vec![restated(&["Half done"])]);
    finish(&mut simulation);
    assert_eq!(simulation.campaign().blocker, Some(Blocker::QuestionsOpen));
    simulation
}

fn answer(simulation: &mut Simulation, decision: YesOrNo, note: Option<&str>) {
    let campaign = simulation.campaign();
    for request in campaign.requests_for(&campaign.questions()[0], decision, note) {
        ask(simulation, request);
    }
    simulation.schedule();
}

fn is_left_out_for_the_goal_check_and_its_fix_task(simulation: &Simulation) -> bool {
    let campaign = simulation.campaign();
    let objection = Reason::ReviewObjects { review: "r".parse().unwrap(), objection: "It lacks a part".into() };
    let Some(Event::FixTaskAdded { task, .. }) = campaign.fix_task_for(&[objection]) else { panic!("no fix task") };
    let is_left_out = campaign.goal_criteria()[0].text.ends_with("add them: Done");
    assert_eq!(task.objective.ends_with("add them: Done"), is_left_out);
    is_left_out
}

#[test]
fn a_yes_to_a_smaller_task_makes_the_campaign_ready_with_no_further_run() {
    let mut simulation = with_a_question();
    assert!(simulation.campaign().questions()[0].text.contains("Gone: Done\nIn its place: Half done"));
    assert!(is_left_out_for_the_goal_check_and_its_fix_task(&simulation));

    answer(&mut simulation, YesOrNo::Yes, None);
    assert_eq!(simulation.campaign().state, CampaignState::Ready);
    assert!(is_left_out_for_the_goal_check_and_its_fix_task(&simulation));
}

#[test]
fn a_no_adds_a_task_for_the_missing_criteria_which_is_never_replanned() {
    let mut simulation = with_a_question();
    answer(&mut simulation, YesOrNo::No, Some("Use the old parser"));
    let added = &task(&simulation, "review-fix-1").spec;
    assert_eq!(added.acceptance, ["Done"]);
    assert!(added.objective.contains("Use the old parser"));
    assert!(!is_left_out_for_the_goal_check_and_its_fix_task(&simulation));

    simulation.record(vec![Event::Resumed]);
    park(&mut simulation, "review-fix-1", stalled());
    assert_eq!(simulation.campaign().blocker, Some(Blocker::TasksParked { tasks: vec![id("review-fix-1")] }));
    approve(&mut simulation);
    finish(&mut simulation);
    assert_eq!(simulation.campaign().state, CampaignState::Ready);
}

#[test]
fn dropping_the_task_that_a_no_added_brings_the_question_back() {
    let mut simulation = with_a_question();
    answer(&mut simulation, YesOrNo::No, None);

    simulation.request(vec![Ask::Drop { task: id("review-fix-1"), reason: None }]);
    simulation.play(&[]);

    assert_eq!(simulation.campaign().blocker, Some(Blocker::QuestionsOpen));
}

#[test]
fn a_criterion_that_moves_to_another_part_is_no_question() {
    let mut simulation = with_a_parked();
    replan(&mut simulation, vec![restated(&["Prepared"]), spec("rest", "src/rest", &["a"])]);
    assert_eq!(simulation.campaign().questions(), []);
}

fn give(simulation: &mut Simulation, plan: Plan) {
    let plan = simulation.campaign().edit_of(plan).unwrap().plan;
    assert_eq!(plan.problems(&simulation.campaign().policy.gates), [""; 0]);
    simulation.record(vec![
        Event::PlanProposed { plan: Sealed::new(plan), author: Author::Edited },
        Event::CriticSkipped { reason: "a test".into() },
    ]);
    approve(simulation);
}

#[test]
fn a_later_plan_neither_undoes_a_replanning_nor_trips_over_it() {
    for has_landed in [false, true] {
        for starts_from_the_first_plan in [false, true] {
            let mut simulation = with_a_parked();
            let first_plan = simulation.campaign().plan.as_deref().unwrap().clone();
            replan(&mut simulation, vec![restated(&["Done"]), spec("rest", "src/rest", &["a"])]);
            if has_landed {
                finish(&mut simulation);
            }
            let editable = simulation.campaign().editable_plan().unwrap();
            assert_eq!(editable.tasks[0], restated(&["Done"]));
            let mut given = if starts_from_the_first_plan { first_plan.clone() } else { editable };
            assert_eq!(simulation.campaign().edit_of(given.clone()).unwrap().plan, first_plan);

            given.tasks.push(spec("c", "c", &[]));
            give(&mut simulation, given);

            assert_eq!(task(&simulation, "a").spec, restated(&["Done"]));
            assert_eq!(task(&simulation, "b").spec.depends_on, [id("a"), id("rest")]);
            finish(&mut simulation);
            assert_eq!(simulation.campaign().state, CampaignState::Ready);
        }
    }
}

proptest! {
    #![proptest_config(seeded_cases(100))]

    #[test]
    fn whatever_happens_each_planned_task_is_replanned_at_most_once(
        shapes in vec((0..4u8, any::<u8>()), 1..5),
        moves in vec((any::<usize>(), any_outcome()), 0..90),
    ) {
        let mut simulation = approved(tasks_of(&shapes), Budget { attempts: 1, cost_usd: 1e6, ..Budget::default() });
        simulation.schedule();
        simulation.play(&moves);

        let campaign = simulation.campaign();
        let openings = simulation.log.iter().filter(|event| matches!(event, Event::ExtensionOpened { .. })).count();
        prop_assert!(openings <= shapes.len());
        prop_assert!(campaign.tasks.iter().all(|task| task.attempt_count() <= 2 && !campaign.may_replan(task)));
        match &campaign.blocker {
            Some(Blocker::TasksParked { tasks }) => prop_assert!(!tasks.is_empty()),
            blocker => prop_assert!(matches!(blocker, None | Some(Blocker::AuditRejected { .. })), "{:?}", blocker),
        }
        prop_assert_eq!(&replayed_from(&simulation.log), campaign);
    }
}
