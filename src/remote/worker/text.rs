//! Workers, as text and as JSON.

use schemars::JsonSchema;
use serde::Serialize;

use super::WorkerSummary;
use crate::{
    model::base::{
        ids::JobId,
        text::{count, join},
    },
    page::Page,
    remote::jobs::{RemoteJob, registry::Registration},
};

#[derive(Serialize, JsonSchema)]
pub struct Workers {
    pub workers: Vec<WorkerView>,
}

#[derive(Serialize, JsonSchema)]
pub struct WorkerView {
    #[serde(flatten)]
    pub registration: Registration,
    /// False once its registration has expired.
    pub live: bool,
    pub job: Option<JobId>,
}

impl Workers {
    pub fn of(registered: Vec<Registration>, jobs: &[RemoteJob]) -> Self {
        let workers = registered.into_iter().map(|registration| WorkerView::of(registration, jobs)).collect();
        Self { workers }
    }

    pub fn text(&self) -> String {
        if self.workers.is_empty() {
            return "No worker is registered. Start one with `git autopilot worker run`.\n".into();
        }
        Page::default().table("", self.workers.iter().map(WorkerView::row)).finish()
    }
}

impl WorkerView {
    fn of(registration: Registration, jobs: &[RemoteJob]) -> Self {
        let held = jobs.iter().find(|job| job.state.holder().is_some_and(|holder| holder.worker == registration.id));
        Self { live: registration.is_live(), job: held.map(|job| job.id().clone()), registration }
    }

    fn row(&self) -> Vec<String> {
        let worker = &self.registration;
        let activity = if !self.live {
            format!("expired at {}", worker.expires_at)
        } else if let Some(job) = &self.job {
            format!("runs {job}")
        } else {
            "idle".into()
        };

        let resources = worker.resources;
        let cpus = count(resources.cpus as usize, "CPU");
        let mut machine = format!("{cpus}, {} memory, {} disk", resources.memory, resources.disk);
        if resources.gpus > 0 {
            machine += &format!(", {} of {}", count(resources.gpus as usize, "GPU"), resources.gpu_memory);
        }
        vec![worker.id.to_string(), activity, join(&worker.classes), machine]
    }
}

pub fn summary(summary: &WorkerSummary) -> String {
    let mut rows = Vec::new();
    for attempt in &summary.attempts {
        rows.push(vec![attempt.job.to_string(), attempt.outcome.to_string(), attempt.detail.clone()]);
    }
    for (job, reason) in &summary.declined {
        rows.push(vec![job.to_string(), "declined".into(), reason.clone()]);
    }

    let mut page = Page::default();
    page.line(format!("Worker {} ran {}.", summary.worker, count(summary.attempts.len(), "job")));
    page.table("  ", rows).finish()
}
