//! `purge`: removing every trace of this tool from a clone.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    error::{Error, Result},
    hooks,
    model::base::{ids::CommitId, refs::NOTES},
    store::{campaigns, log::has_driver},
    sys::{files, git::Repo},
    workspace::sweep,
};

/// Everything of ours in and around a repository.
#[derive(Serialize, JsonSchema)]
pub struct Traces {
    pub refs: BTreeMap<String, CommitId>,
    /// Campaign branches among `refs` whose commits no other branch holds.
    pub unmerged: Vec<String>,
    pub hooks: Vec<PathBuf>,
    pub directories: Vec<PathBuf>,
    /// Campaign branches that stay, because someone has checked them out or added to them.
    pub kept: Vec<String>,
}

pub fn traces(repo: &Repo) -> Result<Traces> {
    let (mut refs, mut unmerged, mut kept) =
        (repo.refs_matching(&["refs/va-autopilot/", NOTES])?, Vec::new(), Vec::new());
    let branches = repo.refs("refs/heads/")?;
    for campaign in campaigns::all(repo)?.0 {
        let branch = campaign.branch();
        let Some(tip) = branches.get(&branch) else { continue };
        if tip != campaign.tip() || repo.worktree_of(&branch)?.is_some() {
            kept.push(branch);
            continue;
        }
        refs.insert(format!("refs/heads/{branch}"), tip.clone());
        let holders = repo.git(["for-each-ref", "--contains", tip, "refs/heads/"]).text()?.lines().count();
        unmerged.extend((holders == 1 && campaign.merge.is_none()).then_some(branch));
    }
    let directories = [repo.state_dir()?, repo.locks_dir()].into_iter().filter(|path| path.exists()).collect();
    Ok(Traces { refs, unmerged, hooks: hooks::installed(repo), directories, kept })
}

pub fn purge(repo: &Repo, traces: &Traces) -> Result<()> {
    if sweep::any_in_use(&repo.state_dir()?) || campaigns::tips(repo)?.keys().any(|id| has_driver(repo, id)) {
        return Err(
            Error::usage("a campaign, a check or a review is running").hint("let it end, or run `git autopilot stop`")
        );
    }
    hooks::uninstall(repo)?;
    repo.move_refs(traces.refs.iter().map(|(name, commit)| (name.clone(), Some(commit), None)))?;
    [repo.state_dir()?, repo.locks_dir()].iter().try_for_each(|directory| files::remove(directory))
}
