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
    model::{
        base::{ids::Digest, time::Period},
        terms::{folder, gate::Gate},
    },
    sys::{
        files,
        process::{self, Confinement, Environment, Finished, Input, Launch, LineKind, Stream},
        sandbox::Access,
    },
};

/// A command that is ready to run in a workspace.
pub(super) struct Program<'a> {
    pub argv: &'a [String],
    pub directory: &'a Path,
    pub env: Environment,
    pub confinement: Confinement,
    pub input: Input<'a>,
    pub timeout: Period,
}

impl Workspace<'_> {
    /// Returns the changes to a process's variables. `wanted` are the variables that it needs or lists.
    pub fn environment(&self, wanted: &[String]) -> Environment {
        let mut env = variables::withheld(self.pool.policy, wanted);
        env.extend(environment::for_main_process(self));
        env
    }

    /// Lets a process write here, and see no other workspace. `wanted` are the variables that it needs or lists.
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
            sandbox.rules.set(&self.slot, Access::Read);
            sandbox.rules.set(self.directory(), Access::Write);
            confinement.variables = sandbox_builder.variables_for(need, &sandbox, &self.slot)?;
            // An examiner, or a judge of its examples, may try one in a temporary file.
            if self.purpose.is_for_judging() {
                let temporary = self.slot.join(slot::TEMPORARY);
                files::create_private_dir(&temporary)?;
                sandbox.rules.set(&temporary, Access::Write);
                confinement.variables.insert("TMPDIR".into(), Some(temporary.into()));
            }
            confinement.sandbox = Some(sandbox);
        }
        Ok(confinement)
    }

    /// Returns the place of a gate's or a setup step's folder, or says why nothing can run there.
    ///
    /// No link is followed. It could leave the workspace, and the checks of a diff would not know where it leads.
    pub fn folder(&self, folder: &str) -> Result<PathBuf, String> {
        folder::check(folder)?;
        let mut path = self.directory().to_owned();
        for name in Path::new(folder) {
            path.push(name);
            if path.is_symlink() {
                return Err(format!("its folder, {folder}, is behind a symbolic link, which `dir` does not follow"));
            }
        }
        if !path.is_dir() {
            return Err(format!("its folder, {folder}, is not in this tree"));
        }
        Ok(path)
    }

    /// Runs a gate, or a command that is described as one. Its log is kept under its digest.
    pub fn run(&self, gate: &Gate, on_line: impl FnMut(&str)) -> Result<Finished> {
        self.run_with(Need::Nothing, &[], gate, on_line)
    }

    pub(super) fn run_with(
        &self,
        need: Need,
        also_writable: &[PathBuf],
        gate: &Gate,
        mut on_line: impl FnMut(&str),
    ) -> Result<Finished> {
        let directory = self.folder(gate.folder()).map_err(Error::usage)?;
        let argv = gate.argv();
        let wanted = [variables::named_in(&argv), gate.pass_env.clone()].concat();
        let mut confinement = self.confinement(need, &wanted)?;
        if let Some(sandbox) = &mut confinement.sandbox {
            for folder in also_writable {
                sandbox.rules.set(folder, Access::Write);
            }
        }
        let mut env = variables::withheld_from(need, self.pool.policy, &wanted);
        env.extend(environment::for_command(self, gate.folder()));
        for (name, value) in &gate.env {
            env.insert(name.clone(), Some(value.into()));
        }
        if !gate.network {
            cut_the_network(&mut confinement, gate)?;
        }

        let program = Program {
            argv: &argv,
            directory: &directory,
            env,
            confinement,
            input: Input::Nothing,
            timeout: gate.timeout,
        };
        let mut finished = self.run_program(&program, |_, line| on_line(line))?;
        if !finished.ending.is_success() && finished.refusal.is_none() {
            finished.refusal = variables::refusal_of_a_token(&wanted, &program.env);
        }
        self.keep_log(&finished.log)?;
        Ok(finished)
    }

    pub(super) fn run_program(&self, program: &Program, mut on_line: impl FnMut(Stream, &str)) -> Result<Finished> {
        let launch = Launch {
            argv: program.argv,
            directory: program.directory,
            env: &program.env,
            input: program.input,
            log: &self.live_log(),
            timeout: program.timeout,
            idle_timeout: None,
            cancel: &self.cancel,
            confinement: &program.confinement,
            before: &|_| self.pool.check_deadline(program.timeout),
        };
        let finished = process::run(&launch, |stream, line| {
            on_line(stream, line);
            LineKind::Progress
        })?;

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
