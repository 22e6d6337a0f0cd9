//! Jobs: what each asks for, where it stands, and what its submitter can do with it.

mod address;
mod client;
mod dev_autopilot;
pub mod gates;
mod queue;
pub mod registry;
pub mod request;
mod signed;
pub mod slurm;
pub mod spec;
pub mod state;
pub mod text;
mod watchdog;

pub use address::Address;
pub use client::JobClient;
pub use queue::{JobChange, Queue};
pub use signed::Signed;
use spec::{JobResult, Spec};
use state::State;
pub use watchdog::WatchdogRound;

use crate::model::base::ids::{CommitId, JobId};

/// A job's records, as of one commit of its ref.
#[derive(Clone)]
pub struct RemoteJob {
    tip: CommitId,
    pub spec: Signed<Spec>,
    pub state: State,
    pub report: Option<Signed<JobResult>>,
}

impl RemoteJob {
    pub fn id(&self) -> &JobId {
        &self.spec.id
    }
}
