//! Finds the earlier reviews that bear on a change, so that their findings are not lost when the change is amended.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    error::Result,
    model::{
        base::{
            diff::{Candidate, Diff, Footprint},
            ids::{CommitId, DiffHash, FindingId, TreeId},
        },
        evidence::{
            finding::{Finding, fold},
            review::{Judgement, Review},
        },
    },
    store::ledger::Ledger,
    sys::git::{Range, Repo},
};

/// The verdicts and findings of the reviews of a change's branch, of its diff, and of the commits in it.
pub struct EarlierReviews {
    pub judgements: Vec<Judgement>,
    findings: BTreeMap<FindingId, Finding>,
}

impl EarlierReviews {
    pub fn of(repo: &Repo, ledger: &Ledger, range: &Range, candidate: &Candidate) -> Result<Self> {
        let change = ChangeIdentity::of(repo, range, candidate)?;
        let mut reviews = ledger.reviews();

        // An upheld finding is stated only in the review that raised it, wherever that review was made.
        let upheld: BTreeSet<&FindingId> =
            reviews.iter().filter(|review| change.is_subject_of(review)).flat_map(|review| &review.upheld).collect();
        reviews.retain(|review| {
            change.is_subject_of(review) || review.findings.iter().any(|finding| upheld.contains(&finding.id))
        });

        let judgements = reviews.iter().map(|review| review.judgement()).collect();
        Ok(Self { judgements, findings: fold(reviews, &ledger.waivers()) })
    }

    /// Returns the findings that a new review of this diff has to uphold or resolve.
    pub fn findings_to_answer(&self, diff: &Diff) -> Vec<&Finding> {
        self.findings.values().filter(|finding| self.needs_an_answer(finding, diff)).collect()
    }

    /// Returns the findings that were upheld on this diff, and that a person has waived.
    pub fn waived_findings(&self, diff: &Diff) -> Vec<&Finding> {
        self.findings.values().filter(|finding| finding.waiver.is_some() && self.was_upheld_on(diff, finding)).collect()
    }

    fn needs_an_answer(&self, finding: &Finding, diff: &Diff) -> bool {
        if finding.blocks() {
            return true;
        }
        if finding.is_open() && diff.changes.iter().any(|change| finding.issue.path.as_ref() == Some(&change.path)) {
            return true;
        }
        finding.waiver.is_none() && self.was_upheld_on(diff, finding)
    }

    fn was_upheld_on(&self, diff: &Diff, finding: &Finding) -> bool {
        self.judgements
            .iter()
            .any(|judgement| judgement.diff_hash == diff.hash && judgement.upheld.contains(&finding.id))
    }
}

/// All by which a review can be recognised as one of this change.
struct ChangeIdentity<'a> {
    branch: Option<&'a String>,
    base: &'a CommitId,
    footprint: Footprint,
    /// The trees of the base and of each commit.
    trees: Vec<TreeId>,
    /// The hashes of the whole diff and of each commit's own.
    diff_hashes: BTreeSet<DiffHash>,
    existing_branches: BTreeMap<String, CommitId>,
}

impl<'a> ChangeIdentity<'a> {
    fn of(repo: &Repo, range: &'a Range, candidate: &'a Candidate) -> Result<Self> {
        let commits = repo.first_parents(&range.base, &range.tip)?;
        let mut trees = vec![repo.tree_of(&candidate.base)?];
        for commit in &commits {
            trees.push(repo.tree_of(commit)?);
        }

        let mut diff_hashes = BTreeSet::from([candidate.diff.hash.clone()]);
        for changes in repo.raw_changes_along(&trees.iter().collect::<Vec<_>>())? {
            diff_hashes.insert(Diff::new(changes).hash);
        }

        let existing_branches = repo.refs("refs/heads/")?;
        let footprint = Footprint::of(&repo.raw_changes(&candidate.base, &candidate.commit)?);
        Ok(Self {
            branch: range.branch.as_ref(),
            base: &candidate.base,
            footprint,
            trees,
            diff_hashes,
            existing_branches,
        })
    }

    fn is_subject_of(&self, review: &Review) -> bool {
        // All empty diffs have one hash, so such a review is about its own task and nothing else.
        if review.tree == review.base_tree {
            return false;
        }
        self.is_on_branch_of(review)
            || self.diff_hashes.contains(&review.diff_hash)
            || (review.task().is_none() && self.trees.contains(&review.tree))
    }

    fn is_on_branch_of(&self, review: &Review) -> bool {
        let Some(reviewed_branch) = &review.branch else { return false };
        if self.branch == Some(reviewed_branch) {
            return true;
        }
        // A branch that is gone, and that changed the same files from the same base, is this one under an earlier name.
        let is_gone = !self.existing_branches.contains_key(reviewed_branch);
        is_gone && review.base == *self.base && review.footprint == self.footprint
    }
}
