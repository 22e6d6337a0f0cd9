//! The registered workers. Each has a ref with a single commit, which it keeps replacing.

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

const REGISTRATION_FILE: &str = "worker.json";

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

/// Explains why none of these workers has taken a job. Returns `None` if one of them should be about to.
pub fn obstacle(job: &RemoteJob, workers: &[Registration]) -> Option<String> {
    let class = job.spec.work.class;
    let suitable: Vec<&Registration> =
        workers.iter().filter(|worker| worker.is_live() && worker.classes.contains(&class)).collect();
    let Some(first) = suitable.first() else {
        return Some(format!("no {class} worker is running; start one with `git autopilot worker run`"));
    };
    if suitable.iter().any(|worker| !worker.declined.contains_key(job.id())) {
        return None;
    }
    Some(format!("{} declines it: {}", first.id, first.declined[job.id()]))
}

/// A registration, with the ref that holds it.
struct StoredRegistration {
    ref_name: String,
    tip: CommitId,
    registration: Registration,
}

impl Queue<'_> {
    /// Reads all registrations, and skips the unreadable ones.
    fn registrations(&self) -> Result<Vec<StoredRegistration>> {
        let mut registrations = Vec::new();
        for (ref_name, tip) in self.fetch_tips(&format!("{WORKERS}*"))? {
            if let Ok(Some(bytes)) = self.read_file(&tip, REGISTRATION_FILE)
                && let Ok(registration) = record::decode(&bytes)
            {
                registrations.push(StoredRegistration { ref_name, tip, registration });
            }
        }
        Ok(registrations)
    }

    pub fn workers(&self) -> Result<Vec<Registration>> {
        Ok(self.registrations()?.into_iter().map(|stored| stored.registration).collect())
    }

    /// Replaces a worker's registration, or removes it if `registration` is `None`.
    /// Returns the ref's new tip, which the next call passes as `last_tip`.
    pub fn register(
        &self,
        id: &WorkerId,
        last_tip: Option<&CommitId>,
        registration: Option<&Registration>,
    ) -> Result<Option<CommitId>> {
        let ref_name = format!("{WORKERS}{id}");
        let new_tip = match registration {
            Some(registration) => {
                let files = Edits::from([(REGISTRATION_FILE.into(), Some(record::encode(registration)))]);
                Some(self.commit(None, &files, "Register")?)
            }
            None => None,
        };
        if !self.swap_ref(&ref_name, last_tip, new_tip.as_ref())? {
            // Someone may have removed the registration as expired.
            let tips = self.fetch_tips(&ref_name)?;
            self.swap_ref(&ref_name, tips.get(&ref_name), new_tip.as_ref())?;
        }
        Ok(new_tip)
    }

    pub fn forget_expired_workers(&self) -> Result<Vec<WorkerId>> {
        let mut forgotten = Vec::new();
        for StoredRegistration { ref_name, tip, registration } in self.registrations()? {
            if !registration.is_live() && self.swap_ref(&ref_name, Some(&tip), None)? {
                forgotten.push(registration.id);
            }
        }
        Ok(forgotten)
    }
}
