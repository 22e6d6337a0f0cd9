//! Reads what test runners say of a run: how many tests ran and failed, and which.
//!
//! Each runner has a reader in a file of its own. Its recorded output is in `tests/runners`.

mod cargo;
mod go;
mod gradle;
mod jest;
pub mod junit;
mod maven;
mod mocha;
pub mod names;
mod nextest;
mod node;
mod pytest;
mod report;
mod unittest;
mod vitest;

use std::sync::LazyLock;

use regex::Regex;
pub use report::RunnerReport;

use super::runners::RUNNERS;
use crate::model::base::text::pattern;

static NOT_BUILT: LazyLock<Regex> = LazyLock::new(|| {
    let alternatives: Vec<&str> = RUNNERS.iter().filter_map(|runner| runner.not_built).collect();
    pattern(&format!("^(?:{})", alternatives.join("|")))
});

/// Follows the output of one runner. It passes over lines of other programs, which can come at any point.
trait RunnerReader {
    /// The line has no terminal escapes, and no white space at its end.
    fn read(&mut self, line: &str);

    fn finish(self: Box<Self>) -> RunnerReport;
}

/// A gate can start any runner, and more than one, so every reader gets every line.
pub struct RunnerReaders(Vec<Box<dyn RunnerReader>>);

impl Default for RunnerReaders {
    fn default() -> Self {
        Self(vec![
            Box::<cargo::CargoReader>::default(),
            Box::<nextest::NextestReader>::default(),
            Box::<pytest::PytestReader>::default(),
            Box::<unittest::UnittestReader>::default(),
            Box::<go::GoReader>::default(),
            Box::<node::TapReader>::default(),
            Box::<node::SpecReader>::default(),
            Box::<jest::JestReader>::default(),
            Box::<vitest::VitestReader>::default(),
            Box::<mocha::MochaReader>::default(),
            Box::<maven::MavenReader>::default(),
            Box::<gradle::GradleReader>::default(),
        ])
    }
}

impl RunnerReaders {
    /// The line must have no terminal escapes.
    pub fn read(&mut self, line: &str) {
        let line = line.trim_end();
        for reader in &mut self.0 {
            reader.read(line);
        }
    }

    /// The report of a runner that did not run is empty.
    pub fn finish(self) -> Vec<RunnerReport> {
        self.0.into_iter().map(|reader| reader.finish()).collect()
    }
}

/// Whether a run's output says that the tests did not compile.
pub fn says_not_built(output: &str) -> bool {
    output.lines().any(|line| NOT_BUILT.is_match(line))
}

/// Adds up the counts with one of these labels, in a summary such as "1 failed, 3 passed".
fn count_of(labels: &[&str], summary: &str) -> u64 {
    static COUNT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\d+) ([a-z]+(?: (?:out|failed))?)\b"));
    let mut sum: u64 = 0;
    for found in COUNT.captures_iter(summary) {
        if labels.contains(&&found[2]) {
            sum = sum.saturating_add(number(&found[1]));
        }
    }
    sum
}

/// No real count is too large for `u32`, and sums of such counts cannot overflow.
fn number(digits: &str) -> u64 {
    digits.parse::<u32>().unwrap_or(0).into()
}
