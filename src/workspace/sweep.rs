//! Clearing out the state directory.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::unsaved::UNSAVED;
use crate::{
    error::Result,
    sys::{files, files::children, lock::Lock},
};

#[derive(Default)]
pub struct Swept {
    pub logs: usize,
    pub workspaces: usize,
    /// Workspaces that hold work which no ref does.
    pub unsaved: Vec<PathBuf>,
}

pub(super) fn slots(state_dir: &Path) -> Vec<PathBuf> {
    children(state_dir.join("workspaces")).iter().flat_map(children).collect()
}

pub fn any_in_use(state_dir: &Path) -> bool {
    slots(state_dir).iter().any(|slot| Lock::is_held(&slot.join("lock")))
}

/// Removes what was last used before `cutoff`, except workspaces that are in use or hold unsaved work.
pub fn sweep(state_dir: &Path, cutoff: SystemTime, dry_run: bool) -> Result<Swept> {
    let is_old =
        |path: &Path| !path.symlink_metadata().and_then(|meta| meta.modified()).is_ok_and(|used| used > cutoff);
    let remove = |path: &Path| if dry_run { Ok(()) } else { files::remove(path) };
    let mut swept = Swept::default();
    // A run that is going on writes into its directory, and holds a workspace all the while.
    let kinds = ["logs", "passes", "replies", "reports", "runs"]
        .into_iter()
        .filter(|kind| *kind != "runs" || !any_in_use(state_dir));
    for path in kinds.flat_map(|kind| children(state_dir.join(kind))).filter(|path| is_old(path)) {
        remove(&path)?;
        swept.logs += 1;
    }
    for slot in slots(state_dir) {
        let Some(_lock) = Lock::attempt(&slot.join("lock"))? else { continue };
        let contents: Vec<PathBuf> = children(&slot).into_iter().filter(|path| !path.ends_with("lock")).collect();
        if slot.join(UNSAVED).exists() {
            swept.unsaved.push(slot.join("tree"));
        } else if !contents.is_empty() && is_old(&slot.join("index")) {
            // The lock file stays, since another process may be about to take it.
            contents.iter().try_for_each(|path| remove(path))?;
            swept.workspaces += 1;
        }
    }
    Ok(swept)
}
