//! A person's leave for one campaign to go on past a limit of its budget.

use std::{fmt, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::budget::Budget;
use crate::model::base::time::{Period, Time};

/// Each holds the new limit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "resource", content = "limit", rename_all = "snake_case")]
pub enum Raise {
    Tasks(u32),
    Failures(u32),
    Tokens(u64),
    CostUsd(f64),
    Runtime(Period),
    PlanRounds(u32),
    /// This deadline no longer holds. The other limits still end the campaign.
    Deadline(Time),
}

impl Raise {
    /// Returns the limit on the running time that leaves `more` after `used_ms`, in whole seconds.
    pub fn of_runtime(used_ms: u64, more: Period) -> Self {
        Self::Runtime(Period(Duration::from_secs(used_ms.div_ceil(1000)) + more.0))
    }

    /// A limit that the config has raised further since stays as it is.
    pub fn apply_to(self, budget: &mut Budget) {
        match self {
            Self::Tasks(limit) => budget.tasks = budget.tasks.max(limit),
            Self::Failures(limit) => budget.failures = budget.failures.max(limit),
            Self::Tokens(limit) => budget.tokens = budget.tokens.max(Some(limit)),
            Self::CostUsd(limit) => budget.cost_usd = budget.cost_usd.max(limit),
            Self::Runtime(limit) => budget.runtime = Period(budget.runtime.0.max(limit.0)),
            Self::PlanRounds(limit) => budget.plan_rounds = budget.plan_rounds.max(limit),
            Self::Deadline(lifted) if budget.deadline == Some(lifted) => budget.deadline = None,
            Self::Deadline(_) => {}
        }
    }
}

/// The words follow "go on".
impl fmt::Display for Raise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tasks(limit) => write!(f, "up to {limit} tasks in all"),
            Self::Failures(limit) => write!(f, "up to {limit} failed attempts in all"),
            Self::Tokens(limit) => write!(f, "up to {limit} tokens in all"),
            Self::CostUsd(limit) => write!(f, "up to ${limit:.2} in all"),
            Self::Runtime(limit) => write!(f, "up to {limit} of running time in all"),
            Self::PlanRounds(limit) => write!(f, "up to {limit} rounds of planning in all"),
            Self::Deadline(_) => write!(f, "with no deadline"),
        }
    }
}
