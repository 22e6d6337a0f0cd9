//! What is read from a gate's output while it runs.

use std::sync::LazyLock;

use regex::Regex;

use super::{census::Counter, failures::Collector};
use crate::model::{base::text::pattern, evidence::gate_result::Score};

/// No runner's verdict is longer, and a flood of such lines costs nothing.
const MAX_LINE_BYTES: usize = 1000;

static SCORED_CHECK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(MUST|SHOULD):? +(PASS|FAIL)\b"));

#[derive(Default)]
pub struct OutputReader {
    pub failures: Collector,
    pub tests: Counter,
    pub score: Score,
}

impl OutputReader {
    pub fn read(&mut self, line: &str) {
        if line.len() > MAX_LINE_BYTES {
            return;
        }
        let plain = line.contains('\x1b').then(|| strip_ansi_escapes::strip_str(line));
        let line = plain.as_deref().unwrap_or(line).trim_end();
        self.failures.read(line);
        self.tests.read(line);
        if let Some(check) = SCORED_CHECK.captures(line) {
            let Score { must, must_passed, should, should_passed } = &mut self.score;
            let (all, passed) =
                if check[1].eq_ignore_ascii_case("must") { (must, must_passed) } else { (should, should_passed) };
            *all += 1;
            *passed += u64::from(check[2].eq_ignore_ascii_case("pass"));
        }
    }
}
