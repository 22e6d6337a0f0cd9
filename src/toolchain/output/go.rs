//! Reads the output of `go test`, which gives no totals. The last lines of a package show whether it got to its end.

use std::sync::LazyLock;

use regex::Regex;

use super::{RunnerReader, RunnerReport, names::Names};
use crate::model::base::text::pattern;

static PACKAGE_ENDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(ok|FAIL)\s+(\S+)\s+(?:\(cached\)|[\d.]+s)(.*)"));
static NO_TEST_FILES: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\?\s+\S+\s+\[no test files\]"));
static NOT_BUILT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^FAIL\s+(\S+) \[(?:build|setup) failed\]"));

/// It need not start its line, since a test may have printed something with no line break.
static RESULT: LazyLock<Regex> = LazyLock::new(|| pattern(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$"));

#[derive(Default)]
pub struct GoReader {
    report: RunnerReport,
    /// Without `-v`, only the tests that fail are named.
    is_verbose: bool,
    failures_of_package: Names,
    /// The test binary prints `FAIL` after its last test. After a panic or an exit, it does not.
    package_gave_its_verdict: bool,
}

impl RunnerReader for GoReader {
    fn read(&mut self, line: &str) {
        if let Some(found) = RESULT.captures(line) {
            self.add_result(&found[1], &found[2]);
        } else if line.starts_with("=== RUN ") {
            self.is_verbose = true;
        } else if line == "FAIL" {
            self.package_gave_its_verdict = true;
        } else if let Some(found) = PACKAGE_ENDS.captures(line) {
            if found[3].contains("[no tests to run]") {
                self.report.count_ran(0);
            } else {
                self.report.package_count += 1;
            }
            self.end_package(&found[2], &found[1] == "FAIL");
        } else if let Some(found) = NOT_BUILT.captures(line) {
            self.report.add_broken(&found[1]);
        } else if NO_TEST_FILES.is_match(line) {
            self.report.count_ran(0);
        }
    }

    fn finish(mut self: Box<Self>) -> RunnerReport {
        if !self.failures_of_package.is_empty() {
            self.report.stopped_early = true;
            self.report.count_failed(self.failures_of_package.count());
            self.report.failing.append(&mut self.failures_of_package);
        }
        if !self.is_verbose {
            self.report.ran.clear();
        }
        if !self.report.ran.is_empty() {
            self.report.count_ran(self.report.ran.count());
        }
        self.report
    }
}

impl GoReader {
    fn add_result(&mut self, result: &str, name: &str) {
        self.package_gave_its_verdict = false;
        self.is_verbose |= result == "PASS";
        if result == "FAIL" {
            self.failures_of_package.push(name);
        }

        let is_subtest = name.contains('/');
        if is_subtest {
            return;
        }
        if result == "SKIP" {
            self.report.skipped_count += 1;
        } else {
            self.report.ran.push(name);
        }
    }

    fn end_package(&mut self, package: &str, has_failed: bool) {
        if has_failed && self.failures_of_package.is_empty() {
            self.report.add_broken(package);
        } else if has_failed && !self.package_gave_its_verdict {
            self.report.stopped_early = true;
        }
        self.report.count_failed(self.failures_of_package.count());
        self.report.failing.append_under(package, &mut self.failures_of_package);
        self.package_gave_its_verdict = false;
    }
}
