//! The two signed records of a job: what was asked for, and what came of it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::state::Attempt;
use crate::{
    gate::Census,
    model::{
        base::{
            ids::{CommitId, Digest, JobId, Key, TreeId, WorkerId},
            time::{Period, Time},
        },
        evidence::gate_result::GateResult,
        terms::{
            gate::Gate,
            policy::WorkspacePolicy,
            remote::{Artifact, Class, JobRunner, Resources},
        },
    },
    remote::artifacts::Packing,
};

/// `spec.json`. It never changes.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Spec {
    pub id: JobId,
    pub commit: CommitId,
    pub submitted_at: Time,
    pub work: Work,
}

/// All that decides what a job does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Work {
    pub tree: TreeId,
    pub command: Vec<String>,
    pub class: Class,
    pub runner: JobRunner,
    pub resources: Resources,
    /// As the submitter names it.
    pub store: String,
    pub inputs: Vec<Artifact>,
    pub outputs: Vec<String>,
    /// Whether it may succeed although a pattern matches nothing.
    pub outputs_optional: bool,
    pub output_prefix: Key,
    pub packing: Packing,
    pub env: BTreeMap<String, String>,
    /// The worker's variables that it gets.
    pub pass_env: Vec<String>,
    pub timeout: Period,
    pub retries: u32,
    pub checkpoint_interval: Period,
    pub workspace: WorkspacePolicy,
    /// Set when the command is to be judged as this gate.
    pub gate: Option<Gate>,
}

impl Spec {
    /// Returns the job's folder in the store.
    pub fn folder(&self) -> Key {
        self.work.output_prefix.join(&self.id)
    }

    /// Returns the key of a copy of this record. A worker that finds the copy knows that it has the submitter's store.
    pub fn marker(&self) -> Key {
        self.folder().join("job.json")
    }

    /// Returns an attempt's own folder. No two attempts share one, so a worker that has lost its lease can overwrite
    /// nothing.
    pub fn folder_of(&self, attempt: &Attempt) -> Key {
        self.folder().join(&format!("attempt-{}-{}", attempt.token, attempt.worker))
    }
}

/// `result.json`. It is written once, by the holder of the lease.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Report")]
pub struct JobResult {
    /// The digest of `spec.json`.
    pub spec: Digest,
    pub token: u32,
    pub worker: WorkerId,
    pub succeeded: bool,
    pub detail: String,
    pub exit_code: Option<i32>,
    pub outputs: Vec<Artifact>,
    pub gate: Option<GateResult>,
    pub census: Option<Census>,
}
