//! Telling a task that is getting somewhere from one that fails the same way each time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{state::Campaign, task::Task};
use crate::model::{
    base::{
        ids::{DiffHash, Digest},
        text::{clip, join, without_digits},
    },
    evidence::accept::Reason,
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
    fn is_like(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint || self.diff_hash == other.diff_hash
    }
}

impl Campaign {
    /// Why a task's work is not accepted, if it is not.
    pub fn setback(&self, task: &Task) -> Option<Setback> {
        let (work, reasons) = (task.work.as_ref()?, self.rejections(task));
        let essence = |reason: &Reason| match reason {
            Reason::GateFailed { gate, .. } | Reason::GateWorse { gate } => {
                let Some(result) = work.gates.iter().find(|result| result.gate == *gate) else {
                    return gate.to_string();
                };
                // Times, addresses and counters differ from run to run.
                let output = || match &result.likeness {
                    Some(likeness) => likeness.to_string(),
                    None => without_digits(&result.excerpt),
                };
                format!("{gate} {}", if result.failures.is_empty() { output() } else { join(&result.failures.names) })
            }
            Reason::OpenFinding { headline, .. } => headline.clone(),
            Reason::ReviewObjects { objection, .. } => objection.clone(),
            other => other.to_string(),
        };
        (!reasons.is_empty()).then(|| Setback {
            fingerprint: Digest::of_fields(reasons.iter().map(essence)),
            diff_hash: work.candidate.diff.hash.clone(),
            reasons: clip(&join(&reasons), 600),
        })
    }

    /// How many earlier attempts failed as the latest does, or offered the very same change.
    pub fn repeats(&self, task: &Task) -> usize {
        let Some(now) = self.setback(task) else { return 0 };
        task.setbacks.iter().filter(|then| then.is_like(&now)).count()
    }

    /// Whether two rounds have made no progress, so that the next must go about it differently.
    pub fn is_stuck(&self, task: &Task) -> bool {
        let repeats = |(at, then): (usize, &Setback)| task.setbacks[..at].iter().any(|earlier| earlier.is_like(then));
        self.repeats(task) > 0 || task.setbacks.iter().enumerate().any(repeats)
    }

    /// The attempts that were not accepted.
    pub fn failures_of(&self, task: &Task) -> u32 {
        let stands = task.is_landed()
            || task.work.as_ref().is_some_and(|work| work.finished) && self.rejections(task).is_empty();
        task.attempt_count().saturating_sub(stands.into())
    }
}
