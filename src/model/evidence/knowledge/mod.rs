//! What the repository has learned: pitfalls and rules, as the fold of a set of operations.
//! The fold sorts the set, so clones that have the same operations agree, however they came by them.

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

/// Each entry is known by its fingerprint.
#[derive(Debug, Default, PartialEq)]
pub struct Knowledge {
    pub pitfalls: BTreeMap<Digest, Pitfall>,
    pub rules: BTreeMap<Digest, Rule>,
    /// Both orders of each pair of rules that is in conflict.
    conflicts: BTreeSet<(Digest, Digest)>,
    latest: BTreeMap<Digest, Time>,
}

impl Knowledge {
    /// Each operation comes with the digest of its stored bytes, which settles ties in time.
    pub fn fold<'o>(operations: impl IntoIterator<Item = (&'o Digest, &'o Operation)>) -> Self {
        let ordered: BTreeMap<_, _> =
            operations.into_iter().map(|(digest, op)| ((op.at, op.change.rank(), digest), op)).collect();
        let mut knowledge = Self::default();
        ordered.into_values().for_each(|operation| knowledge.apply(operation));
        knowledge
    }

    /// An operation on an entry that is not there does nothing.
    fn apply(&mut self, operation: &Operation) {
        let Operation { fingerprint, at, change, .. } = operation;
        self.latest.insert(fingerprint.clone(), *at);
        match change {
            KnowledgeChange::Record { account, source } => {
                let new = || Pitfall::new(fingerprint, account, *at);
                self.pitfalls.entry(fingerprint.clone()).or_insert_with(new).recur(account, source, *at);
            }
            KnowledgeChange::Resolve { resolution } => {
                self.pitfalls.get_mut(fingerprint).into_iter().for_each(|pitfall| pitfall.resolve(resolution, *at));
            }
            KnowledgeChange::State { wording } => {
                self.rules.entry(fingerprint.clone()).or_insert_with(|| Rule::new(fingerprint, wording, *at));
                self.rules.get_mut(fingerprint).into_iter().for_each(|rule| rule.restate(wording));
            }
            KnowledgeChange::Conflict { with, .. } | KnowledgeChange::Clear { with, .. } => {
                self.latest.insert(with.clone(), *at);
                for pair in [(fingerprint.clone(), with.clone()), (with.clone(), fingerprint.clone())] {
                    match change {
                        KnowledgeChange::Conflict { .. } => self.conflicts.insert(pair),
                        _ => self.conflicts.remove(&pair),
                    };
                }
            }
            KnowledgeChange::Promote { .. }
            | KnowledgeChange::Feedback { .. }
            | KnowledgeChange::ProposeGate { .. } => {
                self.rules.get_mut(fingerprint).into_iter().for_each(|rule| rule.apply(change, *at));
            }
            KnowledgeChange::Accept { .. } => {}
        }
    }

    /// The rules that are declared to be in conflict with this one.
    pub fn rivals<'k>(&'k self, rule: &'k Rule) -> impl Iterator<Item = &'k Rule> {
        let pairs = self.conflicts.iter().filter(|(own, _)| *own == rule.fingerprint);
        pairs.filter_map(|(_, other)| self.rules.get(other))
    }

    /// These entries alone.
    pub fn only<'d>(&self, fingerprints: impl IntoIterator<Item = &'d Digest>) -> Self {
        let mut part = Self::default();
        for fingerprint in fingerprints {
            part.pitfalls.extend(self.pitfalls.get(fingerprint).map(|pitfall| (fingerprint.clone(), pitfall.clone())));
            part.rules.extend(self.rules.get(fingerprint).map(|rule| (fingerprint.clone(), rule.clone())));
        }
        part
    }

    /// The time for a new operation on an entry. It follows all that it has seen, even if another clock is ahead.
    pub fn next_time(&self, fingerprint: &Digest, now: Time) -> Time {
        self.latest.get(fingerprint).map_or(now, |latest| now.max(latest.after(Duration::from_millis(1))))
    }
}
