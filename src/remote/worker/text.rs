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
        let view = |registration: Registration| {
            let held =
                jobs.iter().find(|job| job.state.holder().is_some_and(|holder| holder.worker == registration.id));
            WorkerView { live: registration.is_live(), job: held.map(|job| job.id().clone()), registration }
        };
        Self { workers: registered.into_iter().map(view).collect() }
    }

    pub fn text(&self) -> String {
        if self.workers.is_empty() {
            return "No worker is registered. Start one with `git autopilot worker run`.\n".into();
        }
        let row = |WorkerView { registration: worker, live, job }: &WorkerView| {
            let (has, mut gpus) = (worker.resources, String::new());
            if has.gpus > 0 {
                gpus = format!(", {} of {}", count(has.gpus as usize, "GPU"), has.gpu_memory);
            }
            let doing = match job {
                _ if !live => format!("expired at {}", worker.expires_at),
                Some(job) => format!("runs {job}"),
                None => "idle".into(),
            };
            let machine =
                format!("{}, {} memory, {} disk{gpus}", count(has.cpus as usize, "CPU"), has.memory, has.disk);
            vec![worker.id.to_string(), doing, join(&worker.classes), machine]
        };
        Page::default().table("", self.workers.iter().map(row)).finish()
    }
}

pub fn summary(summary: &WorkerSummary) -> String {
    let attempts =
        summary.attempts.iter().map(|done| vec![done.job.to_string(), done.outcome.to_string(), done.detail.clone()]);
    let declined = summary.declined.iter().map(|(job, why)| vec![job.to_string(), "declined".into(), why.clone()]);
    let mut page = Page::default();
    page.line(format!("Worker {} ran {}.", summary.worker, count(summary.attempts.len(), "job")));
    page.table("  ", attempts.chain(declined)).finish()
}
