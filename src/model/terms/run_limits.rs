//! Limits on one run of a driver. They only narrow what was approved and end with the run, so they need no approval.

use std::time::Duration;

use super::budget::{Budget, Resource};
use super::spend::Spend;
use crate::model::base::time::Time;

#[derive(Clone, Copy, Debug, Default)]
pub struct RunLimits {
    /// The driver stops at this time, and keeps the work that is under way.
    pub until: Option<Time>,
    /// What is left of a budget that the campaign shares with others.
    pub shared: Option<BudgetLeft>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BudgetLeft {
    pub cost_usd: f64,
    /// Counted as `Budget::tokens_against_limit` counts them.
    pub tokens: u64,
}

/// The totals that a campaign may reach in this run, where they are below its own budget.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ceilings {
    pub cost_usd: Option<f64>,
    pub tokens: Option<u64>,
}

impl RunLimits {
    pub fn until(until: Option<Time>) -> Self {
        Self { until, shared: None }
    }

    pub fn is_over_at(&self, now: Time) -> bool {
        self.until.is_some_and(|until| now >= until)
    }

    /// Returns as much of a wait as lies before the end.
    pub fn cut_short(&self, wait: Duration, now: Time) -> Duration {
        let Some(until) = self.until else { return wait };
        let time_left = Duration::try_from(until.0.duration_since(now.0)).unwrap_or_default();
        wait.min(time_left)
    }

    pub fn ceilings(&self, budget: &Budget, spend: &Spend) -> Ceilings {
        let mut ceilings = Ceilings::default();
        let Some(left) = self.shared else { return ceilings };

        let cost_usd = spend.usage.cost_usd.unwrap_or(0.0) + left.cost_usd;
        if cost_usd < budget.cost_usd {
            ceilings.cost_usd = Some(cost_usd);
        }
        let (tokens_used, token_limit) = budget.tokens_against_limit(spend);
        let tokens = tokens_used.saturating_add(left.tokens);
        if tokens < token_limit {
            ceilings.tokens = Some(tokens);
        }
        ceilings
    }
}

impl Ceilings {
    /// Reports whether the shared budget runs out of this resource before the campaign's own does.
    pub fn bounds(&self, resource: Resource) -> bool {
        match resource {
            Resource::CostUsd => self.cost_usd.is_some(),
            Resource::Tokens => self.tokens.is_some(),
            _ => false,
        }
    }
}
