//! Turns claims into stored attestations.

use super::{
    ledger::{self, Ledger},
    notes::Notes,
    own_evidence,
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
    listed(repo, claims)
}

/// Stores what is on the list of this clone's own evidence already.
pub(super) fn listed(repo: &Repo, claims: Vec<Claim>) -> Result<()> {
    if claims.is_empty() { Ok(()) } else { store(repo, claims, repo.signer()?) }
}

/// Stores, where it is missing, what a log says happened. A log may come from anyone, so this never signs.
pub fn restored(repo: &Repo, claims: Vec<Claim>) -> Result<()> {
    store(repo, claims, None)
}

pub fn attested(claim: Claim, signer: Option<&Signer>) -> Result<Attestation> {
    // A gate that ran on another machine is its worker's word, and carries that worker's signature.
    let is_anothers_word = matches!(&claim, Claim::Gate(result) if result.remote.is_some());
    let signer = if is_anothers_word { None } else { signer };
    let mut attestation = Attestation::new(claim);
    attestation.signatures.extend(signer.map(|signer| signer.sign(attestation.signed_bytes().as_bytes())).transpose()?);
    Ok(attestation)
}

fn store(repo: &Repo, claims: Vec<Claim>, signer: Option<&Signer>) -> Result<()> {
    // Whether a claim still has to be stored, and if so its attestation.
    let needed = |claim: Claim, known: Vec<Attestation>| -> Result<Option<Attestation>> {
        let attestation = attested(claim, signer)?;
        let has_our_key = |known: &Attestation| {
            attestation.signatures.iter().all(|ours| known.signatures.iter().any(|theirs| theirs.keyid == ours.keyid))
        };
        let is_known = known.iter().any(|known| known.claim == attestation.claim && has_our_key(known));
        Ok((!is_known).then_some(attestation))
    };
    let (noted, filed): (Vec<Claim>, Vec<Claim>) = claims.into_iter().partition(Claim::is_note);
    if !filed.is_empty() {
        repo.grow_ref(REVIEWS, "File evidence", |objects, tree| {
            let mut new = Vec::new();
            for claim in filed {
                let known = tree.map(|tree| Ledger::under(objects, tree, claim.subject().1)).transpose()?;
                new.extend(needed(claim, known.unwrap_or_default().into_entries().collect())?);
            }
            ledger::add(objects, tree, &new)
        })?;
    }
    if !noted.is_empty() {
        repo.grow_ref(NOTES, "Add attestations", |objects, tree| {
            let mut notes = Notes::open(objects, tree)?;
            for claim in noted {
                let object = claim.subject().1.to_owned();
                if let Some(new) = needed(claim, notes.on(&object)?.into_iter().flatten().collect())? {
                    notes.add(&object, new.encode().as_bytes())?;
                }
            }
            notes.write()
        })?;
    }
    Ok(())
}
