//! Knowing what a workspace holds, so that the next fill touches only the paths that differ.
//! That is learned by looking at every file after its last use, and is never kept beyond this process.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Mutex, MutexGuard},
    time::SystemTime,
};

use super::Workspace;
use crate::{
    error::Result,
    model::base::{diff::RawChange, ids::TreeId},
    sys::threads::locked,
};

/// Git holds each named path against each entry of the index, so with more a full reset is quicker.
const MAX_PATHS: usize = 100;

/// For each slot, its tree and the time of its index. Another process's fill would change that time.
#[derive(Default)]
pub struct Settled(Mutex<BTreeMap<PathBuf, (TreeId, SystemTime)>>);

impl Workspace<'_> {
    fn settled(&self) -> MutexGuard<'_, BTreeMap<PathBuf, (TreeId, SystemTime)>> {
        locked(&self.pool.settled.0)
    }

    fn index_time(&self) -> Option<SystemTime> {
        self.checkout.index.metadata().and_then(|index| index.modified()).ok()
    }

    pub(super) fn settle(&self, tree: &TreeId) {
        self.settled().extend(self.index_time().map(|time| (self.slot.clone(), (tree.clone(), time))));
    }

    /// Gives the tree that it was known to hold.
    pub(super) fn unsettle(&self) -> Option<TreeId> {
        self.settled().remove(&self.slot).filter(|(_, time)| self.index_time() == Some(*time)).map(|(tree, _)| tree)
    }

    /// The paths that take it to `tree`, if they are few and can have no effect on any other.
    pub(super) fn shortcut_to(&self, tree: &TreeId) -> Result<Option<Vec<Vec<u8>>>> {
        let Some(held) = self.unsettle().filter(|_| !self.directory().join(".gitmodules").exists()) else {
            return Ok(None);
        };
        let changes = if held == *tree { Vec::new() } else { self.pool.repo.raw_changes(&held, tree)? };
        let is_plain = |change: &RawChange| {
            let name = change.path.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
            let is_below = |other: &RawChange| other.path.starts_with(&[&change.path[..], b"/"].concat());
            [&change.old_mode, &change.new_mode].iter().all(|mode| mode.starts_with("100") || *mode == "000000")
                && !name.starts_with(b".git")
                && !changes.iter().any(is_below)
        };
        let applies = changes.len() <= MAX_PATHS && changes.iter().all(is_plain);
        Ok(applies.then(|| changes.iter().map(|change| change.path.clone()).collect()))
    }
}
