//! Holds every `--json` output of every test to its schema.

use std::{
    collections::BTreeMap,
    fs,
    path::PathBuf,
    sync::{Arc, LazyLock, Mutex},
};

use jsonschema::Validator;
use serde_json::Value;

use super::Outcome;

static VALIDATORS: LazyLock<Mutex<BTreeMap<String, Arc<Validator>>>> = LazyLock::new(Mutex::default);

fn path_of(schema: &str) -> PathBuf {
    format!("{}/schemas/{schema}.json", env!("CARGO_MANIFEST_DIR")).into()
}

#[track_caller]
pub fn assert_follows(schema: &str, value: &Value) {
    let load = || {
        Arc::new(
            jsonschema::validator_for(&serde_json::from_slice(&fs::read(path_of(schema)).unwrap()).unwrap()).unwrap(),
        )
    };
    let known = VALIDATORS.lock().unwrap().get(schema).cloned();
    let validator = known.unwrap_or_else(load);
    VALIDATORS.lock().unwrap().insert(schema.into(), validator.clone());
    validator.validate(value).unwrap_or_else(|error| panic!("{schema}: {error} at {}", error.instance_path()));
}

fn schema_of(arguments: &[&str], result: &Value) -> String {
    let has_flag = |flag| arguments.contains(&flag);
    let has_key = |key| result.get(key).is_some();
    let mut words =
        arguments.iter().copied().skip(if arguments[0] == "-C" { 2 } else { 0 }).filter(|word| !word.starts_with('-'));
    let name = match (words.next().unwrap(), words.next().unwrap_or_default()) {
        _ if has_key("error") => "error",
        ("decide", _) if has_key("campaign") => "status",
        ("do", _) if has_flag("--rehearse") => "rehearsal",
        ("run", _) if has_flag("--dry-run") => "run-dry",
        ("approve", _) if has_flag("--policy") => "approve-policy",
        ("do" | "run" | "approve" | "stop" | "steer" | "drop" | "refresh" | "accept" | "abandon" | "cockpit", _) => {
            "status"
        }
        ("show" | "skill" | "completions" | "man", _) if has_key("text") => "text",
        ("skill" | "man", _) => "init",
        ("show", _) if has_key("commit") => "show-commit",
        ("show", _) if has_key("spec") => "show-task",
        ("show", _) if has_key("run") => "show-run",
        ("show", _) if has_key("findings") => "findings",
        ("review" | "revalidate", _) if has_key("root_cause") => "review-diagnosis",
        ("revalidate", _) => "review",
        ("rule", "accept") => "pitfall-accept",
        ("doc", "init") => "doc-list",
        ("job", "status") if has_key("jobs") => "job-list",
        (command, action) if path_of(&format!("output-{command}-{action}")).exists() => &format!("{command}-{action}"),
        (command, _) => command,
    };
    format!("output-{name}")
}

#[track_caller]
pub fn check(arguments: &[&str], outcome: &Outcome) {
    if arguments.contains(&"--json") && !arguments.contains(&"--watch") && outcome.code.is_some() {
        let result = outcome.json();
        assert_follows(&schema_of(arguments, &result), &result);
        for line in outcome.stderr.lines() {
            assert_follows(
                "output-progress",
                &serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")),
            );
        }
    }
}
