//! Reads an examiner's reply.

use serde_json::{Map, Value};

use super::fields::{as_text, field, items, normalize_word, text};
use crate::model::{
    base::text::{clip, one_line},
    evidence::{exam::NotShown, example::Example},
    terms::criterion::Criterion,
};

/// The examples of one reply may take this much room, so that those of several fit in one record.
const MAX_BYTES: usize = 128 << 10;
const MAX_EXAMPLES: usize = 100;

/// What an examiner replied.
#[derive(Default)]
pub struct WrittenExamples {
    pub examples: Vec<Example>,
    pub not_shown: Vec<NotShown>,
}

/// Reads the examples. A reply without that key, such as the verdict of an agent that does not know the role, has none.
pub fn examples(reply: &Value, criteria: &[Criterion]) -> Result<WrittenExamples, String> {
    let given = match field(reply, &["examples"]) {
        None => &[][..],
        Some(Value::Array(given)) => given,
        Some(_) => return Err("`examples` is not a list".into()),
    };
    if given.len() > MAX_EXAMPLES || Value::from(given).to_string().len() > MAX_BYTES {
        return Err(format!("it is over the limit of {MAX_EXAMPLES} examples or 128 KiB: keep those that tell most"));
    }

    let mut written = WrittenExamples::default();
    for (index, item) in given.iter().enumerate() {
        let example = read_example(item, criteria).map_err(|problem| format!("example {}: {problem}", index + 1))?;
        if !written.examples.contains(&example) {
            written.examples.push(example);
        }
    }
    for item in items(reply, "not_shown") {
        if let Ok(criterion) = read_criterion(item, criteria)
            && !written.not_shown.iter().any(|known| known.criterion == criterion)
        {
            let reason = text(item, &["reason"]).unwrap_or("the examiner gave no reason".into());
            written.not_shown.push(NotShown { criterion, reason: clip(&one_line(&reason), 300) });
        }
    }
    Ok(written)
}

fn read_example(item: &Value, criteria: &[Criterion]) -> Result<Example, String> {
    let mut fields = Map::new();
    fields.insert("criterion".into(), read_criterion(item, criteria)?.into());
    for name in ["files", "command", "shell", "stdin", "expect"] {
        if let Some(value) = field(item, &[name]) {
            fields.insert(name.into(), value.clone());
        }
    }
    if let Some(kind) = field(item, &["kind"]) {
        fields.insert("kind".into(), normalize_word(&as_text(kind)).into());
    }

    let example: Example =
        serde_path_to_error::deserialize(Value::Object(fields)).map_err(|error| error.to_string())?;
    match example.problem() {
        Some(problem) => Err(problem),
        None => Ok(example),
    }
}

/// Returns the id of the criterion that an item names.
fn read_criterion(item: &Value, criteria: &[Criterion]) -> Result<String, String> {
    let given = text(item, &["criterion"]).ok_or("`criterion` is missing")?;
    match criteria.iter().find(|criterion| criterion.id == normalize_word(&given)) {
        Some(criterion) => Ok(criterion.id.clone()),
        None => Err(format!("{given:?} is not the id of a criterion")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(reply: Value) -> Result<WrittenExamples, String> {
        examples(&reply, &Criterion::numbered(["It works"]))
    }

    #[test]
    fn a_verdict_holds_no_examples() {
        assert!(read(json!({ "verdict": "pass", "findings": [] })).unwrap().examples.is_empty());
    }

    #[test]
    fn an_example_that_is_given_twice_counts_once() {
        let example = json!({ "criterion": "C1", "kind": "Kept", "shell": "true", "stdin": null, "expect": {} });
        assert_eq!(read(json!({ "examples": [example, example] })).unwrap().examples.len(), 1);
    }

    #[test]
    fn an_example_that_cannot_be_run_is_refused_with_its_cause() {
        for (key, value, cause) in [
            ("criterion", json!("c2"), "not the id of a criterion"),
            ("shell", json!("true"), "exactly one of"),
            ("command", json!([]), "exactly one of"),
            ("command", json!([" "]), "is empty"),
            ("command", json!(["a\0"]), "NUL"),
            ("expect", Value::Null, "missing field `expect`"),
            ("expect", json!({ "stderr": "a" }), "unknown field `stderr`"),
            ("expect", json!({ "stdout_matches": "(?=a)" }), "cannot be used"),
            ("files", json!({ "../a": "" }), "not a valid key or path"),
            ("files", json!({ "/tmp/a": "" }), "not a valid key or path"),
            ("files", json!({ ".git/config": "" }), "not a valid key or path"),
            ("stdin", json!("a".repeat(MAX_BYTES)), "over the limit"),
        ] {
            let mut example = json!({ "criterion": "c1", "command": ["true"], "expect": { "stdout": "" } });
            example[key] = value;
            let problem = read(json!({ "examples": [example] })).err().unwrap();
            assert!(problem.contains(cause), "{key}: {problem}");
        }
    }
}
