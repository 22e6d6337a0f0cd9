//! The reviews ref: reviews, waivers and approvals, each filed under the digest that it is bound to.
//! The knowledge refs are laid out in the same way.
//! A file is named for its content, so two clones' files merge by union and none can change unnoticed.

use std::{collections::BTreeMap, sync::Arc};

use gix_hash::ObjectId;

use crate::{
    error::Result,
    model::{
        base::{
            ids::{CommitId, DiffHash, Digest, FindingId, TreeId},
            record::Unreadable,
            refs::REVIEWS,
        },
        evidence::{
            attestation::{Attestation, Claim},
            exam::Examination,
            finding::{Finding, fold},
            flag::{self, Inspection},
            review::Review,
            waiver::Waiver,
        },
    },
    sys::git::{Edits, Objects, Repo, gix_id},
};

/// The attestations that were read from the reviews ref or a knowledge ref.
#[derive(Default)]
pub struct Ledger {
    pub entries: Vec<Arc<Attestation>>,
    /// The files that cannot be read, each with the digest that it is filed under.
    pub unreadable: Vec<(String, Unreadable)>,
}

fn directory_for(subject: &str) -> String {
    format!("{}/{subject}", &subject[..2])
}

fn path_for(claim: &Claim, bytes: &[u8]) -> String {
    let directory = directory_for(claim.subject().1);
    format!("{directory}/{}-{}.json", claim.kind(), &Digest::of(bytes)[..16])
}

/// Returns `tree` with a file added for each attestation.
pub fn add(objects: &Objects, tree: Option<&TreeId>, attestations: &[Attestation]) -> Result<TreeId> {
    let mut edits = Edits::new();
    for attestation in attestations {
        let bytes = attestation.encode().into_bytes();
        edits.insert(path_for(&attestation.claim, &bytes), Some(bytes));
    }
    objects.edit_tree(tree, &edits)
}

impl Ledger {
    /// Reads this clone's reviews ref.
    pub fn local(repo: &Repo) -> Result<Self> {
        Self::at(&repo.objects(), repo.resolve(REVIEWS)?.as_slice())
    }

    /// Reads the union of these versions of the ref.
    pub fn at(objects: &Objects, tips: &[CommitId]) -> Result<Self> {
        let mut files = Vec::new();
        for tip in tips {
            let tree = objects.commit(tip)?.tree;
            files.extend(objects.files(gix_id(&tree))?);
        }
        files.sort();
        files.dedup();
        Self::read(objects, files)
    }

    /// Reads only what is filed under one digest.
    pub fn under(objects: &Objects, tree: &TreeId, subject: &str) -> Result<Self> {
        let directory = directory_for(subject);
        let Some(subtree) = objects.lookup(tree, &directory)? else { return Ok(Self::default()) };
        let files = objects.files(subtree)?.into_iter().map(|(name, blob)| (format!("{directory}/{name}"), blob));
        Self::read(objects, files)
    }

    /// Reads these files. A file whose path does not follow from its content counts as altered.
    pub fn read(objects: &Objects, files: impl IntoIterator<Item = (String, ObjectId)>) -> Result<Self> {
        let mut ledger = Self::default();
        for (path, blob) in files {
            let bytes = objects.record(blob)?;
            let subject = path.split('/').nth(1).unwrap_or_default();
            match Attestation::decode(&bytes, subject) {
                Ok(attestation) if path_for(&attestation.claim, &bytes) == path => {
                    ledger.entries.push(attestation.into());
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

    /// Returns each review once, oldest first.
    pub fn reviews(&self) -> Vec<&Review> {
        let mut by_time = BTreeMap::new();
        for entry in &self.entries {
            if let Claim::Review(review) = &entry.claim {
                by_time.insert((review.at, &review.id), &**review);
            }
        }
        by_time.into_values().collect()
    }

    pub fn waivers(&self) -> Vec<Waiver> {
        let mut waivers = Vec::new();
        for entry in &self.entries {
            if let Claim::Waiver(waiver) = &entry.claim {
                waivers.push(waiver.clone());
            }
        }
        waivers
    }

    pub fn inspections(&self) -> impl Iterator<Item = &Inspection> {
        self.entries.iter().filter_map(|entry| match &entry.claim {
            Claim::Inspection(inspection) => Some(inspection),
            _ => None,
        })
    }

    pub fn examinations(&self) -> impl Iterator<Item = &Examination> {
        self.entries.iter().filter_map(|entry| match &entry.claim {
            Claim::Examination(examination) => Some(&**examination),
            _ => None,
        })
    }

    /// Returns the examinations of a diff or a tree in which an example fails that nobody has waived.
    pub fn failed_examinations(&self, diff: &DiffHash, tree: Option<&TreeId>) -> Vec<Examination> {
        let waivers = self.waivers();
        let of_the_change =
            self.examinations().filter(|examination| examination.diff_hash == *diff || Some(&examination.tree) == tree);
        of_the_change.map(|examination| examination.after_waivers(&waivers)).filter(Examination::has_failed).collect()
    }

    /// Returns the findings of all reviews and inspections, with the waivers applied.
    pub fn findings(&self) -> BTreeMap<FindingId, Finding> {
        let mut findings = fold(self.reviews(), &[]);
        for inspection in self.inspections() {
            for finding in flag::findings(&inspection.flags, &inspection.diff_hash, None) {
                findings.insert(finding.id.clone(), finding);
            }
        }
        for waiver in self.waivers() {
            waiver.update(&mut findings);
        }
        findings
    }
}
