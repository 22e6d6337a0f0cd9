//! The tasks that steering adds, what replaces or edits them, and the steering that no task takes up.

use super::simulation::{Simulation, spec};
use crate::model::{
    base::{
        digest::Sealed,
        ids::{Digest, TaskId},
    },
    campaign::{
        apply::apply,
        blocker::Blocker,
        event::{Author, Event},
        extension::{Cause, Draft, ItemAnswer, ItemOutcome},
        state::Campaign,
    },
    evidence::approval::{Ask, IntentKind, Request},
    terms::{
        budget::Budget,
        gate::Gate,
        plan::{Plan, TaskSpec},
    },
};

fn id(name: &str) -> TaskId {
    name.parse().unwrap()
}

fn ids_in(plan: &Plan) -> Vec<&str> {
    plan.tasks.iter().map(|task| &*task.id).collect()
}

/// Returns a campaign whose one task, `a`, has landed. Its approval covers `src/**`.
fn ready() -> Campaign {
    let mut simulation = Simulation::approved(vec![spec("a", "src/**", &[])], Budget::default());
    simulation.play(&[]);
    simulation.campaign().clone()
}

/// Steers, and has the planner answer with these tasks. It fails with the problems of that draft.
fn steer(
    campaign: &mut Campaign,
    kind: IntentKind,
    tasks: Vec<TaskSpec>,
    outcome: Option<ItemOutcome>,
) -> Result<(), Vec<String>> {
    let request = Request {
        id: Digest::of(campaign.intents.len().to_string()).parse().unwrap(),
        by: campaign.origin.opened_by.clone(),
        at: campaign.updated_at,
        ask: Ask::Steer { kind, text: "The owner's words".into() },
    };
    let task = tasks.first().map(|task| task.id.clone());
    let answer = ItemAnswer { id: request.id.to_string(), answer: "The planner's words".into(), task, outcome };
    let draft = Draft { tasks, answers: vec![answer], decisions: Vec::new() };

    apply(campaign, &Event::Requested { request }).unwrap();
    let items = campaign.unanswered_steering();
    apply(campaign, &Event::ExtensionOpened { cause: Cause::Steering, items }).unwrap();
    let problems = campaign.draft_problems(campaign.extension.as_ref().unwrap(), &draft);
    if !problems.is_empty() {
        return Err(problems);
    }
    let revised = campaign.revised_plan(Cause::Steering, &draft).map(|plan| Box::new(Sealed::new(plan)));
    apply(campaign, &Event::Drafted { draft }).unwrap();
    apply(campaign, &Event::Extended { revised }).unwrap();
    Ok(())
}

fn steered_with(tasks: Vec<TaskSpec>) -> Campaign {
    let mut campaign = ready();
    steer(&mut campaign, IntentKind::Objective, tasks, None).unwrap();
    campaign
}

#[test]
fn steering_replaces_a_parked_task_of_earlier_steering_under_the_same_approval() {
    let mut campaign = steered_with(vec![spec("b", "src/b", &[])]);
    let blocker = Blocker::Stalled { reasons: Vec::new() };
    apply(&mut campaign, &Event::Parked { task: id("b"), blocker }).unwrap();

    let other = TaskSpec { objective: "Do the opposite".into(), ..spec("b", "src/c", &[]) };
    steer(&mut campaign, IntentKind::Objective, vec![other.clone()], None).unwrap();

    let task = &campaign.tasks[&id("b")];
    assert_eq!((&task.spec, task.added, &task.parked), (&other, Some(Cause::Steering), &None));
    assert_eq!(campaign.order, [id("a"), id("b")]);
    assert_eq!(campaign.approval(), ready().approval());
}

#[test]
fn steering_does_not_replace_a_task_that_has_landed() {
    let problems = steer(&mut ready(), IntentKind::Objective, vec![spec("a", "src/a", &[])], None).unwrap_err();
    assert_eq!(problems, ["two tasks have the id `a`"]);
}

#[test]
fn a_wider_task_joins_at_once_and_its_paths_do_not_count_as_approved() {
    let campaign = steered_with(vec![spec("wide", "docs/**", &[])]);
    let task = &campaign.tasks[&id("wide")];
    assert_eq!(campaign.approval(), ready().approval());
    assert!(campaign.path_limits(task).contains("docs/page.md"));
    assert_eq!(campaign.approved_scope_of(task).unwrap().scope, ["src/**"]);
}

fn with_a_gate(spec: TaskSpec) -> TaskSpec {
    TaskSpec { gates: vec![Gate::new("own".parse().unwrap(), vec!["true".into()])], ..spec }
}

#[test]
fn a_task_with_a_new_gate_waits_for_approval_and_still_for_the_added_task_that_it_depends_on() {
    let mut campaign = steered_with(vec![spec("b", "src/b", &[])]);
    steer(&mut campaign, IntentKind::Objective, vec![with_a_gate(spec("c", "src/c", &["b"]))], None).unwrap();
    assert!(campaign.approval().is_none());
    assert_eq!(campaign.tasks[&id("c")].spec.depends_on, [id("b")]);
}

#[test]
fn a_planned_task_is_replaced_under_the_same_approval_unless_it_loses_a_gate() {
    let other = TaskSpec { objective: "Do the opposite".into(), ..spec("a", "docs/**", &[]) };
    for (replacement, stays_approved) in [(with_a_gate(other.clone()), true), (other, false)] {
        let simulation = Simulation::approved(vec![with_a_gate(spec("a", "src/**", &[]))], Budget::default());
        let mut campaign = simulation.campaign().clone();
        steer(&mut campaign, IntentKind::Objective, vec![replacement.clone()], None).unwrap();
        assert_eq!(campaign.tasks[&id("a")].spec, replacement);
        assert_eq!(campaign.approval().is_some(), stays_approved);
    }
}

#[test]
fn later_steering_that_needs_approval_leaves_a_replaced_task_as_it_is() {
    let mut campaign = Simulation::approved(vec![spec("a", "src/**", &[])], Budget::default()).campaign().clone();
    let other = TaskSpec { objective: "Do the opposite".into(), ..spec("a", "src/**", &[]) };
    steer(&mut campaign, IntentKind::Objective, vec![other.clone()], None).unwrap();
    steer(&mut campaign, IntentKind::Objective, vec![with_a_gate(spec("b", "src/b", &[]))], None).unwrap();
    assert_eq!(campaign.tasks[&id("a")].spec, other);
}

#[test]
fn a_refusal_is_told_from_steering_that_needs_no_task() {
    use IntentKind::{Constraint, Note, Objective};
    use ItemOutcome::{Declined, NeedsNoTask, Planned};

    for (kind, has_task, outcome, is_refusal) in [
        (Objective, false, Some(Declined), Some(true)),
        (Objective, true, Some(Declined), Some(true)),
        (Constraint, false, Some(Declined), Some(true)),
        (Objective, false, Some(NeedsNoTask), None),
        (Objective, true, Some(Planned), None),
        (Objective, false, Some(Planned), Some(false)),
        (Objective, false, None, Some(false)),
        (Objective, true, None, None),
        (Constraint, false, None, None),
        (Note, false, None, None),
    ] {
        let mut campaign = ready();
        let tasks = if has_task { vec![spec("b", "src/b", &[])] } else { Vec::new() };
        steer(&mut campaign, kind, tasks, outcome).unwrap();
        let declined = campaign.declined_steering().pop();
        assert_eq!(declined.map(|declined| declined.is_refusal), is_refusal, "{kind} {has_task} {outcome:?}");
    }
}

#[test]
fn the_editable_plan_has_the_added_tasks_and_changes_nothing_when_it_comes_back() {
    let campaign = steered_with(vec![spec("b", "src/b", &["a"])]);
    let editable = campaign.editable_plan().unwrap();
    assert_eq!(ids_in(&editable), ["a", "b"]);

    let edit = campaign.edit_of(editable).unwrap();
    assert_eq!(Some(&edit.plan), campaign.plan.as_deref());
    assert!(edit.added_tasks.is_empty());
}

#[test]
fn an_edited_task_joins_the_plan_with_what_it_waits_for_and_is_not_called_the_persons() {
    let campaign = steered_with(vec![spec("b", "src/b", &[]), spec("c", "src/c", &["b"]), spec("d", "src/d", &[])]);
    let mut given = campaign.editable_plan().unwrap();
    given.tasks[2].objective = "Do less".into();

    let edit = campaign.edit_of(given).unwrap();
    assert_eq!(ids_in(&edit.plan), ["a", "c", "b"]);
    assert_eq!(campaign.author_of_given(&edit.plan), Author::Edited);
}

#[test]
fn an_added_task_joins_a_plan_that_would_no_longer_cover_it() {
    let simulation = Simulation::approved(vec![spec("a", "src/**", &[])], Budget::default());
    let mut campaign = simulation.campaign().clone();
    steer(&mut campaign, IntentKind::Objective, vec![spec("b", "src/b", &[])], None).unwrap();
    let mut given = campaign.editable_plan().unwrap();
    given.tasks.remove(0);

    assert_eq!(ids_in(&campaign.edit_of(given).unwrap().plan), ["b"]);
}

#[test]
fn a_fix_task_is_edited_where_it_is_and_only_within_the_plans_scope() {
    let mut campaign = ready();
    let task = campaign.fix_task_spec(Cause::Audit, "Fix it".into(), vec!["It is fixed".into()]);
    apply(&mut campaign, &Event::FixTaskAdded { task, findings: Vec::new(), reasons: Vec::new() }).unwrap();
    let mut given = campaign.editable_plan().unwrap();
    given.tasks[1].objective = "Fix it in another way".into();

    let mut edit = campaign.edit_of(given.clone()).unwrap();
    assert_eq!(ids_in(&edit.plan), ["a"]);
    apply(&mut campaign, &Event::AddedTaskEdited { task: edit.added_tasks.remove(0) }).unwrap();
    assert_eq!(campaign.tasks[&id("audit-fix-1")].spec, given.tasks[1]);

    given.tasks[1].scope.push("docs/**".into());
    assert!(campaign.edit_of(given).unwrap_err()[0].contains("it reaches docs/**"));
}
