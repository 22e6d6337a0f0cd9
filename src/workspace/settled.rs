//! Remembers which tree a workspace holds, so that the next fill touches only the paths that differ.
//!
//! A workspace is "settled" once every file has been looked at after its last use. That is never remembered beyond
//! this process.

use std::{collections::BTreeMap, path::PathBuf, sync::Mutex, time::SystemTime};

use super::Workspace;
use crate::{
    error::Result,
    model::base::{diff::RawChange, file_mode, ids::TreeId},
    sys::threads::locked,
};

/// Git compares each named path with each entry of the index, so with more paths a full reset is quicker.
const MAX_PATHS: usize = 100;

/// The settled workspaces of a pool, by their slots.
#[derive(Default)]
pub struct Settled(Mutex<BTreeMap<PathBuf, SettledTree>>);

struct SettledTree {
    tree: TreeId,
    /// A fill by another process would change this time.
    index_time: SystemTime,
}

impl Workspace<'_> {
    /// Notes that the files are those of `tree`.
    pub(super) fn settle(&self, tree: &TreeId) {
        if let Some(index_time) = self.index_time() {
            let settled = SettledTree { tree: tree.clone(), index_time };
            locked(&self.pool.settled.0).insert(self.slot.clone(), settled);
        }
    }

    /// Forgets which tree the workspace holds, and returns that tree if it was still known.
    pub(super) fn forget_settled_tree(&self) -> Option<TreeId> {
        let settled = locked(&self.pool.settled.0).remove(&self.slot)?;
        if self.index_time() == Some(settled.index_time) { Some(settled.tree) } else { None }
    }

    fn index_time(&self) -> Option<SystemTime> {
        self.checkout.index.metadata().and_then(|index| index.modified()).ok()
    }

    /// Returns the paths that take the workspace to `tree`, if they are few and can have no effect on any other.
    pub(super) fn shortcut_to(&self, tree: &TreeId) -> Result<Option<Vec<Vec<u8>>>> {
        let Some(held) = self.forget_settled_tree() else { return Ok(None) };
        if self.directory().join(".gitmodules").exists() {
            return Ok(None);
        }
        let changes = self.changes_between(&held, tree)?;
        if changes.len() > MAX_PATHS || changes.iter().any(|change| may_affect_other_paths(change, &changes)) {
            return Ok(None);
        }
        Ok(Some(changes.into_iter().map(|change| change.path).collect()))
    }
}

fn may_affect_other_paths(change: &RawChange, all_changes: &[RawChange]) -> bool {
    if !is_file_or_absent(&change.old_mode) || !is_file_or_absent(&change.new_mode) {
        return true;
    }
    // Files such as `.gitignore` and `.gitattributes` decide how git treats others.
    let name = change.path.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
    if name.starts_with(b".git") {
        return true;
    }
    // A file may take the place of a folder, or a folder that of a file.
    let as_folder = [&change.path[..], b"/"].concat();
    all_changes.iter().any(|other| other.path.starts_with(&as_folder))
}

fn is_file_or_absent(mode: &str) -> bool {
    file_mode::is_file(mode) || mode == file_mode::ABSENT
}
