//! Reads the output of `node --test` in its two usual forms, TAP and spec, and TAP from any other program.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    RunnerReader, RunnerReport,
    names::{Names, SEPARATOR},
    number,
};
use crate::model::base::text::pattern;

static COUNT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(pass|fail|cancelled|skip|skipped|todo) +(\d+)$"));

static TAP_TEST_STARTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^( *)# Subtest: (.*)"));
static TAP_RESULT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^( *)(ok|not ok) \d+ (?:- )?(.+?)( # (?i:skip|todo)\b.*)?( # time=.*)?$"));

static SPEC_GROUP_STARTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^( *)▶ (.*)"));
static SPEC_RESULT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^( *)([✔✖⚠]) (.+?)(?: \([\d.]+ms\)( # .*)?)?$"));

/// Node reports a file that fails outside its tests as a test with the name of the file.
static FILE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\S+\.[cm]?[jt]sx?$|^/.*\.[cm]?[jt]sx?$"));

/// The suites and tests that have started and not ended, each with the indent of its lines.
#[derive(Default)]
struct OpenGroups(Vec<(usize, String)>);

impl OpenGroups {
    fn open(&mut self, indent: usize, title: &str) {
        self.close(indent);
        self.0.push((indent, title.to_owned()));
    }

    fn is_open(&self, indent: usize, title: &str) -> bool {
        self.0.iter().any(|(group_indent, group)| *group_indent == indent && group == title)
    }

    fn close(&mut self, indent: usize) {
        self.0.retain(|(group_indent, _)| *group_indent < indent);
    }

    fn full_name(&self, title: &str) -> String {
        let mut name = String::new();
        for (_, group) in &self.0 {
            name += group;
            name += SEPARATOR;
        }
        name + title
    }
}

#[derive(Default)]
pub struct TapReader {
    report: RunnerReport,
    groups: OpenGroups,
    /// The lines after a result can still say that it is a suite's.
    last_result: Option<TapResult>,
}

struct TapResult {
    name: String,
    has_failed: bool,
    is_suite: bool,
    only_subtests_failed: bool,
}

impl RunnerReader for TapReader {
    fn read(&mut self, line: &str) {
        if let Some(found) = TAP_TEST_STARTS.captures(line) {
            self.groups.open(found[1].len(), &unescaped(&found[2]));
        } else if let Some(found) = TAP_RESULT.captures(line) {
            self.add_last_result();
            self.groups.close(found[1].len());
            let is_skipped = found.get(4).is_some();
            if !is_skipped {
                self.last_result = Some(TapResult {
                    name: self.groups.full_name(&unescaped(&found[3])),
                    has_failed: &found[2] == "not ok",
                    is_suite: false,
                    only_subtests_failed: false,
                });
            }
        } else if let Some(count) = line.strip_prefix("# ") {
            read_count(count, &mut self.report);
        } else if let Some(result) = &mut self.last_result {
            result.is_suite |= line.trim_start() == "type: 'suite'";
            result.only_subtests_failed |= line.trim_start() == "failureType: 'subtestsFailed'";
        }
    }

    fn finish(mut self: Box<Self>) -> RunnerReport {
        self.add_last_result();
        self.report
    }
}

impl TapReader {
    fn add_last_result(&mut self) {
        let Some(result) = self.last_result.take() else { return };
        if result.is_suite {
            if result.has_failed && !result.only_subtests_failed {
                self.report.add_broken(&result.name);
            }
            return;
        }
        if result.has_failed {
            self.report.stopped_early |= FILE.is_match(&result.name);
            self.report.failing.push(&result.name);
        }
        self.report.ran.push(result.name);
    }
}

#[derive(Default)]
pub struct SpecReader {
    report: RunnerReport,
    groups: OpenGroups,
    /// The tests that failed and have no subtests.
    failures: Names,
    /// The titles of the groups that failed. The summary counts those that are tests, and not those that are suites.
    failed_groups: Names,
    /// After the summary, all that has an error of its own is listed again, each below a line with its place.
    follows_a_place: bool,
}

impl RunnerReader for SpecReader {
    fn read(&mut self, line: &str) {
        if let Some(count) = line.strip_prefix("ℹ ") {
            read_count(count, &mut self.report);
        } else if line.starts_with("test at ") {
            self.follows_a_place = true;
        } else if let Some(found) = SPEC_GROUP_STARTS.captures(line) {
            self.groups.open(found[1].len(), &found[2]);
        } else if line != "✖ failing tests:"
            && let Some(found) = SPEC_RESULT.captures(line)
        {
            let is_todo = found.get(4).is_some();
            self.add_result(found[1].len(), &found[3], &found[2] == "✖" && !is_todo);
        }
    }

    fn finish(mut self: Box<Self>) -> RunnerReport {
        // Other programs print the same marks, and no such summary.
        let Some(counted) = self.report.failed_count else { return RunnerReport::default() };
        let named = self.failures.count();
        if (named..=named + self.failed_groups.count()).contains(&counted) {
            self.report.failed_count = Some(named);
        }
        self.report.failing = self.failures;
        self.report
    }
}

impl SpecReader {
    fn add_result(&mut self, indent: usize, title: &str, has_failed: bool) {
        let is_group = self.groups.is_open(indent, title);
        self.groups.close(indent);
        let is_repeated = std::mem::take(&mut self.follows_a_place);
        if !has_failed {
            return;
        }

        if is_repeated {
            if self.failed_groups.iter().any(|group| group == title) {
                self.report.add_broken(title);
            }
        } else if is_group {
            self.failed_groups.push(title);
        } else {
            self.report.stopped_early |= FILE.is_match(title);
            self.failures.push(self.groups.full_name(title));
        }
    }
}

/// Reads a line of the summary, such as "pass 3".
fn read_count(text: &str, report: &mut RunnerReport) {
    let Some(found) = COUNT.captures(text) else { return };
    let count = number(&found[2]);
    match &found[1] {
        "pass" => report.count_ran(count),
        "fail" | "cancelled" => {
            report.count_ran(count);
            report.count_failed(count);
        }
        _ => report.skipped_count += count,
    }
}

fn unescaped(title: &str) -> String {
    title.replace(r"\#", "#").replace(r"\\", r"\")
}
