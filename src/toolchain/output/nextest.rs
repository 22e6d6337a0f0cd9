//! Reads the output of `cargo nextest run`.

use std::sync::LazyLock;

use regex::Regex;

use super::{RunnerReader, RunnerReport, count_of, names::SEPARATOR};
use crate::model::base::text::pattern;

static SUMMARY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s+Summary \[.*\] \d+(/\d+)? tests? run:(.*)"));

/// It captures the binary and the test, and leaves out the time and the counter.
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    let statuses = r"FAIL|XFAIL|LEAK-FAIL|FAIL \+ LEAK|FL\+LK|LKFAIL|TIMEOUT|TMT|ABORT|ABRT|SEGV|SIG ?\w+";
    pattern(&format!(r"^\s*(?:TRY \d+ )?(?:{statuses}) \[.*?\] (?:\(.*?\) )?(\S+) (.+)"))
});

#[derive(Default)]
pub struct NextestReader {
    report: RunnerReport,
    /// The list after the summary has each failure once, however often the test was tried.
    is_after_summary: bool,
}

impl RunnerReader for NextestReader {
    fn read(&mut self, line: &str) {
        if let Some(found) = SUMMARY.captures(line) {
            let counts = &found[2];
            let failed = count_of(&["failed", "exec failed", "timed out"], counts);
            self.report.count_ran(count_of(&["passed"], counts) + failed);
            self.report.count_failed(failed);
            self.report.skipped_count += count_of(&["skipped"], counts);
            // A run that was cut short says "2/5 tests run".
            self.report.stopped_early |= found.get(1).is_some();
            self.is_after_summary = true;
        } else if line.trim_start().starts_with("Starting ") {
            self.is_after_summary = false;
        } else if self.is_after_summary
            && let Some(found) = FAILURE.captures(line)
        {
            self.report.failing.push(format!("{}{SEPARATOR}{}", &found[1], &found[2]));
        }
    }

    fn finish(self: Box<Self>) -> RunnerReport {
        self.report
    }
}
