//! Reads the output of Mocha.

use std::sync::LazyLock;

use regex::Regex;

use super::{RunnerReader, RunnerReport, names::SEPARATOR, number};
use crate::model::base::text::pattern;

static COUNT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s+(\d+) (passing|failing|pending)(?: \(\w+\))?$"));
static FAILURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^  (\d+)\) (.+)"));
static HOOK: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^"(?:before|after) (?:all|each)" hook"#));

/// Each title after the first is indented by this much, and by two more for each title above it.
const TITLE_INDENT: usize = 5;

#[derive(Default)]
pub struct MochaReader {
    report: RunnerReport,
    /// The numbers of the failures that the list after the summary has yet to show.
    unlisted: std::ops::Range<u64>,
    /// The titles of a failure's suites and its own, which have a line each.
    titles: Vec<String>,
}

impl RunnerReader for MochaReader {
    fn read(&mut self, line: &str) {
        if !self.titles.is_empty() {
            let title = line.trim_start();
            let indent = line.len() - title.len();
            if indent == TITLE_INDENT + 2 * self.titles.len() {
                self.titles.push(title.to_owned());
                return;
            }
            // The error follows the last title, which ends with a colon. Any other line is from the other stream.
            if self.titles.last().is_some_and(|title| title.ends_with(':')) {
                self.add_failure();
            }
        }

        if let Some(found) = COUNT.captures(line) {
            self.add_count(number(&found[1]), &found[2]);
        } else if let Some(found) = FAILURE.captures(line)
            && !self.unlisted.is_empty()
            && number(&found[1]) == self.unlisted.start
        {
            self.unlisted.start += 1;
            self.titles = vec![found[2].to_owned()];
        }
    }

    fn finish(mut self: Box<Self>) -> RunnerReport {
        if !self.titles.is_empty() {
            self.add_failure();
        }
        self.report
    }
}

impl MochaReader {
    fn add_count(&mut self, count: u64, label: &str) {
        match label {
            "passing" => self.report.count_ran(count),
            "failing" => {
                self.report.count_ran(count);
                self.report.count_failed(count);
                self.unlisted = 1..count + 1;
            }
            _ => self.report.skipped_count += count,
        }
    }

    fn add_failure(&mut self) {
        // Mocha leaves the rest of a suite when one of its hooks fails.
        self.report.stopped_early |= self.titles.last().is_some_and(|title| HOOK.is_match(title));
        let name = self.titles.join(SEPARATOR);
        self.report.failing.push(name.strip_suffix(':').unwrap_or(&name));
        self.titles.clear();
    }
}
