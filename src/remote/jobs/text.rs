//! Jobs, as text and as JSON.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    RemoteJob, WatchdogRound,
    state::{Attempt, Checkpoint, JobStatus},
};
use crate::{
    model::{
        base::{
            ids::{CommitId, Fingerprint, JobId, short},
            text::{clip, count, join},
            time::Time,
        },
        terms::{
            gate::command_line,
            remote::{Artifact, Class, Size},
        },
    },
    page::Page,
    sys::clock,
};

#[derive(Serialize, JsonSchema)]
pub struct JobView {
    pub id: JobId,
    pub state: JobStatus,
    /// Why it has ended or waits, or where it runs.
    pub detail: String,
    pub class: Class,
    pub command: Vec<String>,
    pub commit: CommitId,
    pub submitted_at: Time,
    pub signed_by: Option<Fingerprint>,
    pub store: String,
    pub inputs: Vec<Artifact>,
    pub attempts: Vec<Attempt>,
    pub checkpoint: Option<Checkpoint>,
    pub slurm_jobs: Vec<u64>,
    pub exit_code: Option<i32>,
    pub outputs: Vec<Artifact>,
}

impl JobView {
    /// Describes a job. `obstacle` is the reason why it has not started.
    pub fn of(job: &RemoteJob, obstacle: Option<String>) -> Self {
        let work = job.spec.work.clone();
        let state = job.state.clone();
        let detail = match state.holder() {
            Some(holder) if state.has_expired(clock::now()) => {
                format!("{} has been silent, and its lease expired at {}", holder.worker, holder.expires_at)
            }
            Some(holder) => format!("{} on {}", holder.phase, holder.worker),
            None => obstacle.unwrap_or(state.detail),
        };
        Self {
            id: job.id().clone(),
            state: state.status,
            detail,
            class: work.class,
            command: work.command,
            commit: job.spec.commit.clone(),
            submitted_at: job.spec.submitted_at,
            signed_by: job.spec.signer().ok(),
            store: work.store,
            inputs: work.inputs,
            attempts: state.attempts,
            checkpoint: state.checkpoint,
            slurm_jobs: state.slurm_jobs,
            exit_code: job.report.as_ref().and_then(|report| report.exit_code),
            outputs: job.report.as_ref().map(|report| report.outputs.clone()).unwrap_or_default(),
        }
    }

    pub fn text(&self) -> String {
        let id = &self.id;
        let mut page = Page::default();
        let detail = if self.detail.is_empty() { String::new() } else { format!(" ({})", self.detail) };
        page.hang(&format!("Job {id}: "), format!("{}{detail}", self.state));

        page.field(1, "runs", command_line(&self.command));
        page.field(1, "on", format!("{}, commit {}", self.class, short(&self.commit)));
        page.field(1, "signed by", self.signed_by.as_deref().unwrap_or("nobody"));
        page.field(1, "store", &self.store);
        page.field(1, "inputs", artifact_lines(&self.inputs));
        page.field(1, "Slurm jobs", join(&self.slurm_jobs));
        for attempt in &self.attempts {
            page.field(1, &format!("attempt {}", attempt.token), describe_attempt(attempt));
        }
        if let Some(Checkpoint { sequence, at, progress, .. }) = &self.checkpoint {
            page.field(1, "checkpoint", format!("{sequence}, {at}: {}", clip(&progress.to_string(), 200)));
        }
        page.field(1, "outputs", artifact_lines(&self.outputs));

        if let Some(subcommand) = self.next_subcommand() {
            page.heading(format!("Next: git autopilot job {subcommand} {id}"));
        }
        page.finish()
    }

    fn next_subcommand(&self) -> Option<&'static str> {
        match self.state {
            JobStatus::Queued | JobStatus::Running => Some("status --wait"),
            JobStatus::Succeeded if !self.outputs.is_empty() => Some("fetch"),
            _ if !self.attempts.is_empty() => Some("logs"),
            _ => None,
        }
    }

    fn table_row(&self) -> Vec<String> {
        let command = clip(&command_line(&self.command), 30);
        vec![self.id.to_string(), self.state.to_string(), self.class.to_string(), command, clip(&self.detail, 100)]
    }
}

fn describe_attempt(attempt: &Attempt) -> String {
    let origin = match attempt.resumed_from {
        Some(sequence) => format!(" from checkpoint {sequence}"),
        None => String::new(),
    };
    let ending_or_phase = attempt.ending.clone().unwrap_or(attempt.phase.to_string());
    format!("{}, {}{origin}: {ending_or_phase}", attempt.worker, attempt.started_at)
}

fn artifact_lines(artifacts: &[Artifact]) -> String {
    artifacts
        .iter()
        .map(|file| format!("{} ({}, SHA-256 {})\n", file.path, Size(file.size), short(&file.sha256)))
        .collect()
}

#[derive(Serialize, JsonSchema)]
pub struct Jobs {
    pub repository: String,
    /// Oldest first.
    pub jobs: Vec<JobView>,
    pub unreadable: Vec<String>,
}

impl Jobs {
    pub fn text(&self) -> String {
        let mut page = Page::default();
        if self.jobs.is_empty() {
            page.line(format!("There are no jobs in {}.", self.repository));
        }
        page.table("", self.jobs.iter().map(JobView::table_row));
        for problem in &self.unreadable {
            page.hang("unreadable: ", problem);
        }
        page.finish()
    }
}

#[derive(Serialize, JsonSchema)]
pub struct JobLog {
    pub job: JobId,
    pub attempt: u32,
    /// When false, it is only the end, as of the last heartbeat.
    pub whole: bool,
    pub text: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Fetched {
    pub job: JobId,
    pub state: JobStatus,
    pub directory: String,
    pub outputs: Vec<Artifact>,
}

impl Fetched {
    pub fn of(job: &RemoteJob, directory: &Path) -> Self {
        let JobView { id, state, outputs, .. } = JobView::of(job, None);
        Self { job: id, state, directory: directory.display().to_string(), outputs }
    }

    pub fn text(&self) -> String {
        let Self { job, state, directory, outputs } = self;
        if outputs.is_empty() {
            return format!("Job {job} {state}, and has no outputs.\n");
        }
        let mut page = Page::default();
        page.line(format!("Job {job} {state}. {directory} has its {}, verified:", count(outputs.len(), "output")));
        page.hang("  ", artifact_lines(outputs));
        page.finish()
    }
}

/// Returns a line for each kind of thing that the watchdog did, and one for each problem.
pub fn action_lines(round: &WatchdogRound) -> Vec<String> {
    let lists = [
        ("Back in the queue", join(&round.requeued)),
        ("Submitted to Slurm again", join(&round.resubmitted)),
        ("Ended", join(&round.ended)),
        ("Expired workers removed", join(&round.forgotten_workers)),
    ];
    let mut lines = Vec::new();
    for (label, ids) in lists {
        if !ids.is_empty() {
            lines.push(format!("{label}: {ids}"));
        }
    }
    for problem in &round.problems {
        lines.push(format!("Problem: {problem}"));
    }
    lines
}

pub fn watchdog_summary(round: &WatchdogRound) -> String {
    let mut page = Page::default();
    for line in action_lines(round) {
        page.hang("", line);
    }
    page.line(format!("{} queued or running.", count(round.open, "job")));
    page.finish()
}
