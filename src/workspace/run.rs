//! Runs a command in a workspace, with the variables and the sandbox that it is due.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    Workspace,
    confinement::{Need, variables},
    environment, slot,
};
use crate::{
    error::{Context, Error, Result},
    model::{base::ids::Digest, terms::gate::Gate},
    sys::{
        files,
        process::{self, Confinement, Environment, Finished, Launch, LineKind},
        sandbox::Access,
    },
};

impl Workspace<'_> {
    /// Returns the changes to a process's variables. `wanted` are the variables that it needs or lists.
    pub fn environment(&self, wanted: &[String]) -> Environment {
        let mut env = variables::withheld(self.pool.policy, wanted);
        env.extend(environment::of(self.pool, self.directory(), self.purpose));
        env
    }

    /// Lets a process write here, and in no other workspace. `wanted` are the variables that it needs or lists.
    pub fn confinement(&self, need: Need, wanted: &[String]) -> Result<Confinement> {
        // The process may change any file.
        self.forget_settled_tree();

        let mut confinement = Confinement {
            repository: self.pool.repo.common_dir.clone(),
            lock: self.slot.join(slot::LOCK),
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

    pub(super) fn run_with(&self, need: Need, gate: &Gate, mut on_line: impl FnMut(&str)) -> Result<Finished> {
        let argv = gate.argv();
        let wanted = [variables::named_in(&argv), gate.pass_env.clone()].concat();
        let mut confinement = self.confinement(need, &wanted)?;
        let mut env = self.environment(&wanted);
        for (name, value) in &gate.env {
            env.insert(name.clone(), Some(value.into()));
        }
        if !gate.network {
            cut_the_network(&mut confinement, gate)?;
        }

        let launch = Launch {
            argv: &argv,
            directory: self.directory(),
            env: &env,
            input: None,
            log: &self.live_log(),
            timeout: gate.timeout,
            idle_timeout: None,
            cancel: &self.cancel,
            confinement: &confinement,
            before: &|_| self.pool.check_deadline(gate.timeout),
        };
        let finished = process::run(&launch, |_, line| {
            on_line(line);
            LineKind::Progress
        })?;
        self.keep_log(&finished.log)?;

        self.pool.tripwire.check()?;
        if !finished.ending.is_success() {
            // A failure on a full disk is no fault of the work.
            files::check_room(self.directory())?;
        }
        self.cancel.check()?;
        Ok(finished)
    }

    fn keep_log(&self, digest: &Digest) -> Result<()> {
        let path = log_path(&self.pool.state_dir, digest);
        if let Some(folder) = path.parent() {
            files::create_private_dir(folder)?;
        }
        fs::rename(self.live_log(), path).context("cannot keep a log")
    }
}

fn cut_the_network(confinement: &mut Confinement, gate: &Gate) -> Result<()> {
    if let Some(sandbox) = &mut confinement.sandbox
        && sandbox.backend.can_cut_the_network()
    {
        sandbox.network = false;
        return Ok(());
    }
    Err(Error::environment(format!("gate `{}` must run offline, and nothing here can cut the network", gate.name))
        .hint("install bubblewrap and leave workspace.sandbox on, or remove `network = false`"))
}

/// Returns the place where the log with this digest is kept.
pub fn log_path(state_dir: &Path, log: &Digest) -> PathBuf {
    state_dir.join("logs").join(format!("{log}.log"))
}
