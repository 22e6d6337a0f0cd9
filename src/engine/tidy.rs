//! `gc` and `purge`.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    error::{Error, Result},
    hooks,
    model::{
        campaign::Campaign,
        ids::CommitId,
        refs::{ATTEMPTS, NOTES},
        task::Task,
    },
    store::{campaigns, log::has_driver},
    sys::{files, git::Repo},
    workspace::sweep::{self, Swept},
};

#[derive(Serialize, JsonSchema)]
pub struct Collected {
    pub dry_run: bool,
    pub attempts: usize,
    pub logs: usize,
    pub workspaces: usize,
    /// Workspaces that were kept because no ref holds their work yet.
    pub unsaved: Vec<PathBuf>,
}

/// Attempts go only once their task has landed, since otherwise they are the only copy of that work.
pub fn gc(repo: &Repo, age: Duration, dry_run: bool) -> Result<Collected> {
    let cutoff = SystemTime::now().checked_sub(age).unwrap_or(UNIX_EPOCH);
    let mut settled = campaigns::all(repo)?.0;
    settled.retain(|campaign| {
        UNIX_EPOCH + Duration::from_secs(campaign.updated_at.0.as_second().unsigned_abs()) <= cutoff
            && !has_driver(repo, campaign.id())
    });
    let prefix = |campaign: &Campaign, task: &Task| format!("{}/{}/", campaign.id(), task.spec.id);
    let landed: Vec<String> =
        settled.iter().flat_map(|c| c.landings().into_iter().map(move |(task, _)| prefix(c, task))).collect();
    let mut attempts = repo.refs(ATTEMPTS)?;
    attempts.retain(|name, _| landed.iter().any(|prefix| name.starts_with(prefix)));
    let Swept { logs, workspaces, unsaved } = sweep::sweep(&repo.state_dir()?, cutoff, dry_run)?;
    if !dry_run {
        repo.move_refs(attempts.iter().map(|(name, commit)| (format!("{ATTEMPTS}{name}"), Some(commit), None)))?;
        // This packs what is loose, and deletes no object.
        repo.git(["repack", "-d", "-q", "--no-write-bitmap-index"]).attended().run()?;
        let _lock = repo.lock_refs()?;
        if !sweep::any_in_use(&repo.state_dir()?) && !campaigns::tips(repo)?.keys().any(|id| has_driver(repo, id)) {
            files::remove(&repo.journal_path())?;
        }
        repo.git(["pack-refs", "--all"]).run()?;
    }
    Ok(Collected { dry_run, attempts: attempts.len(), logs, workspaces, unsaved })
}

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
