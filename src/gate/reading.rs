//! Reads a gate's output while it runs: which tests ran, which failed, and the checks of a scored gate.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

use super::census::Counter;
use crate::{
    model::{
        base::text::{clip, pattern},
        evidence::gate_result::{Failures, Score},
    },
    sys::redact::Redactor,
    toolchain::output,
};

/// No runner's verdict is longer. Longer lines are passed over, so a flood of them costs nothing.
const MAX_LINE_BYTES: usize = 1000;

/// Keeps memory bounded when a runner floods its output.
const MAX_FAILING_TESTS: usize = 50_000;

const MAX_NAME_CHARS: usize = 200;

static SCORED_CHECK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(MUST|SHOULD):? +(PASS|FAIL)\b"));

/// Collects what the lines of one run say.
#[derive(Default)]
pub struct OutputReader {
    failing_tests: BTreeSet<String>,
    pub tests: Counter,
    pub score: Score,
}

impl OutputReader {
    pub fn read(&mut self, line: &str) {
        if line.len() > MAX_LINE_BYTES {
            return;
        }
        // Stripping escapes also drops tabs, which Go's lines need.
        if line.contains('\x1b') {
            self.read_plain(strip_ansi_escapes::strip_str(line).trim_end());
        } else {
            self.read_plain(line.trim_end());
        }
    }

    fn read_plain(&mut self, line: &str) {
        let reading = output::read_line(line);
        self.tests.add_line(&reading);
        if let Some(name) = reading.failing_test
            && self.failing_tests.len() < MAX_FAILING_TESTS
        {
            self.failing_tests.insert(name.to_owned());
        }

        if let Some(check) = SCORED_CHECK.captures(line) {
            let passes = u64::from(check[2].eq_ignore_ascii_case("pass"));
            if check[1].eq_ignore_ascii_case("must") {
                self.score.must += 1;
                self.score.must_passed += passes;
            } else {
                self.score.should += 1;
                self.score.should_passed += passes;
            }
        }
    }

    pub fn failures(&self, redactor: &Redactor) -> Failures {
        let shown = self.failing_tests.iter().take(Failures::MAX_NAMES);
        let names = shown.map(|name| clip(&redactor.text(name), MAX_NAME_CHARS)).collect();
        Failures { count: self.failing_tests.len(), names }
    }
}

#[cfg(test)]
mod tests {
    use super::OutputReader;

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
            assert_eq!(reading.failing_tests.first().map(String::as_str), name, "{line}");
        }
    }
}
