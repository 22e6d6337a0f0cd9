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

    /// Why this protocol cannot take the place of the campaign's, if it cannot.
    pub(super) fn refuses(&self, new: Option<&Protocol>) -> Option<&'static str> {
        match (self.protocol(), new, &self.study) {
            (old, new, _) if old == new => None,
            (_, Some(_), None) if !self.tasks.iter().all(|task| task.attempts.is_empty()) => {
                Some("a protocol must be frozen before any work: start a new campaign")
            }
            (_, _, None) => None,
            (old, new, _) if old.map(|it| &it.hypothesis) != new.map(|it| &it.hypothesis) => {
                Some("the hypothesis differs from the frozen one, and a new question is a new campaign")
            }
            (_, _, Some(Study { results_step: Some(_), .. })) => {
                Some("final results exist, so the protocol can no longer be amended: start a new campaign")
            }
            (_, _, Some(Study { amending: None, .. })) => {
                Some("the protocol or its files differ from what was frozen: to amend it, add --amend REASON")
            }
            _ => None,
        }
    }

    /// An approval freezes the protocol that it covers.
    pub(super) fn freeze(&mut self) {
        let Some(hash) = self.protocol().map(Protocol::hash) else { return };
        let study = self.study.get_or_insert(Study { freezes: Vec::new(), amending: None, results_step: None });
        let amendment = study.amending.take();
        if study.freezes.last().is_none_or(|last| last.hash != hash) {
            study.freezes.push(Freeze { hash, step: self.step + 1, amendment });
        }
    }

    pub(super) fn note_results(&mut self, diff: &Diff) {
        let has_results = self.protocol().is_some_and(|protocol| protocol.has_results_in(diff));
        if let Some(study) = self.study.as_mut().filter(|_| has_results) {
            study.results_step.get_or_insert(self.step + 1);
        }
    }
}
