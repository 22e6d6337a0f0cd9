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
            JobChange, RemoteJob,
            state::{Attempt, Phase, State},
        },
        sleep_unless,
    },
    sys::{cancel::Cancel, clock, threads::locked},
};

const TAIL_BYTES: u64 = 2000;

/// A new phase brings the next heartbeat forward to this, unless the phase is over by then.
const MIN_HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);

/// How long finished work waits for a repository or a store that does not answer.
const MAX_OUTAGE: Duration = Duration::from_hours(1);

/// The right to run a job and to write to it. It expires unless heartbeats renew it.
pub struct Lease<'a> {
    worker: &'a Worker<'a>,
    /// The attempt as it was when the job was claimed.
    pub attempt: Attempt,
    job: Mutex<RemoteJob>,
    phase: Mutex<Phase>,
    pub live_log: OnceLock<PathBuf>,
    pub stored_log: OnceLock<Artifact>,
    /// Set once the job is known to be another's, or cancelled.
    pub lost: Cancel,
    /// Set when the lease is lost, and when the worker is told to stop.
    pub stop: Cancel,
}

impl<'a> Lease<'a> {
    /// Takes a job. Returns `None` if another worker was first, or if the job had no retry left.
    pub fn claim(worker: &'a Worker<'a>, mut job: RemoteJob) -> Result<Option<Self>> {
        let has_written = worker.queue.update(&mut job, |job| {
            JobChange::of(job, "Claim", |state| {
                state.expire(clock::now(), job.spec.work.retries);
                state.claim(&worker.id, clock::now(), worker.expiry());
            })
        })?;
        let attempt = match job.state.holder() {
            Some(holder) if has_written && holder.worker == worker.id => holder.clone(),
            _ => return Ok(None),
        };
        Ok(Some(Self {
            worker,
            phase: Mutex::new(attempt.phase),
            attempt,
            job: Mutex::new(job),
            live_log: OnceLock::new(),
            stored_log: OnceLock::new(),
            lost: Cancel::default(),
            stop: worker.watch.cancel.part(),
        }))
    }

    pub fn job(&self) -> RemoteJob {
        locked(&self.job).clone()
    }

    pub fn enter(&self, phase: Phase) {
        *locked(&self.phase) = phase;
    }

    fn phase(&self) -> Phase {
        *locked(&self.phase)
    }

    /// Renews the lease, together with what `change` makes of the state.
    pub fn write(&self, change: impl Fn(State) -> JobChange) -> Result<()> {
        match self.worker.queue.update(&mut locked(&self.job), |job| self.renewed_state(job).map(&change)) {
            Ok(true) => Ok(()),
            Err(error) if error.cause.is_environmental() => Err(error),
            Ok(false) | Err(_) => {
                self.lost.set();
                self.stop.set();
                Err(Error::new(Cause::Cancelled, "the lease is lost"))
            }
        }
    }

    /// Returns the job's state with this attempt brought up to date, or `None` if the attempt no longer holds the job.
    fn renewed_state(&self, job: &RemoteJob) -> Option<State> {
        let mut state = job.state.clone();
        let attempt = state.held_by(self.attempt.token, &self.worker.id)?;
        attempt.expires_at = self.worker.expiry();
        attempt.phase = self.phase();
        attempt.log = self.stored_log.get().cloned();
        // A gate's output enters no ref. Its log goes to the store.
        if job.spec.work.gate.is_none()
            && let Some(log) = self.live_log.get()
            && let Some(tail) = tail_of(log)
        {
            attempt.tail = self.worker.redactor.text(&tail);
        }
        Some(state)
    }

    /// Repeats a step until an outage ends. This is for steps whose failure would waste finished work.
    pub fn retry_through_outage<T>(&self, step: impl Fn() -> Result<T>) -> Result<T> {
        let started = Instant::now();
        loop {
            let error = match step() {
                Err(error) if error.cause.is_environmental() && started.elapsed() < MAX_OUTAGE => error,
                result => return result,
            };
            (self.worker.watch.notice)(&format!("{error}; trying again"));
            let is_stopped = sleep_unless(self.worker.heartbeat_interval(), || self.stop.is_set());
            if is_stopped && !self.lost.is_set() {
                return Err(error);
            }
        }
    }

    /// Sends heartbeats, whatever the other threads are doing, until `done` is set or the lease is lost.
    pub fn send_heartbeats(&self, done: &Cancel) {
        let mut reported_phase = self.attempt.phase;
        loop {
            let last_heartbeat = Instant::now();
            sleep_unless(self.worker.heartbeat_interval(), || {
                let has_new_phase = self.phase() != reported_phase;
                done.is_set() || (has_new_phase && last_heartbeat.elapsed() > MIN_HEARTBEAT_INTERVAL)
            });
            if done.is_set() || self.lost.is_set() {
                return;
            }

            reported_phase = self.phase();
            if let Err(error) = self.write(JobChange::heartbeat)
                && !self.lost.is_set()
            {
                (self.worker.watch.notice)(&format!("a heartbeat failed: {error}"));
            }
        }
    }
}

/// Returns a log's last whole lines. A line that is cut could hold part of a secret, which would not be recognised.
fn tail_of(log: &Path) -> Option<String> {
    let mut file = File::open(log).ok()?;
    let start = file.metadata().ok()?.len().saturating_sub(TAIL_BYTES);
    file.seek(SeekFrom::Start(start)).ok()?;
    let mut bytes = Vec::new();
    file.take(TAIL_BYTES).read_to_end(&mut bytes).ok()?;

    if start == 0 {
        return Some(plain(&bytes));
    }
    let (_cut_line, whole_lines) = bytes.split_once_str("\n")?;
    Some(plain(whole_lines))
}
