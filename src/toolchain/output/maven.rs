//! Reads the output of Maven's Surefire and Failsafe.

use std::sync::LazyLock;

use regex::Regex;

use super::{RunnerReader, RunnerReport, names::SEPARATOR, number};
use crate::model::base::text::pattern;

static FAILURE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\[ERROR\] (.+?) +(?:-- )?Time elapsed: .*<<< (?:FAILURE|ERROR)!"));
static FAILED_CLASS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\[ERROR\] Tests run: .*<<< \w+! -+ in (.+)"));
static TOTAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:\[\w+\] )?Tests run: (\d+), Failures: (\d+), Errors: (\d+), Skipped: (\d+)(?:, Flakes: \d+)?$")
});
static NO_TESTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\[INFO\] (?:No tests to run|Tests are skipped)\."));

/// A module was left out or did not compile, or the process that runs the tests died.
static STOPPED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\[INFO\] .* SKIPPED$|^\[ERROR\] (?:COMPILATION ERROR|.*The forked VM terminated)"));

#[derive(Default)]
pub struct MavenReader {
    report: RunnerReport,
    class: String,
}

impl RunnerReader for MavenReader {
    fn read(&mut self, line: &str) {
        if let Some(found) = FAILED_CLASS.captures(line) {
            self.class = found[1].to_owned();
        } else if let Some(found) = FAILURE.captures(line) {
            // Surefire 3 repeats the class before the test, and Surefire 2 does not.
            let test = found[1].strip_prefix(&format!("{}.", self.class)).unwrap_or(&found[1]);
            self.report.failing.push(format!("{}{SEPARATOR}{test}", self.class));
        } else if let Some(found) = TOTAL.captures(line) {
            let skipped = number(&found[4]);
            self.report.count_ran(number(&found[1]).saturating_sub(skipped));
            self.report.count_failed(number(&found[2]) + number(&found[3]));
            self.report.skipped_count += skipped;
        } else if NO_TESTS.is_match(line) {
            self.report.count_ran(0);
        } else if STOPPED.is_match(line) {
            self.report.stopped_early = true;
        }
    }

    fn finish(self: Box<Self>) -> RunnerReport {
        self.report
    }
}
