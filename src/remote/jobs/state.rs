//! `state.json`, and the rules by which it changes. No I/O: the swap of the job's ref makes a change real.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{
    base::{
        ids::WorkerId,
        text::{count, display_as_json},
        time::Time,
    },
    terms::remote::Artifact,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobStatus {
    #[default]
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Staging,
    Running,
    Checkpointing,
    Uploading,
}
display_as_json!(JobStatus, Phase);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct State {
    pub status: JobStatus,
    /// Why it has ended, or is back in the queue.
    pub detail: String,
    /// While the job runs, the last one holds the lease.
    pub attempts: Vec<Attempt>,
    pub checkpoint: Option<Checkpoint>,
    pub slurm_jobs: Vec<u64>,
    /// Whether the gate that asked for it has read how it ended.
    pub collected: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "JobAttempt")]
pub struct Attempt {
    /// The fencing token. Each claim gets the next.
    pub token: u32,
    pub worker: WorkerId,
    pub started_at: Time,
    /// From then on, another worker may take the job.
    pub expires_at: Time,
    pub phase: Phase,
    /// The checkpoint that it started from.
    pub resumed_from: Option<u64>,
    pub ending: Option<String>,
    /// The end of its output at the last heartbeat, redacted.
    pub tail: String,
    pub log: Option<Artifact>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Checkpoint {
    pub sequence: u64,
    /// That of the attempt that made it.
    pub token: u32,
    pub at: Time,
    pub progress: Value,
    pub files: Vec<Artifact>,
}

impl State {
    pub fn has_ended(&self) -> bool {
        !matches!(self.status, JobStatus::Queued | JobStatus::Running)
    }

    /// Returns the attempt that holds the lease, if the job is running.
    pub fn holder(&self) -> Option<&Attempt> {
        if self.status == JobStatus::Running { self.attempts.last() } else { None }
    }

    /// Returns this worker's attempt, if it still holds the lease.
    /// An expired lease is held until someone takes it. So a wrong clock can waste work, and do no more.
    pub fn held_by(&mut self, token: u32, worker: &WorkerId) -> Option<&mut Attempt> {
        let holder = self.holder()?;
        if holder.token != token || holder.worker != *worker {
            return None;
        }
        self.attempts.last_mut()
    }

    pub fn has_expired(&self, now: Time) -> bool {
        self.holder().is_some_and(|holder| holder.expires_at < now)
    }

    /// Takes the lease from a holder that has fallen silent.
    pub fn expire(&mut self, now: Time, retries: u32) {
        if self.has_expired(now)
            && let Some(holder) = self.holder()
        {
            self.interrupt(&format!("the lease of {} expired", holder.worker), retries);
        }
    }

    /// Ends the running attempt through no fault of the command.
    pub fn interrupt(&mut self, why: &str, retries: u32) {
        if self.status != JobStatus::Running {
            return;
        }
        self.end(JobStatus::Queued, why);
        if self.attempts.len() > retries as usize {
            let detail = format!("{why}, and the retry limit is spent after {}", count(self.attempts.len(), "attempt"));
            self.end(JobStatus::Failed, &detail);
        }
    }

    /// Starts a worker's attempt, and returns its fencing token. Returns `None` unless the job is queued.
    pub fn claim(&mut self, worker: &WorkerId, now: Time, expires_at: Time) -> Option<u32> {
        if self.status != JobStatus::Queued {
            return None;
        }
        let token = match self.attempts.last() {
            Some(last) => last.token.saturating_add(1),
            None => 1,
        };
        self.attempts.push(Attempt {
            token,
            worker: worker.clone(),
            started_at: now,
            expires_at,
            phase: Phase::Staging,
            resumed_from: self.checkpoint.as_ref().map(|checkpoint| checkpoint.sequence),
            ending: None,
            tail: String::new(),
            log: None,
        });
        self.status = JobStatus::Running;
        self.detail.clear();
        Some(token)
    }

    /// Keeps a checkpoint, unless its number is no higher than the last one's.
    pub fn record_checkpoint(&mut self, checkpoint: &Checkpoint) {
        if self.checkpoint.as_ref().is_none_or(|last| last.sequence < checkpoint.sequence) {
            self.checkpoint = Some(checkpoint.clone());
        }
    }

    /// Ends the current attempt, and gives the job this status. A job that has ended already stays as it is.
    pub fn end(&mut self, status: JobStatus, detail: &str) {
        if self.has_ended() {
            return;
        }
        if let Some(last) = self.attempts.last_mut()
            && last.ending.is_none()
        {
            last.ending = Some(detail.into());
        }
        self.status = status;
        self.detail = detail.into();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn at(seconds: u64) -> Time {
        Time::default().after(Duration::from_secs(seconds))
    }

    #[test]
    fn a_lease_passes_on_only_once_it_has_expired_and_retries_run_out() {
        let mut state = State::default();
        let a: WorkerId = "a".parse().unwrap();
        let b: WorkerId = "b".parse().unwrap();
        assert_eq!(state.claim(&a, at(0), at(10)), Some(1));
        state.expire(at(10), 1);
        assert_eq!(state.claim(&b, at(10), at(20)), None);
        state.expire(at(11), 1);
        assert_eq!(state.claim(&b, at(11), at(21)), Some(2));
        assert!(state.held_by(1, &a).is_none() && state.held_by(2, &a).is_none() && state.held_by(2, &b).is_some());
        state.expire(at(22), 1);
        assert_eq!(state.status, JobStatus::Failed);
        assert_eq!(state.claim(&a, at(22), at(32)), None);
        state.end(JobStatus::Succeeded, "too late");
        assert_eq!(state.detail, "the lease of b expired, and the retry limit is spent after 2 attempts");
    }

    #[test]
    fn checkpoint_numbers_only_rise() {
        let mut state = State::default();
        for (sequence, progress) in [(2, "kept"), (1, "older"), (2, "again")] {
            state.record_checkpoint(&Checkpoint {
                sequence,
                token: 1,
                at: at(0),
                progress: progress.into(),
                files: Vec::new(),
            });
        }
        assert_eq!(state.checkpoint.unwrap().progress, "kept");
    }
}
