//! Gates: commands whose exit status judges a tree, and the record of running one.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    files,
    ids::{Digest, GateName, TreeId},
    policy::WorkspacePolicy,
    text::display_as_json,
    time::{Period, Time},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Gate {
    pub name: GateName,
    /// A program and its arguments. Give this or `shell`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// A line for `/bin/sh`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shell: Option<String>,
    #[serde(default = "default_timeout")]
    pub timeout: Period,
    /// Never run two copies at once in this repository.
    #[serde(default)]
    pub exclusive: bool,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
}

fn default_timeout() -> Period {
    Period::minutes(20)
}

impl Gate {
    pub fn new(name: GateName, command: Vec<String>) -> Self {
        Self { name, command, shell: None, timeout: default_timeout(), exclusive: false, env: BTreeMap::new() }
    }

    pub fn argv(&self) -> Vec<String> {
        match &self.shell {
            Some(line) => vec!["/bin/sh".into(), "-c".into(), line.clone()],
            None => self.command.clone(),
        }
    }

    /// The command as a person would type it.
    pub fn line(&self) -> String {
        self.shell.clone().unwrap_or_else(|| command_line(&self.command))
    }

    /// The scripts that the gate executes, as far as its text shows.
    pub fn scripts(&self) -> Vec<String> {
        let commands = match &self.shell {
            Some(line) => line.split(['&', '|', ';', '\n', '(', ')']).filter_map(shlex::split).collect(),
            None => vec![self.command.clone()],
        };
        commands.iter().filter_map(|argv| files::script_of(argv)).map(str::to_owned).collect()
    }

    /// Identifies everything that can change the outcome on a given tree.
    pub fn definition(&self, workspace: &WorkspacePolicy) -> Digest {
        let list = |items: &[String]| Digest::of_fields(items).to_string();
        let pairs = |map: &BTreeMap<String, String>| {
            Digest::of_fields(map.iter().flat_map(|(key, value)| [key, value])).to_string()
        };
        Digest::of_fields([
            self.name.to_string(),
            list(&self.argv()),
            pairs(&self.env),
            list(&workspace.setup.iter().map(|step| list(step)).collect::<Vec<_>>()),
            list(&workspace.copy),
            workspace.python_env.to_string(),
        ])
    }
}

pub fn command_line(argv: &[String]) -> String {
    shlex::try_join(argv.iter().map(String::as_str)).unwrap_or_else(|_| format!("{argv:?}"))
}

/// What is wrong with a list of gates that run together.
pub fn problems<'a>(gates: impl IntoIterator<Item = &'a Gate>) -> Vec<String> {
    let mut seen = Vec::new();
    let mut problems = Vec::new();
    for gate in gates {
        let name = &gate.name;
        if gate.shell.is_some() != gate.command.is_empty() {
            problems.push(format!("gate `{name}` needs exactly one of `command` and `shell`"));
        } else if gate.shell.as_ref().or(gate.command.first()).is_some_and(|text| text.trim().is_empty()) {
            problems.push(format!("gate `{name}` has an empty command"));
        }
        if seen.contains(&name) {
            problems.push(format!("two gates are named `{name}`"));
        }
        seen.push(name);
    }
    problems
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    /// Failed, then passed on the same tree.
    Flaky,
    CouldNotRun,
}
display_as_json!(Outcome);

impl Outcome {
    pub fn is_pass(self) -> bool {
        matches!(self, Self::Passed | Self::Flaky)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GateResult {
    pub gate: GateName,
    pub command: String,
    pub definition: Digest,
    pub tree: TreeId,
    pub outcome: Outcome,
    /// How it ended, such as "exit status 1".
    pub detail: String,
    /// The end of a failing run's output, redacted.
    pub excerpt: String,
    #[serde(default, skip_serializing_if = "Failures::is_empty")]
    pub failures: Failures,
    /// Lockfiles that the run rewrote.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rewrote: Vec<String>,
    /// The digest of the full log, which stays on the machine that ran the gate.
    pub log: Option<Digest>,
    pub at: Time,
    pub duration_ms: u64,
}

/// The tests that a recognised runner reported as failing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Failures {
    pub count: usize,
    /// The first 200, sorted.
    pub names: Vec<String>,
}

impl Failures {
    pub const MAX_NAMES: usize = 200;

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Compares two failing runs. One that no longer gets as far as naming its failures is worse.
    pub fn worse_than(&self, before: &Self) -> bool {
        let listed_whole = before.names.len() == before.count;
        let new_name = listed_whole && self.names.iter().any(|name| !before.names.contains(name));
        !before.is_empty() && (self.is_empty() || self.count > before.count || new_name)
    }
}
