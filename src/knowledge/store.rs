//! Reads and writes the knowledge ref, and decides whose word in it counts.
//!
//! Whatever this clone wrote is also under a local ref, which no fetch can add to. That tells it from the rest.

use std::collections::{BTreeMap, BTreeSet};

use gix_hash::ObjectId;

use crate::{
    error::Result,
    model::{
        base::{
            ids::{CommitId, Digest},
            refs::{KNOWLEDGE, OWN_KNOWLEDGE},
        },
        evidence::{
            attestation::{Attestation, Claim},
            knowledge::{
                Knowledge,
                operation::{KnowledgeChange, Operation},
                pitfall::FailureKind,
            },
        },
    },
    store::{
        attest::attested,
        ledger::{self, Ledger},
    },
    sys::{
        git::{Objects, Repo, gix_id},
        private_text,
        sign::{AllowedSigners, SignatureStatus},
    },
};

/// Operations by the digest of their statement.
pub type Operations = BTreeMap<Digest, Operation>;

/// All stored operations on pitfalls and rules, divided into the accepted ones and the rest.
#[derive(Default)]
pub struct Memory {
    /// The fold of the accepted operations. Nothing else may reach a prompt.
    pub accepted: Knowledge,
    accepted_operations: Operations,
    /// Fetched operations that neither a trusted signer nor a person here has vouched for.
    pub waiting: Operations,
    /// The number of records that are damaged or in a newer format.
    pub unreadable: usize,
}

impl Memory {
    pub fn read(repo: &Repo, signers: &AllowedSigners) -> Result<Self> {
        let tips = repo.refs_matching(&[KNOWLEDGE, OWN_KNOWLEDGE])?;
        let objects = repo.objects();
        let own_files = files_at(&objects, tips.get(OWN_KNOWLEDGE))?;
        let mut fetched_files = files_at(&objects, tips.get(KNOWLEDGE))?;
        fetched_files.retain(|path, _| !own_files.contains_key(path));

        let own = Ledger::read(&objects, own_files)?;
        let fetched = Ledger::read(&objects, fetched_files)?;
        let unreadable = own.unreadable.len() + fetched.unreadable.len();

        let mut trusted: Vec<Attestation> = own.into_entries().collect();
        let mut untrusted = Vec::new();
        for entry in fetched.into_entries() {
            if !signers.is_empty() && matches!(signers.signature_status(&entry), SignatureStatus::Allowed(_)) {
                trusted.push(entry);
            } else {
                untrusted.push(entry);
            }
        }

        let mut accepted_operations: Operations = trusted.into_iter().filter_map(operation_in).collect();
        let vouched_for = named_by_acceptances(&accepted_operations);
        let mut waiting = Operations::new();
        for (digest, operation) in untrusted.into_iter().filter_map(operation_in) {
            // An acceptance that nobody trusted has made counts for nothing, so it does not wait either.
            let is_acceptance = matches!(operation.change, KnowledgeChange::Accept { .. });
            if vouched_for.contains(&digest) {
                accepted_operations.insert(digest, operation);
            } else if !accepted_operations.contains_key(&digest) && !is_acceptance {
                waiting.insert(digest, operation);
            }
        }
        Ok(Self { accepted: Knowledge::fold(&accepted_operations), accepted_operations, waiting, unreadable })
    }

    /// Returns what would be known if all that waits were accepted.
    pub fn with_waiting(&self) -> Knowledge {
        Knowledge::fold(self.accepted_operations.iter().chain(&self.waiting))
    }

    /// Keeps only those operations whose change has not been accepted before, by any author and at any time.
    pub fn only_new(&self, mut offered: Vec<Operation>) -> Vec<Operation> {
        let mut known_changes: BTreeMap<&Digest, Vec<&KnowledgeChange>> = BTreeMap::new();
        for operation in self.accepted_operations.values() {
            known_changes.entry(&operation.fingerprint).or_default().push(&operation.change);
        }
        offered.retain(|operation| match known_changes.get(&operation.fingerprint) {
            Some(changes) => !changes.contains(&&operation.change),
            None => true,
        });
        offered
    }
}

fn files_at(objects: &Objects, tip: Option<&CommitId>) -> Result<BTreeMap<String, ObjectId>> {
    match tip {
        Some(tip) => objects.files(gix_id(&objects.commit(tip)?.tree)),
        None => Ok(BTreeMap::new()),
    }
}

/// Returns the operation that an attestation claims, with the digest of its statement.
fn operation_in(attestation: Attestation) -> Option<(Digest, Operation)> {
    let Claim::Knowledge(mut operation) = attestation.claim else { return None };
    if let KnowledgeChange::Record { account, .. } = &mut operation.change {
        account.hypothesis = private_text::reveal_to_an_agent(&account.hypothesis);
    }
    Some((Digest::of(attestation.payload), *operation))
}

fn named_by_acceptances(operations: &Operations) -> BTreeSet<Digest> {
    let mut digests = BTreeSet::new();
    for operation in operations.values() {
        if let KnowledgeChange::Accept { operations: named } = &operation.change {
            digests.extend(named.iter().cloned());
        }
    }
    digests
}

/// Stores operations that were made here, signed if the user has a key.
pub fn add(repo: &Repo, operations: Vec<Operation>) -> Result<()> {
    let signer = repo.signer()?;
    if operations.is_empty() {
        return Ok(());
    }
    let mut attestations = Vec::new();
    for operation in operations {
        let claim = Claim::Knowledge(Box::new(without_gate_output(operation)?));
        attestations.push(attested(claim, signer)?);
    }
    // After a crash between the two, an operation waits to be accepted like a fetched one, and is not lost.
    for name in [KNOWLEDGE, OWN_KNOWLEDGE] {
        repo.grow_ref(name, "Add knowledge", |objects, tree| ledger::add(objects, tree, &attestations))?;
    }
    Ok(())
}

/// A pitfall that a gate taught names the gate and its failing tests, and then quotes its output, which stays local.
fn without_gate_output(mut operation: Operation) -> Result<Operation> {
    if let KnowledgeChange::Record { account, .. } = &mut operation.change
        && account.kind == FailureKind::Gate
        && account.hypothesis.starts_with("Gate ")
    {
        account.hypothesis = match account.hypothesis.split_once(": ") {
            Some((names, output)) => format!("{names}: {}", private_text::conceal(output)?),
            None => private_text::conceal(&account.hypothesis)?,
        };
    }
    Ok(operation)
}
