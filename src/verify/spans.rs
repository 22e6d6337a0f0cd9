//! Finding which runs of commits the stored reviews are about. Only content is compared, never position.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::evidence::{StoredEvidence, StoredReview};
use crate::{
    error::Result,
    model::base::{
        diff::{Diff, Footprint, RawChange},
        ids::{CommitId, DiffHash, TreeId},
    },
    sys::git::{Commit, Repo, too_shallow},
};

/// The longest run that is looked for, apart from the whole range.
const MAX_SPAN: usize = 500;

/// Each replay starts git, so a long history of unreviewed commits must not try them without end.
const MAX_REPLAYS: usize = 300;

pub struct Node {
    pub id: CommitId,
    pub commit: Commit,
    pub changes: Vec<RawChange>,
}

/// The first-parent commits of a range, oldest first. Position 0 is their base, and position `n` the last.
pub struct Chain {
    pub base: CommitId,
    base_tree: TreeId,
    pub nodes: Vec<Node>,
}

/// The change from position `from` to position `to`, and the reviews that are about it.
pub struct Span<'e> {
    pub from: usize,
    pub to: usize,
    pub diff: Diff,
    pub reviews: Vec<StoredReview<'e>>,
}

impl Chain {
    pub fn of(repo: &Repo, base: &CommitId, tip: &CommitId) -> Result<Self> {
        let objects = repo.objects();
        let ids = repo.first_parents(base, tip)?;
        let commits = ids.iter().map(|id| objects.commit(id)).collect::<Result<Vec<_>>>()?;
        let start = commits.first().map_or(Some(tip), |first| first.parents.first()).filter(|start| objects.has(start));
        let reaches = |start: &&CommitId| *start == base || repo.is_ancestor(start, base).unwrap_or(false);
        let start =
            start.filter(reaches).ok_or_else(|| too_shallow("the range's first commits are not in it"))?.clone();
        let base_tree = repo.tree_of(&start)?;
        let trees: Vec<&TreeId> = [&base_tree].into_iter().chain(commits.iter().map(|commit| &commit.tree)).collect();
        let changes = repo.raw_changes_along(&trees)?;
        let nodes =
            ids.into_iter().zip(commits).zip(changes).map(|((id, commit), changes)| Node { id, commit, changes });
        Ok(Self { base: start, base_tree, nodes: nodes.collect() })
    }

    pub fn tree(&self, at: usize) -> &TreeId {
        at.checked_sub(1).map_or(&self.base_tree, |index| &self.nodes[index].commit.tree)
    }

    pub fn id(&self, at: usize) -> &CommitId {
        at.checked_sub(1).map_or(&self.base, |index| &self.nodes[index].id)
    }
}

/// The net change of a run of commits, grown backwards one commit at a time.
#[derive(Default)]
struct Net<'c> {
    /// For each path, its first change and its last.
    ends: BTreeMap<&'c [u8], (&'c RawChange, &'c RawChange)>,
    footprint: Footprint,
}

impl<'c> Net<'c> {
    fn differs((first, last): &(&RawChange, &RawChange)) -> bool {
        (&first.old_mode, &first.old_blob) != (&last.new_mode, &last.new_blob)
    }

    fn prepend(&mut self, changes: &'c [RawChange]) {
        for change in changes {
            let later = self.ends.get(&change.path[..]).copied();
            let ends = (change, later.map_or(change, |(_, last)| last));
            if later.as_ref().is_some_and(Self::differs) != Self::differs(&ends) {
                self.footprint.toggle(&change.path);
            }
            self.ends.insert(&change.path, ends);
        }
    }

    fn diff(&self) -> Diff {
        let net = |(first, last): &(&RawChange, &RawChange)| RawChange {
            old_mode: first.old_mode.clone(),
            old_blob: first.old_blob.clone(),
            ..(*last).clone()
        };
        Diff::new(self.ends.values().filter(|ends| Self::differs(ends)).map(net).collect())
    }
}

pub struct Search<'e> {
    pub found: Vec<Span<'e>>,
    /// Runs that touch the same paths as reviews that turned out not to be about them.
    pub near: Vec<Span<'e>>,
}

impl<'e> Search<'e> {
    /// Matches by diff hash.
    pub fn by_hash(evidence: &'e StoredEvidence, chain: &Chain) -> Self {
        let (mut search, length) = (Self { found: Vec::new(), near: Vec::new() }, chain.nodes.len());
        for to in (1..=length).filter(|_| evidence.has_reviews()) {
            let (mut net, known) = (Net::default(), search.found.len());
            for from in (0..to).rev() {
                let is_enough = length > MAX_SPAN && (to - from > MAX_SPAN || search.found.len() > known);
                if is_enough && to < length {
                    break;
                }
                net.prepend(&chain.nodes[from].changes);
                if (!is_enough || from == 0) && evidence.knows(net.footprint) {
                    let diff = net.diff();
                    match evidence.reviews_of(&diff.hash) {
                        reviews if !reviews.is_empty() => search.found.push(Span { from, to, diff, reviews }),
                        _ => search.near.push(Span { from, to, diff, reviews: evidence.reviews_near(net.footprint) }),
                    }
                }
            }
        }
        search
    }

    /// Matches what is still uncovered by replaying a reviewed change onto the run's base.
    pub fn by_replay(&mut self, repo: &Repo, chain: &Chain) -> Result<()> {
        let matched: HashSet<DiffHash> = self.found.iter().map(|span| span.diff.hash.clone()).collect();
        let is_clean = |span: &&Span| span.reviews.iter().all(|filed| filed.review.judgement().is_clean());
        let mut reached = vec![false; chain.nodes.len() + 1];
        reached[0] = true;
        let mut replays: HashMap<(DiffHash, usize), Option<TreeId>> = HashMap::new();
        let (objects, mut near) = (repo.objects(), std::mem::take(&mut self.near));
        near.sort_by_key(|span| (span.to, std::cmp::Reverse(span.from)));
        self.found.sort_by_key(|span| span.to);
        self.found.iter().filter(is_clean).for_each(|span| reached[span.to] |= reached[span.from]);
        let all_covered = reached[chain.nodes.len()];
        for mut span in near {
            span.reviews.retain(|filed| !matched.contains(&filed.review.diff_hash));
            let mut holding = Vec::new();
            for filed in span.reviews.iter().rev().filter(|_| !all_covered) {
                let (review, key) = (filed.review, (filed.review.diff_hash.clone(), span.from));
                let is_here = objects.has(&review.base_tree) && objects.has(&review.tree);
                if is_here && replays.len() < MAX_REPLAYS && !replays.contains_key(&key) {
                    let replay = repo.replay(&review.base_tree, &review.tree, chain.tree(span.from)).ok();
                    replays.insert(
                        key.clone(),
                        replay.filter(|replay| replay.conflicts.is_none()).map(|replay| replay.tree),
                    );
                }
                if replays.get(&key).is_some_and(|tree| tree.as_ref() == Some(chain.tree(span.to))) {
                    holding.insert(0, *filed);
                }
            }
            if holding.is_empty() { self.near.push(span) } else { self.found.push(Span { reviews: holding, ..span }) }
        }
        Ok(())
    }
}
