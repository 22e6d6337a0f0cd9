//! Gathers the values that an implementer's prompt is made from.

use serde_json::{Value, json};

use super::starting_point::StartingPoint;
use crate::{
    campaign::steps::briefing,
    model::{
        campaign::{state::Campaign, task::Task},
        evidence::gate_result::GateResult,
        terms::criterion::Criterion,
    },
    runner::question::findings_context,
};

const MAX_LISTED_TASKS: usize = 30;

pub(super) fn context(campaign: &Campaign, task: &Task, start: &StartingPoint, secrets: &[String]) -> Value {
    let (effects_for_a_person, own_effects): (Vec<_>, Vec<_>) =
        task.spec.effects.iter().partition(|effect| effect.is_reserved(&campaign.policy));
    let rejections: Vec<String> = campaign.rejections(task).iter().map(ToString::to_string).collect();
    let earlier_failures: Value = task.setbacks.iter().map(|setback| &*setback.reasons).collect();
    let left_ignored: &[String] = match task.attempts.last() {
        Some(attempt) => &attempt.left_ignored,
        None => &[],
    };
    json!({
        "task": task.spec,
        "criteria": Criterion::numbered(&task.spec.acceptance),
        "goal": campaign.origin.goal,
        "constraints": campaign.constraints(),
        "decisions": campaign.all_decisions(),
        "steering": briefing::steering(campaign),
        "own_effects": own_effects,
        "done_by_a_person": effects_for_a_person,
        "secrets": secrets,
        "gates": required_gates(campaign, task),
        "max_attempts": campaign.policy.budget.attempts,
        "continuing": task.work.is_some(),
        "rejections": rejections,
        "stuck": campaign.is_stuck(task),
        "earlier_failures": earlier_failures,
        "landed_since": landed_since_earlier_work(campaign, task),
        "reverted": start.reverted,
        "conflicts": start.conflicts,
        "left_ignored": left_ignored,
        "failed_gates": failed_gates(campaign, task),
        "open_findings": findings_context(&campaign.open_findings(Some(&task.spec.id))),
    })
}

fn required_gates(campaign: &Campaign, task: &Task) -> Vec<Value> {
    let mut gates = Vec::new();
    for gate in campaign.gates_of(task).filter(|gate| gate.required) {
        let must_pass = campaign.requirement(task, gate).no_worse_than.is_none();
        gates.push(json!({ "name": gate.name, "command": gate.line(), "must_pass": must_pass }));
    }
    gates
}

/// Returns the subjects of the tasks that have landed since the base of this task's earlier work.
fn landed_since_earlier_work(campaign: &Campaign, task: &Task) -> Value {
    let Some(work) = &task.work else { return json!([]) };
    let later = campaign.landings().into_iter().skip_while(|(_, landing)| landing.parent != work.candidate.base);
    later.take(MAX_LISTED_TASKS).map(|(task, _)| task.spec.subject()).collect()
}

/// Returns the failures of the task's earlier work or, if it has none, those on the tip that it is meant to fix.
fn failed_gates<'c>(campaign: &'c Campaign, task: &'c Task) -> Vec<&'c GateResult> {
    let mut results: Vec<&GateResult> = match &task.work {
        Some(work) => work.gates.iter().collect(),
        None => campaign.tip_gates.iter().filter(|result| task.spec.fixes.contains(&result.gate)).collect(),
    };
    results.retain(|result| !result.outcome.is_pass());
    results
}
