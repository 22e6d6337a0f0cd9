//! What a campaign has learnt about its gates: which clash, which are flaky, and which attempts that excuses.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{event::Event, state::Campaign, task::Task};
use crate::model::{
    base::ids::{Digest, GateName, TaskId, TreeId},
    evidence::gate_result::{Failures, GateResult, Outcome},
};

/// When more tests than this fail at once, the cause is one that they share, and none of them is called flaky.
const MAX_TESTS_OF_A_FLAKY_FAILURE: usize = 10;

/// A task gets no more attempts back than this, since its own work may be what is flaky.
const MAX_ATTEMPTS_GIVEN_BACK: usize = 2;

/// These two limits keep `campaign.json` under the size limit of a record.
const MAX_FLAKY_TESTS_OF_A_GATE: usize = 100;
const MAX_REMEMBERED_FAILURES: usize = 50;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GateHistory {
    /// The gates that failed beside other work and then passed alone. They are treated as `exclusive`.
    pub clashing: BTreeSet<GateName>,
    /// The gates that have been red and green on one tree, each with the tests of which that is known.
    pub flaky: BTreeMap<GateName, BTreeSet<String>>,
    /// The latest failures, oldest first.
    pub failures: Vec<GateFailure>,
}

/// A failure that is remembered, since it may turn out to have been flaky.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GateFailure {
    pub gate: GateName,
    pub definition: Digest,
    pub tree: TreeId,
    /// The tests that failed, if they were named and few.
    pub tests: Vec<String>,
    /// The task and the number of the attempt that it sent back, if it sent one back.
    pub attempt: Option<(TaskId, u32)>,
    /// Whether the gate has passed on this tree since.
    pub has_passed_since: bool,
}

/// Returns the tests that failed in a run, or none if some have no name or they are too many to be flaky.
pub fn few_failing_tests(result: &GateResult) -> &[String] {
    let Failures { count, names, .. } = &result.failures;
    if *count > MAX_TESTS_OF_A_FLAKY_FAILURE || *count > names.len() { &[] } else { names }
}

/// Reports whether a failure names its tests, and each of them is flaky.
pub fn are_all_flaky(failing_tests: &[String], flaky_tests: &BTreeSet<String>) -> bool {
    !failing_tests.is_empty() && failing_tests.iter().all(|test| flaky_tests.contains(test))
}

impl GateHistory {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn flaky_tests_of(&self, gate: &GateName) -> BTreeSet<String> {
        self.flaky.get(gate).cloned().unwrap_or_default()
    }

    /// Takes in what a result shows, and returns the events that put it on record.
    pub fn learn_from(&mut self, result: &GateResult) -> Vec<Event> {
        let gate = &result.gate;
        let mut events = Vec::new();
        if result.clashed && self.clashing.insert(gate.clone()) {
            events.push(Event::GateClashed { gate: gate.clone() });
        }
        if result.outcome == Outcome::Flaky || !result.flaky_tests.is_empty() {
            let passed_on = if result.outcome.is_pass() { Some(result.tree.clone()) } else { None };
            self.note_flakiness(gate, &result.flaky_tests, passed_on.as_ref());
            events.push(Event::GateWasFlaky { gate: gate.clone(), tests: result.flaky_tests.clone(), passed_on });
        }
        events
    }

    pub(super) fn note_flakiness(&mut self, gate: &GateName, tests: &[String], passed_on: Option<&TreeId>) {
        let flaky_tests = self.flaky.entry(gate.clone()).or_default();
        for test in tests {
            if flaky_tests.len() < MAX_FLAKY_TESTS_OF_A_GATE {
                flaky_tests.insert(test.clone());
            }
        }
        for failure in &mut self.failures {
            if failure.gate == *gate && Some(&failure.tree) == passed_on {
                failure.has_passed_since = true;
            }
        }
    }

    pub(super) fn note_failure(&mut self, failure: &GateFailure) {
        if self.failures.len() == MAX_REMEMBERED_FAILURES {
            self.failures.remove(0);
        }
        self.failures.push(failure.clone());
    }

    /// Returns a pass as the flaky one that it is, if the gate has failed on the same tree before.
    pub fn as_flaky(&self, result: &GateResult) -> Option<GateResult> {
        if !result.outcome.is_pass() {
            return None;
        }
        let is_same_run =
            |failure: &&GateFailure| failure.definition == result.definition && failure.tree == result.tree;
        let failure = self.failures.iter().rfind(is_same_run)?;
        let flaky_tests: BTreeSet<&String> = failure.tests.iter().chain(&result.flaky_tests).collect();
        Some(GateResult {
            outcome: Outcome::Flaky,
            detail: "it failed on this tree earlier, then passed".into(),
            flaky_tests: flaky_tests.into_iter().cloned().collect(),
            ..result.clone()
        })
    }

    fn was_flaky(&self, failure: &GateFailure) -> bool {
        failure.has_passed_since || are_all_flaky(&failure.tests, &self.flaky_tests_of(&failure.gate))
    }

    /// Counts the attempts of a task in which every gate that failed was flaky.
    pub(super) fn attempts_given_back(&self, task: &Task) -> u32 {
        let mut only_flaky_failures: BTreeMap<u32, bool> = BTreeMap::new();
        for failure in &self.failures {
            if let Some((id, number)) = &failure.attempt
                && *id == task.spec.id
                && Some(*number) > task.attempts_at_an_earlier_brief
            {
                *only_flaky_failures.entry(*number).or_insert(true) &= self.was_flaky(failure);
            }
        }
        let excused = only_flaky_failures.values().filter(|is_excused| **is_excused).count();
        excused.min(MAX_ATTEMPTS_GIVEN_BACK) as u32
    }
}

impl Campaign {
    /// Counts the attempts of a task that count against its budget.
    pub fn attempts_charged_to(&self, task: &Task) -> u32 {
        let earlier = task.attempts_at_an_earlier_brief.unwrap_or(0);
        let requests_for_leave = task.requests_for_leave.iter().filter(|number| **number > earlier).count() as u32;
        let uncharged = earlier + requests_for_leave + self.gate_history.attempts_given_back(task);
        task.attempt_count().saturating_sub(uncharged)
    }

    /// Returns the events that remember the failures among results on a task's work or, with no task, on the tip.
    pub fn events_for_failures(&self, task: Option<&Task>, results: &[GateResult]) -> Vec<Event> {
        let mut events = Vec::new();
        for result in results.iter().filter(|result| result.outcome == Outcome::Failed) {
            let attempt = match task {
                Some(task) if self.sends_work_back(task, result) => Some((task.spec.id.clone(), task.attempt_count())),
                _ => None,
            };
            let failure = GateFailure {
                gate: result.gate.clone(),
                definition: result.definition.clone(),
                tree: result.tree.clone(),
                tests: few_failing_tests(result).to_vec(),
                attempt,
                has_passed_since: false,
            };
            events.push(Event::GateFailed { failure });
        }
        events
    }

    fn sends_work_back(&self, task: &Task, result: &GateResult) -> bool {
        let Some(gate) = self.gates_of(task).find(|gate| gate.name == result.gate) else { return false };
        self.requirement(task, gate).unmet(&result.tree, std::slice::from_ref(result)).is_some()
    }
}
