//! Pooled directories in which agents and gates run, away from the user's checkout.

mod checkout;
pub mod confinement;
mod contents;
mod environment;
mod fill;
mod nested;
mod pool;
mod run;
mod settled;
mod setup;
mod slot;
mod submodules;
pub mod sweep;
mod tripwire;
mod unsaved;

use std::{
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard},
};

use checkout::Checkout;
pub use pool::Pool;
pub use run::log_path;
pub use unsaved::SavedWork;

use crate::{
    model::base::ids::TreeId,
    sys::{cancel::Cancel, threads::locked},
};

/// Each use has workspaces of its own, so nothing that an implementer leaves can reach a gate or a reviewer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WorkspaceUse {
    Implement,
    Gate,
    Read,
}

/// A directory that was taken from a pool. Nobody else can take it until this is dropped.
pub struct Workspace<'a> {
    pool: &'a Pool<'a>,
    purpose: WorkspaceUse,
    /// The folder that holds the files and our records of them. The module `slot` lists its contents.
    slot: PathBuf,
    checkout: Checkout,
    /// The tree of the last fill.
    filled: Mutex<Option<TreeId>>,
    pub cancel: Cancel,
}

impl Workspace<'_> {
    pub fn directory(&self) -> &Path {
        &self.checkout.work_tree
    }

    /// Returns the file that gets the output of the command that is running.
    pub fn live_log(&self) -> PathBuf {
        self.slot.join(slot::LOG)
    }

    fn filled(&self) -> MutexGuard<'_, Option<TreeId>> {
        locked(&self.filled)
    }
}
