//! The knowledge ref, and whose word in it counts.
//! What this clone wrote is also under a local ref, which no fetch can add to. That is how it is told from the rest.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    error::Result,
    model::{
        base::{
            ids::Digest,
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
        git::{Repo, gix_id},
        private_text,
        sign::{AllowedSigners, SignatureStatus},
    },
};

/// Operations by the digest of their statement.
pub type Operations = BTreeMap<Digest, Operation>;

#[derive(Default)]
pub struct Memory {
    /// The fold of the accepted operations. Nothing else may reach a prompt.
    pub accepted: Knowledge,
    operations: Operations,
    /// Fetched operations that neither a trusted signer nor a person here has vouched for.
    pub waiting: Operations,
    /// Records that are damaged or in a newer format.
    pub unreadable: usize,
}

fn operation(attestation: Attestation) -> Option<(Digest, Operation)> {
    let Claim::Knowledge(mut operation) = attestation.claim else { return None };
    if let KnowledgeChange::Record { account, .. } = &mut operation.change {
        account.hypothesis = private_text::reveal(&account.hypothesis);
    }
    Some((Digest::of(attestation.payload), *operation))
}

impl Memory {
    pub fn read(repo: &Repo, signers: &AllowedSigners) -> Result<Self> {
        let (tips, objects) = (repo.refs_matching(&[KNOWLEDGE, OWN_KNOWLEDGE])?, repo.objects());
        let files = |name: &str| match tips.get(name) {
            Some(tip) => objects.files(gix_id(&objects.commit(tip)?.tree)),
            None => Ok(BTreeMap::new()),
        };
        let (own, mut fetched) = (files(OWN_KNOWLEDGE)?, files(KNOWLEDGE)?);
        fetched.retain(|path, _| !own.contains_key(path));
        let (own, fetched) = (Ledger::read(&objects, own)?, Ledger::read(&objects, fetched)?);
        let unreadable = own.unreadable.len() + fetched.unreadable.len();
        let is_signed =
            |entry: &Attestation| !signers.is_empty() && matches!(signers.seal(entry), SignatureStatus::Allowed(_));
        let (signed, others): (Vec<_>, Vec<_>) = fetched.into_entries().partition(is_signed);
        let mut operations: Operations = own.into_entries().chain(signed).filter_map(operation).collect();

        let named = operations.values().flat_map(|operation| match &operation.change {
            KnowledgeChange::Accept { operations } => &operations[..],
            _ => &[],
        });
        let (vouched, mut waiting) = (named.cloned().collect::<BTreeSet<Digest>>(), Operations::new());
        for (digest, operation) in others.into_iter().filter_map(operation) {
            if vouched.contains(&digest) {
                operations.insert(digest, operation);
            } else if !operations.contains_key(&digest) && !matches!(operation.change, KnowledgeChange::Accept { .. }) {
                waiting.insert(digest, operation);
            }
        }
        Ok(Self { accepted: Knowledge::fold(&operations), operations, waiting, unreadable })
    }

    /// What would be known if all that waits were accepted.
    pub fn with_waiting(&self) -> Knowledge {
        Knowledge::fold(self.operations.iter().chain(&self.waiting))
    }

    /// Those of some operations that say something new, whoever said it before and when.
    pub fn news(&self, mut offered: Vec<Operation>) -> Vec<Operation> {
        let mut known: BTreeMap<&Digest, Vec<&KnowledgeChange>> = BTreeMap::new();
        self.operations.values().for_each(|op| known.entry(&op.fingerprint).or_default().push(&op.change));
        offered.retain(|new| !known.get(&new.fingerprint).is_some_and(|changes| changes.contains(&&new.change)));
        offered
    }
}

/// Stores operations that were made here, signed if the user has a key.
pub fn add(repo: &Repo, operations: Vec<Operation>) -> Result<()> {
    let signer = repo.signer()?;
    let attest = |operation| attested(Claim::Knowledge(Box::new(without_gate_output(operation)?)), signer);
    let new = operations.into_iter().map(attest).collect::<Result<Vec<_>>>()?;
    // After a crash between the two, an operation waits to be accepted like a fetched one, and is not lost.
    for name in [KNOWLEDGE, OWN_KNOWLEDGE].into_iter().filter(|_| !new.is_empty()) {
        repo.grow_ref(name, "Add knowledge", |objects, tree| ledger::add(objects, tree, &new))?;
    }
    Ok(())
}

/// A pitfall that a gate taught names the gate and its failing tests, and then quotes its output, which stays local.
fn without_gate_output(mut operation: Operation) -> Result<Operation> {
    if let KnowledgeChange::Record { account, .. } = &mut operation.change
        && account.kind == FailureKind::Gate
        && account.hypothesis.starts_with("Gate ")
    {
        let (names, output) = account.hypothesis.split_at(account.hypothesis.find(": ").map_or(0, |colon| colon + 2));
        account.hypothesis = format!("{names}{}", private_text::conceal(output)?);
    }
    Ok(operation)
}
