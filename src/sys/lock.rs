//! File locks. The kernel releases them when a process dies, so none is ever stale.

use std::{
    fs::{File, TryLockError},
    path::Path,
};

use super::files;
use crate::error::{Context, Error, Result};

/// A lock on a file, which is held until it is dropped.
pub struct Lock {
    file: File,
}

fn open(path: &Path) -> Result<File> {
    let what = format!("cannot open the lock {}", path.display());
    files::create_parent(path).context(&what)?;
    File::options().read(true).create(true).append(true).open(path).context(what)
}

impl Lock {
    /// Waits for the exclusive lock.
    pub fn wait(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock().context(format!("cannot lock {}", path.display()))?;
        Ok(Self { file })
    }

    pub fn wait_to_share(path: &Path) -> Result<Self> {
        let lock = Self { file: open(path)? };
        lock.share()?;
        Ok(lock)
    }

    /// Takes the exclusive lock, or returns `None` if someone else holds it.
    pub fn attempt(path: &Path) -> Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause).context(format!("cannot lock {}", path.display())),
        }
    }

    /// Turns the lock into a shared one, which still keeps out an exclusive holder. For an instant it is not held.
    pub fn share(&self) -> Result<()> {
        self.file.lock_shared().context("cannot share a lock")
    }

    /// Frees the lock at once. A child that is just being started would otherwise hold it for a moment longer.
    pub fn release(self) {
        _ = self.file.unlock();
    }

    /// Returns a handle that keeps the lock held for as long as a child process has it open.
    pub fn for_child(&self) -> Option<File> {
        self.file.try_clone().ok()
    }

    /// Reports whether anyone holds the lock, without creating its file.
    pub fn is_held(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
    }
}

/// Locks a destination that the user named. A file system that has no locks is written all the same.
pub fn as_only_writer(file: File, path: &Path) -> Result<File> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            Err(Error::usage(format!("another process is writing {}", path.display())).hint("let it end"))
        }
        _ => Ok(file),
    }
}
