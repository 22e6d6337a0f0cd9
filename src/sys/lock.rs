//! File locks. The kernel releases them when a process dies, so none is ever stale.

use std::{
    fs::{self, File, TryLockError},
    path::Path,
};

use crate::error::{Context, Result};

/// Held until dropped.
pub struct Lock {
    _file: File,
}

fn open(path: &Path) -> Result<File> {
    let what = format!("cannot open the lock {}", path.display());
    path.parent().map_or(Ok(()), fs::create_dir_all).context(&what)?;
    File::options().create(true).append(true).open(path).context(what)
}

impl Lock {
    pub fn wait(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock().context(format!("cannot lock {}", path.display()))?;
        Ok(Self { _file: file })
    }

    pub fn attempt(path: &Path) -> Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause).context(format!("cannot lock {}", path.display())),
        }
    }

    /// Looks without creating anything.
    pub fn is_held(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}
