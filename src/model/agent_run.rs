//! The record of one agent process: who ran, on what prompt, and what it spent.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ids::{Digest, ProfileName, RecordId, TaskId},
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
    #[serde(flatten)]
    pub usage: Usage,
    /// Time for which a driver was running.
    pub runtime_ms: u64,
}

impl Spend {
    pub fn add(&mut self, run: &AgentRun) {
        self.agent_runs += 1;
        self.unpriced_runs += u32::from(run.usage.cost_usd.is_none());
        self.usage += run.usage;
    }
}
