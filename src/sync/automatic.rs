//! Exchanging evidence while a campaign runs. A remote that is down does not stop the work.

use std::sync::mpsc::{Receiver, RecvTimeoutError};

use crate::{model::base::time::Period, runner::Observer, store::sync::SyncOptions, sync, sys::git::Repo};

/// Syncs at each landing, and at intervals for the sake of requests, until the driver ends.
pub fn keep_up(repo: &Repo, interval: Period, landings: Receiver<()>, observer: &dyn Observer) {
    let mut last_problem = None;
    while landings.recv_timeout(interval.0) != Err(RecvTimeoutError::Disconnected) {
        // One sync serves all the landings that are waiting.
        while landings.try_recv().is_ok() {}

        let problem = sync_and_describe_problem(repo);
        if problem != last_problem
            && let Some(problem) = &problem
        {
            observer.notice(problem);
        }
        last_problem = problem;
    }
}

/// Syncs once. A problem is only reported to the observer.
pub fn once(repo: &Repo, observer: &dyn Observer) {
    if let Some(problem) = sync_and_describe_problem(repo) {
        observer.notice(&problem);
    }
}

fn sync_and_describe_problem(repo: &Repo) -> Option<String> {
    let outcome = repo.remote(None, false).and_then(|remote| sync::sync(repo, &remote, SyncOptions::default(), false));
    let problem = match outcome {
        Ok(synced) => synced.problems.join("; "),
        Err(error) => error.message,
    };
    if problem.is_empty() {
        return None;
    }
    Some(format!("automatic sync: {problem}"))
}
