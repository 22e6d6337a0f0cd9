//! Measures how much of each budget a campaign has used.

use super::state::Campaign;
use crate::model::{
    base::time::Time,
    terms::budget::{Clock, Gauge, Resource},
};

impl Campaign {
    pub fn gauges(&self, clock: Clock) -> Vec<Gauge> {
        let mut started_tasks = 0;
        let mut most_failures_of_an_open_task = 0;
        for task in self.tasks.iter() {
            if task.has_started() {
                started_tasks += 1;
            }
            if !task.is_landed() {
                most_failures_of_an_open_task = self.failures_of(task).max(most_failures_of_an_open_task);
            }
        }

        let budget = self.budget();
        let (tokens, token_limit) = budget.tokens_against_limit(&self.spend);
        let mut gauges = vec![
            gauge(Resource::CostUsd, self.spend.usage.cost_usd.unwrap_or(0.0), budget.cost_usd),
            gauge(Resource::Tokens, tokens as f64, token_limit as f64),
            gauge(Resource::Runtime, clock.runtime.as_secs_f64(), budget.runtime.0.as_secs_f64()),
            gauge(Resource::Failures, self.failures(), budget.failures),
            gauge(Resource::Tasks, started_tasks, budget.tasks),
            gauge(Resource::Attempts, most_failures_of_an_open_task, budget.attempts),
        ];
        if let Some(deadline) = budget.deadline {
            let elapsed = self.seconds_since_opening(clock.now);
            gauges.push(gauge(Resource::Deadline, elapsed, self.seconds_since_opening(deadline)));
        }
        gauges
    }

    /// Counts the failed attempts of all tasks. A replanned task has its attempts again, and the campaign does not.
    pub(super) fn failures(&self) -> u32 {
        let mut failures = 0;
        for task in self.tasks.iter() {
            failures += self.failures_of(task);
            if let Some(replanned) = task.replanned() {
                failures += replanned.failures;
            }
        }
        failures
    }

    /// Counts the tasks that the budget allows besides those that exist.
    pub fn room_for_tasks(&self) -> usize {
        (self.budget().tasks as usize).saturating_sub(self.tasks.len())
    }

    fn seconds_since_opening(&self, time: Time) -> f64 {
        time.0.duration_since(self.origin.opened_at.0).as_secs_f64()
    }
}

fn gauge<T: Into<f64>>(resource: Resource, used: T, limit: T) -> Gauge {
    Gauge { resource, used: used.into(), limit: limit.into() }
}
