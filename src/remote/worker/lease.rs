//! A worker's hold on one job. Everything that it writes to the job goes through here, and only while it holds it.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock},
    time::{Duration, Instant},
};

use bstr::ByteSlice;

use super::Worker;
use crate::{
    error::{Cause, Error, Result},
    model::{base::text::plain, terms::remote::Artifact},
    remote::{
        jobs::{
            RemoteJob, JobChange,
            state::{Attempt, Phase, State},
        },
        sleep_unless,
    },
    sys::{cancel::Cancel, clock, threads::locked},
};

const TAIL_BYTES: u64 = 2000;

/// A new phase is told early, unless it is over by then.
const SHORTEST_BEAT: Duration = Duration::from_secs(2);

/// How long finished work waits for a repository or a store that does not answer.
const OUTAGE: Duration = Duration::from_hours(1);

pub struct Lease<'a> {
    worker: &'a Worker<'a>,
    /// As it was at the claim.
    pub attempt: Attempt,
    job: Mutex<RemoteJob>,
    phase: Mutex<Phase>,
    pub live_log: OnceLock<PathBuf>,
    pub stored_log: OnceLock<Artifact>,
    /// Set once the job is known to be another's, or cancelled.
    pub lost: Cancel,
    /// Set then too, and when the worker is told to stop.
    pub halt: Cancel,
}

impl<'a> Lease<'a> {
    /// Gives nothing if another worker was first, or if the job had no retry left.
    pub fn claim(worker: &'a Worker<'a>, mut job: RemoteJob) -> Result<Option<Self>> {
        let take = |job: &RemoteJob| {
            JobChange::of(job, "Claim", |state| {
                state.expire(clock::now(), job.spec.work.retries);
                state.claim(&worker.id, clock::now(), worker.expiry());
            })
        };
        let has_written = worker.queue.update(&mut job, take)?;
        let attempt = job.state.holder().filter(|holder| has_written && holder.worker == worker.id).cloned();
        Ok(attempt.map(|attempt| Self {
            worker,
            phase: Mutex::new(attempt.phase),
            attempt,
            job: Mutex::new(job),
            live_log: OnceLock::new(),
            stored_log: OnceLock::new(),
            lost: Cancel::default(),
            halt: worker.watch.cancel.part(),
        }))
    }

    pub fn job(&self) -> RemoteJob {
        locked(&self.job).clone()
    }

    pub fn enter(&self, phase: Phase) {
        *locked(&self.phase) = phase;
    }

    /// Renews the lease, together with what `change` makes of the state.
    pub fn write(&self, change: impl Fn(State) -> JobChange) -> Result<()> {
        let renew = |job: &RemoteJob| {
            let mut state = job.state.clone();
            let ours = state.held_by(self.attempt.token, &self.worker.id)?;
            (ours.expires_at, ours.phase, ours.log) =
                (self.worker.expiry(), *locked(&self.phase), self.stored_log.get().cloned());
            // What a gate prints enters no ref. Its log goes to the store.
            if job.spec.work.gate.is_none()
                && let Some(tail) = self.live_log.get().and_then(|log| tail_of(log))
            {
                ours.tail = self.worker.redactor.text(&tail);
            }
            Some(change(state))
        };
        match self.worker.queue.update(&mut locked(&self.job), renew) {
            Ok(true) => Ok(()),
            Err(error) if error.cause.is_environmental() => Err(error),
            _ => {
                self.lost.set();
                self.halt.set();
                Err(Error::new(Cause::Cancelled, "the lease is lost"))
            }
        }
    }

    /// Tries again through an outage, for what would otherwise waste finished work.
    pub fn insist<T>(&self, step: impl Fn() -> Result<T>) -> Result<T> {
        let started = Instant::now();
        loop {
            match step() {
                Err(error) if error.cause.is_environmental() && started.elapsed() < OUTAGE => {
                    (self.worker.watch.notice)(&format!("{error}; trying again"));
                    if sleep_unless(self.worker.beat(), || self.halt.is_set()) && !self.lost.is_set() {
                        return Err(error);
                    }
                }
                other => return other,
            }
        }
    }

    /// Sends heartbeats, whatever the other threads are doing, until `done` is set or the lease is lost.
    pub fn keep(&self, done: &Cancel) {
        let mut told = self.attempt.phase;
        loop {
            let (last, phase) = (Instant::now(), || *locked(&self.phase));
            sleep_unless(self.worker.beat(), || done.is_set() || phase() != told && last.elapsed() > SHORTEST_BEAT);
            if done.is_set() || self.lost.is_set() {
                return;
            }
            told = phase();
            if let Err(error) = self.write(JobChange::heartbeat)
                && !self.lost.is_set()
            {
                (self.worker.watch.notice)(&format!("a heartbeat failed: {error}"));
            }
        }
    }
}

/// The last whole lines. A line that is cut could hold part of a secret, which would not be recognised.
fn tail_of(log: &Path) -> Option<String> {
    let (mut file, mut bytes) = (File::open(log).ok()?, Vec::new());
    let start = file.metadata().ok()?.len().saturating_sub(TAIL_BYTES);
    file.seek(SeekFrom::Start(start)).and_then(|_| file.take(TAIL_BYTES).read_to_end(&mut bytes)).ok()?;
    Some(plain(if start > 0 { bytes.split_once_str("\n")?.1 } else { &bytes }))
}
