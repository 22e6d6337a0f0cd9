//! The reviews ref: reviews, waivers and approvals, each filed under the digest that it is bound to.
//! The knowledge refs are laid out in the same way.
//! A file is named for its content, so two clones' files merge by union and none can change unnoticed.

use std::{collections::BTreeMap, sync::Arc};

use gix::ObjectId;

use crate::{
    error::Result,
    model::{
        base::{
            ids::{CommitId, Digest, FindingId, TreeId},
            record::Unreadable,
            refs::REVIEWS,
        },
        evidence::{
            attestation::{Attestation, Claim},
            finding::{Finding, fold},
            flag::{self, Inspection},
            review::Review,
            waiver::Waiver,
        },
    },
    sys::git::{Edits, Objects, Repo, gix_id},
};

#[derive(Default)]
pub struct Ledger {
    pub entries: Vec<Arc<Attestation>>,
    /// What cannot be read, by the digest that it is filed under.
    pub unreadable: Vec<(String, Unreadable)>,
}

fn directory(subject: &str) -> String {
    format!("{}/{subject}", &subject[..2])
}

fn path(claim: &Claim, bytes: &[u8]) -> String {
    format!("{}/{}-{}.json", directory(claim.subject().1), claim.kind(), &Digest::of(bytes)[..16])
}

pub fn add(objects: &Objects, tree: Option<&TreeId>, attestations: &[Attestation]) -> Result<TreeId> {
    let file = |attestation: &Attestation| {
        let bytes = attestation.encode().into_bytes();
        (path(&attestation.claim, &bytes), Some(bytes))
    };
    objects.edit_tree(tree, &attestations.iter().map(file).collect::<Edits>())
}

impl Ledger {
    pub fn local(repo: &Repo) -> Result<Self> {
        Self::at(&repo.objects(), &Vec::from_iter(repo.resolve(REVIEWS)?))
    }

    /// The union of these versions of the ref.
    pub fn at(objects: &Objects, tips: &[CommitId]) -> Result<Self> {
        let mut files = Vec::new();
        for tip in tips {
            files.extend(objects.files(gix_id(&objects.commit(tip)?.tree))?);
        }
        files.sort();
        files.dedup();
        Self::read(objects, files)
    }

    /// Only what is filed under one digest.
    pub fn under(objects: &Objects, tree: &TreeId, subject: &str) -> Result<Self> {
        let directory = directory(subject);
        let files = objects.lookup(tree, &directory)?.map(|found| objects.files(found)).transpose()?;
        Self::read(objects, files.into_iter().flatten().map(|(name, blob)| (format!("{directory}/{name}"), blob)))
    }

    pub fn read(objects: &Objects, files: impl IntoIterator<Item = (String, ObjectId)>) -> Result<Self> {
        let mut ledger = Self::default();
        for (found_at, blob) in files {
            let (bytes, subject) = (objects.record(blob)?, found_at.split('/').nth(1).unwrap_or_default());
            match Attestation::decode(&bytes, subject) {
                Ok(attestation) if path(&attestation.claim, &bytes) == found_at => {
                    ledger.entries.push(attestation.into())
                }
                Ok(_) => ledger.unreadable.push((subject.into(), Unreadable::Malformed("it was altered".into()))),
                Err(problem) => ledger.unreadable.push((subject.into(), problem)),
            }
        }
        Ok(ledger)
    }

    pub fn into_entries(self) -> impl Iterator<Item = Attestation> {
        self.entries.into_iter().map(Arc::unwrap_or_clone)
    }

    /// Oldest first, each once.
    pub fn reviews(&self) -> Vec<&Review> {
        let reviews = self
            .entries
            .iter()
            .filter_map(|e| if let Claim::Review(review) = &e.claim { Some(&**review) } else { None });
        reviews.map(|review| ((review.at, &review.id), review)).collect::<BTreeMap<_, _>>().into_values().collect()
    }

    pub fn waivers(&self) -> Vec<Waiver> {
        self.entries
            .iter()
            .filter_map(|e| if let Claim::Waiver(waiver) = &e.claim { Some(waiver.clone()) } else { None })
            .collect()
    }

    pub fn inspections(&self) -> impl Iterator<Item = &Inspection> {
        self.entries.iter().filter_map(|e| if let Claim::Inspection(found) = &e.claim { Some(found) } else { None })
    }

    pub fn findings(&self) -> BTreeMap<FindingId, Finding> {
        let mut findings = fold(self.reviews(), &[]);
        let flagged = self.inspections().flat_map(|found| flag::findings(&found.flags, &found.diff_hash, None));
        findings.extend(flagged.map(|finding| (finding.id.clone(), finding)));
        self.waivers().iter().for_each(|waiver| waiver.update(&mut findings));
        findings
    }
}
