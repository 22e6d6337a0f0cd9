//! Tells whoever plans or checks added tasks what the campaign holds already, within fixed limits.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::model::{
    base::{
        ids::{TaskId, short},
        text::{clip, join, some_of},
    },
    campaign::{extension::Extension, state::Campaign, task::Task},
    terms::plan::Decision,
};

const MAX_BYTES_OF_TASKS: usize = 100_000;
const MAX_BYTES_OF_DECISIONS: usize = 50_000;
/// Each part of a task has this limit, so that a long objective cannot push the criteria out.
const MAX_CHARS_OF_A_PART: usize = 5000;
const MAX_CHARS_OF_A_REASON: usize = 500;
const MAX_CHANGED_PATHS: usize = 200;

pub fn context(campaign: &Campaign, extension: &Extension) -> Value {
    let described = tasks_that_fit(campaign, extension);
    let mut tasks = Vec::new();
    let mut other_tasks = Vec::new();
    for task in campaign.ordered_tasks() {
        if described.contains(&task.spec.id) {
            tasks.push(describe(campaign, extension, task));
        } else {
            other_tasks.push(summarize(task));
        }
    }

    let all_decisions = campaign.all_decisions();
    let decisions = latest_decisions_that_fit(&all_decisions);
    json!({
        "tasks": tasks,
        "other_tasks": other_tasks,
        "decisions": decisions,
        "decisions_left_out": all_decisions.len() - decisions.len(),
        "landed": describe_landed_change(campaign),
    })
}

/// Describes a task in one line.
pub fn summarize(task: &Task) -> String {
    format!("{} ({}): {}", task.spec.id, task.state, task.spec.subject())
}

/// Chooses the tasks to describe in full: those that an item names, then those in hand, those that wait, and the
/// latest to land.
fn tasks_that_fit<'c>(campaign: &'c Campaign, extension: &Extension) -> BTreeSet<&'c TaskId> {
    let mut by_interest: Vec<&Task> = campaign.ordered_tasks().filter(|task| !task.is_landed()).collect();
    by_interest.sort_by_key(|task| !task.has_started());
    by_interest.extend(campaign.landings().into_iter().rev().map(|(task, _)| task));
    by_interest.extend(campaign.landed_tasks().filter(|(_, landing)| !landing.makes_a_commit()).map(|(task, _)| task));
    let named = words_of_items(extension);
    by_interest.sort_by_key(|task| !named.contains(&*task.spec.id));

    let mut chosen = BTreeSet::new();
    let mut bytes = 0;
    for task in by_interest {
        bytes += describe(campaign, extension, task).len();
        if bytes > MAX_BYTES_OF_TASKS {
            break;
        }
        chosen.insert(&task.spec.id);
    }
    chosen
}

/// Splits the items' text at each character that no task's id holds, and drops the full stop of a sentence.
fn words_of_items(extension: &Extension) -> BTreeSet<&str> {
    let is_a_separator = |character: char| !character.is_ascii_alphanumeric() && !"-_.".contains(character);
    let words = extension.items.iter().flat_map(|item| item.text.split(is_a_separator));
    words.map(|word| word.trim_end_matches('.')).collect()
}

fn describe(campaign: &Campaign, extension: &Extension, task: &Task) -> String {
    let spec = &task.spec;
    let parts = [
        ("state", describe_state(campaign, extension, task)),
        ("added", task.added.map(|cause| cause.in_words().to_owned()).unwrap_or_default()),
        ("objective", spec.objective.clone()),
        ("criteria", spec.acceptance.iter().map(|criterion| format!("\n  - {criterion}")).collect()),
        ("interface", spec.interface.clone().unwrap_or_default()),
        ("scope", join(&spec.scope)),
        ("depends on", join(&spec.depends_on)),
        ("fixes", join(&spec.fixes)),
        ("gates", if spec.gates.is_empty() { String::new() } else { json!(spec.gates).to_string() }),
        ("may change tests", join(&spec.may_change_tests)),
        ("effects", join(&spec.effects)),
        ("touches", join(&spec.touches)),
        ("its owner said", campaign.notes_on(&spec.id).join(" ")),
    ];

    let mut text = format!("Task {}", spec.id);
    for (label, part) in parts {
        if !part.is_empty() {
            text += &format!("\n  {label}: {}", clip(&part, MAX_CHARS_OF_A_PART));
        }
    }
    text
}

fn describe_state(campaign: &Campaign, extension: &Extension, task: &Task) -> String {
    if let Some(landing) = &task.landing {
        if !landing.makes_a_commit() {
            return "landed, and needed no change".into();
        }
        return format!("landed as {}", short(&landing.commit));
    }
    let attempts = campaign.policy.budget.attempts;
    let mut text = format!("{}, with {} of {attempts} attempts used", task.state, campaign.attempts_charged_to(task));
    if campaign.may_replace(extension.cause, task) {
        text += "; it can be replaced";
    }
    if let Some(blocker) = &task.parked {
        text += &format!("; {}", clip(&blocker.to_string(), MAX_CHARS_OF_A_REASON));
    }
    text
}

/// Returns a line for each decision, oldest first. A later one may overrule an earlier, so the oldest are left out.
fn latest_decisions_that_fit(decisions: &[&Decision]) -> Vec<String> {
    let mut lines = Vec::new();
    let mut bytes = 0;
    for decision in decisions.iter().rev() {
        let choice = clip(&decision.choice, MAX_CHARS_OF_A_PART);
        let line = format!("- {choice} ({})", clip(&decision.reason, MAX_CHARS_OF_A_REASON));
        bytes += line.len();
        if bytes > MAX_BYTES_OF_DECISIONS {
            break;
        }
        lines.push(line);
    }
    lines.reverse();
    lines
}

fn describe_landed_change(campaign: &Campaign) -> Option<String> {
    let whole = campaign.whole.as_ref()?;
    let paths: Vec<&String> = whole.diff.changes.iter().map(|change| &change.path).collect();
    Some(format!("Files changed since {}: {}", short(campaign.base()), some_of(&paths, MAX_CHANGED_PATHS)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{
        base::{digest::Sealed, ids::Digest},
        campaign::{
            apply::{apply, open},
            event::{Author, Event},
            extension::{Cause, Item},
        },
        terms::{
            plan::{MAX_TASKS, Plan, TaskSpec},
            policy::Policy,
        },
    };

    fn campaign_with(plan: Plan) -> Campaign {
        let id = Digest::of("anything");
        let origin = json!({
            "id": "campaign", "goal": "Goal", "base": id, "base_tree": id, "dirty_base": false, "target": null,
            "opened_by": { "name": "A", "email": "a@example.invalid" },
            "opened_at": "2020-01-01T00:00:00Z", "opened_in": id,
        });
        let mut campaign = open(serde_json::from_value(origin).unwrap(), Sealed::new(Policy::default()));
        apply(&mut campaign, &Event::PlanProposed { plan: Sealed::new(plan), author: Author::Planner }).unwrap();
        campaign
    }

    #[test]
    fn the_largest_campaign_is_cut_to_size_and_keeps_the_task_that_an_item_names() {
        let mut plan = Plan::default();
        for number in 0..MAX_TASKS {
            let id = format!("task-{number}").parse().unwrap();
            let criteria = vec![format!("Criterion of {number}. {}", "More. ".repeat(200))];
            plan.tasks.push(TaskSpec::new(id, "Objective".into(), criteria, vec!["src/**".into()]));
            plan.decisions.push(Decision { choice: format!("Choice {number}"), reason: "Why. ".repeat(200) });
        }
        let item = Item { id: Digest::of("item").parse().unwrap(), text: "objective: Reverse task-900.".into() };

        let context = context(&campaign_with(plan), &Extension::new(Cause::Steering, vec![item]));

        let text = context.to_string();
        assert!(text.len() < 250_000, "{}", text.len());
        assert!(text.contains("Criterion of 900.") && text.contains("Choice 999"));
        let length_of = |key: &str| context[key].as_array().unwrap().len();
        assert_eq!(length_of("tasks") + length_of("other_tasks"), MAX_TASKS);
        assert_eq!(context["decisions_left_out"], MAX_TASKS - length_of("decisions"));
    }
}
