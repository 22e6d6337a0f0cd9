//! Gathers the values that an implementer's prompt is made from.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::starting_point::StartingPoint;
use crate::{
    campaign::steps::briefing,
    model::{
        base::scope::Scope,
        campaign::{refusal::RefusedDeviation, state::Campaign, task::Task},
        evidence::{finding::Finding, gate_result::GateResult},
        terms::{criterion::Criterion, plan::TaskSpec},
    },
    review::judge::describe_waiver,
    runner::question::findings_context,
    workspace::python_envs,
};

const MAX_LISTED_TASKS: usize = 30;

/// The values that the template leaves out when `resumed` is set, as JSON pointers into the context.
pub(super) const TOLD_ONCE: [&str; 7] =
    ["/instructions", "/other_instructions", "/constraints", "/task/objective", "/criteria", "/goal", "/replanned"];

pub(super) fn context(campaign: &Campaign, task: &Task, start: &StartingPoint, secrets: &[String]) -> Value {
    let (effects_for_a_person, own_effects): (Vec<_>, Vec<_>) =
        task.spec.effects.iter().partition(|effect| effect.is_reserved(&campaign.policy));
    let rejections: Vec<String> = campaign.rejections(task).iter().map(ToString::to_string).collect();
    let earlier_failures: Value = task.setbacks.iter().map(|setback| &*setback.reasons).collect();
    let left_ignored: &[String] = match task.attempts.last() {
        Some(attempt) => &attempt.left_ignored,
        None => &[],
    };
    let uncharged_attempts = task.attempt_count() - campaign.attempts_charged_to(task);
    json!({
        "task": with_its_interface(&task.spec),
        "criteria": Criterion::numbered(&task.spec.acceptance),
        "failed_checks": task.failed_checks,
        "goal": campaign.origin.goal,
        "constraints": campaign.constraints(),
        "decisions": campaign.all_decisions(),
        "steering": briefing::steering(campaign),
        "steering_items": briefing::steering_items(campaign),
        "replanned": campaign.replanning_behind(&task.spec.id).map(|replanned| &replanned.explanation),
        "own_effects": own_effects,
        "done_by_a_person": effects_for_a_person,
        "secrets": secrets,
        "gates": required_gates(campaign, task),
        "max_attempts": campaign.policy.budget.attempts + uncharged_attempts,
        "continuing": task.work.is_some(),
        "rejections": rejections,
        "stopped": why_the_work_stopped(task),
        "waivers": waivers(campaign, task),
        "stuck": campaign.is_stuck(task),
        "earlier_failures": earlier_failures,
        "landed_since": landed_since_earlier_work(campaign, task),
        "reverted": !start.undone.is_empty(),
        "undone": start.undone.iter().map(|change| change.change().path).collect::<Value>(),
        "declared": task.declarations().paths().collect::<BTreeSet<_>>(),
        "undeclared": undeclared_deviations(campaign, task),
        "envelope": campaign.envelope().map(|envelope| &envelope.paths),
        "notes": campaign.notes_on(&task.spec.id),
        "refused_to_others": refused_to_other_tasks(campaign, task),
        "plan_was_read": campaign.plan_was_seen() && task.added.is_none(),
        "conflicts": start.paths_with_markers(),
        "left_ignored": left_ignored,
        "failed_gates": failed_gates(campaign, task),
        "open_findings": findings_context(&campaign.open_findings(Some(&task.spec.id))),
        "may_dispute": !campaign.disputable_findings(task).is_empty(),
        "overruled": campaign.overruled_findings(Some(task)),
        "lost_disputes": lost_disputes(campaign, task),
    })
}

/// Says why the earlier work was left unfinished, and what has been granted since. It is null for finished work.
fn why_the_work_stopped(task: &Task) -> Value {
    let Some(work) = task.work.as_ref().filter(|work| !work.finished) else { return Value::Null };
    let blocked = task.attempts.last().and_then(|attempt| attempt.report.blocked.as_ref());
    let was_cut_short = task.attempts.last().is_none_or(|attempt| attempt.commit != work.candidate.commit);

    let scope = Scope::new(&task.spec.scope);
    let declarations = task.declarations();
    let (granted, refused): (Vec<&String>, Vec<&String>) =
        task.requested_paths().iter().partition(|path| scope.covers(path) || declarations.cover(path));
    json!({
        "cut_short": was_cut_short,
        "blocked": blocked.map(|blocked| &blocked.reason),
        "granted": granted,
        "not_granted": refused,
    })
}

fn refused_to_other_tasks(campaign: &Campaign, task: &Task) -> Vec<String> {
    campaign.standing_refusals().filter(|refusal| refusal.task != task.spec.id).map(RefusedDeviation::text).collect()
}

/// Lists the deviations that a declaration would let land.
fn undeclared_deviations(campaign: &Campaign, task: &Task) -> Vec<Value> {
    let Some(work) = &task.work else { return Vec::new() };
    let mut undeclared = Vec::new();
    for deviation in campaign.undeclared_deviations(task, work) {
        if !deviation.findings().iter().any(|finding| campaign.is_refused(finding)) {
            undeclared.push(format!("It changes {}", deviation.describe()).into());
        }
    }
    undeclared
}

/// Describes what a person has let stand in this task's work, so that the implementer does not undo it.
fn waivers(campaign: &Campaign, task: &Task) -> Vec<String> {
    let mut waivers = Vec::new();
    for finding in campaign.findings.values() {
        if finding.task.as_ref() == Some(&task.spec.id)
            && let Some(waiver) = &finding.waiver
        {
            waivers.push(describe_waiver(waiver, [finding]));
        }
    }
    waivers
}

/// Returns the second judge's reason for each disputed finding that still stands.
fn lost_disputes(campaign: &Campaign, task: &Task) -> Vec<Value> {
    let mut lost = Vec::new();
    for dispute in &task.disputes {
        let Some(ruling) = &dispute.ruling else { continue };
        let still_blocks = campaign.findings.get(&dispute.finding).is_some_and(Finding::blocks);
        if still_blocks && !dispute.was_won() {
            lost.push(json!({ "id": dispute.finding, "reason": ruling.reason }));
        }
    }
    lost
}

/// The examples go by the interface, so it joins the objective, which every prompt and every agent passes on.
fn with_its_interface(spec: &TaskSpec) -> TaskSpec {
    let mut spec = spec.clone();
    if let Some(interface) = &spec.interface {
        spec.objective += &format!("\n\nKeep to this interface exactly:\n\n{interface}");
    }
    spec
}

fn required_gates(campaign: &Campaign, task: &Task) -> Vec<Value> {
    let mut gates = Vec::new();
    for gate in campaign.gates_of(task).filter(|gate| gate.required) {
        let allowed = campaign.requirement(task, gate).no_worse_than;
        // The next attempt starts from the tip, where another task may have mended the gate.
        let is_green_on_the_tip = campaign.latest_result(gate).is_some_and(|result| result.outcome.is_pass());
        let mut failed_before: &[String] = &[];
        let mut new_failures: Vec<&String> = Vec::new();
        if let Some(allowed) = allowed
            && !is_green_on_the_tip
        {
            failed_before = &allowed.names;
            for result in failed_gates(campaign, task).into_iter().filter(|result| result.gate == gate.name) {
                new_failures.extend(result.failures.names.iter().filter(|test| !failed_before.contains(test)));
            }
        }
        gates.push(json!({
            "name": gate.name,
            "command": python_envs::line_for_an_agent(&campaign.policy.workspace, gate),
            "paths": if task.asks_for(gate) { &[] } else { &gate.paths[..] },
            "must_pass": allowed.is_none() || is_green_on_the_tip,
            "failed_before": failed_before,
            "new_failures": new_failures,
        }));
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
        None => campaign.latest_results().filter(|result| task.spec.fixes.contains(&result.gate)).collect(),
    };
    results.retain(|result| !result.outcome.is_pass() && !fails_only_as_allowed(campaign, task, result));
    results
}

/// The output of tests that failed before would only lead the implementer away from its task.
fn fails_only_as_allowed(campaign: &Campaign, task: &Task, result: &GateResult) -> bool {
    let Some(gate) = campaign.gates_of(task).find(|gate| gate.name == result.gate) else { return false };
    let Some(allowed) = campaign.requirement(task, gate).no_worse_than else { return false };
    let is_for_others_to_mend = !task.spec.fixes.contains(&gate.name);
    is_for_others_to_mend && result.names_all_its_failures() && !result.failures.worse_than(allowed)
}
