//! A workbench: what one piece of work needs in order to run gates and agents under a policy.

use std::{path::PathBuf, sync::OnceLock};

use serde_json::{Value, json};

use super::{Observer, spending::Spending};
use crate::{
    agent::home_layouts,
    config::detect::Project,
    error::{Cause, Error, Result},
    gate::{self, Census, Run, Runner},
    model::{
        base::{
            ids::{CommitId, TreeId},
            text::clip,
            time::Time,
        },
        campaign::{
            blocker::Blocker,
            event::Event,
            hold::{Holds, available},
        },
        evidence::fault::{Fault, FaultKind},
        terms::{budget::Resource, gate::Gate, policy::Policy, profile::Agent, role::Role},
    },
    remote::{self, Watch},
    sys::{cancel::Cancel, git::Repo, redact::Redactor},
    workspace::{Pool, Workspace, WorkspaceUse},
};

const INSTRUCTION_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const MAX_INSTRUCTION_CHARS: usize = 40_000;

/// Why a piece of work ended without its result.
pub enum StepError {
    Cancelled,
    /// Saved replies were to be read again, and cannot be.
    Refused(Error),
    /// What it had to start next could have run past the deadline.
    OutOfTime,
    /// A run could not have a share of this budget, or was cut short at the end of its share.
    OverBudget(Resource),
    Fault(Fault),
}

impl From<Error> for StepError {
    fn from(error: Error) -> Self {
        match error.cause {
            Cause::Cancelled => Self::Cancelled,
            Cause::Deadline => Self::OutOfTime,
            _ => Self::Fault(error.into()),
        }
    }
}

impl From<StepError> for Error {
    fn from(error: StepError) -> Self {
        match error {
            StepError::Cancelled => Self::cancelled(),
            StepError::Refused(error) => error,
            StepError::OutOfTime => Self::new(Cause::Deadline, "the deadline is too near"),
            StepError::OverBudget(resource) => {
                Self::new(Cause::BudgetSpent, Blocker::BudgetSpent { resource }.to_string())
                    .hint(format!("raise `{resource}` under [budget], and run the command again"))
            }
            StepError::Fault(Fault { kind: FaultKind::Tampering, message, .. }) => Self::new(Cause::Tampering, message),
            StepError::Fault(fault) => {
                Self::environment(fault.message).hint("mend the cause and run the command again")
            }
        }
    }
}

/// What all the work of one command shares.
pub struct Runtime<'a> {
    pub repo: &'a Repo,
    pub policy: &'a Policy,
    pub pool: Pool<'a>,
    pub cancel: &'a Cancel,
    pub redactor: Redactor,
    pub spending: Spending,
    pub observer: &'a dyn Observer,
    /// The project's conventions, from a tree that the work cannot edit.
    pub instructions: Vec<Value>,
    /// That tree.
    pub base: TreeId,
    pub hooks_dir: OnceLock<Result<PathBuf>>,
    pub reached_from_agent_files: OnceLock<Result<Vec<PathBuf>>>,
}

impl<'a> Runtime<'a> {
    pub fn new(
        repo: &'a Repo,
        policy: &'a Policy,
        base: &TreeId,
        branch: Option<&str>,
        cancel: &'a Cancel,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let project = Project::top_of(repo, base)?;
        let mut instructions: Vec<Value> = Vec::new();
        for path in INSTRUCTION_FILES {
            let text = project.read(path)?.map(|text| clip(&text, MAX_INSTRUCTION_CHARS));
            let is_new = |text: &String| !instructions.iter().any(|known| known["text"] == *text);
            instructions.extend(text.filter(is_new).map(|text| json!({ "path": path, "text": text })));
        }
        let redactor = Redactor::for_workspace(repo, &policy.workspace);
        Ok(Self {
            repo,
            policy,
            pool: Pool::new(repo, &policy.workspace, branch, &home_layouts())?,
            cancel,
            redactor,
            spending: Spending::new(&policy.budget),
            observer,
            instructions,
            base: base.clone(),
            hooks_dir: OnceLock::new(),
            reached_from_agent_files: OnceLock::new(),
        })
    }

    /// One whose agent runs go on no campaign's record.
    pub fn step_context(&'a self, label: &str) -> StepContext<'a> {
        let (label, cancel, record) = (label.to_owned(), self.cancel.part(), Box::new(|_| Ok(())));
        StepContext { runtime: self, label, cancel, record, holds: Holds::new(), use_saved_replies: false, tracks: 1 }
    }
}

pub struct StepContext<'a> {
    pub runtime: &'a Runtime<'a>,
    label: String,
    pub cancel: Cancel,
    /// Takes each launch before it happens and each run as soon as it ends, so that what was spent is never lost.
    pub record: Box<dyn Fn(Event) -> Result<()> + Sync + 'a>,
    /// The holds that were in force when the work began.
    pub holds: Holds,
    /// Read saved replies, and start no agent.
    pub use_saved_replies: bool,
    /// How many tracks may be spending at once.
    pub tracks: usize,
}

impl Drop for StepContext<'_> {
    fn drop(&mut self) {
        self.runtime.observer.finished(&self.label);
    }
}

impl StepContext<'_> {
    /// The role's own profile or, while that is at its usage limit, the one that stands in for it.
    pub fn agent(&self, role: Role) -> Result<&Agent> {
        let first =
            self.runtime.policy.agent(role).ok_or_else(|| Error::usage(format!("the policy names no {role}")))?;
        Ok(available(first, &self.holds, Time::default()).unwrap_or(first))
    }

    pub fn workspace(&self, purpose: WorkspaceUse) -> Result<Workspace<'_>> {
        self.runtime.pool.take(purpose, &self.cancel)
    }

    pub fn progress(&self, doing: &str) {
        self.runtime.observer.activity(&self.label, &self.runtime.redactor.text(doing));
    }

    pub fn gates<'g>(&self, gates: impl IntoIterator<Item = &'g Gate>, commit: &CommitId, cached: bool) -> Result<Run> {
        let Runtime { pool, policy, redactor, observer, .. } = self.runtime;
        let (cancel, progress) = (&self.cancel, &|doing: &str| self.progress(doing));
        let watch = Watch { cancel, progress, notice: &|text| observer.notice(text) };
        let as_a_job =
            |gate: &Gate, commit: &CommitId| remote::jobs::gates::run(pool, &policy.jobs, gate, commit, watch);
        Runner { pool, cancel, redactor, progress, use_cache: cached, elsewhere: Some(&as_a_job) }.run(gates, commit)
    }

    pub fn census(&self, gate: &Gate, tree: &TreeId) -> Option<Option<Census>> {
        gate::census(&self.runtime.pool, gate, tree)
    }
}
