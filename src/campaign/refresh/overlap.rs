//! Asks git what another commit has of a campaign's work, and where the two conflict. No ref or file changes.

use crate::{
    error::Result,
    model::{
        base::ids::{CommitId, TreeId},
        campaign::state::Campaign,
    },
    sys::git::Repo,
};

/// Returns the paths that would conflict if the landed tasks went onto a commit one by one, as they do in `accept`.
pub fn conflicting_paths(repo: &Repo, campaign: &Campaign, onto: &CommitId) -> Result<Vec<String>> {
    let mut tree = repo.tree_of(onto)?;
    let at_once = repo.replay(campaign.base_tree(), campaign.tip_tree(), &tree)?;
    if let Some(paths) = at_once.conflicts {
        return Ok(paths);
    }
    let landings = campaign.landings();
    if at_once.tree == tree || landings.len() < 2 {
        return Ok(Vec::new());
    }

    // A task may conflict in lines that a later one puts back.
    let mut parent_tree = campaign.base_tree();
    for (_, landing) in landings {
        let replay = repo.replay(parent_tree, &landing.tree, &tree)?;
        if let Some(paths) = replay.conflicts {
            return Ok(paths);
        }
        tree = replay.tree;
        parent_tree = &landing.tree;
    }
    Ok(Vec::new())
}

/// Reports whether a commit's files have the change from one tree to another. No commit has an empty change.
pub fn has_change(repo: &Repo, commit: &CommitId, from: &TreeId, to: &TreeId) -> Result<bool> {
    if from == to {
        return Ok(false);
    }
    let tree = repo.tree_of(commit)?;
    let replay = repo.replay(from, to, &tree)?;
    Ok(replay.conflicts.is_none() && replay.tree == tree)
}

/// Counts the landings, from the first on, that a commit has, whether they were merged, rebased or squashed.
pub fn count_landings_in(repo: &Repo, campaign: &Campaign, commit: &CommitId) -> Result<usize> {
    for (position, (_, landing)) in campaign.landings().iter().enumerate().rev() {
        if repo.is_ancestor(&landing.commit, commit)? || has_change(repo, commit, campaign.base_tree(), &landing.tree)?
        {
            return Ok(position + 1);
        }
    }
    Ok(0)
}

/// Returns the files of the user's work under the campaign that are still uncommitted, unless `onto` has that work.
pub fn uncommitted_paths_of_the_base(repo: &Repo, campaign: &Campaign, onto: &CommitId) -> Result<Vec<String>> {
    let origin = &campaign.origin;
    if !campaign.has_a_dirty_base() {
        return Ok(Vec::new());
    }
    let Some(head_at_the_start) = repo.objects().commit(&origin.base)?.parents.pop() else { return Ok(Vec::new()) };
    if has_change(repo, onto, &repo.tree_of(&head_at_the_start)?, &origin.base_tree)? {
        return Ok(Vec::new());
    }

    let uncommitted = repo.uncommitted_paths()?;
    let mut paths = Vec::new();
    for change in repo.raw_changes(&head_at_the_start, &origin.base)? {
        let path = change.change().path;
        // Git lists an untracked folder in place of its files.
        if uncommitted.iter().any(|listed| *listed == path || (listed.ends_with('/') && path.starts_with(listed))) {
            paths.push(path);
        }
    }
    Ok(paths)
}
