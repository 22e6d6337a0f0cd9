//! Counts the tests that a gate ran, from the runner's own output or from its JUnit XML.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::toolchain::output::{RunnerReport, names::bare_name};

// A census says which tests one run of a gate ran.
/// Skipped tests did not run, so they are not in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Census {
    pub ran: u64,
    /// How many of them the runner's summary says failed, whatever its exit status.
    #[serde(default)]
    pub failed: u64,
    /// At least this many of them passed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub passed: u64,
    /// `ran` counts packages that have tests, which is all that plain `go test` tells.
    pub by_package: bool,
    /// How often each name ran. Empty when the runner gives only totals, or names that do not add up to them.
    pub names: BTreeMap<String, u64>,
    /// How many more tests the runner found and did not run.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub skipped: u64,
    /// The names of those that failed. Many runners name only these.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub failing: BTreeSet<String>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Census {
    pub fn some_test_passed(&self) -> bool {
        // Go counts failing subtests and lists only whole tests, so its names can show more than its numbers.
        self.passed > 0 || self.names.keys().any(|name| !self.failing.contains(name))
    }

    /// Returns `None` if no runner was recognised.
    pub(super) fn of(reports: &[RunnerReport]) -> Option<Self> {
        let mut census = Self::default();
        let mut packages = 0;
        let mut names_add_up = true;
        for report in reports {
            let named = report.ran.count();
            let ran = report.ran_count.unwrap_or(named);
            names_add_up &= named == 0 || named == ran;
            packages += report.package_count;

            census.ran += ran;
            census.failed += report.failed_count.unwrap_or(0);
            census.passed += report.passed_count.unwrap_or(ran.saturating_sub(report.number_of_failures()));
            census.skipped += report.skipped_count;
            for name in report.ran.iter() {
                *census.names.entry(bare_name(name).to_owned()).or_default() += 1;
            }
            for name in report.failing.iter() {
                census.failing.insert(bare_name(name).to_owned());
            }
        }

        // A test whose name was misread would seem to be lost.
        if !names_add_up {
            census.names.clear();
        }
        if census.ran == 0 && packages > 0 {
            census.ran = packages;
            census.by_package = true;
        }
        let is_recognised = census.ran > 0 || reports.iter().any(|report| report.ran_count.is_some());
        if is_recognised { Some(census) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::toolchain::output::{RunnerReaders, junit};

    fn census_of(text: &str) -> Option<Census> {
        let mut readers = RunnerReaders::default();
        for line in text.lines() {
            readers.read(line);
        }
        Census::of(&readers.finish())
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
    fn a_pass_shows_beside_errors_and_failing_subtests() {
        let subtests = "FAIL: a (t.T.a) (i=1)\nFAIL: a (t.T.a) (i=2)\n";
        for (output, some_test_passed) in [
            ("===== 1 passed, 3 errors in 0.12s =====".into(), true),
            ("===== 2 failed, 1 error in 0.12s =====".into(), false),
            (format!("{subtests}Ran 2 tests in 0.001s\n\nFAILED (failures=2)"), true),
            (format!("{subtests}Ran 1 test in 0.001s\n\nFAILED (failures=2)"), false),
            ("# pass 1\n# fail 2".into(), true),
            ("# pass 0\n# fail 2".into(), false),
        ] {
            assert_eq!(census_of(&output).unwrap().some_test_passed(), some_test_passed, "{output}");
        }
    }

    #[test]
    fn tests_that_were_found_and_not_run_are_counted_apart() {
        for (output, skipped) in [
            ("test result: ok. 3 passed; 0 failed; 2 ignored; 0 measured; 1 filtered out", 3),
            ("===== 4 passed, 2 skipped, 5 deselected in 0.12s =====", 7),
            ("Ran 4 tests in 0.001s\n\nOK (skipped=1)", 1),
            ("# pass 2\n# fail 0\n# skipped 1\n# todo 1", 2),
            ("Tests:       1 skipped, 2 passed, 3 total", 1),
            ("  7 passing (4ms)\n  2 pending", 2),
            ("[INFO] Tests run: 5, Failures: 0, Errors: 0, Skipped: 2", 2),
            ("--- PASS: TestA (0s)\n    --- SKIP: TestA/row (0s)\n--- SKIP: TestB (0s)", 1),
            ("3 skipped rows\n3 passed in 0.01s", 0),
        ] {
            assert_eq!(census_of(output).unwrap().skipped, skipped, "{output}");
        }
    }

    #[test]
    fn names_that_do_not_add_up_to_the_total_are_dropped() {
        let census = census_of("= test session starts =\nt.py::a PASSED\nt.py::b garbled\n2 passed in 0.01s").unwrap();
        assert_eq!(census.ran, 2);
        assert!(census.names.is_empty());
    }

    #[test]
    fn a_test_binary_that_exits_early_leaves_the_names_of_the_others() {
        let output =
            "running 2 tests\ntest a ... ok\nrunning 1 test\ntest c ... ok\ntest result: ok. 1 passed; 0 failed";
        assert_eq!(census_of(output).unwrap().names, BTreeMap::from([("a".into(), 1), ("c".into(), 1)]));
    }

    #[test]
    fn a_junit_report_gives_the_names_that_ran() {
        let mut report = RunnerReport::default();
        junit::read(
            r#"<testsuite><testcase name="adds()"/><testcase name="b"><skipped/></testcase></testsuite>"#,
            &mut report,
        );
        assert_eq!(Census::of(&[report]).unwrap().names, BTreeMap::from([("adds".into(), 1)]));
    }
}
