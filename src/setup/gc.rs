//! Packs the records, and prunes old attempts, logs and workspaces.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    error::Result,
    model::base::{ids::CommitId, refs::ATTEMPTS},
    store::{campaigns, log::has_driver},
    sys::{files, git::Repo},
    unattended::duty::Duty,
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

/// Prunes what has been unused for `age`. A dry run only counts it.
pub fn gc(repo: &Repo, age: Duration, dry_run: bool) -> Result<Collected> {
    let cutoff = SystemTime::now().checked_sub(age).unwrap_or(UNIX_EPOCH);
    let attempts = prunable_attempts(repo, cutoff)?;
    let Swept { logs, workspaces, unsaved } = sweep::sweep(&repo.state_dir()?, cutoff, dry_run)?;
    if !dry_run {
        repo.move_refs(attempts.iter().map(|(name, commit)| (format!("{ATTEMPTS}{name}"), Some(commit), None)))?;
        pack(repo)?;
    }
    Ok(Collected { dry_run, attempts: attempts.len(), logs, workspaces, unsaved })
}

/// Returns the refs of the attempts that may go, by their names below `ATTEMPTS`. An attempt goes only once its task
/// has landed, since until then it is the only copy of that work.
fn prunable_attempts(repo: &Repo, cutoff: SystemTime) -> Result<BTreeMap<String, CommitId>> {
    let (campaigns, _unreadable) = campaigns::all(repo)?;
    let mut prefixes = Vec::new();
    for campaign in &campaigns {
        let updated_at = UNIX_EPOCH + Duration::from_secs(campaign.updated_at.0.as_second().unsigned_abs());
        if updated_at > cutoff || has_driver(repo, campaign.id()) {
            continue;
        }
        for (task, _) in campaign.landed_tasks() {
            prefixes.push(format!("{}/{}/", campaign.id(), task.spec.id));
        }
    }

    let mut attempts = repo.refs(ATTEMPTS)?;
    attempts.retain(|name, _| prefixes.iter().any(|prefix| name.starts_with(prefix)));
    Ok(attempts)
}

/// Packs the loose objects and refs. It deletes no object.
fn pack(repo: &Repo) -> Result<()> {
    repo.git(["repack", "-d", "-q", "--no-write-bitmap-index"]).attended().run()?;
    let _lock = repo.lock_refs()?;
    if !is_anything_running(repo)? {
        files::remove(&repo.journal_path())?;
    }
    repo.git(["pack-refs", "--all"]).run()
}

/// Reports whether a campaign, the queue, a watch, a check or a review is running in this clone.
pub(super) fn is_anything_running(repo: &Repo) -> Result<bool> {
    if sweep::any_in_use(&repo.state_dir()?) || !Duty::all_under_way(repo).is_empty() {
        return Ok(true);
    }
    Ok(campaigns::tips(repo)?.keys().any(|id| has_driver(repo, id)))
}
