//! Finds the conflicts that leave no markers, and puts them to the implementer and to the reviewer.

use super::TaskWork;
use crate::{
    error::Result,
    model::{
        base::{
            diff::Candidate,
            ids::{CommitId, TreeId},
            text::one_line,
        },
        campaign::{
            state::Campaign,
            unmarked_conflict::{UnmarkedConflict, UnmarkedConflictKind},
        },
    },
    sys::git::Repo,
};

/// If there are more conflicts than this, several share one criterion.
const MAX_CRITERIA: usize = 10;

/// Returns those that arise when earlier work is carried onto the tip. `carried` is the part of it that is kept.
pub fn find(repo: &Repo, campaign: &Campaign, earlier: &Candidate, carried: &TreeId) -> Result<Vec<UnmarkedConflict>> {
    let old_base = repo.tree_of(&earlier.base)?;
    let mut conflicts = Vec::new();
    for path in repo.conflicts_without_markers(&old_base, carried, campaign.tip_tree())? {
        let earlier_version = version_in(repo, carried, &path)?;
        let was_there = version_in(repo, &old_base, &path)?.is_some();
        let other_work_has_it = version_in(repo, campaign.tip_tree(), &path)?.is_some();
        let kind = match (earlier_version.is_some(), other_work_has_it) {
            (true, true) => UnmarkedConflictKind::ChangedByBoth,
            (true, false) if was_there => UnmarkedConflictKind::DeletedByOtherWork,
            (false, true) if was_there => UnmarkedConflictKind::DeletedByTheTask,
            _ => UnmarkedConflictKind::Moved,
        };
        conflicts.push(UnmarkedConflict { path, kind, earlier_work: earlier.commit.clone(), earlier_version });
    }
    Ok(conflicts)
}

/// Returns a line for each conflict, which says what the workspace's `tree` holds and which commits have the two sides.
pub fn for_the_implementer(
    repo: &Repo,
    conflicts: &[UnmarkedConflict],
    tip: &CommitId,
    tree: &TreeId,
) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for conflict in conflicts {
        let state = describe(repo, conflict, tip, tree)?;
        lines.push(format!("{state} The task's side is in commit {}, and the other in {tip}.", conflict.earlier_work));
    }
    Ok(lines)
}

/// Returns the criteria that make the reviewer judge what became of each conflict. The diff alone would not show it.
pub fn criteria(repo: &Repo, TaskWork { task, work, .. }: &TaskWork) -> Result<Vec<String>> {
    let conflicts_per_criterion = task.unmarked_conflicts.len().div_ceil(MAX_CRITERIA).max(1);
    let mut criteria = Vec::new();
    for conflicts in task.unmarked_conflicts.chunks(conflicts_per_criterion) {
        let mut text =
            "A conflict with other work is settled so that nothing is lost which either side needs.".to_owned();
        for conflict in conflicts {
            text.push(' ');
            text += &describe(repo, conflict, &work.candidate.base, &work.candidate.tree)?;
        }
        criteria.push(text);
    }
    Ok(criteria)
}

/// Says what kind of conflict it is, and which side of it a tree holds.
fn describe(repo: &Repo, conflict: &UnmarkedConflict, other_work: &CommitId, tree: &TreeId) -> Result<String> {
    let version = version_in(repo, tree, &conflict.path)?;
    let is_the_tasks = version == conflict.earlier_version;
    let is_the_other_works = version == version_in(repo, &repo.tree_of(other_work)?, &conflict.path)?;
    let state = match (is_the_tasks, is_the_other_works) {
        (true, true) => "It is now as both sides have it",
        (true, false) => "It is now as the task had it, which undoes what the other work did to it",
        (false, true) => "It is now as the other work has it, without what the task did to it",
        (false, false) if version.is_none() => "It is now deleted, though both sides have it",
        (false, false) => "It is now as neither side has it",
    };
    Ok(format!("{}: {}. {state}.", one_line(&conflict.path), conflict.kind.describe()))
}

fn version_in(repo: &Repo, tree: &TreeId, path: &str) -> Result<Option<String>> {
    Ok(repo.objects().lookup(tree, path)?.map(|id| id.to_string()))
}
