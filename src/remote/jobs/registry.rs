//! The workers that are about. Each has a ref with one commit, which it replaces.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Queue, RemoteJob};
use crate::{
    error::Result,
    model::{
        base::{
            ids::{CommitId, JobId, WorkerId},
            record,
            refs::WORKERS,
            time::Time,
        },
        terms::remote::{Class, Resources},
    },
    sys::{clock, git::Edits},
};

const FILE: &str = "worker.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Registration {
    pub id: WorkerId,
    /// The classes that it takes, its own first.
    pub classes: Vec<Class>,
    pub resources: Resources,
    pub expires_at: Time,
    /// Why it leaves some waiting jobs of those classes alone.
    pub declined: BTreeMap<JobId, String>,
}

impl Registration {
    pub fn is_live(&self) -> bool {
        self.expires_at >= clock::now()
    }
}

/// Why none of these workers has taken a job, unless one should be about to.
pub fn obstacle(job: &RemoteJob, workers: &[Registration]) -> Option<String> {
    let class = job.spec.work.class;
    let fitting: Vec<_> = workers.iter().filter(|worker| worker.is_live() && worker.classes.contains(&class)).collect();
    let reason =
        |worker: &&Registration| Some(format!("{} declines it: {}", worker.id, worker.declined.get(job.id())?));
    let reasons: Vec<String> = fitting.iter().map(reason).collect::<Option<_>>()?;
    let none = || format!("no {class} worker is running; start one with `git autopilot worker run`");
    Some(reasons.into_iter().next().unwrap_or_else(none))
}

impl Queue<'_> {
    fn registrations(&self) -> Result<Vec<(String, CommitId, Registration)>> {
        let read = |(name, tip)| {
            let registration = record::decode(&self.file(&tip, FILE).ok()??).ok()?;
            Some((name, tip, registration))
        };
        Ok(self.tips(&format!("{WORKERS}*"))?.into_iter().filter_map(read).collect())
    }

    pub fn workers(&self) -> Result<Vec<Registration>> {
        Ok(self.registrations()?.into_iter().map(|(.., registration)| registration).collect())
    }

    /// `last` is what this gave the time before. With no registration, the worker signs off.
    pub fn register(
        &self,
        id: &WorkerId,
        last: Option<&CommitId>,
        new: Option<&Registration>,
    ) -> Result<Option<CommitId>> {
        let commit = |new| self.commit(None, &Edits::from([(FILE.into(), Some(record::encode(new)))]), "Register");
        let (name, new) = (format!("{WORKERS}{id}"), new.map(commit).transpose()?);
        if !self.swap(&name, last, new.as_ref())? {
            self.swap(&name, self.tips(&name)?.get(&name), new.as_ref())?;
        }
        Ok(new)
    }

    pub fn forget_expired_workers(&self) -> Result<Vec<WorkerId>> {
        let mut forgotten = Vec::new();
        for (name, tip, worker) in self.registrations()?.into_iter().filter(|(.., worker)| !worker.is_live()) {
            forgotten.extend(self.swap(&name, Some(&tip), None)?.then_some(worker.id));
        }
        Ok(forgotten)
    }
}
