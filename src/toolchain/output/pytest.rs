//! Reads the output of pytest.

use std::sync::LazyLock;

use regex::Regex;

use super::{RunnerReader, RunnerReport, count_of};
use crate::model::base::text::pattern;

/// A test's id. Its path and its parameters can hold spaces and dashes.
const TEST_ID: &str = r"\S.*?\.\w+::[^\[ ]+(?:\[.*?\])?(?:@\S+)?";

static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^=+ (.+?) =+$"));
static SUMMARY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^=* ?(?:no tests ran|(?:\d+ \w+(?: \w+)?(?:, )?)+) in [\d.]+(?:s| seconds)"));
static INTERRUPTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^!+ .+ !+$"));
static TEST_STARTS: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^({TEST_ID})(?: |$)(.*)")));
static WORKER_RESULT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\[gw\d+\] (?:\[.*?\] )?(?:PASSED|FAILED) (.+)"));
static RESULT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(SUB)?(?:PASSED|FAILED)"));
static FAILURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:FAILED|ERROR) (\S.*)"));
static SUBTEST_FAILURE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^SUBFAILED(\[.*?\](?: \(.*?\))?|\(.*?\)) ([^(\s].*?\.\w+::.*)"));

/// What failed is a test, or a file or folder that could not be collected. A message may follow it.
static BEFORE_MESSAGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"^([^\s:]+|[^:]+?\.py|{TEST_ID}|[^\[]+?)(?: - |$)")));

#[derive(Default, PartialEq)]
enum Section {
    #[default]
    Outside,
    Progress,
    /// Tracebacks, warnings and the like, which mention tests too.
    Details,
    ListOfFailures,
}

#[derive(Default)]
pub struct PytestReader {
    report: RunnerReport,
    section: Section,
    /// With `-s` or `log_cli`, a test's output comes between its name and its result.
    test_without_result: Option<String>,
    /// The summary counts these as failed tests, beside the tests that they are in.
    failed_subtests: u64,
}

impl RunnerReader for PytestReader {
    fn read(&mut self, line: &str) {
        if SUMMARY.is_match(line) {
            self.read_summary(line);
        } else if let Some(found) = HEADING.captures(line) {
            self.read_heading(&found[1]);
        } else if self.section == Section::Progress {
            self.read_progress(line);
        } else if self.section == Section::ListOfFailures {
            self.read_failure(line);
        }
    }

    fn finish(self: Box<Self>) -> RunnerReport {
        self.report
    }
}

impl PytestReader {
    fn read_heading(&mut self, title: &str) {
        match title {
            "test session starts" => self.section = Section::Progress,
            "short test summary info" => self.section = Section::ListOfFailures,
            "ERRORS" | "FAILURES" | "PASSES" | "warnings summary" => self.section = Section::Details,
            // A test may print a heading of its own.
            _ => {}
        }
    }

    fn read_progress(&mut self, line: &str) {
        if let Some(found) = WORKER_RESULT.captures(line) {
            self.report.ran.push(&found[1]);
        }
        if line.starts_with("[gw") {
            return;
        }

        let mut rest = line;
        if let Some(found) = TEST_STARTS.captures(line) {
            self.test_without_result = Some(found[1].to_owned());
            rest = &line[found[1].len()..];
        }
        let is_result_of_the_test = RESULT.captures(rest).is_some_and(|found| found.get(1).is_none());
        if is_result_of_the_test && let Some(test) = self.test_without_result.take() {
            self.report.ran.push(test);
        }
    }

    fn read_failure(&mut self, line: &str) {
        if let Some(found) = FAILURE.captures(line) {
            let name = without_message(&found[1]);
            let could_not_be_collected = !name.contains("::");
            self.report.stopped_early |= could_not_be_collected;
            self.report.failing.push(name);
        } else if let Some(found) = SUBTEST_FAILURE.captures(line) {
            self.report.failing.push(format!("{} {}", without_message(&found[2]), &found[1]));
            self.failed_subtests += 1;
        } else if INTERRUPTED.is_match(line) {
            self.report.stopped_early = true;
        }
    }

    fn read_summary(&mut self, line: &str) {
        let ran = count_of(&["passed", "failed"], line);
        self.report.count_ran(ran.saturating_sub(self.failed_subtests));
        *self.report.passed_count.get_or_insert(0) += count_of(&["passed"], line);
        self.report.count_failed(count_of(&["failed", "error", "errors"], line));
        self.report.skipped_count += count_of(&["skipped", "deselected", "xfailed", "xpassed"], line);

        self.section = Section::Outside;
        self.test_without_result = None;
        self.failed_subtests = 0;
    }
}

fn without_message(text: &str) -> &str {
    match BEFORE_MESSAGE.captures(text) {
        Some(found) => &text[..found[1].len()],
        None => text,
    }
}
