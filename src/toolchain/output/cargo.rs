//! Reads the output of `cargo test`.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    RunnerReader, RunnerReport, count_of,
    names::{MAX_NAMES, Names, SEPARATOR},
};
use crate::model::base::text::pattern;

static BINARY_STARTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^running \d+ tests?$"));
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^test result: \w+\. \d+ passed"));
static FAILED_TARGET: LazyLock<Regex> = LazyLock::new(|| pattern(r"^error: test failed, to rerun pass `(.+)`$"));
static ALL_TARGETS_RAN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^error: \d+ targets? failed:$"));
static LISTED_FAILURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^    (\S+ - .*\(line \d+\)|\S+)(?: - [a-z ]+)?$"));
static LINE_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r" ?\(line \d+\)$"));

/// With `--nocapture`, what tests print can come before the name, and between the name and the result.
static TEST_STARTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:\S.*?)??test (\S+ - .*\(line \d+\)|\S+)(?: - [a-z ]+)? \.\.\. ?(.*)$"));

#[derive(Default)]
pub struct CargoReader {
    report: RunnerReport,
    binary_is_running: bool,
    /// How many tests the running binary has named.
    ran_so_far: u64,
    /// The failures of the running binary, from the line that it prints for each test.
    failed_so_far: Names,
    /// The list of failures that a binary ends with. It is there under `--quiet` too.
    listed_failures: Option<Names>,
    /// The failures of the binaries that have ended, other than those of doctests.
    failures: Names,
    /// How many of those belong to each binary that failed.
    failures_per_binary: Vec<u64>,
    /// Cargo names those binaries on standard error. The streams can be out of step, so they are paired at the end.
    failed_targets: Names,
    all_targets_ran: bool,
}

impl RunnerReader for CargoReader {
    fn read(&mut self, line: &str) {
        if BINARY_STARTS.is_match(line) {
            self.end_crashed_binary();
            self.binary_is_running = true;
            self.ran_so_far = 0;
        } else if let Some(found) = TEST_STARTS.captures(line) {
            self.add_test(&found[1], &found[2]);
        } else if line == "failures:" {
            self.listed_failures = Some(Names::default());
        } else if SUMMARY.is_match(line) {
            self.read_summary(line);
        } else if let Some(found) = FAILED_TARGET.captures(line) {
            self.failed_targets.push(&found[1]);
        } else if ALL_TARGETS_RAN.is_match(line) {
            self.all_targets_ran = true;
        } else if let Some(listed) = &mut self.listed_failures
            && let Some(found) = LISTED_FAILURE.captures(line)
        {
            listed.push(without_line_number(&found[1]));
        }
    }

    fn finish(mut self: Box<Self>) -> RunnerReport {
        self.end_crashed_binary();
        self.name_failures_by_target();
        // Without `--no-fail-fast`, Cargo stops at the first binary that fails.
        self.report.stopped_early = !self.report.failing.is_empty() && !self.all_targets_ran;
        self.report
    }
}

impl CargoReader {
    fn add_test(&mut self, name: &str, result: &str) {
        if result.starts_with("ignored") {
            return;
        }
        let name = without_line_number(name);
        if result == "FAILED" {
            self.failed_so_far.push(&name);
        }
        // Other programs print lines such as "test files ... done".
        if self.binary_is_running || result == "ok" || result == "FAILED" {
            self.report.ran.push(name);
            self.ran_so_far += 1;
        }
    }

    fn read_summary(&mut self, line: &str) {
        let failed = count_of(&["failed"], line);
        self.report.count_ran(count_of(&["passed"], line) + failed);
        self.report.count_failed(failed);
        self.report.skipped_count += count_of(&["ignored", "filtered out"], line);

        let failed_so_far = std::mem::take(&mut self.failed_so_far);
        let mut failures = self.listed_failures.take().unwrap_or(failed_so_far);
        self.binary_is_running = false;
        if failed == 0 {
            return;
        }
        // The name of a doctest begins with its file, so it needs no target.
        let are_doctests = failures.iter().any(|name| name.contains(" -"));
        if are_doctests {
            self.report.failing.append(&mut failures);
        } else {
            self.add_failed_binary(failures);
        }
    }

    /// A binary that ends without its summary has crashed, in a test that is not known.
    fn end_crashed_binary(&mut self) {
        if !self.binary_is_running {
            return;
        }
        self.binary_is_running = false;
        self.listed_failures = None;
        self.report.add_broken("a test binary");

        let failures = std::mem::take(&mut self.failed_so_far);
        self.report.count_ran(self.ran_so_far);
        self.report.count_failed(failures.count());
        self.add_failed_binary(failures);
    }

    fn add_failed_binary(&mut self, mut failures: Names) {
        if self.failures_per_binary.len() < MAX_NAMES {
            self.failures_per_binary.push(failures.count());
        }
        self.failures.append(&mut failures);
    }

    /// Two binaries can have tests of the same name.
    fn name_failures_by_target(&mut self) {
        let binaries = self.failures_per_binary.len() as u64;
        if self.failed_targets.count() != binaries {
            self.report.failing.append(&mut self.failures);
            // A target with a harness of its own fails without a summary.
            self.report.count_failed(self.failed_targets.count().saturating_sub(binaries));
            return;
        }

        let mut failures = self.failures.iter();
        for (target, count) in self.failed_targets.iter().zip(&self.failures_per_binary) {
            for name in failures.by_ref().take(*count as usize) {
                self.report.failing.push(format!("{target}{SEPARATOR}{name}"));
            }
        }
    }
}

/// A doctest's line changes with any edit above it.
fn without_line_number(name: &str) -> String {
    LINE_NUMBER.replace(name, "").into_owned()
}
