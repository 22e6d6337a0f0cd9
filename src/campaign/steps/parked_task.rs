//! Tells the planner and its critic how a parked task has failed. Of a failed example they learn only the criterion.

use serde_json::{Value, json};

use crate::model::{
    base::text::{pretty, some_of},
    campaign::{state::Campaign, task::Task},
};

const MAX_LISTED_ATTEMPTS: usize = 10;
const MAX_LISTED_FINDINGS: usize = 20;
const MAX_CHANGED_PATHS: usize = 100;

pub fn context(campaign: &Campaign, task: &Task) -> Value {
    json!({
        "task": task.spec,
        "task_text": pretty(&task.spec),
        "failures": failures(campaign, task),
        "room_for_tasks": campaign.room_for_tasks(),
    })
}

/// Returns the points that the critic holds the new tasks against.
pub fn brief(campaign: &Campaign, task: &Task) -> Vec<String> {
    let mut brief = vec![format!("This task is parked, and the plan's tasks replace it: {}", pretty(&task.spec))];
    brief.extend(failures(campaign, task));
    brief
}

/// Returns a paragraph for each thing that is known about why the task has not landed.
fn failures(campaign: &Campaign, task: &Task) -> Vec<String> {
    let mut failures = Vec::new();
    for setback in latest(&task.setbacks) {
        failures.push(format!("An earlier attempt was not accepted: {}", setback.reasons));
    }
    if let Some(blocker) = &task.parked {
        failures.push(format!("Then it was parked: {blocker}"));
    }
    for attempt in latest(&task.attempts) {
        if let Some(summary) = &attempt.report.summary {
            failures.push(format!("The implementer of attempt {} said: {summary}", attempt.number));
        }
    }
    for finding in campaign.open_findings(Some(&task.spec.id)).into_iter().take(MAX_LISTED_FINDINGS) {
        failures.push(format!("Open finding: {}", finding.text()));
    }

    let Some(work) = &task.work else { return failures };
    for result in work.gates.iter().filter(|result| !result.outcome.is_pass()) {
        failures.push(format!("On the last attempt, {}:\n{}", result.narrate(), result.excerpt));
    }
    let paths: Vec<&String> = work.candidate.diff.changes.iter().map(|change| &change.path).collect();
    if !paths.is_empty() {
        failures.push(format!("The saved work changes: {}", some_of(&paths, MAX_CHANGED_PATHS)));
    }
    failures
}

fn latest<T>(items: &[T]) -> &[T] {
    &items[items.len().saturating_sub(MAX_LISTED_ATTEMPTS)..]
}
