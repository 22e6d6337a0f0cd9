//! Exchanging evidence while a campaign runs. A remote that is down does not stop the work.

use std::sync::mpsc::{Receiver, RecvTimeoutError};

use crate::{model::base::time::Period, runner::Observer, store::sync::Options, sync, sys::git::Repo};

/// Syncs at each landing, and at intervals for the sake of requests, until the driver ends.
pub fn keep_up(repo: &Repo, interval: Period, landings: Receiver<()>, observer: &dyn Observer) {
    let mut last_trouble = None;
    while landings.recv_timeout(interval.0) != Err(RecvTimeoutError::Disconnected) {
        landings.try_iter().for_each(drop);
        let trouble = attempt(repo);
        trouble.iter().filter(|_| trouble != last_trouble).for_each(|trouble| observer.notice(trouble));
        last_trouble = trouble;
    }
}

pub fn once(repo: &Repo, observer: &dyn Observer) {
    attempt(repo).iter().for_each(|trouble| observer.notice(trouble));
}

/// What went wrong, if anything did.
fn attempt(repo: &Repo) -> Option<String> {
    let synced = repo.remote(None, false).and_then(|remote| sync::sync(repo, &remote, Options::default(), false));
    let trouble = synced.map_or_else(|error| error.message, |synced| synced.problems.join("; "));
    (!trouble.is_empty()).then(|| format!("automatic sync: {trouble}"))
}
