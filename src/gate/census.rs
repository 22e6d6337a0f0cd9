//! Which tests a run ran, from the runner's own output or from its JUnit XML.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::model::base::text::pattern;

/// Keeps memory bounded when a runner floods its output.
const MAX_NAMES: usize = 100_000;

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

fn any_of(patterns: &[&str]) -> Regex {
    pattern(&format!("^(?:{})", patterns.join("|")))
}

/// Lines that hold phrases such as "3 passed".
static TALLY: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"test result: \w+\. \d+ passed",                            // cargo
        r"\s+Summary \[.*\] .* tests? run:",                         // nextest
        r"=* ?(?:\d+ \w+(?: \w+)?(?:, )?)+ in [\d.]+(?:s| seconds)", // pytest
        r"Tests: .*\d+ total",                                       // jest
        r"\s+Tests +\d+ \w+.*\(\d+\)",                               // vitest
        r"\s+\d+ (?:passing \(|failing$)",                           // mocha
    ])
});

static RAN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\d+) (?:passed|failed|passing|failing)\b"));

/// Lines with a total, and perhaps how many of those were skipped.
static TOTAL: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"Ran (\d+) tests? in ",                                                       // unittest
        r"[#ℹ] (?:pass|fail) +(\d+)$",                                                 // node
        r"(?:\[\w+\] )?Tests run: (\d+), Failures: \d+, Errors: \d+, Skipped: (\d+)$", // surefire
    ])
});

static FAILED: LazyLock<Regex> = LazyLock::new(|| {
    let counts = r"(\d+) (?:failed|failing)\b|^[#ℹ] fail +(\d+)|(?:Failures: |Errors: |[( ]failures=|[( ]errors=)(\d+)";
    pattern(counts)
});

static UNITTEST_SKIPS: LazyLock<Regex> = LazyLock::new(|| any_of(&[r"(?:OK|FAILED) \(.*skipped=(\d+)"]));

static NONE_RAN: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"=* ?no tests ran in ",
        r"No tests? (?:files )?found",
        r"\[INFO\] (?:No tests to run|Tests are skipped)\.",
        r"\?\s+\S+\s+\[no test files\]",
        r"ok\s+\S+\s.*\[no tests to run\]",
    ])
});

static GO_PACKAGE: LazyLock<Regex> = LazyLock::new(|| any_of(&[r"(?:ok  |FAIL)\t\S+\t(?:\(cached\)|[\d.]+s)"]));

static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"test (\S+)(?: - should panic)? \.\.\. (?:ok|FAILED)", // cargo
        r"(\S+::\S+) (?:PASSED|FAILED)",                        // pytest -v
        r"(\w+) \([\w.]+\) \.\.\. (?:ok|FAIL|ERROR)",           // unittest -v
        r"--- (?:PASS|FAIL): (\S+)",                            // go -v
        r"\s*(?:not )?ok \d+ - ([^#]+)$",                       // TAP
    ])
});

/// A test's own name, without its file, class, module or parameters. Moving a test leaves that as it was.
pub fn bare_name(name: &str) -> &str {
    let name = name.rsplit(['›', '>']).next().unwrap_or(name).trim();
    let name = name.split_once(" (").filter(|(word, _)| !word.contains(' ')).map_or(name, |(word, _)| word);
    let path = name.split(['[', '(', '{']).next().unwrap_or(name);
    match path.rsplit_once("::") {
        _ if path.contains(' ') || path.is_empty() => name,
        Some((_, own)) => own,
        None => path.split('/').next().and_then(|outer| outer.rsplit('.').next()).unwrap_or(path),
    }
}

#[derive(Default)]
pub struct Counter {
    total: Option<u64>,
    failed: u64,
    packages: u64,
    names: BTreeMap<String, u64>,
}

impl Counter {
    /// Takes one line of output, without its terminal escapes.
    pub fn read(&mut self, line: &str) {
        let numbers = |pattern: &Regex| -> Option<Vec<u64>> {
            Some(pattern.captures(line)?.iter().skip(1).flatten().filter_map(|n| n.as_str().parse().ok()).collect())
        };
        if TALLY.is_match(line) || TOTAL.is_match(line) || line.starts_with("FAILED (") {
            let line = line.replace("expected failures=", "");
            let counts = FAILED.captures_iter(&line).filter_map(|found| found.iter().skip(1).flatten().next());
            self.failed = counts.filter_map(|n| n.as_str().parse().ok()).fold(self.failed, u64::saturating_add);
        }
        if let Some(name) = NAMED.captures(line).and_then(|found| found.iter().skip(1).flatten().next()) {
            self.name(name.as_str());
        } else if TALLY.is_match(line) {
            self.add(RAN.captures_iter(line).filter_map(|found| found[1].parse().ok()).fold(0, u64::saturating_add));
        } else if let Some([ran, skipped @ ..]) = numbers(&TOTAL).as_deref() {
            self.add(ran.saturating_sub(skipped.iter().sum()));
        } else if let Some([skipped]) = numbers(&UNITTEST_SKIPS).as_deref() {
            self.total = self.total.map(|total| total.saturating_sub(*skipped));
        } else if NONE_RAN.is_match(line) {
            self.add(0);
        } else if GO_PACKAGE.is_match(line) {
            self.packages += 1;
        }
    }

    /// Takes a JUnit report. What is not one is passed over, and then its tests are missing from the count.
    pub fn read_junit(&mut self, xml: &str) {
        let Ok(report) = roxmltree::Document::parse(xml) else { return };
        self.add(0);
        let is_skipped = |case: &roxmltree::Node| case.children().any(|child| child.has_tag_name("skipped"));
        for case in report.descendants().filter(|node| node.has_tag_name("testcase") && !is_skipped(node)) {
            self.add(1);
            self.failed +=
                u64::from(case.children().any(|part| ["failure", "error"].contains(&part.tag_name().name())));
            self.name(case.attribute("name").unwrap_or_default());
        }
    }

    fn add(&mut self, ran: u64) {
        self.total = Some(self.total.unwrap_or(0).saturating_add(ran));
    }

    fn name(&mut self, name: &str) {
        if self.names.len() < MAX_NAMES {
            *self.names.entry(bare_name(name).to_owned()).or_default() += 1;
        }
    }

    /// Nothing, when no runner was recognised.
    pub fn finish(self) -> Option<Census> {
        let named: u64 = self.names.values().sum();
        let (ran, by_package) = match self.total.filter(|total| *total > 0) {
            Some(total) => (total, false),
            None if named > 0 => (named, false),
            None if self.packages > 0 => (self.packages, true),
            None => (self.total?, false),
        };
        Some(Census { ran, failed: self.failed, by_package, names: self.names })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            let mut counter = Counter::default();
            output.lines().for_each(|line| counter.read(line));
            assert_eq!(counter.finish().map(|census| census.ran), ran, "{output}");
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
            let mut counter = Counter::default();
            output.lines().for_each(|line| counter.read(line));
            assert_eq!(counter.finish().unwrap().failed, failed, "{output}");
        }
    }

    #[test]
    fn a_junit_report_gives_the_names_that_ran() {
        let mut counter = Counter::default();
        counter
            .read_junit(r#"<testsuite><testcase name="adds()"/><testcase name="b"><skipped/></testcase></testsuite>"#);
        assert_eq!(counter.finish().unwrap().names, BTreeMap::from([("adds".into(), 1)]));
    }

    #[test]
    fn a_name_is_the_same_wherever_its_test_lives() {
        for name in [
            "a::b::adds",
            "t/a.py::Case::adds[1-2]",
            "adds (t.Case.adds)",
            "a.SumTest.adds",
            "sum › adds",
            "adds/empty",
        ] {
            assert_eq!(bare_name(name), "adds", "{name}");
        }
        assert_eq!(bare_name("adds 1.5 to a/b (twice)"), "adds 1.5 to a/b (twice)");
    }
}
