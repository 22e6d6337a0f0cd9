//! Picks the names of failing tests out of a runner's output.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

use crate::{
    model::{
        base::text::{clip, pattern},
        evidence::gate_result::Failures,
    },
    sys::redact::Redactor,
};

/// Keeps memory bounded when a runner floods its output.
const MAX_COLLECTED: usize = 50_000;

static FAILING_TEST: LazyLock<Regex> = LazyLock::new(|| {
    let runners = [
        r"test (.+?)(?: \(line \d+\))? \.\.\. FAILED",         // cargo
        r"(?:FAILED|ERROR) (\S+\.py\S*)",                      // pytest
        r"(?:FAIL|ERROR): (\w+ \([\w.]+\))",                   // unittest
        r"\s*--- FAIL: (\S+)",                                 // go
        r"\s*not ok \d+ (?:- )?(.+)",                          // TAP
        r"\s*✖ (.+) \([\d.]+ms\)",                             // node
        r"\s+● (.+ › .+)",                                     // jest
        r"\s*FAIL +(.+ > .+)",                                 // vitest
        r"\[ERROR\] ([\w.$]+[.(]\S+) .*<<< (?:FAILURE|ERROR)", // surefire
        r"(\S+ > .+) FAILED",                                  // gradle
    ];
    pattern(&format!("^(?:{})", runners.join("|")))
});

#[derive(Default)]
pub struct Collector(BTreeSet<String>);

impl Collector {
    pub fn read(&mut self, line: &str) {
        if self.0.len() >= MAX_COLLECTED {
            return;
        }
        let found = FAILING_TEST.captures(line);
        self.0.extend(found.and_then(|found| Some(found.iter().skip(1).flatten().next()?.as_str().trim().to_owned())));
    }

    pub fn finish(self, redactor: &Redactor) -> Failures {
        let names = self.0.iter().take(Failures::MAX_NAMES).map(|name| clip(&redactor.text(name), 200));
        Failures { count: self.0.len(), names: names.collect() }
    }
}

#[cfg(test)]
mod tests {
    use crate::gate::reading::OutputReader;

    #[test]
    fn failing_tests_are_named_without_times_or_counters() {
        for (line, name) in [
            ("test parse::empty ... FAILED\n", Some("parse::empty")),
            ("test src/lib.rs - f (line 12) ... FAILED", Some("src/lib.rs - f")),
            ("\x1b[31mFAILED\x1b[0m tests/test_a.py::test_b - assert 1 == 2", Some("tests/test_a.py::test_b")),
            ("FAIL: test_b (test_a.Case.test_b)", Some("test_b (test_a.Case.test_b)")),
            ("    --- FAIL: TestSum/empty (0.00s)", Some("TestSum/empty")),
            ("not ok 3 - adds", Some("adds")),
            ("[ERROR] a.SumTest.adds -- Time elapsed: 0.01 s <<< FAILURE!", Some("a.SumTest.adds")),
            ("[ERROR] Tests run: 2, Failures: 1, Time elapsed: 0.1 s <<< FAILURE! -- in a.SumTest", None),
            ("FAILED (failures=1)", None),
            ("test parse::full ... ok", None),
        ] {
            let mut reading = OutputReader::default();
            reading.read(line);
            assert_eq!(reading.failures.0.first().map(String::as_str), name, "{line}");
        }
    }
}
