//! Reads the output of Python's unittest.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

use super::{RunnerReader, RunnerReport, names::Names, number};
use crate::model::base::text::pattern;

static TOTAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"^Ran (\d+) tests? in "));
static VERDICT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$"));
static FAILURE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): ((\w+) \([\w.]+\).*)"));
static SKIP: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:^|\.\.\. )skipped ['"]"#));

/// The result comes after the test's docstring and its output, which can be many lines later.
static TEST_STARTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^((\w+) \([\w.]+\))(?: \.\.\.|$)"));

/// These are reported as tests are, when they fail or skip.
const FIXTURES: &[&str] = &["setUpClass", "setUpModule", "tearDownClass", "tearDownModule"];

#[derive(Default)]
pub struct UnittestReader {
    report: RunnerReport,
    /// Another program's line can look like the start of a test, so these count only once a total follows.
    started: Names,
    last_started_is_a_test: bool,
    awaits_verdict: bool,
}

impl RunnerReader for UnittestReader {
    fn read(&mut self, line: &str) {
        if let Some(found) = TEST_STARTS.captures(line) {
            self.last_started_is_a_test = !FIXTURES.contains(&&found[2]);
            if self.last_started_is_a_test {
                self.started.push(&found[1]);
            }
        }

        if self.last_started_is_a_test && SKIP.is_match(line) {
            self.started.pop();
            self.last_started_is_a_test = false;
        } else if let Some(found) = FAILURE.captures(line) {
            let hides_tests = found[2].starts_with("setUp") || line.contains("unittest.loader._FailedTest");
            self.report.stopped_early |= hides_tests;
            self.report.failing.push(&found[1]);
        } else if let Some(found) = TOTAL.captures(line) {
            self.report.count_ran(number(&found[1]));
            self.report.ran.append(&mut self.started);
            self.awaits_verdict = true;
        } else if self.awaits_verdict
            && let Some(found) = VERDICT.captures(line)
        {
            self.read_counts(found.get(1).map_or("", |counts| counts.as_str()));
            self.awaits_verdict = false;
        }
    }

    fn finish(mut self: Box<Self>) -> RunnerReport {
        // A test has a failure for each of its subtests that fails. Their parameters follow the test's own name.
        let failed_tests: BTreeSet<&str> =
            self.report.failing.iter().filter_map(|name| name.split(')').next()).collect();
        let failed_count = failed_tests.len() as u64;
        self.report.passed_count = self.report.ran_count.map(|ran| ran.saturating_sub(failed_count));
        self.report
    }
}

impl UnittestReader {
    /// Reads a text such as "failures=1, skipped=2".
    fn read_counts(&mut self, counts: &str) {
        let mut failed = 0;
        for (label, digits) in counts.split(", ").filter_map(|count| count.split_once('=')) {
            let count = number(digits);
            match label {
                "failures" | "errors" | "unexpected successes" => failed += count,
                "skipped" => {
                    self.report.skipped_count += count;
                    self.report.ran_count = self.report.ran_count.map(|ran| ran.saturating_sub(count));
                }
                _ => {}
            }
        }
        self.report.count_failed(failed);
    }
}
