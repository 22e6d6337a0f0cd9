//! Turns claims into stored attestations.

use super::{
    ledger::{self, Ledger},
    notes::Notes,
    own_evidence, tree_at_ref,
};
use crate::{
    error::Result,
    model::{
        base::refs::{NOTES, REVIEWS},
        evidence::attestation::{Attestation, Claim},
    },
    sys::{git::Repo, sign::Signer},
};

/// Stores what this process saw or did itself, signed if the user has a key.
pub fn witnessed(repo: &Repo, claims: Vec<Claim>) -> Result<()> {
    own_evidence::add(repo, &claims)?;
    already_listed(repo, claims)
}

/// Signs and stores claims that are already on the list of this clone's own evidence.
pub(super) fn already_listed(repo: &Repo, claims: Vec<Claim>) -> Result<()> {
    if claims.is_empty() {
        return Ok(());
    }
    store(repo, claims, repo.signer()?)
}

/// Stores, where it is missing, what a log says happened. A log may come from anyone, so this never signs.
pub fn restored(repo: &Repo, claims: Vec<Claim>) -> Result<()> {
    store(repo, claims, None)
}

/// Returns those of the claims that are not on file, signed or not.
pub(super) fn unfiled(repo: &Repo, claims: Vec<Claim>) -> Result<Vec<Claim>> {
    if claims.is_empty() {
        return Ok(claims);
    }
    let objects = repo.objects();
    let reviews_tree = tree_at_ref(repo, REVIEWS)?;
    let mut notes = Notes::open(&objects, tree_at_ref(repo, NOTES)?.as_ref())?;
    let mut unfiled = Vec::new();
    for claim in claims {
        let (_, subject) = claim.subject();
        let known = match &reviews_tree {
            _ if claim.is_note() => notes.readable_on(subject)?,
            Some(tree) => Ledger::under(&objects, tree, subject)?.into_entries().collect(),
            None => Vec::new(),
        };
        if !known.iter().any(|stored| stored.claim == claim) {
            unfiled.push(claim);
        }
    }
    Ok(unfiled)
}

/// Makes the attestation of a claim, signed if there is a signer and the claim is this clone's to sign.
pub fn attested(claim: Claim, signer: Option<&Signer>) -> Result<Attestation> {
    // A gate that ran on another machine is its worker's word, and carries that worker's signature.
    let ran_on_a_worker = matches!(&claim, Claim::Gate(result) if result.remote.is_some());
    let mut attestation = Attestation::new(claim);
    if let Some(signer) = signer
        && !ran_on_a_worker
    {
        let signature = signer.sign(attestation.signed_bytes().as_bytes())?;
        attestation.signatures.push(signature);
    }
    Ok(attestation)
}

fn store(repo: &Repo, claims: Vec<Claim>, signer: Option<&Signer>) -> Result<()> {
    let attestations: Result<Vec<Attestation>> = claims.into_iter().map(|claim| attested(claim, signer)).collect();
    copied(repo, attestations?)
}

/// Stores attestations as they are, with whatever signatures they have.
pub fn copied(repo: &Repo, attestations: Vec<Attestation>) -> Result<()> {
    let (for_notes, for_reviews): (Vec<Attestation>, Vec<Attestation>) =
        attestations.into_iter().partition(|attestation| attestation.claim.is_note());
    if !for_reviews.is_empty() {
        store_in_reviews(repo, for_reviews)?;
    }
    if !for_notes.is_empty() {
        store_in_notes(repo, for_notes)?;
    }
    Ok(())
}

fn store_in_reviews(repo: &Repo, attestations: Vec<Attestation>) -> Result<()> {
    repo.grow_ref(REVIEWS, "File evidence", |objects, tree| {
        let mut new = Vec::new();
        for attestation in attestations {
            let known = match tree {
                Some(tree) => Ledger::under(objects, tree, attestation.claim.subject().1)?.into_entries().collect(),
                None => Vec::new(),
            };
            if !is_among(&attestation, &known) {
                new.push(attestation);
            }
        }
        ledger::add(objects, tree, &new)
    })
}

fn store_in_notes(repo: &Repo, attestations: Vec<Attestation>) -> Result<()> {
    repo.grow_ref(NOTES, "Add attestations", |objects, tree| {
        let mut notes = Notes::open(objects, tree)?;
        for attestation in attestations {
            let object = attestation.claim.subject().1.to_owned();
            let known = notes.readable_on(&object)?;
            if !is_among(&attestation, &known) {
                notes.add(&object, attestation.encode().as_bytes())?;
            }
        }
        notes.write()
    })
}

/// Reports whether one of `known` has the same claim, and is signed by every key that signed `new`.
fn is_among(new: &Attestation, known: &[Attestation]) -> bool {
    known.iter().any(|stored| stored.claim == new.claim && has_all_keys_of(stored, new))
}

fn has_all_keys_of(stored: &Attestation, new: &Attestation) -> bool {
    new.signatures.iter().all(|wanted| stored.signatures.iter().any(|signature| signature.keyid == wanted.keyid))
}
