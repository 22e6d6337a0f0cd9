//! Reads the output of Gradle. It prints a count only when tests fail, so only its JUnit reports tell how many ran.

use std::sync::LazyLock;

use regex::Regex;

use super::{RunnerReader, RunnerReport, count_of, names::Names};
use crate::model::base::text::pattern;

static FAILURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([^>\s].* > .+) FAILED$"));
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\d+ tests? completed, \d+ failed"));

/// Some code did not compile, or the process that runs the tests died.
static STOPPED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^Execution failed for task '\S*:compile|^> Process 'Gradle Test Executor \d+' finished")
});

/// A build stops at the first task that fails, and the output does not show whether other projects had their turn.
static TASK_OF_A_SUBPROJECT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^> Task :\S+:"));

#[derive(Default)]
pub struct GradleReader {
    report: RunnerReport,
    /// Another runner's line can look like a failure, so these count only if there is a summary.
    failures: Names,
}

impl RunnerReader for GradleReader {
    fn read(&mut self, line: &str) {
        if let Some(found) = FAILURE.captures(line) {
            self.failures.push(&found[1]);
        } else if SUMMARY.is_match(line) {
            self.report.count_failed(count_of(&["failed"], line));
        } else if STOPPED.is_match(line) || TASK_OF_A_SUBPROJECT.is_match(line) {
            self.report.stopped_early = true;
        }
    }

    fn finish(mut self: Box<Self>) -> RunnerReport {
        if self.report.failed_count.is_some() {
            self.report.failing = self.failures;
        }
        self.report
    }
}
