//! The watchdog, which recovers the jobs whose worker has died or that Slurm has lost.

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    JobClient, RemoteJob,
    state::{JobStatus, State},
};
use crate::{
    error::{Error, Result},
    model::base::ids::{JobId, WorkerId},
};

/// What one round of the watchdog did.
#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Rounds")]
pub struct WatchdogRound {
    pub requeued: Vec<JobId>,
    /// Those that it failed or cancelled.
    pub ended: Vec<JobId>,
    pub resubmitted: Vec<JobId>,
    pub forgotten_workers: Vec<WorkerId>,
    /// How many jobs are still queued or running.
    pub open: usize,
    pub problems: Vec<String>,
}

impl WatchdogRound {
    /// Adds what a later round did. Its count of open jobs and its problems replace this round's.
    pub fn add(&mut self, later: Self) {
        self.requeued.extend(later.requeued);
        self.ended.extend(later.ended);
        self.resubmitted.extend(later.resubmitted);
        self.forgotten_workers.extend(later.forgotten_workers);
        self.open = later.open;
        self.problems = later.problems;
    }

    /// Records how a job differs from its state before the round.
    fn record_job(&mut self, job: &RemoteJob, before: &State) {
        let id = job.id().clone();
        let after = &job.state;
        // A job with a report was ended by its worker, and not by the watchdog.
        if matches!(after.status, JobStatus::Failed | JobStatus::Cancelled) && job.report.is_none() {
            self.ended.push(id);
        } else if after.slurm_jobs.len() > before.slurm_jobs.len() {
            self.resubmitted.push(id);
        } else if after.status == JobStatus::Queued && before.status == JobStatus::Running {
            self.requeued.push(id);
        }
        if !after.has_ended() {
            self.open += 1;
        }
    }
}

impl JobClient<'_> {
    /// Runs one round of the watchdog over all open jobs and all workers.
    pub fn watchdog(&self) -> Result<WatchdogRound> {
        let board = self.queue.board()?;
        let problems = board.unreadable.iter().map(Error::to_string).collect();
        let mut round = WatchdogRound { problems, ..WatchdogRound::default() };
        for mut job in board.jobs {
            if job.state.has_ended() {
                continue;
            }
            let before = job.state.clone();
            if let Err(error) = self.recover(&mut job) {
                round.problems.push(error.within(format!("job {}", job.id())).message);
            }
            round.record_job(&job, &before);
        }
        round.forgotten_workers = self.queue.forget_expired_workers()?;
        Ok(round)
    }
}
