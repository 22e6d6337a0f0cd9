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
    /// `obstacle` is what keeps it from starting.
    pub fn of(job: &RemoteJob, obstacle: Option<String>) -> Self {
        let (work, state) = (job.spec.work.clone(), job.state.clone());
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
            outputs: job.report.iter().flat_map(|report| report.outputs.clone()).collect(),
        }
    }

    pub fn text(&self) -> String {
        let (id, mut page) = (&self.id, Page::default());
        let detail = if self.detail.is_empty() { String::new() } else { format!(" ({})", self.detail) };
        page.hang(&format!("Job {id}: "), format!("{}{detail}", self.state));
        page.field(1, "runs", command_line(&self.command)).field(
            1,
            "on",
            format!("{}, commit {}", self.class, short(&self.commit)),
        );
        page.field(1, "signed by", self.signed_by.as_deref().unwrap_or("nobody")).field(1, "store", &self.store);
        page.field(1, "inputs", files(&self.inputs)).field(1, "Slurm jobs", join(&self.slurm_jobs));
        for attempt in &self.attempts {
            let from = attempt.resumed_from.map(|sequence| format!(" from checkpoint {sequence}")).unwrap_or_default();
            let end = attempt.ending.clone().unwrap_or(attempt.phase.to_string());
            page.field(
                1,
                &format!("attempt {}", attempt.token),
                format!("{}, {}{from}: {end}", attempt.worker, attempt.started_at),
            );
        }
        if let Some(Checkpoint { sequence, at, progress, .. }) = &self.checkpoint {
            page.field(1, "checkpoint", format!("{sequence}, {at}: {}", clip(&progress.to_string(), 200)));
        }
        page.field(1, "outputs", files(&self.outputs));
        let next = match self.state {
            JobStatus::Queued | JobStatus::Running => Some("status --wait"),
            JobStatus::Succeeded if !self.outputs.is_empty() => Some("fetch"),
            _ => (!self.attempts.is_empty()).then_some("logs"),
        };
        next.iter().for_each(|next| _ = page.heading(format!("Next: git autopilot job {next} {id}")));
        page.finish()
    }
}

fn files(artifacts: &[Artifact]) -> String {
    let lines =
        artifacts.iter().map(|file| format!("{} ({}, SHA-256 {})\n", file.path, Size(file.size), short(&file.sha256)));
    lines.collect()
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
        let row = |job: &JobView| {
            let command = clip(&command_line(&job.command), 30);
            vec![job.id.to_string(), job.state.to_string(), job.class.to_string(), command, clip(&job.detail, 100)]
        };
        page.table("", self.jobs.iter().map(row));
        self.unreadable.iter().fold(&mut page, |page, problem| page.hang("unreadable: ", problem)).finish()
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
        match outputs.len() {
            0 => format!("Job {job} {state}, and has no outputs.\n"),
            n => Page::default()
                .line(format!("Job {job} {state}. {directory} has its {}, verified:", count(n, "output")))
                .hang("  ", files(outputs))
                .finish(),
        }
    }
}

pub fn deeds(rounds: &WatchdogRound) -> Vec<String> {
    let lists = [
        ("Back in the queue", join(&rounds.requeued)),
        ("Submitted to Slurm again", join(&rounds.resubmitted)),
        ("Ended", join(&rounds.ended)),
        ("Expired workers removed", join(&rounds.forgotten_workers)),
    ];
    let done = lists.into_iter().filter(|(_, list)| !list.is_empty()).map(|(what, list)| format!("{what}: {list}"));
    done.chain(rounds.problems.iter().map(|problem| format!("Problem: {problem}"))).collect()
}

pub fn rounds(rounds: &WatchdogRound) -> String {
    let mut page = Page::default();
    deeds(rounds).iter().for_each(|deed| _ = page.hang("", deed));
    page.line(format!("{} queued or running.", count(rounds.open, "job"))).finish()
}
