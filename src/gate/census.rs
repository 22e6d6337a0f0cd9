//! Counts the tests that a gate ran, from the runner's own output or from its JUnit XML.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::toolchain::output::{self, CountedLine, LineReading};

/// Keeps memory bounded when a runner floods its output.
const MAX_NAMES: usize = 100_000;

// A census says which tests one run of a gate ran.
/// Skipped tests did not run, so they are not in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Census {
    pub ran: u64,
    /// How many of them the runner's summary says failed, whatever its exit status.
    #[serde(default)]
    pub failed: u64,
    /// `ran` counts packages that have tests, which is all that plain `go test` tells.
    pub by_package: bool,
    /// How often each name ran. Empty when the runner gives only totals.
    pub names: BTreeMap<String, u64>,
}

/// Builds a census from a run's lines or reports.
#[derive(Default)]
pub struct Counter {
    /// The sum of the runner's own counts. It is `None` until the runner gives one.
    total: Option<u64>,
    failed: u64,
    packages: u64,
    names: BTreeMap<String, u64>,
}

impl Counter {
    pub fn add_line(&mut self, line: &LineReading) {
        self.failed = self.failed.saturating_add(line.failed_count);
        match line.progress {
            Some(CountedLine::Test(name)) => self.add_name(name),
            Some(CountedLine::Count(ran)) => self.add_to_total(ran),
            Some(CountedLine::Skipped(skipped)) => self.total = self.total.map(|total| total.saturating_sub(skipped)),
            Some(CountedLine::Package) => self.packages += 1,
            None => {}
        }
    }

    /// A report that is not XML is passed over, and its tests are then missing from the count.
    pub fn add_junit_report(&mut self, xml: &str) {
        let Ok(report) = roxmltree::Document::parse(xml) else { return };
        // A report with no test in it still says that none ran.
        self.add_to_total(0);

        for case in report.descendants().filter(|node| node.has_tag_name("testcase")) {
            if case.children().any(|child| child.has_tag_name("skipped")) {
                continue;
            }
            self.add_to_total(1);
            self.add_name(case.attribute("name").unwrap_or_default());
            if case.children().any(|child| matches!(child.tag_name().name(), "failure" | "error")) {
                self.failed = self.failed.saturating_add(1);
            }
        }
    }

    fn add_to_total(&mut self, ran: u64) {
        self.total = Some(self.total.unwrap_or(0).saturating_add(ran));
    }

    fn add_name(&mut self, name: &str) {
        if self.names.len() < MAX_NAMES {
            *self.names.entry(output::bare_name(name).to_owned()).or_default() += 1;
        }
    }

    /// Returns `None` if no runner was recognised.
    pub fn finish(self) -> Option<Census> {
        let named: u64 = self.names.values().sum();
        let (ran, by_package) = match self.total {
            Some(total) if total > 0 => (total, false),
            _ if named > 0 => (named, false),
            _ if self.packages > 0 => (self.packages, true),
            Some(_) => (0, false),
            None => return None,
        };
        Some(Census { ran, failed: self.failed, by_package, names: self.names })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn census_of(text: &str) -> Option<Census> {
        let mut counter = Counter::default();
        for line in text.lines() {
            counter.add_line(&output::read_line(line));
        }
        counter.finish()
    }

    #[test]
    fn each_runner_is_counted_without_its_skips() {
        for (output, ran) in [
            (
                "test result: ok. 3 passed; 1 failed; 2 ignored; 0 measured\ntest result: ok. 1 passed; 0 failed",
                Some(5),
            ),
            ("===== 1 failed, 4 passed, 2 skipped in 0.12s =====", Some(5)),
            ("3 skipped in 0.01s", Some(0)),
            ("no tests ran in 0.01s", Some(0)),
            ("Ran 4 tests in 0.001s\n\nOK (skipped=1)", Some(3)),
            ("# tests 3\n# pass 2\n# fail 0\n# skipped 1", Some(2)),
            ("Tests:       1 skipped, 2 passed, 3 total", Some(2)),
            (" Test Files  1 passed (1)\n      Tests  1 failed | 2 passed (3)", Some(3)),
            ("  7 passing (4ms)\n  1 pending", Some(7)),
            (
                "[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 1, Time elapsed: 1 s\n[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 1",
                Some(1),
            ),
            ("ok  \texample.com/a\t0.01s\n?   \texample.com/b\t[no test files]", Some(1)),
            ("ok  \texample.com/a\t0.01s [no tests to run]", Some(0)),
            ("--- PASS: TestA (0s)\n--- SKIP: TestB (0s)\n--- PASS: TestC (0s)\nok  \texample.com/a\t0.01s", Some(2)),
            ("All 3 passed\ncompiled in 2s", None),
        ] {
            assert_eq!(census_of(output).map(|census| census.ran), ran, "{output}");
        }
    }

    #[test]
    fn failures_are_counted_without_those_that_were_expected() {
        for (output, failed) in [
            ("test result: FAILED. 3 passed; 1 failed; 2 ignored; 0 measured", 1),
            ("===== 2 failed, 4 passed, 1 xfailed in 0.12s =====", 2),
            ("Ran 4 tests in 0.001s\n\nFAILED (failures=1, errors=2, expected failures=1)", 3),
            ("# pass 2\n# fail 1", 1),
            (" Test Files  1 failed (1)\n      Tests  1 failed | 2 passed | 1 expected fail (4)", 1),
            ("  7 passing (4ms)\n  2 failing", 2),
            ("[ERROR] Tests run: 5, Failures: 1, Errors: 1, Skipped: 1", 2),
            ("3 failed logins\n3 passed in 0.01s", 0),
        ] {
            assert_eq!(census_of(output).unwrap().failed, failed, "{output}");
        }
    }

    #[test]
    fn a_junit_report_gives_the_names_that_ran() {
        let mut counter = Counter::default();
        counter.add_junit_report(
            r#"<testsuite><testcase name="adds()"/><testcase name="b"><skipped/></testcase></testsuite>"#,
        );
        assert_eq!(counter.finish().unwrap().names, BTreeMap::from([("adds".into(), 1)]));
    }
}
