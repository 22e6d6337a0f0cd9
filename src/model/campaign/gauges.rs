//! Measures how much of each budget a campaign has used.

use super::state::Campaign;
use crate::model::{
    base::time::Time,
    terms::budget::{Clock, Gauge, Resource},
};

impl Campaign {
    pub fn gauges(&self, clock: Clock) -> Vec<Gauge> {
        let mut started_tasks = 0;
        let mut all_failures = 0;
        let mut most_failures_of_an_open_task = 0;
        for task in self.tasks.iter() {
            if task.has_started() {
                started_tasks += 1;
            }
            let failures = self.failures_of(task);
            all_failures += failures;
            if !task.is_landed() {
                most_failures_of_an_open_task = failures.max(most_failures_of_an_open_task);
            }
        }

        let budget = self.budget();
        let (tokens, token_limit) = budget.tokens_against_limit(&self.spend);
        let mut gauges = vec![
            gauge(Resource::CostUsd, self.spend.usage.cost_usd.unwrap_or(0.0), budget.cost_usd),
            gauge(Resource::Tokens, tokens as f64, token_limit as f64),
            gauge(Resource::Runtime, clock.runtime.as_secs_f64(), budget.runtime.0.as_secs_f64()),
            gauge(Resource::Failures, all_failures, budget.failures),
            gauge(Resource::Tasks, started_tasks, budget.tasks),
            gauge(Resource::Attempts, most_failures_of_an_open_task, budget.attempts),
        ];
        if let Some(deadline) = budget.deadline {
            let elapsed = self.seconds_since_opening(clock.now);
            gauges.push(gauge(Resource::Deadline, elapsed, self.seconds_since_opening(deadline)));
        }
        gauges
    }

    fn seconds_since_opening(&self, time: Time) -> f64 {
        time.0.duration_since(self.origin.opened_at.0).as_secs_f64()
    }
}

fn gauge<T: Into<f64>>(resource: Resource, used: T, limit: T) -> Gauge {
    Gauge { resource, used: used.into(), limit: limit.into() }
}
