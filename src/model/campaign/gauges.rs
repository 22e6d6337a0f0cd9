//! How much of each budget a campaign has used.

use super::state::Campaign;
use crate::model::{
    base::time::Time,
    terms::budget::{Clock, Gauge, Resource},
};

impl Campaign {
    pub fn gauges(&self, clock: Clock) -> Vec<Gauge> {
        let (budget, spend) = (&self.policy.budget, &self.spend);
        let gauge = |resource, used: f64, limit: f64| Gauge { resource, used, limit };
        let started = self.tasks.iter().filter(|task| task.has_started()).count();
        let failures: u32 = self.tasks.iter().map(|task| self.failures_of(task)).sum();
        let most_failures = self.tasks.iter().filter(|task| !task.is_landed()).map(|task| self.failures_of(task)).max();
        let (tokens, most_tokens) = budget.tokens_against_limit(spend);
        let since_opening = |time: Time| time.0.duration_since(self.origin.opened_at.0).as_secs_f64();
        let mut gauges = vec![
            gauge(Resource::CostUsd, spend.usage.cost_usd.unwrap_or(0.0), budget.cost_usd),
            gauge(Resource::Tokens, tokens as f64, most_tokens as f64),
            gauge(Resource::Runtime, clock.runtime.as_secs_f64(), budget.runtime.0.as_secs_f64()),
            gauge(Resource::Failures, failures.into(), budget.failures.into()),
            gauge(Resource::Tasks, started as f64, budget.tasks.into()),
            gauge(Resource::Attempts, most_failures.unwrap_or(0).into(), budget.attempts.into()),
        ];
        gauges.extend(
            budget
                .deadline
                .map(|deadline| gauge(Resource::Deadline, since_opening(clock.now), since_opening(deadline))),
        );
        gauges
    }
}
