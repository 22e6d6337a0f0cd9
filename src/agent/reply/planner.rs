//! Reads a planner's reply: a plan, an addition to one, or the dimensions of a scan.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::fields::{as_text, field, items, normalize_word, text};
use crate::model::{
    base::{
        scope,
        text::{clip, one_line},
    },
    campaign::extension::{Draft, ItemAnswer, ItemOutcome},
    evidence::scan::{Dimension, MAX_DIMENSIONS},
    terms::plan::{Decision, Plan, TaskKind, TaskSpec},
};

/// Reads a plan. A planner gives tasks, and never a charter, a protocol or invariants: those are a person's to write.
pub fn plan(reply: &Value) -> Result<Plan, String> {
    let plan = match field(reply, &["plan"]) {
        Some(wrapped) if wrapped.is_object() => wrapped,
        _ => reply,
    };
    if field(plan, &["tasks"]).is_none() {
        return Err("it is not a plan: missing field `tasks`".into());
    }
    let Draft { tasks, decisions, .. } = draft(plan)?;
    let constraints = match field(plan, &["constraints"]) {
        Some(given) => deserialize(given.clone())?,
        None => Vec::new(),
    };
    Ok(Plan { constraints, decisions, tasks, ..Plan::default() })
}

/// Reads the tasks, decisions and answers that a planner adds to a plan.
pub fn draft(reply: &Value) -> Result<Draft, String> {
    let mut draft = known_fields::<Draft>(reply);
    tidy_items(&mut draft, "decisions", known_fields::<Decision>);
    tidy_items(&mut draft, "answers", tidy_answer);
    tidy_items(&mut draft, "tasks", tidy_task);
    let draft: Draft = deserialize(draft)?;

    let patterns = draft.tasks.iter().flat_map(|task| &task.scope);
    if let Some(list) = scope::first_list_among(patterns, |_| false) {
        return Err(format!("the scope `{list}` has a comma: give each path as an item, or write [,]"));
    }
    Ok(draft)
}

/// Reads a planner's reply about a parked task. A planner that does not know this stage gives a plan and no answer.
/// That is read as an empty draft, and not as an error, so that it is not asked again.
pub fn replanning(reply: &Value) -> Result<Draft, String> {
    if items(reply, "answers").is_empty() {
        return Ok(Draft::default());
    }
    draft(reply)
}

fn tidy_items(draft: &mut Value, list: &str, tidy: fn(&Value) -> Value) {
    let Some(Value::Array(items)) = draft.get_mut(list) else { return };
    for item in items {
        *item = tidy(item);
    }
}

/// An outcome in words that we do not know counts as none.
fn tidy_answer(answer: &Value) -> Value {
    let mut answer = known_fields::<ItemAnswer>(answer);
    let outcome = match normalize_word(&as_text(&answer["outcome"])).as_str() {
        "planned" => Some(ItemOutcome::Planned),
        "needsnotask" | "notaskneeded" | "alreadydone" => Some(ItemOutcome::NeedsNoTask),
        "declined" | "refused" | "rejected" => Some(ItemOutcome::Declined),
        _ => None,
    };
    answer["outcome"] = json!(outcome);
    answer
}

fn tidy_task(task: &Value) -> Value {
    let mut task = known_fields::<TaskSpec>(task);
    // Only an import may say where a task came from.
    task["imported"] = Value::Null;
    if let Some(kind) = task.get_mut("kind") {
        let normalized = Value::from(normalize_word(&as_text(kind)));
        let is_known = serde_json::from_value::<TaskKind>(normalized.clone()).is_ok();
        *kind = if is_known { normalized } else { Value::Null };
    }
    task
}

/// Keeps only the fields that `T` has. An unknown key in a person's plan is a typing error, but a planner's is ignored.
fn known_fields<T: JsonSchema>(object: &Value) -> Value {
    let schema = schemars::schema_for!(T);
    let mut known = Map::new();
    if let Some(Value::Object(properties)) = schema.get("properties") {
        for name in properties.keys() {
            if let Some(value) = field(object, &[name]) {
                known.insert(name.clone(), value.clone());
            }
        }
    }
    Value::Object(known)
}

fn deserialize<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value)
        .map_err(|error| format!("it is not a plan: {}", clip(&error.to_string(), 500)))
}

/// Reads the dimensions along which a scan is to look.
pub fn dimensions(reply: &Value) -> Result<Vec<Dimension>, String> {
    let items = field(reply, &["dimensions"]).and_then(Value::as_array).ok_or("`dimensions` is missing")?;
    match items.len() {
        1..=MAX_DIMENSIONS => items.iter().map(read_dimension).collect(),
        count => Err(format!("it gives {count} dimensions, and 1 to {MAX_DIMENSIONS} are needed")),
    }
}

fn read_dimension(item: &Value) -> Result<Dimension, String> {
    let name = text(item, &["name"]).ok_or("in a dimension, `name` is missing")?;
    let question = text(item, &["question"]).ok_or("in a dimension, `question` is missing")?;
    Ok(Dimension { name: clip(&one_line(&name), 80), question })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answers_outcome_is_read_in_any_spelling_and_may_be_missing() {
        for (given, outcome) in [
            (json!("Declined"), Some(ItemOutcome::Declined)),
            (json!("needs no task"), Some(ItemOutcome::NeedsNoTask)),
            (json!("planned"), Some(ItemOutcome::Planned)),
            (json!("who knows"), None),
            (Value::Null, None),
        ] {
            let reply = json!({ "answers": [{ "id": "1", "answer": "Because", "outcome": given }] });
            assert_eq!(draft(&reply).unwrap().answers[0].outcome, outcome, "{given}");
        }
    }
}
