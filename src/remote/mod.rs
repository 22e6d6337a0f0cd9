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
    sys::{cancel::Cancel, places},
};

/// Hears of long work, and can end it.
#[derive(Clone, Copy)]
pub struct Watch<'a> {
    pub cancel: &'a Cancel,
    /// What is being done now. It is called often.
    pub progress: &'a (dyn Fn(&str) + Sync),
    /// What a person should not miss.
    pub notice: &'a (dyn Fn(&str) + Sync),
}

impl Watch<'_> {
    pub fn pause(&self, length: Duration) -> Result<()> {
        sleep_unless(length, || self.cancel.is_set());
        self.cancel.check()
    }
}

/// Gives whether the sleep was cut short.
fn sleep_unless(length: Duration, is_over: impl Fn() -> bool) -> bool {
    let started = Instant::now();
    while !is_over() && started.elapsed() < length {
        thread::sleep(length.saturating_sub(started.elapsed()).min(Duration::from_millis(20)));
    }
    is_over()
}

/// A path as a person wrote it, made absolute.
fn path_from(base: &Path, written: &str) -> PathBuf {
    let in_home = |rest| Some(places::home()?.join(rest));
    let path = written.strip_prefix("~/").and_then(in_home).unwrap_or_else(|| base.join(written));
    path.canonicalize().or_else(|_| std::path::absolute(&path)).unwrap_or(path)
}
