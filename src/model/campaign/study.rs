//! The record of a campaign's research protocol: when it was frozen, and when results came.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::state::Campaign;
use crate::model::{
    base::{diff::Diff, ids::Digest},
    terms::protocol::Protocol,
};

/// The life of a campaign's protocol, by the steps of its log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Study {
    /// The protocol as it was first approved, then each approved amendment.
    pub freezes: Vec<Freeze>,
    /// The reason for an amendment that is not approved yet.
    pub amending: Option<String>,
    /// The first step in which any attempt held results, whether or not that attempt landed.
    pub results_step: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Freeze {
    pub hash: Digest,
    pub step: u64,
    /// The reason, if it is an amendment.
    pub amendment: Option<String>,
}

impl Campaign {
    pub fn protocol(&self) -> Option<&Protocol> {
        self.plan.as_deref()?.protocol.as_ref()
    }

    /// Checks that a protocol may take the place of the campaign's.
    pub(super) fn check_new_protocol(&self, new: Option<&Protocol>) -> Result<(), &'static str> {
        let old = self.protocol();
        if old == new {
            return Ok(());
        }

        // There is no study until an approval has frozen a protocol.
        let Some(study) = &self.study else {
            let work_has_begun = self.tasks.iter().any(|task| !task.attempts.is_empty());
            if new.is_some() && work_has_begun {
                return Err("a protocol must be frozen before any work: start a new campaign");
            }
            return Ok(());
        };

        if old.map(|protocol| &protocol.hypothesis) != new.map(|protocol| &protocol.hypothesis) {
            return Err("the hypothesis differs from the frozen one, and a new question is a new campaign");
        }
        if study.results_step.is_some() {
            return Err("final results exist, so the protocol can no longer be amended: start a new campaign");
        }
        if study.amending.is_none() {
            return Err("the protocol or its files differ from what was frozen: to amend it, add --amend REASON");
        }
        Ok(())
    }

    /// Freezes the protocol that an approval has just covered.
    pub(super) fn freeze_protocol(&mut self) {
        let Some(hash) = self.protocol().map(Protocol::hash) else { return };
        let study = self.study.get_or_insert(Study { freezes: Vec::new(), amending: None, results_step: None });
        let amendment = study.amending.take();
        if study.freezes.last().is_none_or(|last| last.hash != hash) {
            study.freezes.push(Freeze { hash, step: self.step + 1, amendment });
        }
    }

    /// Records the step that is being applied, if this is the first diff to hold results.
    pub(super) fn note_results(&mut self, diff: &Diff) {
        let has_results = self.protocol().is_some_and(|protocol| protocol.has_results_in(diff));
        if has_results && let Some(study) = &mut self.study {
            study.results_step.get_or_insert(self.step + 1);
        }
    }
}
