//! Tells a task that is making progress from one that fails in the same way each time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    state::Campaign,
    task::{Task, Work},
};
use crate::model::{
    base::{
        ids::{DiffHash, Digest},
        text::{clip, join, without_digits},
    },
    evidence::{accept::Reason, gate_result::GateResult},
};

/// One attempt that was not accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Setback {
    /// The same for two attempts that failed in the same way.
    pub fingerprint: Digest,
    pub diff_hash: DiffHash,
    pub reasons: String,
}

impl Setback {
    /// Reports whether two attempts failed in the same way, or offered the very same change.
    fn is_like(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint || self.diff_hash == other.diff_hash
    }
}

impl Campaign {
    /// Returns the setback of a task whose present work is rejected.
    pub fn setback(&self, task: &Task) -> Option<Setback> {
        let work = task.work.as_ref()?;
        let reasons = self.rejections(task);
        if reasons.is_empty() {
            return None;
        }
        Some(Setback {
            fingerprint: Digest::of_fields(reasons.iter().map(|reason| comparable_text(reason, work))),
            diff_hash: work.candidate.diff.hash.clone(),
            reasons: clip(&join(&reasons), 600),
        })
    }

    /// Counts the earlier attempts that failed as the latest one does, or offered the very same change.
    pub fn repeats_of_latest_setback(&self, task: &Task) -> usize {
        let Some(latest) = self.setback(task) else { return 0 };
        task.setbacks.iter().filter(|earlier| earlier.is_like(&latest)).count()
    }

    /// Reports whether any two attempts have failed alike, so that the next must go about the task differently.
    pub fn is_stuck(&self, task: &Task) -> bool {
        if self.repeats_of_latest_setback(task) > 0 {
            return true;
        }
        for (position, setback) in task.setbacks.iter().enumerate() {
            if task.setbacks[..position].iter().any(|earlier| earlier.is_like(setback)) {
                return true;
            }
        }
        false
    }

    /// Counts a task's attempts that were not accepted, but for those that a flaky gate sent back.
    pub fn failures_of(&self, task: &Task) -> u32 {
        let has_finished_work = task.work.as_ref().is_some_and(|work| work.finished);
        let latest_stands = task.is_landed() || (has_finished_work && self.rejections(task).is_empty());
        let attempts = self.attempts_charged_to(task);
        if latest_stands { attempts.saturating_sub(1) } else { attempts }
    }
}

/// Words a reason without the details that differ between two attempts that fail in the same way.
fn comparable_text(reason: &Reason, work: &Work) -> String {
    match reason {
        Reason::GateFailed { gate, .. } | Reason::GateWorse { gate } => {
            match work.gates.iter().find(|result| result.gate == *gate) {
                Some(result) => format!("{gate} {}", comparable_failure(result)),
                None => gate.to_string(),
            }
        }
        Reason::OpenFinding { headline, .. } => headline.clone(),
        Reason::ExamplesFailed { examples, .. } => join(examples),
        Reason::ReviewObjects { objection, .. } => objection.clone(),
        other => other.to_string(),
    }
}

fn comparable_failure(result: &GateResult) -> String {
    if !result.failures.names.is_empty() {
        return join(&result.failures.names);
    }
    // Times, addresses and counters in the output differ from run to run.
    match &result.likeness {
        Some(likeness) => likeness.to_string(),
        None => without_digits(&result.excerpt),
    }
}
