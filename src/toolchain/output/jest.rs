//! Reads the output of Jest.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    RunnerReader, RunnerReport, count_of,
    names::{Names, SEPARATOR},
    number,
};
use crate::model::base::text::pattern;

static FILE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ ?(?:PASS|FAIL) +(.+?)(?: \([\d.]+ m?s.*\))?$"));
static FAILURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^  ● (\S.*)"));
static SOME_FILES_RAN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^Test Suites: .*\b(\d+) of (\d+) total"));
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^Tests: .*\d+ total"));
static NO_TESTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^No tests? found"));

#[derive(Default)]
pub struct JestReader {
    report: RunnerReport,
    file: String,
    failures: Names,
    /// A long run repeats its failures before the summary.
    is_repeating: bool,
}

impl RunnerReader for JestReader {
    fn read(&mut self, line: &str) {
        if let Some(found) = FILE.captures(line) {
            self.file = found[1].to_owned();
        } else if let Some(found) = FAILURE.captures(line) {
            self.add_failure(&found[1]);
        } else if line == "Summary of all failing tests" {
            self.is_repeating = true;
        } else if let Some(found) = SOME_FILES_RAN.captures(line) {
            let accounted_for = number(&found[1]) + count_of(&["skipped"], line);
            self.report.stopped_early |= accounted_for < number(&found[2]);
        } else if SUMMARY.is_match(line) {
            self.read_summary(line);
        } else if NO_TESTS.is_match(line) {
            self.report.count_ran(0);
        }
    }

    fn finish(self: Box<Self>) -> RunnerReport {
        self.report
    }
}

impl JestReader {
    fn add_failure(&mut self, title: &str) {
        // Jest puts the same mark before a file's console output.
        if self.is_repeating || self.file.is_empty() || title == "Console" {
            return;
        }
        if title == "Test suite failed to run" {
            self.report.add_broken(&self.file);
        } else {
            self.failures.push(format!("{}{SEPARATOR}{title}", self.file));
        }
    }

    fn read_summary(&mut self, line: &str) {
        let failed = count_of(&["failed"], line);
        self.report.count_ran(count_of(&["passed"], line) + failed);
        self.report.count_failed(failed);
        self.report.skipped_count += count_of(&["skipped", "todo"], line);

        self.failures.remove_repeats_if_more_than(failed);
        self.report.failing.append(&mut self.failures);
        self.is_repeating = false;
    }
}
