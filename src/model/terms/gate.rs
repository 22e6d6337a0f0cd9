//! Gates: commands whose exit status judges a tree.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    policy::{SandboxMode, WorkspacePolicy},
    remote::{self, Class, Input, Resources},
};
use crate::model::base::{
    files,
    ids::{Digest, GateName},
    scope::Scope,
    time::Period,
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
    /// Variables of yours that it gets even though they look secret. A name may end in `*`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pass_env: Vec<String>,
    #[serde(default)]
    pub stage: Stage,
    /// When false, it is advisory: it runs and is reported, and blocks nothing.
    #[serde(default = "yes")]
    pub required: bool,
    /// When false, it runs with no network but loopback. That takes the sandbox.
    #[serde(default = "yes")]
    pub network: bool,
    /// A pattern for the JUnit XML files that it writes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub junit: Option<String>,
    /// Makes it a scored gate: every MUST check has to pass, and this share of the SHOULD checks, from 0 to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_should: Option<f64>,
    /// Runs it as a job, on a machine of this class. The keys below need it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runs_on: Option<Class>,
    /// Files from the store.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Input>,
    /// Patterns for the files to keep. Their digests join its result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<String>,
    #[serde(default, skip_serializing_if = "Resources::is_unset")]
    pub resources: Resources,
    /// How often the job is taken again after it lost its machine. The default is 3.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retries: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Runs on every task.
    #[default]
    Fast,
    /// Runs on the base, and when all tasks have landed.
    Final,
}

fn yes() -> bool {
    true
}

fn default_timeout() -> Period {
    Period::minutes(20)
}

impl Gate {
    pub fn new(name: GateName, command: Vec<String>) -> Self {
        let (shell, exclusive, env, pass_env, stage, junit, min_should) = Default::default();
        let (timeout, required, network) = (default_timeout(), true, true);
        let (runs_on, inputs, outputs, resources, retries) = Default::default();
        Self {
            name,
            command,
            shell,
            timeout,
            exclusive,
            env,
            pass_env,
            stage,
            required,
            network,
            junit,
            min_should,
            runs_on,
            inputs,
            outputs,
            resources,
            retries,
        }
    }

    /// A command that is no gate, to be run like one.
    pub fn for_command(purpose: &'static str, argv: &[String], timeout: Period) -> Self {
        Self { timeout, ..Self::new(purpose.parse().expect("a plain word"), argv.to_vec()) }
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
        self.executed(false)
    }

    /// The test files that it hands to an interpreter. They get the checks for tests, and are not locked.
    pub fn test_files(&self) -> Vec<String> {
        self.executed(true)
    }

    fn executed(&self, tests: bool) -> Vec<String> {
        let commands = match &self.shell {
            Some(line) => line.split(['&', '|', ';', '\n', '(', ')']).filter_map(shlex::split).collect(),
            None => vec![self.command.clone()],
        };
        let file = |argv: &Vec<String>| {
            let is_test = |path: &str| files::is_named_like_a_test(path) && !argv[0].ends_with(path);
            files::script_of(argv).filter(|path| is_test(path) == tests).map(str::to_owned)
        };
        commands.iter().filter_map(file).collect()
    }

    /// Identifies everything that can change the outcome on a given tree.
    pub fn definition(&self, workspace: &WorkspacePolicy) -> Digest {
        let list = |items: &[String]| Digest::of_fields(items).to_string();
        let pairs = |map: &BTreeMap<String, String>| {
            Digest::of_fields(map.iter().flat_map(|(key, value)| [key, value])).to_string()
        };
        // Only what is set joins in, so that a new option leaves earlier definitions as they were.
        let options = [
            (!self.network).then(|| "offline".to_owned()),
            (workspace.sandbox == SandboxMode::Required).then(|| "sandboxed".to_owned()),
            self.min_should.map(|share| format!("min_should {share}")),
            self.junit.as_ref().map(|pattern| format!("junit {pattern}")),
            self.runs_on.map(|class| {
                let inputs = self.inputs.iter().flat_map(|input| [input.key.to_string(), input.path().to_string()]);
                format!("runs_on {class} {} {}", Digest::of_fields(inputs), list(&self.outputs))
            }),
        ];
        let fields = [
            self.name.to_string(),
            list(&self.argv()),
            pairs(&self.env),
            list(&workspace.setup.iter().map(|step| list(step)).collect::<Vec<_>>()),
            list(&workspace.copy),
            workspace.python_env.to_string(),
        ];
        Digest::of_fields(fields.into_iter().chain(options.into_iter().flatten()))
    }
}

pub fn command_line(argv: &[String]) -> String {
    shlex::try_join(argv.iter().map(String::as_str)).unwrap_or_else(|_| argv.join(" "))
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
        if gate.min_should.is_some_and(|share| !(0.0..=1.0).contains(&share)) {
            problems.push(format!("gate `{name}`: `min_should` is a share from 0 to 1, such as 0.8"));
        }
        let junit = gate.junit.iter().filter_map(|pattern| Scope::check(pattern).err());
        problems.extend(junit.map(|problem| format!("gate `{name}`, `junit`: {problem}")));
        let has_job_keys =
            !(gate.inputs.is_empty() && gate.outputs.is_empty() && gate.resources.is_unset() && gate.retries.is_none());
        if has_job_keys && gate.runs_on.is_none() {
            problems.push(format!("gate `{name}`: `inputs`, `outputs`, `resources` and `retries` need `runs_on`"));
        }
        let of_its_job =
            remote::problems(&gate.inputs, &gate.outputs, gate.retries.unwrap_or_default(), &gate.resources);
        problems.extend(of_its_job.iter().map(|problem| format!("gate `{name}`: {problem}")));
        if seen.contains(&name) {
            problems.push(format!("two gates are named `{name}`"));
        }
        seen.push(name);
    }
    problems
}
