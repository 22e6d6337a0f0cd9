//! `gc` and `purge`.

use std::{
    path::PathBuf,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    error::Result,
    model::{
        base::refs::ATTEMPTS,
        campaign::{state::Campaign, task::Task},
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
