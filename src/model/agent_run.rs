//! The record of one agent process: who ran, on what prompt, and what it spent.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    blocker::FaultKind,
    ids::{Digest, ProfileName, RecordId, TaskId},
    profile::AgentKind,
    role::Role,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AgentRun {
    /// Names the directory that holds the prompt and raw output on the machine that ran it.
    pub id: RecordId,
    pub role: Role,
    pub task: Option<TaskId>,
    pub attempt: u32,
    pub profile: ProfileName,
    pub model: Option<String>,
    pub prompt: Digest,
    pub output: Digest,
    /// How the process ended, such as "exit status 0".
    pub ending: String,
    pub duration_ms: u64,
    pub usage: Usage,
    #[serde(default)]
    pub sandboxed: bool,
    /// The fault of the harness that ended it, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<FaultKind>,
}

/// An agent that is about to start. It is stored first, so that a crash cannot hide a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Launch {
    pub run: RecordId,
    pub role: Role,
    pub task: Option<TaskId>,
    pub attempt: u32,
    pub profile: ProfileName,
    pub kind: AgentKind,
    pub model: Option<String>,
    pub prompt: Digest,
    pub sandboxed: bool,
    /// Its supervisor.
    pub process: Process,
}

/// A process id, with what tells it from a later process of the same number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Process {
    pub pid: u32,
    /// A digest of the machine's boot and the process's start. Null where the system does not tell them.
    pub birth: Option<Digest>,
}

impl Launch {
    /// The run as far as it is known before its end.
    pub fn as_run(&self, ending: String) -> AgentRun {
        let Self { run: id, role, task, attempt, profile, model, prompt, sandboxed, .. } = self.clone();
        let (output, duration_ms, usage, fault) = (Digest::of(""), 0, Usage::default(), None);
        AgentRun {
            id,
            role,
            task,
            attempt,
            profile,
            model,
            prompt,
            output,
            ending,
            duration_ms,
            usage,
            sandboxed,
            fault,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Calls to the model, as far as the agent's output shows them.
    #[serde(default)]
    pub requests: u64,
    /// Input tokens that were neither read from nor written to a cache.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub cache_creation_tokens: u64,
    pub output_tokens: u64,
    /// Absent when the agent does not report it.
    pub cost_usd: Option<f64>,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        [self.input_tokens, self.cached_tokens, self.cache_creation_tokens, self.output_tokens]
            .into_iter()
            .fold(0, u64::saturating_add)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.requests = self.requests.saturating_add(other.requests);
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.cache_creation_tokens = self.cache_creation_tokens.saturating_add(other.cache_creation_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cost_usd = self.cost_usd.into_iter().chain(other.cost_usd).reduce(|a, b| a + b);
    }
}

/// A campaign's totals.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spend {
    pub agent_runs: u32,
    /// Runs whose cost is unknown, and so is missing from `cost_usd`.
    pub unpriced_runs: u32,
    /// The tokens of those runs.
    pub unpriced_tokens: u64,
    #[serde(flatten)]
    pub usage: Usage,
    /// Time for which work was running.
    pub runtime_ms: u64,
}

impl Spend {
    pub fn add(&mut self, run: &AgentRun) {
        self.agent_runs += 1;
        self.unpriced_runs += u32::from(run.usage.cost_usd.is_none());
        self.add_usage(run.usage);
    }

    pub fn add_usage(&mut self, usage: Usage) {
        self.unpriced_tokens =
            self.unpriced_tokens.saturating_add(if usage.cost_usd.is_none() { usage.tokens() } else { 0 });
        self.usage += usage;
    }
}
