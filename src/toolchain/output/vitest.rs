//! Reads the output of Vitest.

use std::sync::LazyLock;

use regex::Regex;

use super::{RunnerReader, RunnerReport, count_of, names::Names, number};
use crate::model::base::text::pattern;

static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^⎯+ (Failed Suites|Failed Tests|Unhandled Errors)\b"));
static FAILURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ FAIL +(.+?)(?: \[ .+ \])?$"));
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s+(Tests|Test Files) +(\d+ \w+.*)\((\d+)\)$"));
static NO_TESTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^No tests? files found|^\s+Tests +no tests$"));

#[derive(Default)]
enum Section {
    #[default]
    Other,
    FailedSuites,
    FailedTests,
}

#[derive(Default)]
pub struct VitestReader {
    report: RunnerReport,
    section: Section,
    failures: Names,
}

impl RunnerReader for VitestReader {
    fn read(&mut self, line: &str) {
        if let Some(found) = HEADING.captures(line) {
            match &found[1] {
                "Failed Suites" => self.section = Section::FailedSuites,
                "Failed Tests" => self.section = Section::FailedTests,
                _ => self.report.add_broken("the run of Vitest"),
            }
        } else if let Some(found) = FAILURE.captures(line) {
            match self.section {
                Section::FailedSuites => self.report.add_broken(&found[1]),
                Section::FailedTests => self.failures.push(&found[1]),
                Section::Other => {}
            }
        } else if let Some(found) = SUMMARY.captures(line) {
            let counts = &found[2];
            let accounted_for = count_of(&["passed", "failed", "skipped", "todo", "expected"], counts);
            self.report.stopped_early |= accounted_for < number(&found[3]);
            if &found[1] == "Tests" {
                self.count_tests(counts);
            }
        } else if NO_TESTS.is_match(line) {
            self.report.count_ran(0);
        }
    }

    fn finish(mut self: Box<Self>) -> RunnerReport {
        // The list of failures is on standard error and the summary is not, so either can arrive first.
        self.failures.remove_repeats_if_more_than(self.report.failed_count.unwrap_or(0));
        self.report.failing = self.failures;
        self.report
    }
}

impl VitestReader {
    fn count_tests(&mut self, counts: &str) {
        let failed = count_of(&["failed"], counts);
        self.report.count_ran(count_of(&["passed"], counts) + failed);
        self.report.count_failed(failed);
        self.report.skipped_count += count_of(&["skipped", "todo"], counts);
    }
}
