//! One attempt at a job, in a directory of its own: stage, run, upload, publish.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Worker, checkpoints::Checkpoints, lease::Lease, outputs, scratch_repository};
use crate::{
    agent::home_layouts,
    error::{Cause, Error, Result},
    gate::{self, Runner},
    model::{
        base::{
            ids::{JobId, Key},
            refs::SOURCES,
            text::{clip, display_as_json, some_of},
        },
        evidence::gate_result::{GateResult, Outcome},
        terms::{
            gate::Gate,
            policy::WorkspacePolicy,
            remote::{CHECKPOINT_HOME, RemoteRun},
        },
    },
    remote::{
        Watch, artifacts,
        jobs::{
            Signed, JobChange, slurm,
            spec::{JobResult, Spec},
            state::{JobStatus, Phase, State},
        },
        location::Location,
        sleep_unless,
    },
    sys::{
        cancel::Cancel,
        files,
        git::Repo,
        process::{self, Launch, LineKind},
        sign::Signer,
    },
    workspace::{Pool, Workspace, WorkspaceUse, confinement::Need},
};

/// What a command needs in order to find its devices and its interpreter, besides the usual basics.
const MACHINE_VARIABLES: &str = "CUDA_* NVIDIA_* ROCR_VISIBLE_DEVICES TPU_* COLAB_TPU_ADDR PJRT_DEVICE LD_LIBRARY_PATH \
                                 OMP_NUM_THREADS SLURM_JOB_ID SLURM_CPUS_* VIRTUAL_ENV CONDA_PREFIX PYTHONPATH";

/// Slurm signals every process, and the command may hear it and exit before the worker does.
const SIGNAL_LAG: Duration = Duration::from_secs(1);

/// Beyond this many, a gate's tests are compared by their number.
const MAX_CENSUS_BYTES: usize = 400_000;

#[derive(Serialize, JsonSchema)]
pub struct Attempted {
    pub job: JobId,
    pub token: u32,
    pub outcome: AttemptOutcome,
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Fate")]
pub enum AttemptOutcome {
    Succeeded,
    Failed,
    /// It gave the job back.
    Released,
    /// The job had become another's, or was cancelled, so nothing was published.
    Fenced,
}
display_as_json!(AttemptOutcome);

struct Run<'a> {
    worker: &'a Worker<'a>,
    lease: &'a Lease<'a>,
    spec: &'a Signed<Spec>,
    store: Location,
    directory: PathBuf,
}

pub fn run(worker: &Worker, lease: &Lease) -> Result<Attempted> {
    let (spec, token, done) = (lease.job().spec, lease.attempt.token, Cancel::default());
    let directory = worker.home.join(format!("{}-{token}", spec.id));
    let run = Run { worker, lease, spec: &spec, store: worker.store_of(&spec)?, directory };
    let outcome = thread::scope(|scope| {
        scope.spawn(|| lease.keep(&done));
        let _done = done.on_drop();
        let outcome = run.execute();
        run.store_log();
        outcome
    });
    let (outcome, detail) = run.publish(outcome)?;
    if let Err(error) = files::remove(&run.directory) {
        (worker.watch.notice)(&error.message);
    }
    Ok(Attempted { job: spec.id.clone(), token, outcome, detail })
}

impl Run<'_> {
    fn watch<'w>(&'w self, cancel: &'w Cancel) -> Watch<'w> {
        Watch { cancel, ..self.worker.watch }
    }

    fn state_dir(&self) -> PathBuf {
        self.directory.join("state")
    }

    /// A repository with just the job's commit.
    fn source(&self) -> Result<Repo> {
        let Spec { commit, work, .. } = &**self.spec;
        let (address, repo) =
            (&self.worker.queue.address, scratch_repository(&self.directory.join("source"), commit.len())?);
        if let Some(key) = self.worker.signer.and_then(|signer| signer.key_file()) {
            // The sandbox hides the key that the repository names.
            repo.config(&["autopilot.signingKey", key])?;
        }
        let fetch = repo.git(["fetch", "--quiet", "--no-tags", "--depth=1", &address.0, &format!("{SOURCES}{commit}")]);
        fetch.run().map_err(|error| address.failure("fetch the job's commit from", &error.message))?;
        match repo.tree_of(commit)? == work.tree {
            true => Ok(repo),
            false => Err(Error::usage(format!("commit {commit} does not have the tree that the job names"))),
        }
    }

    fn policy(&self) -> WorkspacePolicy {
        let (work, given) = (&self.spec.work, self.spec.work.workspace.clone());
        let staged =
            work.inputs.iter().map(|input| &*input.path).chain([CHECKPOINT_HOME]).map(|path| format!("/{path}"));
        let shared = [self.store.to_string(), self.worker.queue.address.0.clone()].into_iter();
        let listed = MACHINE_VARIABLES.split_whitespace().map(str::to_owned).chain(work.pass_env.clone());
        WorkspacePolicy {
            strict_env: true,
            pass_env: listed.chain(given.pass_env).collect(),
            ignore: staged.chain(given.ignore).collect(),
            read_only: shared
                .filter(|path| path.starts_with('/'))
                .chain([self.worker.home.display().to_string()])
                .collect(),
            copy: Vec::new(),
            ..given
        }
    }

    fn execute(&self) -> Result<JobResult> {
        let (work, halt) = (&self.spec.work, &self.lease.halt);
        let (repo, policy) = (self.source()?, self.policy());
        let pool = Pool::within(self.state_dir(), &repo, &policy, None, &home_layouts())?;
        let workspace = pool.take(WorkspaceUse::Gate, halt)?;
        _ = self.lease.live_log.set(workspace.live_log());
        let progress = self.worker.watch.progress;
        let runner = Runner {
            pool: &pool,
            cancel: halt,
            redactor: &self.worker.redactor,
            progress,
            use_cache: false,
            elsewhere: None,
        };
        if let Some(failure) = workspace.prepare(&self.spec.commit, &work.tree, progress)? {
            let Some(gate) = &work.gate else { return Err(Error::usage(failure.cause)) };
            let result =
                runner.result(gate, &work.tree, Outcome::CouldNotRun, &failure.cause, failure.finished.as_ref())?;
            return Ok(self.report_of(result));
        }
        let root = workspace.directory();
        work.inputs.iter().try_for_each(|input| artifacts::get(&self.store, input, root, false, self.watch(halt)))?;
        let mut checkpoints = Checkpoints::restore(self.lease, &self.store, root, self.watch(halt))?;
        let mut env = work.env.clone();
        env.extend(checkpoints.variables());
        env.insert("AUTOPILOT_JOB".into(), self.spec.id.to_string());
        env.insert("AUTOPILOT_JOB_ATTEMPT".into(), self.lease.attempt.token.to_string());

        self.lease.enter(Phase::Running);
        let ended = Cancel::default();
        let ran = thread::scope(|scope| {
            scope.spawn(|| {
                while !sleep_unless(work.checkpoint_interval.0, || ended.is_set()) {
                    checkpoints.save(self.worker.watch);
                }
            });
            let _ended = ended.on_drop();
            match &work.gate {
                Some(gate) => self.run_gate(&runner, gate, &workspace, env),
                None => self.run_command(&workspace, env),
            }
        });
        if slurm::own_batch().is_some() {
            sleep_unless(SIGNAL_LAG, || halt.is_set());
        }
        if halt.is_set() && !self.lease.lost.is_set() {
            checkpoints.save(self.worker.watch);
        }
        halt.check()?;
        self.with_outputs(ran?, root)
    }

    fn report(&self, succeeded: bool, detail: String) -> JobResult {
        let (spec, token, worker) = (self.spec.digest(), self.lease.attempt.token, self.worker.id.clone());
        let (exit_code, outputs, gate, census) = Default::default();
        JobResult { spec, token, worker, succeeded, detail, exit_code, outputs, gate, census }
    }

    fn report_of(&self, result: GateResult) -> JobResult {
        JobResult { gate: Some(result.clone()), ..self.report(result.outcome.is_pass(), result.narrate()) }
    }

    fn run_command(&self, workspace: &Workspace, variables: BTreeMap<String, String>) -> Result<JobResult> {
        let mut env = workspace.environment(&[]);
        env.extend(variables.into_iter().map(|(name, value)| (name, Some(value.into()))));
        if self.spec.work.command.is_empty() {
            return Err(Error::usage("it has no command"));
        }
        let launch = Launch {
            argv: &self.spec.work.command,
            directory: workspace.directory(),
            env: &env,
            input: None,
            log: &workspace.live_log(),
            timeout: self.spec.work.timeout,
            idle_timeout: None,
            cancel: &self.lease.halt,
            confinement: &workspace.confinement(Need::Nothing, &[])?,
            before: &|_| Ok(()),
        };
        let finished = process::run(&launch, |_, _| LineKind::Progress)?;
        Ok(JobResult {
            exit_code: finished.ending.code(),
            ..self.report(finished.ending.is_success(), finished.outcome())
        })
    }

    /// It is judged by the same code as a gate on the submitter's own machine.
    fn run_gate(
        &self,
        runner: &Runner,
        gate: &Gate,
        workspace: &Workspace,
        env: BTreeMap<String, String>,
    ) -> Result<JobResult> {
        let (gate, tree) =
            (Gate { env: gate.env.clone().into_iter().chain(env).collect(), ..gate.clone() }, &self.spec.work.tree);
        if gate.argv().is_empty() {
            return Err(Error::usage("it has no command"));
        }
        let mut result = runner.run_gate(&gate, workspace, &self.spec.commit, tree, &mut None)?;
        let rewrote = std::mem::take(&mut result.rewrote);
        if !rewrote.is_empty() {
            (result.outcome, result.detail) =
                (Outcome::Failed, format!("it rewrote {} on the worker", some_of(&rewrote, 5)));
        }
        let mut census = gate::census(runner.pool, &gate, tree).flatten();
        let is_too_long = |census: &&mut gate::Census| {
            census.names.keys().map(|name| name.len() + 16).sum::<usize>() > MAX_CENSUS_BYTES
        };
        census.as_mut().filter(is_too_long).into_iter().for_each(|census| census.names.clear());
        Ok(JobResult { census, ..self.report_of(result) })
    }

    /// A failed job's outputs are kept too, since they often say why. A stop does not cut this short.
    fn with_outputs(&self, mut report: JobResult, root: &Path) -> Result<JobResult> {
        self.lease.enter(Phase::Uploading);
        let (work, folder) = (&self.spec.work, self.spec.folder_of(&self.lease.attempt).join("outputs"));
        let found = outputs::find(work, root)?;
        let watch = self.watch(&self.lease.lost);
        let upload = |path| {
            self.lease.insist(|| {
                watch
                    .cancel
                    .check()
                    .and_then(|()| artifacts::put(&self.store, &folder, root, path, work.packing, watch))
            })
        };
        report.outputs = found.paths.iter().map(upload).collect::<Result<_>>()?;
        if let Some(problem) = found.problem.filter(|_| report.succeeded) {
            report
                .gate
                .iter_mut()
                .for_each(|result| (result.outcome, result.detail) = (Outcome::Failed, problem.clone()));
            (report.succeeded, report.detail) = (false, problem);
        }
        Ok(report)
    }

    /// A result is worth publishing even if its log could not be stored.
    fn store_log(&self) {
        let (name, folder): (Key, _) =
            ("log.txt".parse().expect("a plain name"), self.spec.folder_of(&self.lease.attempt));
        let live = self.lease.live_log.get().map(PathBuf::as_path);
        let store = || {
            self.lease.lost.check()?;
            files::write(
                &self.directory.join(&*name),
                outputs::log(&self.state_dir().join("logs"), live, &self.worker.redactor),
            )?;
            artifacts::put(
                &self.store,
                &folder,
                &self.directory,
                &name,
                self.spec.work.packing,
                self.watch(&self.lease.lost),
            )
        };
        match store() {
            Ok(log) => _ = self.lease.stored_log.set(log),
            Err(error) if error.cause == Cause::Cancelled => {}
            Err(error) => (self.worker.watch.notice)(&format!("the log was not stored: {error}")),
        }
    }

    /// Completes a gate's result with where it ran, and signs it. The submitter files it as it is.
    fn vouch_for_gate(&self, mut report: JobResult) -> Result<JobResult> {
        let work = &self.spec.work;
        let (Some(result), Some(gate)) = (&mut report.gate, &work.gate) else { return Ok(report) };
        result.log = self.lease.stored_log.get().map(|log| log.sha256.clone());
        result.definition = gate.definition(&work.workspace);
        let mut remote = RemoteRun {
            job: self.spec.id.clone(),
            class: work.class,
            worker: report.worker.clone(),
            worker_key: self.worker.signer.map(Signer::fingerprint).transpose()?,
            token: report.token,
            inputs: work.inputs.clone(),
            outputs: report.outputs.clone(),
            signature: None,
        };
        result.remote = Some(Box::new(remote.clone()));
        if let Some(signer) = self.worker.signer {
            remote.signature = Some(signer.sign(result.as_its_worker_signs().as_bytes())?);
        }
        result.remote = Some(Box::new(remote));
        Ok(report)
    }

    /// A fault of this machine gives the job back. One of the job itself would meet every other worker too.
    fn publish(&self, outcome: Result<JobResult>) -> Result<(AttemptOutcome, String)> {
        let (fate, detail, report) = match outcome.and_then(|report| self.vouch_for_gate(report)) {
            Ok(report) => (
                if report.succeeded { AttemptOutcome::Succeeded } else { AttemptOutcome::Failed },
                report.detail.clone(),
                Some(report),
            ),
            Err(error) if error.cause == Cause::Cancelled => {
                (AttemptOutcome::Released, format!("{} was stopped", self.worker.id), None)
            }
            Err(error) => (
                if error.cause.is_environmental() { AttemptOutcome::Released } else { AttemptOutcome::Failed },
                error.message,
                None,
            ),
        };
        let detail = clip(&self.worker.redactor.text(&detail), 1000);
        let report = report.map(|report| Signed::new(report, self.worker.signer)).transpose()?;
        let end = |mut state: State| {
            match fate {
                AttemptOutcome::Succeeded => state.end(JobStatus::Succeeded, &detail),
                AttemptOutcome::Failed => state.end(JobStatus::Failed, &detail),
                AttemptOutcome::Released | AttemptOutcome::Fenced => state.interrupt(&detail, self.spec.work.retries),
            }
            JobChange { state, report: report.clone(), subject: if report.is_some() { "Publish" } else { "Release" }.into() }
        };
        let written = self.lease.insist(|| self.lease.write(end));
        // A push can land although its answer is lost.
        let now = self.lease.job();
        let has_landed = now.report.is_some_and(|theirs| report.is_some_and(|ours| ours.bytes == theirs.bytes));
        match written {
            Err(error) if error.cause != Cause::Cancelled => Err(error),
            Err(_) if now.state.status == JobStatus::Cancelled => Ok((AttemptOutcome::Fenced, now.state.detail)),
            Err(_) if !has_landed => Ok((AttemptOutcome::Fenced, "it lost its lease, and published nothing".into())),
            _ => Ok((fate, detail)),
        }
    }
}
