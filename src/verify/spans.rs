//! Finding which runs of commits the stored reviews are about. Only content is compared, never position.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
};

use super::evidence::{StoredEvidence, StoredReview};
use crate::{
    error::Result,
    model::{
        base::{
            diff::{Diff, Footprint, RawChange},
            ids::{CommitId, DiffHash, TreeId, short},
        },
        evidence::review::Review,
    },
    sys::git::{Commit, Repo, too_shallow},
};

/// The longest run that is looked for, apart from the whole range.
const MAX_SPAN: usize = 500;

/// Each replay starts git, so a long history of unreviewed commits must not try them without end.
const MAX_REPLAYS: usize = 300;

/// A commit, and its changes against its first parent.
pub struct Node {
    pub id: CommitId,
    pub commit: Commit,
    pub changes: Vec<RawChange>,
    /// The newest commits of the chain's bases that it has in its history. Only a merge can change these.
    meeting_points: Vec<CommitId>,
}

/// The first-parent commits of a range, oldest first. Position 0 is their base, and position `n` the last.
pub struct Chain {
    pub base: CommitId,
    /// The commits whose work is taken as given: the range's base, and for a merged branch, what it was merged into.
    pub bases: Vec<CommitId>,
    base_tree: TreeId,
    pub nodes: Vec<Node>,
}

/// The change from position `from` to position `to`, and the reviews that are about it.
pub struct Span<'e> {
    pub from: usize,
    pub to: usize,
    /// The commit that the diff starts from. It is the one at `from`, or a commit of the base that was merged in.
    pub diff_base: CommitId,
    pub diff: Diff,
    pub reviews: Vec<StoredReview<'e>>,
}

impl Chain {
    pub fn of(repo: &Repo, bases: Vec<CommitId>, tip: &CommitId) -> Result<Self> {
        let objects = repo.objects();
        let ids = repo.first_parents_outside(&bases, tip)?;
        let commits = ids.iter().map(|id| objects.commit(id)).collect::<Result<Vec<_>>>()?;
        let start = match commits.first() {
            Some(first) => first.parents.first(),
            None => Some(tip),
        };
        let Some(start) = start.filter(|start| objects.has(start) && leads_to(repo, start, &bases)).cloned() else {
            return Err(too_shallow("the range's first commits are not in it"));
        };

        let base_tree = repo.tree_of(&start)?;
        let mut trees = vec![&base_tree];
        trees.extend(commits.iter().map(|commit| &commit.tree));
        let changes_of_each = repo.raw_changes_along(&trees)?;
        let mut nodes = Vec::new();
        let mut meeting_points = vec![start.clone()];
        for ((id, commit), changes) in ids.into_iter().zip(commits).zip(changes_of_each) {
            if commit.parents.len() > 1 {
                let after_the_merge = repo.meeting_points(&id, &bases)?;
                // At the edge of a shallow clone, git hides a commit's parents, and finds none.
                if !after_the_merge.is_empty() {
                    meeting_points = after_the_merge;
                }
            }
            nodes.push(Node { id, commit, changes, meeting_points: meeting_points.clone() });
        }
        Ok(Self { base: start, bases, base_tree, nodes })
    }

    /// Returns the newest commits of the bases that merges between two positions have brought in.
    pub fn merged_base_commits(&self, from: usize, to: usize) -> Vec<&CommitId> {
        let before = self.meeting_points(from);
        self.meeting_points(to).iter().filter(|commit| !before.contains(commit)).collect()
    }

    fn meeting_points(&self, position: usize) -> &[CommitId] {
        match position {
            0 => std::slice::from_ref(&self.base),
            _ => &self.nodes[position - 1].meeting_points,
        }
    }

    /// Returns the side that the commit at a position merges, if it is a merge that changes no file.
    pub fn side_of_an_empty_merge(&self, position: usize) -> Option<&CommitId> {
        let node = &self.nodes[position - 1];
        if node.changes.is_empty() { node.commit.parents.get(1) } else { None }
    }

    pub fn tree(&self, position: usize) -> &TreeId {
        match position {
            0 => &self.base_tree,
            _ => &self.nodes[position - 1].commit.tree,
        }
    }

    fn id(&self, position: usize) -> &CommitId {
        match position {
            0 => &self.base,
            _ => &self.nodes[position - 1].id,
        }
    }

    /// Writes the commits between two positions as an argument for git.
    pub fn range(&self, from: usize, to: usize) -> String {
        format!("{}..{}", short(self.id(from)), short(self.id(to)))
    }

    /// Writes the range whose review covers the commits between two positions. It shows what their merges undo.
    pub fn range_to_review(&self, from: usize, to: usize) -> String {
        let mut start = self.id(from);
        if let Some(merged) = self.merged_base_commits(from, to).first() {
            start = merged;
        } else if to == from + 1
            && let Some(side) = self.side_of_an_empty_merge(to)
        {
            start = side;
        }
        format!("{}..{}", short(start), short(self.id(to)))
    }

    /// Names the commits between two positions for a message.
    pub fn describe(&self, from: usize, to: usize) -> String {
        match to - from {
            1 => format!("commit {}", short(self.id(to))),
            _ => format!("the range {}", self.range(from, to)),
        }
    }
}

fn leads_to(repo: &Repo, start: &CommitId, bases: &[CommitId]) -> bool {
    bases.contains(start) || bases.iter().any(|base| repo.is_ancestor(start, base).unwrap_or(false))
}

/// The net change of a run of commits, grown backwards one commit at a time.
#[derive(Default)]
struct NetChange<'c> {
    by_path: BTreeMap<&'c [u8], FileHistory<'c>>,
    footprint: Footprint,
}

/// The first change to a file in a run of commits, and the last.
#[derive(Clone, Copy)]
struct FileHistory<'c> {
    first: &'c RawChange,
    last: &'c RawChange,
}

impl FileHistory<'_> {
    fn has_net_change(self) -> bool {
        self.first.old_mode != self.last.new_mode || self.first.old_blob != self.last.new_blob
    }

    fn net_change(self) -> RawChange {
        RawChange { old_mode: self.first.old_mode.clone(), old_blob: self.first.old_blob.clone(), ..self.last.clone() }
    }
}

impl<'c> NetChange<'c> {
    fn prepend(&mut self, changes: &'c [RawChange]) {
        for change in changes {
            let later = self.by_path.get(&change.path[..]).copied();
            let history = match later {
                Some(later) => FileHistory { first: change, last: later.last },
                None => FileHistory { first: change, last: change },
            };
            if later.is_some_and(FileHistory::has_net_change) != history.has_net_change() {
                self.footprint.toggle(&change.path);
            }
            self.by_path.insert(&change.path, history);
        }
    }

    fn diff(&self) -> Diff {
        let changed = self.by_path.values().filter(|history| history.has_net_change());
        Diff::new(changed.map(|history| history.net_change()).collect())
    }
}

/// The spans of a chain that reviews were found for.
pub struct Search<'e> {
    pub found: Vec<Span<'e>>,
    /// Runs that touch the same paths as reviews that turned out not to be about them.
    pub near: Vec<Span<'e>>,
}

impl<'e> Search<'e> {
    /// Matches runs of commits with reviews by their diff hash.
    pub fn by_hash(evidence: &'e StoredEvidence, chain: &Chain) -> Self {
        let mut search = Self { found: Vec::new(), near: Vec::new() };
        if evidence.has_reviews() {
            for to in 1..=chain.nodes.len() {
                search.add_spans_ending_at(to, evidence, chain);
            }
        }
        search
    }

    /// In a long chain the search stops at the first match, and only the whole range is tried besides.
    fn add_spans_ending_at(&mut self, to: usize, evidence: &'e StoredEvidence, chain: &Chain) {
        let length = chain.nodes.len();
        let found_before = self.found.len();
        let mut net = NetChange::default();
        for from in (0..to).rev() {
            let has_looked_enough = length > MAX_SPAN && (to - from > MAX_SPAN || self.found.len() > found_before);
            if has_looked_enough && to < length {
                break;
            }
            net.prepend(&chain.nodes[from].changes);
            if (has_looked_enough && from > 0) || !evidence.has_reviews_near(net.footprint) {
                continue;
            }
            let diff = net.diff();
            // The review of a task that needed no change says nothing of commits that undo each other.
            if diff.files == 0 {
                continue;
            }
            let diff_base = chain.id(from).clone();
            let reviews = evidence.reviews_of(&diff.hash);
            if reviews.is_empty() {
                self.near.push(Span { from, to, diff_base, diff, reviews: evidence.reviews_near(net.footprint) });
            } else {
                self.found.push(Span { from, to, diff_base, diff, reviews });
            }
        }
    }

    /// Matches what is still uncovered by replaying a reviewed change onto the run's base.
    pub fn by_replay(&mut self, repo: &Repo, chain: &Chain) -> Result<()> {
        self.found.sort_by_key(|span| span.to);
        let is_all_covered = self.clean_reviews_cover(chain);
        let matched: HashSet<DiffHash> = self.found.iter().map(|span| span.diff.hash.clone()).collect();
        let mut replays = Replays { repo, chain, trees: HashMap::new() };

        let mut near = std::mem::take(&mut self.near);
        near.sort_by_key(|span| (span.to, Reverse(span.from)));
        for mut span in near {
            span.reviews.retain(|stored| !matched.contains(&stored.review.diff_hash));
            let holding = if is_all_covered { Vec::new() } else { replays.reviews_that_hold(&span) };
            if holding.is_empty() {
                self.near.push(span);
            } else {
                self.found.push(Span { reviews: holding, ..span });
            }
        }
        Ok(())
    }

    /// The spans must be in the order of their ends.
    fn clean_reviews_cover(&self, chain: &Chain) -> bool {
        let mut is_reached = vec![false; chain.nodes.len() + 1];
        is_reached[0] = true;
        for span in &self.found {
            if is_reached[span.from] && span.reviews.iter().all(|stored| stored.review.judgement().is_clean()) {
                is_reached[span.to] = true;
            }
        }
        is_reached[chain.nodes.len()]
    }
}

/// Reviewed changes, made again at positions of a chain.
struct Replays<'a> {
    repo: &'a Repo,
    chain: &'a Chain,
    /// The tree that a diff gives at a position, or `None` if it does not apply cleanly there.
    trees: HashMap<(DiffHash, usize), Option<TreeId>>,
}

impl Replays<'_> {
    /// Returns the reviews whose change gives exactly the span's tree. The newest are tried first.
    fn reviews_that_hold<'e>(&mut self, span: &Span<'e>) -> Vec<StoredReview<'e>> {
        let wanted = self.chain.tree(span.to);
        let mut holding = Vec::new();
        for stored in span.reviews.iter().rev() {
            if self.tree_after(stored.review, span.from) == Some(wanted) {
                holding.push(*stored);
            }
        }
        holding.reverse();
        holding
    }

    fn tree_after(&mut self, review: &Review, position: usize) -> Option<&TreeId> {
        let key = (review.diff_hash.clone(), position);
        let objects = self.repo.objects();
        let has_both_trees = objects.has(&review.base_tree) && objects.has(&review.tree);
        if has_both_trees && self.trees.len() < MAX_REPLAYS && !self.trees.contains_key(&key) {
            let tree = match self.repo.replay(&review.base_tree, &review.tree, self.chain.tree(position)) {
                Ok(replay) if replay.conflicts.is_none() => Some(replay.tree),
                Ok(_) | Err(_) => None,
            };
            self.trees.insert(key.clone(), tree);
        }
        self.trees.get(&key)?.as_ref()
    }
}
