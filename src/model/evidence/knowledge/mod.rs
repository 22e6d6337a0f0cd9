//! The repository's knowledge: pitfalls and rules, built by applying a set of operations.
//! The operations are sorted first, so clones that have the same ones agree, in whatever order they got them.

pub mod operation;
pub mod pitfall;
pub mod rule;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use self::{
    operation::{KnowledgeChange, Operation},
    pitfall::Pitfall,
    rule::Rule,
};
use crate::model::base::{ids::Digest, time::Time};

/// All pitfalls and rules, each under its fingerprint.
#[derive(Debug, Default, PartialEq)]
pub struct Knowledge {
    pub pitfalls: BTreeMap<Digest, Pitfall>,
    pub rules: BTreeMap<Digest, Rule>,
    /// Each pair of rules that is in conflict, in both orders.
    conflicts: BTreeSet<(Digest, Digest)>,
    /// The time of the latest operation on each entry.
    latest: BTreeMap<Digest, Time>,
}

impl Knowledge {
    /// Applies operations in order of time. Each comes with the digest of its stored bytes, which settles ties.
    pub fn fold<'o>(operations: impl IntoIterator<Item = (&'o Digest, &'o Operation)>) -> Self {
        let mut ordered = BTreeMap::new();
        for (digest, operation) in operations {
            ordered.insert((operation.at, operation.change.rank(), digest), operation);
        }

        let mut knowledge = Self::default();
        for operation in ordered.into_values() {
            knowledge.apply(operation);
        }
        knowledge
    }

    /// Applies one operation. A change to an entry that is not there does nothing.
    fn apply(&mut self, operation: &Operation) {
        let Operation { fingerprint, at, change, .. } = operation;
        self.latest.insert(fingerprint.clone(), *at);
        match change {
            KnowledgeChange::Record { account, source } => {
                let entry = self.pitfalls.entry(fingerprint.clone());
                let pitfall = entry.or_insert_with(|| Pitfall::new(fingerprint, account, *at));
                pitfall.add_occurrence(account, source, *at);
            }
            KnowledgeChange::Resolve { resolution } => {
                if let Some(pitfall) = self.pitfalls.get_mut(fingerprint) {
                    pitfall.resolve(resolution, *at);
                }
            }
            KnowledgeChange::State { wording } => {
                let entry = self.rules.entry(fingerprint.clone());
                let rule = entry.or_insert_with(|| Rule::new(fingerprint, wording, *at));
                rule.restate(wording);
            }
            KnowledgeChange::Conflict { with: other, .. } => {
                self.latest.insert(other.clone(), *at);
                self.conflicts.insert((fingerprint.clone(), other.clone()));
                self.conflicts.insert((other.clone(), fingerprint.clone()));
            }
            KnowledgeChange::Clear { with: other, .. } => {
                self.latest.insert(other.clone(), *at);
                self.conflicts.remove(&(fingerprint.clone(), other.clone()));
                self.conflicts.remove(&(other.clone(), fingerprint.clone()));
            }
            KnowledgeChange::Promote { .. }
            | KnowledgeChange::Feedback { .. }
            | KnowledgeChange::ProposeGate { .. } => {
                if let Some(rule) = self.rules.get_mut(fingerprint) {
                    rule.apply(change, *at);
                }
            }
            KnowledgeChange::Accept { .. } => {}
        }
    }

    /// Returns the rules that are declared to be in conflict with this one.
    pub fn rivals<'k>(&'k self, rule: &'k Rule) -> impl Iterator<Item = &'k Rule> {
        let pairs = self.conflicts.iter().filter(|(own, _)| *own == rule.fingerprint);
        pairs.filter_map(|(_, other)| self.rules.get(other))
    }

    /// Returns a copy that holds only these entries.
    pub fn only<'d>(&self, fingerprints: impl IntoIterator<Item = &'d Digest>) -> Self {
        let mut subset = Self::default();
        for fingerprint in fingerprints {
            if let Some(pitfall) = self.pitfalls.get(fingerprint) {
                subset.pitfalls.insert(fingerprint.clone(), pitfall.clone());
            }
            if let Some(rule) = self.rules.get(fingerprint) {
                subset.rules.insert(fingerprint.clone(), rule.clone());
            }
        }
        subset
    }

    /// Returns the time for a new operation on an entry. It is later than every known operation on that entry, even
    /// if another clone's clock is ahead.
    pub fn next_time(&self, fingerprint: &Digest, now: Time) -> Time {
        match self.latest.get(fingerprint) {
            Some(latest) => now.max(latest.after(Duration::from_millis(1))),
            None => now,
        }
    }
}
