//! Holds the stored evidence and the landed commits against what a campaign's log says.
//!
//! Both `fsck` and the trust level rest on these checks. Each puts the results in its own words.

use super::{ledger::Ledger, notes::Notes, tree_at_ref};
use crate::{
    error::Result,
    model::{
        base::{
            diff::Diff,
            ids::TreeId,
            refs::{NOTES, REVIEWS},
        },
        evidence::attestation::{Attestation, Claim, Landing},
    },
    sys::{
        git::{Objects, Repo},
        sign::{AllowedSigners, SignatureStatus},
    },
};

/// The notes and the reviews ref, as they were when this was opened.
pub struct FiledEvidence<'o> {
    objects: &'o Objects,
    notes: Option<Notes<'o>>,
    reviews: Option<TreeId>,
}

/// The result of looking for the attestations of one claim.
pub enum Filing {
    Missing,
    /// The claim is on file, but only under signatures that do not fit it.
    BrokenSignature,
    /// These copies are unsigned or rightly signed. There is at least one.
    Intact(Vec<Attestation>),
}

impl<'o> FiledEvidence<'o> {
    pub fn open(repo: &Repo, objects: &'o Objects) -> Result<Self> {
        let notes = match tree_at_ref(repo, NOTES)? {
            Some(tree) => Some(Notes::open(objects, Some(&tree))?),
            None => None,
        };
        Ok(Self { objects, notes, reviews: tree_at_ref(repo, REVIEWS)? })
    }

    /// Looks for a claim where `verify` will look for it.
    pub fn find(&mut self, claim: &Claim) -> Result<Filing> {
        let mut copies = self.filed_beside(claim)?;
        copies.retain(|attestation| attestation.claim == *claim);
        if copies.is_empty() {
            return Ok(Filing::Missing);
        }
        copies.retain(|attestation| !has_broken_signature(attestation));
        if copies.is_empty() {
            return Ok(Filing::BrokenSignature);
        }
        Ok(Filing::Intact(copies))
    }

    /// Returns all the readable attestations in the place where this claim belongs.
    fn filed_beside(&mut self, claim: &Claim) -> Result<Vec<Attestation>> {
        let subject = claim.subject().1;
        if claim.is_note() {
            let Some(notes) = &mut self.notes else { return Ok(Vec::new()) };
            notes.readable_on(subject)
        } else {
            let Some(tree) = &self.reviews else { return Ok(Vec::new()) };
            Ok(Ledger::under(self.objects, tree, subject)?.into_entries().collect())
        }
    }
}

/// Reports whether a signature does not fit the attestation. It does not matter here whose key made it.
pub(super) fn has_broken_signature(attestation: &Attestation) -> bool {
    AllowedSigners::default().signature_status(attestation) == SignatureStatus::Broken
}

/// Returns the landings whose commit lacks the parent, the tree or the diff hash that its evidence is for.
///
/// `landings` must each follow the one before, as in a log, so that one git process can diff them all.
pub fn mismatched_landings<'l>(repo: &Repo, landings: &[&'l Landing]) -> Result<Vec<&'l Landing>> {
    let Some(first) = landings.first() else { return Ok(Vec::new()) };
    let objects = repo.objects();
    let commits = landings.iter().map(|landing| objects.commit(&landing.commit)).collect::<Result<Vec<_>>>()?;
    // The base's tree is read from git, since the log's word for it is among the things in doubt.
    let base_tree = repo.tree_of(&first.parent)?;
    let mut trees = vec![&base_tree];
    trees.extend(commits.iter().map(|commit| &commit.tree));
    let changes_of_each = repo.raw_changes_along(&trees)?;

    let mut mismatched = Vec::new();
    for ((landing, commit), changes) in landings.iter().zip(&commits).zip(changes_of_each) {
        let is_as_recorded = commit.tree == landing.tree
            && commit.parents == [landing.parent.clone()]
            && Diff::new(changes).hash == landing.diff_hash;
        if !is_as_recorded {
            mismatched.push(*landing);
        }
    }
    Ok(mismatched)
}
