//! Finding the branch that a commit is a squash of, when no one review is about all of that branch.
//!
//! `sync` keeps each reviewed commit, so the branch's last commit outlives the branch. Only content is compared.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::{HashMap, HashSet},
};

use crate::{
    error::{Error, Result},
    model::{
        base::{
            diff::{Diff, Footprint},
            ids::{CommitId, DiffHash, TreeId},
        },
        evidence::review::Review,
    },
    sys::git::Repo,
    verify::{evidence::StoredEvidence, rules::TrustedPolicy, spans::Node},
};

/// Each merge starts git, so a long history of unreviewed commits must not try them without end.
const MAX_MERGES: usize = 300;

/// Looks for the branches behind the squashes in one range.
pub struct SquashFinder<'a> {
    repo: &'a Repo,
    rules: &'a TrustedPolicy,
    evidence: &'a StoredEvidence<'a>,
    range_tip: &'a CommitId,
    /// This is read when the first commit without a review is met. The latest reviewed come first.
    branches: OnceCell<HashMap<Footprint, Vec<ReviewedBranch>>>,
    merges_tried: Cell<usize>,
    /// The branches that are being judged. None of their commits may count as a squash of the branch itself.
    being_judged: RefCell<Vec<CommitId>>,
}

/// A branch that was never merged as it is, and whose last commit has a review.
struct ReviewedBranch {
    head: CommitId,
    net_change: DiffHash,
}

/// The commits that the range's tip lacks, each with its parents.
type UnmergedCommits = HashMap<CommitId, Vec<CommitId>>;

impl<'a> SquashFinder<'a> {
    pub fn new(
        repo: &'a Repo,
        rules: &'a TrustedPolicy,
        evidence: &'a StoredEvidence<'a>,
        range_tip: &'a CommitId,
    ) -> Self {
        Self {
            repo,
            rules,
            evidence,
            range_tip,
            branches: OnceCell::new(),
            merges_tried: Cell::new(0),
            being_judged: RefCell::default(),
        }
    }

    /// Returns the last commit of a branch whose clean merge into `parent` gives exactly the commit's tree.
    pub fn branch_behind(&self, node: &Node, parent: &CommitId) -> Result<Option<CommitId>> {
        let with_the_same_paths = self.branches()?.get(&Footprint::of(&node.changes));
        for branch in with_the_same_paths.into_iter().flatten() {
            if self.merges_tried.get() == MAX_MERGES {
                break;
            }
            if self.being_judged.borrow().contains(&branch.head) {
                continue;
            }
            if self.rules.verify.same_diff == Some(true) && branch.net_change != Diff::new(node.changes.clone()).hash {
                continue;
            }
            self.merges_tried.set(self.merges_tried.get() + 1);
            if self.repo.clean_merge(parent, &branch.head)?.as_ref() == Some(&node.commit.tree) {
                return Ok(Some(branch.head.clone()));
            }
        }
        Ok(None)
    }

    /// Runs `judge`, during which the branch that ends at `head` is not found again.
    pub fn while_judging<T>(&self, head: &CommitId, judge: impl FnOnce() -> T) -> T {
        self.being_judged.borrow_mut().push(head.clone());
        let verdict = judge();
        self.being_judged.borrow_mut().pop();
        verdict
    }

    fn branches(&self) -> Result<&HashMap<Footprint, Vec<ReviewedBranch>>> {
        if let Some(branches) = self.branches.get() {
            return Ok(branches);
        }
        let branches = self.read_branches()?;
        Ok(self.branches.get_or_init(|| branches))
    }

    fn read_branches(&self) -> Result<HashMap<Footprint, Vec<ReviewedBranch>>> {
        let mut branches: HashMap<Footprint, Vec<ReviewedBranch>> = HashMap::new();
        let objects = self.repo.objects();
        let mut reviews = self.evidence.trusted_reviews(self.rules);
        reviews.retain(|review| objects.has(&review.head));
        if reviews.is_empty() {
            return Ok(branches);
        }
        let unmerged = self.unmerged_commits(&reviews)?;

        let mut seen = HashSet::new();
        let mut heads = Vec::new();
        let mut tree_pairs: Vec<(TreeId, TreeId)> = Vec::new();
        for review in reviews.into_iter().rev() {
            let Some(start) = last_meeting_point(&unmerged, &review.head) else { continue };
            // A review of the whole branch is matched with the squash by its diff.
            if *start == review.base || !seen.insert(&review.head) {
                continue;
            }
            heads.push(review.head.clone());
            tree_pairs.push((self.repo.tree_of(start)?, self.repo.tree_of(&review.head)?));
        }

        let tree_pairs: Vec<(&TreeId, &TreeId)> = tree_pairs.iter().map(|(old, new)| (old, new)).collect();
        for (head, changes) in heads.into_iter().zip(self.repo.raw_changes_of_pairs(&tree_pairs)?) {
            let footprint = Footprint::of(&changes);
            branches.entry(footprint).or_default().push(ReviewedBranch { head, net_change: Diff::new(changes).hash });
        }
        Ok(branches)
    }

    fn unmerged_commits(&self, reviews: &[&Review]) -> Result<UnmergedCommits> {
        let mut revisions: String = reviews.iter().map(|review| format!("{}\n", review.head)).collect();
        revisions += &format!("^{}\n", self.range_tip);
        let listing = self.repo.git(["rev-list", "--parents", "--stdin"]).input(revisions).text()?;

        let mut unmerged = UnmergedCommits::new();
        for line in listing.lines() {
            let ids: Result<Vec<CommitId>> = line.split(' ').map(|id| id.parse().map_err(Error::environment)).collect();
            if let [commit, parents @ ..] = &ids?[..] {
                unmerged.insert(commit.clone(), parents.to_vec());
            }
        }
        Ok(unmerged)
    }
}

/// Returns the commit at which a branch left the range's history, or that it last merged in from there.
fn last_meeting_point<'u>(unmerged: &'u UnmergedCommits, head: &CommitId) -> Option<&'u CommitId> {
    let mut parents = unmerged.get(head)?;
    loop {
        if let Some(merged) = parents.iter().rfind(|parent| !unmerged.contains_key(*parent)) {
            return Some(merged);
        }
        parents = unmerged.get(parents.first()?)?;
    }
}
