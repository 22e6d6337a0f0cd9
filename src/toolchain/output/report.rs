//! What one test runner said of a run.

use super::names::Names;
use crate::model::evidence::gate_result::Naming;

/// If a gate starts the runner several times, this is the sum of them all.
#[derive(Default)]
pub struct RunnerReport {
    /// The runner's own count of the tests that passed or failed, if it gave one.
    pub ran_count: Option<u64>,
    /// The runner's own count of failures, if it gave one.
    pub failed_count: Option<u64>,
    /// How many tests passed, for a runner whose failures are not each one of the tests that ran.
    pub passed_count: Option<u64>,
    /// How many more tests it found and did not run.
    pub skipped_count: u64,
    /// How many packages ran tests, which is all that plain `go test` tells.
    pub package_count: u64,
    /// The tests that passed or failed. Many runners do not list them.
    pub ran: Names,
    /// A name for each failure.
    pub failing: Names,
    /// Files and packages that failed outside any test, and that the runner's count of failures leaves out.
    pub broken: Names,
    /// Some tests never got their turn, so they may hide further failures.
    pub stopped_early: bool,
}

impl RunnerReport {
    pub(super) fn count_ran(&mut self, count: u64) {
        *self.ran_count.get_or_insert(0) += count;
    }

    pub(super) fn count_failed(&mut self, count: u64) {
        *self.failed_count.get_or_insert(0) += count;
    }

    pub(super) fn add_broken(&mut self, file_or_package: &str) {
        self.broken.push(format!("{file_or_package} failed as a whole"));
    }

    /// Counts the failures, whether or not they have names.
    pub fn number_of_failures(&self) -> u64 {
        let failed_tests = self.failed_count.unwrap_or(self.failing.count());
        failed_tests + self.broken.count()
    }

    /// Says how far the names of the failures can be trusted.
    pub fn naming(&self) -> Naming {
        let named = self.failing.count();
        if self.failed_count.is_some_and(|counted| counted != named) {
            return Naming::Unreliable;
        }
        let lacks_a_summary = self.failed_count.is_none() && named + self.ran.count() > 0;
        if lacks_a_summary || self.stopped_early || !self.broken.is_empty() {
            return Naming::Partial;
        }
        Naming::Complete
    }
}
