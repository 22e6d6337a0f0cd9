//! Heavy work on other machines. Git holds each job and its lease, and a store holds the bytes.

pub mod artifacts;
pub mod jobs;
pub mod location;
pub mod parts;
pub mod worker;

use std::{
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use crate::{
    error::Result,
    sys::{cancel::Cancel, git::Repo, places},
};

/// The means to follow long work and to cancel it.
#[derive(Clone, Copy)]
pub struct Watch<'a> {
    pub cancel: &'a Cancel,
    /// Shows what is being done now. It is called often.
    pub progress: &'a (dyn Fn(&str) + Sync),
    /// Shows a message that a person should not miss.
    pub notice: &'a (dyn Fn(&str) + Sync),
}

impl Watch<'_> {
    /// Sleeps, and fails at once if the work is cancelled meanwhile.
    pub fn pause(&self, length: Duration) -> Result<()> {
        sleep_unless(length, || self.cancel.is_set());
        self.cancel.check()
    }
}

/// Sleeps until the time is up or `should_wake` holds, and reports whether it holds.
fn sleep_unless(length: Duration, should_wake: impl Fn() -> bool) -> bool {
    const POLL_INTERVAL: Duration = Duration::from_millis(20);
    let started = Instant::now();
    while !should_wake() && started.elapsed() < length {
        let remaining = length.saturating_sub(started.elapsed());
        thread::sleep(remaining.min(POLL_INTERVAL));
    }
    should_wake()
}

/// Makes a path that a person wrote absolute. It may start with `~/`, and need not exist.
fn absolute_path(base: &Path, written: &str) -> PathBuf {
    let path = if let Some(below_home) = written.strip_prefix("~/")
        && let Some(home) = places::home()
    {
        home.join(below_home)
    } else {
        base.join(written)
    };
    match path.canonicalize() {
        Ok(real_path) => real_path,
        Err(_) => std::path::absolute(&path).unwrap_or(path),
    }
}

/// Returns the directory from which relative paths in the config start.
fn base_of_configured_paths(repo: Option<&Repo>) -> &Path {
    match repo {
        Some(repo) => repo.checkout_or_git_dir(),
        None => Path::new("."),
    }
}
