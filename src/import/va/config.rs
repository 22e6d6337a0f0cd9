//! Reads va-auto-pilot's config. Its gates carry over, and it says where the other files are.

use serde::Deserialize;
use serde_json::Value;

use crate::{
    import::{
        items::ImportedItems,
        safe_name,
        source::{ImportFile, OtherKeys, RequiredText},
    },
    model::{base::text::one_line, terms::gate::Gate},
};

/// These keys mean nothing outside va-auto-pilot, so they are not reported as skipped.
const IGNORED_KEYS: [&str; 7] = ["version", "projectPrefix", "review", "api", "testing", "confirmed", "confirmedAt"];

/// The keys of `config.yaml`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    pub sprint: Files,
    quality_gate: Gates,
    #[serde(flatten)]
    other_keys: OtherKeys,
}

/// The paths of the files that are not in their usual place, from the top of the project.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Files {
    pub state_file: Option<String>,
    pub board_file: Option<String>,
    pub run_journal_file: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Gates {
    build_command: String,
    acceptance_test_command: String,
    smoke_test_command: String,
    /// A switch, or a table with the switch `enabled` and the files that describe the tests, `criticalPaths`.
    smoke_test: Value,
    eval_command: String,
    eval_gates: Vec<Listed>,
    adaptive_gates: Vec<Listed>,
    #[serde(flatten)]
    other_keys: OtherKeys,
}

/// A gate in one of the two lists.
#[derive(Deserialize)]
struct Listed {
    name: RequiredText,
    #[serde(default)]
    command: String,
    /// Anything but `false` makes the gate required.
    #[serde(default)]
    required: Value,
    #[serde(default)]
    status: String,
}

impl Config {
    pub fn add_gates(&self, source: &ImportFile, items: &mut ImportedItems) {
        let gates = &self.quality_gate;
        let mut standard_gates =
            vec![("build", gates.build_command.clone()), ("acceptance", gates.acceptance_test_command.clone())];
        match gates.smoke_lines() {
            Ok(lines) => standard_gates.extend(lines.into_iter().map(|line| ("smoke", line))),
            Err(why) => items.skip(&source.name, "qualityGate.smokeTestCommand", why),
        }
        standard_gates.push(("eval", gates.eval_command.clone()));
        for (name, line) in standard_gates {
            if !line.trim().is_empty() {
                add_gate(source, name, line.trim(), true, items);
            }
        }

        for listed in gates.eval_gates.iter().chain(&gates.adaptive_gates) {
            add_listed_gate(source, listed, items);
        }
    }

    pub fn skip_other_keys(&self, source: &ImportFile, items: &mut ImportedItems) {
        for (prefix, table) in [("qualityGate.", &self.quality_gate.other_keys), ("", &self.other_keys)] {
            for key in table.keys() {
                if !IGNORED_KEYS.contains(&key.as_str()) {
                    items.skip(&source.name, format!("{prefix}{key}"), why_skipped(key));
                }
            }
        }
    }
}

impl Gates {
    /// Returns the commands of the smoke test, or the reason that there is none to run.
    fn smoke_lines(&self) -> Result<Vec<String>, &'static str> {
        let command = self.smoke_test_command.trim();
        if command.is_empty() {
            return Ok(Vec::new());
        }
        let is_switched_on = self.smoke_test.is_null() || self.smoke_test == true || self.smoke_test["enabled"] == true;
        if !is_switched_on {
            return Err("the smoke test is switched off");
        }
        if !command.ends_with("--config") {
            return Ok(vec![command.into()]);
        }

        // Such a command is not whole until it is given the file of one critical path.
        let paths = self.smoke_test["criticalPaths"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let arguments = paths.filter_map(|path| shlex::try_quote(path).ok());
        let lines: Vec<String> = arguments.map(|argument| format!("{command} {argument}")).collect();
        if lines.is_empty() { Err("`smokeTest.criticalPaths` gives it nothing to run") } else { Ok(lines) }
    }
}

fn add_listed_gate(source: &ImportFile, listed: &Listed, items: &mut ImportedItems) {
    let name = &listed.name.0;
    let line = listed.command.trim();
    if line.is_empty() || matches!(listed.status.as_str(), "retired" | "disabled") {
        items.skip(&source.name, format!("gate {name}"), "it is switched off, or has no command");
        return;
    }
    add_gate(source, name, line, listed.required != false, items);
}

/// A command is one gate, however many names it has. It is required if it was under any of them.
fn add_gate(source: &ImportFile, name: &str, line: &str, required: bool, items: &mut ImportedItems) {
    if let Some(same) = items.gates.iter_mut().find(|other| one_line(&other.line()) == one_line(line)) {
        same.required |= required;
        let why = format!("gate {} runs the same command", same.name);
        items.skip(&source.name, format!("gate {name}"), &why);
        return;
    }

    let mut gate = Gate { shell: Some(line.into()), required, ..Gate::new(safe_name(name), Vec::new()) };
    if items.gates.iter().any(|other| other.name == gate.name) {
        gate.name = safe_name(&format!("{name} {}", items.gates.len()));
    }
    items.gates.push(gate);
}

fn why_skipped(key: &str) -> &'static str {
    match key {
        "reviewCommand" | "reviewFallbackCommand" | "reviewRequired" | "allowAdvisoryReview" | "review.required" => {
            "the reviewer role reviews every task; add it as a gate if it is a linter"
        }
        "approvalPolicy" => "standing authority is for a person to write, as [envelope]",
        "worktreeIsolation" => "every task has a workspace of its own",
        "constraintInjection" => "relevant active rules always enter prompts",
        "budget" => "set [budget], whose limits differ",
        "gates" => "va-auto-pilot does not run these either",
        _ => "it has no counterpart",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_smoke_test_has_a_switch_in_either_form() {
        for (setting, runs) in [
            (json!(false), false),
            (json!(true), true),
            (json!({ "enabled": false, "criticalPaths": null }), false),
            (json!({ "enabled": true, "criticalPaths": null }), true),
        ] {
            let gates: Gates =
                serde_json::from_value(json!({ "smokeTestCommand": "./smoke", "smokeTest": setting })).unwrap();
            assert_eq!(gates.smoke_lines().is_ok(), runs, "{setting}");
        }
    }
}
