//! Decides whether a gate that failed runs again, and what its runs on one tree add up to.

#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

use super::turns::Isolation;
use crate::model::{
    base::text::pattern,
    campaign::gate_history::{are_all_flaky, few_failing_tests},
    evidence::gate_result::{GateResult, Outcome},
};

/// Flaky tests that fail this often in a row are taken to be broken.
const MAX_RUNS_FOR_FLAKY_TESTS: usize = 5;

static SOMETHING_IN_USE: LazyLock<Regex> = LazyLock::new(|| {
    let ports = r"address (?:already )?in use|EADDRINUSE|AddrInUse|\bport (?:[0-9]+ )?(?:is |was )?(?:already )?(?:allocated|in use)";
    let databases = "database is locked|being accessed by other users";
    pattern(&format!("(?i-u){ports}|{databases}"))
});

/// Reports whether a line of output says that another process holds a port or a database.
pub fn says_something_is_in_use(line: &str) -> bool {
    SOMETHING_IN_USE.is_match(line)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RunEnding {
    Exited,
    /// It timed out or was killed. Only a clash makes that worth another run.
    CutShort,
    /// It changed tracked files, which neither luck nor a clash explains.
    ChangedFiles,
}

/// One run of a gate, and what went on beside it.
pub struct SingleRun {
    pub result: GateResult,
    pub ending: RunEnding,
    pub isolation: Isolation,
    pub was_beside_another_run: bool,
    pub was_beside_an_agent: bool,
    pub found_something_in_use: bool,
}

impl SingleRun {
    /// Returns the isolation that would rule out a clash, if one may be why this run failed.
    fn isolation_against_a_clash(&self) -> Option<Isolation> {
        if self.was_beside_another_run {
            return Some(Isolation::Alone);
        }
        // Some agent is nearly always at work, and may be for long. So they are suspected only on the gate's word.
        if self.was_beside_an_agent && self.found_something_in_use && self.isolation < Isolation::AloneWithoutAgents {
            return Some(Isolation::AloneWithoutAgents);
        }
        None
    }

    fn may_have_clashed(&self) -> bool {
        self.isolation_against_a_clash().is_some()
    }

    /// Reports whether this run shows that a test passes which failed in `red`.
    fn shows_passing(&self, test: &String, red: &Self) -> bool {
        if self.result.outcome.is_pass() {
            return true;
        }
        // A run that stopped earlier may not have reached the test.
        let got_as_far = self.ending == RunEnding::Exited && self.result.tests == red.result.tests;
        let failing_tests = few_failing_tests(&self.result);
        got_as_far && !failing_tests.is_empty() && !failing_tests.contains(test)
    }
}

/// The runs of one gate on one tree. All but the latest have failed.
pub struct Runs {
    earlier: Vec<SingleRun>,
    latest: SingleRun,
    known_flaky_tests: BTreeSet<String>,
}

impl Runs {
    pub fn starting_with(first: SingleRun, known_flaky_tests: BTreeSet<String>) -> Self {
        Self { earlier: Vec::new(), latest: first, known_flaky_tests }
    }

    pub fn add(&mut self, run: SingleRun) {
        self.earlier.push(std::mem::replace(&mut self.latest, run));
    }

    /// Returns how the gate is to run next, or `None` if its result is settled.
    pub fn next_isolation(&self, looks_for_flakiness: bool) -> Option<Isolation> {
        let latest = &self.latest;
        if latest.result.outcome != Outcome::Failed || latest.ending == RunEnding::ChangedFiles {
            return None;
        }
        // Isolation only ever rises, so this happens twice at most.
        if let Some(stricter) = latest.isolation_against_a_clash() {
            return Some(stricter);
        }
        if !looks_for_flakiness || latest.ending == RunEnding::CutShort || self.count() >= MAX_RUNS_FOR_FLAKY_TESTS {
            return None;
        }
        if self.has_failed_twice() && !self.only_flaky_tests_fail() {
            return None;
        }
        Some(latest.isolation.max(Isolation::Alone))
    }

    /// Sums the runs up. The result is a pass only if the latest run passed.
    pub fn into_result(self) -> GateResult {
        let flaky_tests = self.tests_that_were_red_and_green().into_iter().collect();
        if !self.latest.result.outcome.is_pass() {
            let mut detail = self.latest.result.detail.clone();
            if self.only_flaky_tests_fail() {
                detail += &format!(" in {} runs, and only in flaky tests", self.count());
            }
            return GateResult { detail, flaky_tests, ..self.latest.result };
        }

        // A race in the work also fails under load and passes alone, so only the gate's own words rule that out.
        // Words that the pass prints too, such as a test's title, show nothing.
        let is_surely_a_clash = !self.latest.found_something_in_use
            && self.earlier.iter().all(|run| run.may_have_clashed() && run.found_something_in_use);
        let outcome = if is_surely_a_clash { Outcome::Passed } else { Outcome::Flaky };

        // The result keeps the output of a failure, since that is what a person will want to read.
        let Some(failure) = self.earlier.into_iter().min_by_key(SingleRun::may_have_clashed) else {
            return self.latest.result;
        };
        let clashed = failure.may_have_clashed();
        let detail = if clashed {
            format!("{} beside other work, then passed alone", failure.result.detail)
        } else {
            format!("{}, then passed", failure.result.detail)
        };
        let GateResult { rewrote, tests, score, .. } = self.latest.result;
        GateResult { outcome, detail, clashed, flaky_tests, rewrote, tests, score, ..failure.result }
    }

    fn count(&self) -> usize {
        self.earlier.len() + 1
    }

    /// A run that may have clashed counts only if the same tests failed in it.
    fn has_failed_twice(&self) -> bool {
        self.earlier.iter().any(|run| !run.may_have_clashed() || run.result.failures == self.latest.result.failures)
    }

    fn only_flaky_tests_fail(&self) -> bool {
        let mut flaky_tests = self.tests_that_were_red_and_green();
        flaky_tests.extend(self.known_flaky_tests.iter().cloned());
        are_all_flaky(few_failing_tests(&self.latest.result), &flaky_tests)
    }

    fn tests_that_were_red_and_green(&self) -> BTreeSet<String> {
        let mut runs: Vec<&SingleRun> = self.earlier.iter().filter(|run| !run.may_have_clashed()).collect();
        runs.push(&self.latest);

        let mut tests = BTreeSet::new();
        for red in &runs {
            for test in few_failing_tests(&red.result) {
                if runs.iter().any(|other| other.shows_passing(test, red)) {
                    tests.insert(test.clone());
                }
            }
        }
        tests
    }
}
