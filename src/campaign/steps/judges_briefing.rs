//! What judges are told besides the diff: what was decided, waived and run. None of it is the implementer's account.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{TaskWork, briefing, deviations};
use crate::{
    model::{
        base::{ids::TaskId, text::count},
        campaign::{extension::Cause, state::Campaign, task::Task},
        evidence::{
            deviation::{Deviation, DeviationKind},
            gate_result::GateResult,
        },
        terms::{charter::Milestone, criterion::Criterion, plan::TaskSpec},
    },
    review::{gate_results, judge::describe_waiver},
};

pub fn for_task(task_work: &TaskWork) -> Value {
    let TaskWork { campaign, task, work } = task_work;
    let mut context = for_any_judge(campaign, &work.gates);
    context["deviations"] = deviations::of_work(task_work).iter().map(Deviation::describe).collect();
    context["has_criteria_for_deviations"] = true.into();
    context["task"] = json!(task.spec);
    context["failed_checks"] = json!(task.failed_checks);
    context["examples"] = json!(campaign.example_summary(Some(&task.spec.id)));
    // A fix task's criteria name findings. Any other reviewer is not told, so that it can raise one again.
    if task.added == Some(Cause::Audit) {
        context["overruled"] = json!(campaign.overruled_findings(Some(task)));
    }
    context
}

/// The auditor is blind, so it gets neither the goal nor any task's name or criteria.
pub fn for_audit(campaign: &Campaign) -> Value {
    let mut context = for_any_judge(campaign, &campaign.tip_gates);
    context["unlocked_tests"] = json!(unlocked_tests(campaign));
    context["examples"] = json!(example_totals(campaign));
    context
}

pub fn for_milestone(campaign: &Campaign, milestone: &Milestone) -> Value {
    let mut context = for_any_judge(campaign, &campaign.tip_gates);
    context["milestone"] = json!(milestone.id);
    context["task"] = json!({ "objective": milestone.objective, "may_change_tests": milestone.may_change_tests });
    context["examples"] = json!(example_totals(campaign));
    context
}

pub fn for_goal(campaign: &Campaign, criteria: &[Criterion]) -> Value {
    let landed_tasks: Vec<String> = campaign.ordered_tasks().map(describe_task).collect();
    let mut context = for_any_judge(campaign, &campaign.tip_gates);
    context["stage"] = "goal".into();
    context["goal"] = json!(campaign.origin.goal);
    context["task"] = json!(goal_as_a_task(campaign, criteria));
    context["steering"] = json!(briefing::steering(campaign));
    context["steering_items"] = json!(briefing::steering_items(campaign));
    context["landed_tasks"] = json!(landed_tasks);
    context["unlocked_tests"] = json!(unlocked_tests(campaign));
    context["examples"] = json!(campaign.example_summary(None));
    context
}

fn for_any_judge(campaign: &Campaign, results_of_gates: &[GateResult]) -> Value {
    let waivers: Vec<String> =
        campaign.waivers.iter().map(|waiver| describe_waiver(waiver, campaign.findings.values())).collect();
    let mut deviations = BTreeSet::new();
    for (_, deviation) in campaign.landed_deviations() {
        // A change to the campaign's own tests leaves no trace in the whole change.
        if deviation.needs_a_yes || deviation.kind == DeviationKind::Scope {
            deviations.insert(deviation.describe());
        }
    }
    json!({
        "deviations": deviations,
        "constraints": campaign.constraints(),
        "decisions": campaign.all_decisions(),
        "waivers": waivers,
        "gates": gate_results::describe(results_of_gates),
        "known_failures": campaign.tests_that_still_fail(),
    })
}

/// A reviewer's own template or program may rely on any field of a task, so the goal is given in that form too.
fn goal_as_a_task(campaign: &Campaign, criteria: &[Criterion]) -> TaskSpec {
    let id: TaskId = "goal".parse().expect("this is a valid id");
    let acceptance = criteria.iter().map(|criterion| criterion.text.clone()).collect();
    let scope: BTreeSet<&String> = campaign.tasks.iter().flat_map(|task| &task.spec.scope).collect();
    let mut task = TaskSpec::new(id, campaign.origin.goal.clone(), acceptance, scope.into_iter().cloned().collect());
    task.may_change_tests = unlocked_tests(campaign);
    task
}

fn describe_task(task: &Task) -> String {
    let mut text = format!("{}: {}", task.spec.id, task.spec.objective);
    for criterion in Criterion::numbered(&task.spec.acceptance) {
        text += &format!("\n  {} {}: {}", task.spec.id, criterion.id, criterion.text);
    }
    text
}

fn unlocked_tests(campaign: &Campaign) -> Vec<String> {
    let landed_tasks = campaign.tasks.iter().filter(|task| task.is_landed());
    let patterns: BTreeSet<&String> = landed_tasks.flat_map(|task| &task.spec.may_change_tests).collect();
    patterns.into_iter().cloned().collect()
}

/// Sums up the examples of all landed tasks in one line, or in none if no task had an examiner.
fn example_totals(campaign: &Campaign) -> Vec<String> {
    let mut examples = 0;
    let mut criteria = 0;
    let mut shown = 0;
    for task in campaign.tasks.iter().filter(|task| task.is_landed()) {
        let Some(exam) = campaign.exam_of(task) else { continue };
        examples += exam.standing().count();
        criteria += exam.criteria.len();
        shown += exam.criteria.iter().filter(|criterion| exam.shows(&criterion.id)).count();
    }
    if criteria == 0 {
        return Vec::new();
    }
    vec![format!("{} passed. Criteria that they show: {shown} of {criteria}", count(examples, "example"))]
}
