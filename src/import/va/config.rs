//! Reads va-auto-pilot's config. Its gates carry over, and it says where the other files are.

use serde::Deserialize;
use serde_json::Value;

use crate::{
    import::{
        items::ImportedItems,
        safe_name,
        source::{ImportFile, OtherKeys, RequiredText},
    },
    model::terms::gate::Gate,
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
        let standard_gates = [
            ("build", &gates.build_command),
            ("acceptance", &gates.acceptance_test_command),
            ("smoke", &gates.smoke_test_command),
            ("eval", &gates.eval_command),
        ];
        for (name, line) in standard_gates {
            let line = line.trim();
            if !line.is_empty() {
                items.gates.push(shell_gate(name, line));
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

fn add_listed_gate(source: &ImportFile, listed: &Listed, items: &mut ImportedItems) {
    let mut name = listed.name.0.clone();
    let line = listed.command.trim();
    if line.is_empty() || matches!(listed.status.as_str(), "retired" | "disabled") {
        items.skip(&source.name, format!("gate {name}"), "it is switched off, or has no command");
        return;
    }

    let name_is_taken = items.gates.iter().any(|other| *other.name == *name && other.line() != line);
    if name_is_taken {
        name = format!("{name} {}", items.gates.len());
    }
    items.gates.push(Gate { required: listed.required != false, ..shell_gate(&name, line) });
}

fn shell_gate(name: &str, line: &str) -> Gate {
    Gate { shell: Some(line.into()), required: true, ..Gate::new(safe_name(name), Vec::new()) }
}

fn why_skipped(key: &str) -> &'static str {
    match key {
        "reviewCommand" | "reviewFallbackCommand" | "reviewRequired" | "allowAdvisoryReview" | "review.required" => {
            "the reviewer role reviews every task; add it as a gate if it is a linter"
        }
        "smokeTest" => "there is no browser runner; make it a gate's command",
        "approvalPolicy" => "standing authority is for a person to write, as [envelope]",
        "worktreeIsolation" => "every task has a workspace of its own",
        "constraintInjection" => "relevant active rules always enter prompts",
        "budget" => "set [budget], whose limits differ",
        "gates" => "va-auto-pilot does not run these either",
        _ => "it has no counterpart",
    }
}
