//! The submitter's side: sending a job, following it, and ending it.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use serde_json::json;

use super::{
    JobChange, Queue, RemoteJob, Signed,
    registry::obstacle,
    request::JobRequest,
    slurm::Cluster,
    spec::{Spec, Work},
    state::{Attempt, JobStatus},
};
use crate::{
    error::{Cause, Context, Error, Result},
    model::{
        base::{
            ids::{CommitId, JobId},
            record,
            time::Period,
        },
        terms::{
            policy::WorkspacePolicy,
            remote::{DEFAULT_RETRIES, JobRunner, JobsPolicy},
        },
    },
    remote::{
        Watch, artifacts,
        location::{Location, retrying},
    },
    sys::{clock, files, lock::Lock, redact::Redactor},
};

const DEFAULT_TIMEOUT: Period = Period::minutes(600);
const DEFAULT_CHECKPOINT_INTERVAL: Period = Period::minutes(1);

/// A wait looks often at first, and then at a rate that a host and a cluster can bear.
const SHORTEST_POLL: Duration = Duration::from_millis(200);
const LONGEST_POLL: Duration = Duration::from_secs(15);
/// A wait goes on for this long while a host or a cluster does not answer.
const LONGEST_OUTAGE: Duration = Duration::from_mins(15);

/// Submits, follows and cancels jobs.
pub struct JobClient<'a> {
    pub queue: Queue<'a>,
    pub policy: &'a JobsPolicy,
    pub watch: Watch<'a>,
}

impl JobClient<'_> {
    pub fn cluster(&self, job: &RemoteJob) -> Result<Cluster<'_>> {
        Cluster::new(&self.queue, &job.spec)
    }

    /// Checks a request, fills in its defaults, and binds its inputs to their bytes.
    pub fn work(
        &self,
        request: JobRequest,
        commit: &CommitId,
        store: &Location,
        workspace: WorkspacePolicy,
    ) -> Result<Work> {
        request.check()?;
        Location::of_a_job(&store.to_string())?;
        let tree = self.queue.repo.tree_of(commit)?;
        for input in &request.inputs {
            let path = input.path();
            if !self.queue.repo.objects().is_free(&tree, &path)? {
                return Err(Error::usage(format!("an input cannot go to {path}, since the commit has a file there"))
                    .hint("give it another path"));
            }
        }

        let mut inputs = Vec::new();
        for input in &request.inputs {
            inputs.push(artifacts::pin(store, input, self.watch)?);
        }
        Ok(Work {
            tree,
            command: request.command,
            class: request.class.unwrap_or_default(),
            runner: self.policy.runner.unwrap_or_default(),
            resources: request.resources,
            store: store.to_string(),
            inputs,
            outputs: request.outputs,
            outputs_optional: request.outputs_optional,
            output_prefix: request.output_prefix.unwrap_or_else(|| "jobs".parse().expect("a plain word")),
            packing: request.packing,
            env: request.env,
            pass_env: request.pass_env,
            timeout: request.timeout.unwrap_or(DEFAULT_TIMEOUT),
            retries: request.retries.unwrap_or(DEFAULT_RETRIES),
            checkpoint_interval: request.checkpoint_interval.unwrap_or(DEFAULT_CHECKPOINT_INTERVAL),
            workspace,
            gate: None,
        })
    }

    /// Signs a job and puts it in the queue. Returns `None` if the id is taken.
    pub fn submit(&self, id: JobId, commit: &CommitId, work: Work) -> Result<Option<RemoteJob>> {
        let repo = self.queue.repo;
        let written_by_user = json!([work.command, work.env, work.gate]).to_string();
        if Redactor::new([]).known_in(&written_by_user).next().is_some() {
            return Err(Error::usage("the job holds the value of a secret variable, and would be stored in git")
                .hint("export the variable on the worker, and list its name in `pass_env`"));
        }
        let store = Location::of_a_job(&work.store)?;
        let spec = Signed::new(Spec { id, commit: commit.clone(), submitted_at: clock::now(), work }, repo.signer()?)?;
        if spec.bytes.len() > record::MAX_BYTES {
            return Err(Error::usage("the job is over the limit of 1 MiB").hint("commit what is long as a file"));
        }
        let cluster = self.prepare_cluster(&spec)?;

        // Google Drive makes two folders of one name when two writers both find it missing.
        let submit_lock = Lock::wait(&repo.lock_path("submit"))?;
        if self.queue.look_for(&spec.id)?.is_some() {
            return Ok(None);
        }
        let marker = store.at(&spec.marker());
        retrying(self.watch, || marker.write_record(&spec.bytes))?;
        let Some(mut job) = self.queue.add(spec)? else { return Ok(None) };
        drop(submit_lock);

        if let Some(cluster) = cluster {
            cluster.submit_if_needed(&mut job)?;
        }
        Ok(Some(job))
    }

    /// Checks that Slurm would take a job that is meant for it. Returns `None` for any other job.
    fn prepare_cluster(&self, spec: &Signed<Spec>) -> Result<Option<Cluster<'_>>> {
        if spec.work.runner != JobRunner::Slurm {
            return Ok(None);
        }
        let cluster = Cluster::new(&self.queue, spec)?;
        cluster.prepare(spec, self.policy)?;
        cluster.test_submission()?;
        Ok(Some(cluster))
    }

    /// Ends an expired lease, and submits a job again that Slurm has lost. Nobody else may be there to do so.
    /// Returns Slurm's reason, if the job is waiting in Slurm's queue.
    pub(super) fn recover(&self, job: &mut RemoteJob) -> Result<Option<String>> {
        self.queue.update(job, |job| {
            JobChange::of(job, "Expire", |state| state.expire(clock::now(), job.spec.work.retries))
        })?;
        if job.spec.work.runner != JobRunner::Slurm || job.state.has_ended() {
            return Ok(None);
        }
        self.cluster(job)?.submit_if_needed(job)
    }

    /// Explains why a queued job has not started. It changes nothing.
    pub fn obstacle(&self, job: &RemoteJob) -> Result<Option<String>> {
        if job.state.status != JobStatus::Queued {
            return Ok(None);
        }
        match job.spec.work.runner {
            JobRunner::Workers => Ok(obstacle(job, &self.queue.workers()?)),
            JobRunner::Slurm => Ok(Some(self.cluster(job)?.describe())),
        }
    }

    /// Follows a job to its end. Fails if it has no machine for `max_time_without_machine` at a stretch.
    pub fn wait(&self, job: &mut RemoteJob, max_time_without_machine: Option<Period>) -> Result<()> {
        let started = Instant::now();
        let mut last_answer = started;
        let mut last_on_a_machine = started;
        let mut shown_obstacle = None;
        while !job.state.has_ended() {
            self.watch.pause((started.elapsed() / 10).clamp(SHORTEST_POLL, LONGEST_POLL))?;
            let obstacle = match self.poll(job) {
                Ok(obstacle) => {
                    last_answer = Instant::now();
                    obstacle
                }
                Err(error) if error.cause == Cause::Unreachable && last_answer.elapsed() < LONGEST_OUTAGE => {
                    Some(error.message)
                }
                Err(error) => return Err(error),
            };

            let id = job.id();
            if let Some(Attempt { phase, worker, .. }) = job.state.holder() {
                last_on_a_machine = Instant::now();
                (self.watch.progress)(&format!("job {id} is {phase} on {worker}"));
            }
            if obstacle != shown_obstacle
                && let Some(reason) = &obstacle
            {
                (self.watch.notice)(&format!("job {id} waits: {reason}"));
                shown_obstacle = obstacle.clone();
            }

            if let Some(limit) = max_time_without_machine
                && !job.state.has_ended()
                && last_on_a_machine.elapsed() > limit.0
            {
                let reason = obstacle.unwrap_or("every worker is busy".into());
                return Err(Error::environment(format!("job {id} has had no machine for {limit}: {reason}"))
                    .hint("it stays in the queue, and running this again finds it"));
            }
        }
        Ok(())
    }

    /// Brings `job` up to date, and returns the reason why it waits, if it does.
    fn poll(&self, job: &mut RemoteJob) -> Result<Option<String>> {
        *job = self.queue.reload(job)?;
        match self.recover(job)? {
            Some(slurms_reason) => Ok(Some(slurms_reason)),
            None => self.obstacle(job),
        }
    }

    /// Cancels a job. Its worker stops at its next heartbeat.
    pub fn cancel(&self, job: &mut RemoteJob) -> Result<()> {
        let why = format!("cancelled by {}", self.queue.repo.record_author().name);
        self.queue.update(job, |job| JobChange::of(job, "Cancel", |state| state.end(JobStatus::Cancelled, &why)))?;
        match job.state.status {
            JobStatus::Cancelled if job.spec.work.runner == JobRunner::Slurm => self.cluster(job)?.cancel(),
            JobStatus::Cancelled => Ok(()),
            status => {
                Err(Error::usage(format!("job {} has already {status}", job.id())).hint("there is nothing to cancel"))
            }
        }
    }

    /// Brings a job's outputs below `directory`.
    pub fn fetch(&self, job: &RemoteJob, store: &Location, directory: &Path, force: bool) -> Result<()> {
        let Some(report) = &job.report else {
            let next = if job.state.has_ended() { "logs" } else { "status --wait" };
            return Err(Error::usage(format!("job {} has published no result: it is {}", job.id(), job.state.status))
                .hint(format!("run `git autopilot job {next} {}`", job.id())));
        };
        for output in &report.outputs {
            artifacts::get(store, output, directory, force, self.watch)?;
        }
        Ok(())
    }

    /// Returns an attempt's whole log, if the attempt got as far as storing one.
    pub fn log(&self, attempt: &Attempt, store: &Location) -> Result<Option<Vec<u8>>> {
        let Some(log) = &attempt.log else { return Ok(None) };
        let scratch = files::scratch()?;
        artifacts::get(store, log, scratch.path(), false, self.watch)?;
        let bytes = std::fs::read(scratch.path().join(&*log.path)).context("cannot read a log")?;
        Ok(Some(bytes))
    }
}
