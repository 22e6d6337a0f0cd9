//! Reads one line of a test runner's output, by the patterns in the table of runners.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::runners::{OutputLine, RUNNERS};
use crate::model::base::text::pattern;

static TEST_RAN: LazyLock<Regex> = LazyLock::new(|| pattern_for(OutputLine::TestRan));
static TEST_FAILED: LazyLock<Regex> = LazyLock::new(|| pattern_for(OutputLine::TestFailed));
static TALLY: LazyLock<Regex> = LazyLock::new(|| pattern_for(OutputLine::Tally));
static TOTAL: LazyLock<Regex> = LazyLock::new(|| pattern_for(OutputLine::Total));
static SKIPPED: LazyLock<Regex> = LazyLock::new(|| pattern_for(OutputLine::Skipped));
static FAILURES: LazyLock<Regex> = LazyLock::new(|| pattern_for(OutputLine::Failures));
static NONE_RAN: LazyLock<Regex> = LazyLock::new(|| pattern_for(OutputLine::NoneRan));
static PACKAGE_RAN: LazyLock<Regex> = LazyLock::new(|| pattern_for(OutputLine::PackageRan));

static COUNT_THAT_RAN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\d+) (?:passed|failed|passing|failing)\b"));

static COUNT_THAT_FAILED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(\d+) (?:failed|failing)\b|^[#ℹ] fail +(\d+)|(?:Failures: |Errors: |[( ]failures=|[( ]errors=)(\d+)")
});

/// All that one line of output says about the tests.
pub struct LineReading<'a> {
    pub progress: Option<CountedLine<'a>>,
    /// The full name of a test that the line reports as failing. Many runners name only those.
    pub failing_test: Option<&'a str>,
    /// How many tests failed, if the line is a summary.
    pub failed_count: u64,
}

/// What a line adds to the count of tests that ran.
pub enum CountedLine<'a> {
    /// The test of this name ran.
    Test(&'a str),
    /// This many tests ran.
    Count(u64),
    /// This many of those already counted were skipped.
    Skipped(u64),
    /// The tests of one package ran, however many they are.
    Package,
}

/// Reads a line that has no terminal escapes. A gate can start any runner, so all runners' patterns apply.
pub fn read_line(line: &str) -> LineReading<'_> {
    LineReading {
        progress: progress(line),
        failing_test: test_name(&TEST_FAILED, line).map(str::trim),
        failed_count: failed_count(line),
    }
}

/// Returns a test's own name, without its file, class, module or parameters. Moving a test leaves that as it was.
pub fn bare_name(full_name: &str) -> &str {
    // Jest and Vitest put the names of the suites first.
    let mut name = full_name.rsplit(['›', '>']).next().unwrap_or(full_name).trim();
    // unittest prints `adds (module.Case.adds)`.
    if let Some((first_word, _)) = name.split_once(" (")
        && !first_word.contains(' ')
    {
        name = first_word;
    }

    let without_parameters = name.split(['[', '(', '{']).next().unwrap_or(name);
    let is_sentence = without_parameters.contains(' ');
    if is_sentence || without_parameters.is_empty() {
        return name;
    }
    if let Some((_, own_name)) = without_parameters.rsplit_once("::") {
        return own_name;
    }
    // Go puts a subtest after a slash, and Java puts the class before a dot.
    let without_subtest = without_parameters.split('/').next().unwrap_or(without_parameters);
    without_subtest.rsplit('.').next().unwrap_or(without_subtest)
}

/// Joins every runner's patterns for one kind of line.
fn pattern_for(wanted: OutputLine) -> Regex {
    let mut alternatives = Vec::new();
    for (kind, alternative) in RUNNERS.iter().flat_map(|runner| runner.output) {
        if *kind == wanted {
            alternatives.push(*alternative);
        }
    }
    pattern(&format!("^(?:{})", alternatives.join("|")))
}

fn progress(line: &str) -> Option<CountedLine<'_>> {
    if let Some(name) = test_name(&TEST_RAN, line) {
        return Some(CountedLine::Test(name));
    }
    if TALLY.is_match(line) {
        return Some(CountedLine::Count(sum_of_counts(&COUNT_THAT_RAN, line)));
    }
    if let [total, skipped @ ..] = numbers(&TOTAL, line).as_slice() {
        return Some(CountedLine::Count(total.saturating_sub(skipped.iter().sum())));
    }
    if let [skipped] = numbers(&SKIPPED, line).as_slice() {
        return Some(CountedLine::Skipped(*skipped));
    }
    if NONE_RAN.is_match(line) {
        return Some(CountedLine::Count(0));
    }
    if PACKAGE_RAN.is_match(line) {
        return Some(CountedLine::Package);
    }
    None
}

fn failed_count(line: &str) -> u64 {
    let is_summary = TALLY.is_match(line) || TOTAL.is_match(line) || FAILURES.is_match(line);
    if !is_summary {
        return 0;
    }
    sum_of_counts(&COUNT_THAT_FAILED, &line.replace("expected failures=", ""))
}

fn test_name<'a>(pattern: &Regex, line: &'a str) -> Option<&'a str> {
    groups(&pattern.captures(line)?).first().copied()
}

/// Returns the numbers that the pattern's first match captures.
fn numbers(pattern: &Regex, line: &str) -> Vec<u64> {
    let Some(found) = pattern.captures(line) else { return Vec::new() };
    groups(&found).iter().filter_map(|digits| digits.parse().ok()).collect()
}

/// Adds up the numbers that all of the pattern's matches capture.
fn sum_of_counts(pattern: &Regex, line: &str) -> u64 {
    let mut sum: u64 = 0;
    for found in pattern.captures_iter(line) {
        for digits in groups(&found) {
            sum = sum.saturating_add(digits.parse().unwrap_or(0));
        }
    }
    sum
}

/// Returns the text of each group that took part in a match.
fn groups<'a>(found: &Captures<'a>) -> Vec<&'a str> {
    found.iter().skip(1).flatten().map(|group| group.as_str()).collect()
}

#[cfg(test)]
mod tests {
    use super::bare_name;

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
    }

    #[test]
    fn a_name_that_is_a_sentence_stays_whole() {
        assert_eq!(bare_name("adds 1.5 to a/b (twice)"), "adds 1.5 to a/b (twice)");
    }
}
