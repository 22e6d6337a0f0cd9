//! Pooled directories in which agents and gates run, away from the user's checkout.

mod checkout;
pub mod confinement;
mod contents;
mod environment;
mod fill;
mod nested;
mod pool;
mod settled;
mod setup;
mod submodules;
pub mod sweep;
mod tripwire;
mod unsaved;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Mutex,
};

use checkout::Checkout;
use confinement::{Need, variables};
pub use pool::Pool;
pub use unsaved::SavedWork;

use crate::{
    error::{Context, Error, Result},
    model::{
        base::ids::{Digest, TreeId},
        terms::gate::Gate,
    },
    sys::{
        cancel::Cancel,
        files,
        process::{self, Confinement, Environment, Finished, Launch, LineKind},
        sandbox::Access,
    },
};

/// Each use has workspaces of its own, so nothing that an implementer leaves can reach a gate or a reviewer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WorkspaceUse {
    Implement,
    Gate,
    Read,
}

pub struct Workspace<'a> {
    pool: &'a Pool<'a>,
    purpose: WorkspaceUse,
    /// Holds the files, and beside them what we know of them.
    slot: PathBuf,
    checkout: Checkout,
    /// The tree of the last fill.
    filled: Mutex<Option<TreeId>>,
    pub cancel: Cancel,
}

const LOCK: &str = "lock";

impl Workspace<'_> {
    pub fn directory(&self) -> &Path {
        &self.checkout.work_tree
    }

    /// The output of the command that is running.
    pub fn live_log(&self) -> PathBuf {
        self.slot.join("log")
    }

    /// `wanted` are the variables that the process needs or lists.
    pub fn environment(&self, wanted: &[String]) -> Environment {
        let mut env = variables::withheld(self.pool.policy, wanted);
        env.extend(environment::of(self.pool, self.directory(), self.purpose));
        env
    }

    /// Lets a process write here, and in no other workspace. `wanted` are the variables that it needs or lists.
    pub fn confinement(&self, need: Need, wanted: &[String]) -> Result<Confinement> {
        self.unsettle();
        let mut confinement = Confinement {
            repository: self.pool.repo.common_dir.clone(),
            lock: self.slot.join(LOCK),
            ..Confinement::default()
        };
        if let Some(sandbox_builder) = &self.pool.sandbox_builder {
            let mut sandbox = sandbox_builder.sandbox_for(need, &[wanted, &self.pool.policy.pass_env].concat());
            sandbox.rules.set(self.directory(), Access::Write);
            confinement.variables = sandbox_builder.variables_for(&sandbox, &self.slot)?;
            confinement.sandbox = Some(sandbox);
        }
        Ok(confinement)
    }

    /// Runs a gate, or a command that is described as one. Its log is kept under its digest.
    pub fn run(&self, gate: &Gate, on_line: impl FnMut(&str)) -> Result<Finished> {
        self.run_with(Need::Nothing, gate, on_line)
    }

    fn run_with(&self, need: Need, gate: &Gate, mut on_line: impl FnMut(&str)) -> Result<Finished> {
        let argv = &gate.argv();
        let timeout = gate.timeout;
        let wanted = [variables::named_in(argv), gate.pass_env.clone()].concat();
        let mut confinement = self.confinement(need, &wanted)?;
        let mut env = self.environment(&wanted);
        env.extend(gate.env.iter().map(|(name, value)| (name.clone(), Some(value.into()))));
        match &mut confinement.sandbox {
            _ if gate.network => {}
            Some(sandbox) if sandbox.backend.can_cut_the_network() => sandbox.network = false,
            _ => {
                let message = format!("gate `{}` must run offline, and nothing here can cut the network", gate.name);
                return Err(Error::environment(message)
                    .hint("install bubblewrap and leave workspace.sandbox on, or remove `network = false`"));
            }
        }
        let (directory, log, cancel, confinement) = (self.directory(), &self.live_log(), &self.cancel, &confinement);
        let launch = Launch {
            argv,
            directory,
            env: &env,
            input: None,
            log,
            timeout,
            idle_timeout: None,
            cancel,
            confinement,
            before: &|_| self.pool.check_deadline(timeout),
        };
        let finished = process::run(&launch, |_, line| {
            on_line(line);
            LineKind::Progress
        })?;
        let kept = log_path(&self.pool.state_dir, &finished.log);
        kept.parent().map_or(Ok(()), files::create_private_dir)?;
        fs::rename(log, kept).context("cannot keep a log")?;
        self.pool.tripwire.check()?;
        if !finished.ending.is_success() {
            files::check_room(self.directory())?;
        }
        self.cancel.check().map(|()| finished)
    }
}

pub fn log_path(state_dir: &Path, log: &Digest) -> PathBuf {
    state_dir.join("logs").join(format!("{log}.log"))
}
