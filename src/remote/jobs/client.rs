//! The submitter's side: sending a job, following it, and ending it.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::{
    Queue, RemoteJob, Signed, Step,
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
            ids::{CommitId, JobId, WorkerId},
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
/// How long a wait outlasts a host or a cluster that does not answer.
const OUTAGE: Duration = Duration::from_mins(15);

pub struct JobClient<'a> {
    pub queue: Queue<'a>,
    pub policy: &'a JobsPolicy,
    pub watch: Watch<'a>,
}

/// What one round of the watchdog did.
#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Rounds")]
pub struct WatchdogRound {
    pub requeued: Vec<JobId>,
    /// Those that it failed or cancelled.
    pub ended: Vec<JobId>,
    pub resubmitted: Vec<JobId>,
    pub forgotten_workers: Vec<WorkerId>,
    /// How many jobs are still queued or running.
    pub open: usize,
    pub problems: Vec<String>,
}

impl WatchdogRound {
    /// What is open, and what is wrong, is as the later round found it.
    pub fn add(&mut self, later: Self) {
        self.requeued.extend(later.requeued);
        self.ended.extend(later.ended);
        self.resubmitted.extend(later.resubmitted);
        self.forgotten_workers.extend(later.forgotten_workers);
        (self.open, self.problems) = (later.open, later.problems);
    }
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
        let (repo, tree) = (self.queue.repo, self.queue.repo.tree_of(commit)?);
        let is_tracked = |path: &str| !matches!(repo.objects().lookup(&tree, path), Ok(None));
        if let Some(path) = request.inputs.iter().map(|input| input.path()).find(|path| is_tracked(path)) {
            return Err(Error::usage(format!("an input cannot go to {path}, since the commit has a file there"))
                .hint("give it another path"));
        }
        Ok(Work {
            tree,
            command: request.command,
            class: request.class.unwrap_or_default(),
            runner: self.policy.runner.unwrap_or_default(),
            resources: request.resources,
            store: store.to_string(),
            inputs: request
                .inputs
                .iter()
                .map(|input| artifacts::pin(store, input, self.watch))
                .collect::<Result<_>>()?,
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

    /// Gives nothing if the id is taken.
    pub fn submit(&self, id: JobId, commit: &CommitId, work: Work) -> Result<Option<RemoteJob>> {
        let repo = self.queue.repo;
        if Redactor::new([]).known_in(&json!([work.command, work.env, work.gate]).to_string()).next().is_some() {
            return Err(Error::usage("the job holds the value of a secret variable, and would be stored in git")
                .hint("export the variable on the worker, and list its name in `pass_env`"));
        }
        let store = Location::of_a_job(&work.store)?;
        let spec = Signed::new(Spec { id, commit: commit.clone(), submitted_at: clock::now(), work }, repo.signer()?)?;
        if spec.bytes.len() > record::MAX_BYTES {
            return Err(Error::usage("the job is over the limit of 1 MiB").hint("commit what is long as a file"));
        }
        let cluster = (spec.work.runner == JobRunner::Slurm).then(|| Cluster::new(&self.queue, &spec)).transpose()?;
        if let Some(cluster) = &cluster {
            cluster.prepare(&spec, self.policy)?;
            cluster.rehearse()?;
        }
        // Google Drive makes two folders of one name when two writers both find it missing.
        let turn = Lock::wait(&repo.lock_path("submit"))?;
        if self.queue.look_for(&spec.id)?.is_some() {
            return Ok(None);
        }
        let marker = store.at(&spec.marker());
        retrying(self.watch, || marker.write_record(&spec.bytes))?;
        let Some(mut job) = self.queue.add(spec)? else { return Ok(None) };
        drop(turn);
        cluster.map(|cluster| cluster.tend(&mut job)).transpose()?;
        Ok(Some(job))
    }

    /// Does for a job what nobody else may be there to do. Gives what keeps it waiting, if that is Slurm.
    fn tend(&self, job: &mut RemoteJob) -> Result<Option<String>> {
        let expire =
            |job: &RemoteJob| Step::of(job, "Expire", |state| state.expire(clock::now(), job.spec.work.retries));
        self.queue.update(job, expire)?;
        if job.spec.work.runner == JobRunner::Slurm && !job.state.has_ended() {
            self.cluster(job)?.tend(job)
        } else {
            Ok(None)
        }
    }

    /// Why a queued job has not started. It changes nothing.
    pub fn obstacle(&self, job: &RemoteJob) -> Result<Option<String>> {
        match job.spec.work.runner {
            _ if job.state.status != JobStatus::Queued => Ok(None),
            JobRunner::Workers => Ok(obstacle(job, &self.queue.workers()?)),
            JobRunner::Slurm => Ok(Some(self.cluster(job)?.describe())),
        }
    }

    /// Follows a job to its end. `patience` bounds each stretch for which it has no machine.
    pub fn wait(&self, job: &mut RemoteJob, patience: Option<Period>) -> Result<()> {
        let (started, mut told) = (Instant::now(), None);
        let (mut answered, mut had_a_machine) = (started, started);
        while !job.state.has_ended() {
            self.watch.pause((started.elapsed() / 10).clamp(SHORTEST_POLL, LONGEST_POLL))?;
            let mut look = || {
                *job = self.queue.again(job)?;
                self.tend(job)?.map_or_else(|| self.obstacle(job), |in_slurm| Ok(Some(in_slurm)))
            };
            let obstacle = match look() {
                Err(error) if error.cause == Cause::Unreachable && answered.elapsed() < OUTAGE => Some(error.message),
                looked => looked.inspect(|_| answered = Instant::now())?,
            };
            let id = job.id();
            if let Some(Attempt { phase, worker, .. }) = job.state.holder() {
                had_a_machine = Instant::now();
                (self.watch.progress)(&format!("job {id} is {phase} on {worker}"));
            }
            if let Some(news) = obstacle.as_ref().filter(|_| obstacle != told) {
                (self.watch.notice)(&format!("job {id} waits: {news}"));
                told = obstacle.clone();
            }
            if let Some(limit) = patience.filter(|limit| !job.state.has_ended() && had_a_machine.elapsed() > limit.0) {
                let why = obstacle.unwrap_or("every worker is busy".into());
                return Err(Error::environment(format!("job {id} has had no machine for {limit}: {why}"))
                    .hint("it stays in the queue, and running this again finds it"));
            }
        }
        Ok(())
    }

    /// Its worker stops at its next heartbeat.
    pub fn cancel(&self, job: &mut RemoteJob) -> Result<()> {
        let why = format!("cancelled by {}", self.queue.repo.bookkeeper().name);
        self.queue.update(job, |job| Step::of(job, "Cancel", |state| state.end(JobStatus::Cancelled, &why)))?;
        match job.state.status {
            JobStatus::Cancelled if job.spec.work.runner == JobRunner::Slurm => self.cluster(job)?.cancel(),
            JobStatus::Cancelled => Ok(()),
            status => {
                Err(Error::usage(format!("job {} has already {status}", job.id())).hint("there is nothing to cancel"))
            }
        }
    }

    pub fn watchdog(&self) -> Result<WatchdogRound> {
        let board = self.queue.board()?;
        let mut rounds = WatchdogRound {
            problems: board.unreadable.iter().map(Error::to_string).collect(),
            ..WatchdogRound::default()
        };
        for mut job in board.jobs.into_iter().filter(|job| !job.state.has_ended()) {
            let before = job.state.clone();
            if let Err(error) = self.tend(&mut job) {
                rounds.problems.push(error.within(format!("job {}", job.id())).message);
            }
            let list = match job.state.status {
                JobStatus::Failed | JobStatus::Cancelled if job.report.is_none() => Some(&mut rounds.ended),
                _ if job.state.slurm_jobs.len() > before.slurm_jobs.len() => Some(&mut rounds.resubmitted),
                JobStatus::Queued if before.status == JobStatus::Running => Some(&mut rounds.requeued),
                _ => None,
            };
            list.into_iter().for_each(|list| list.push(job.id().clone()));
            rounds.open += usize::from(!job.state.has_ended());
        }
        rounds.forgotten_workers = self.queue.forget_expired_workers()?;
        Ok(rounds)
    }

    /// Brings a job's outputs below `directory`.
    pub fn fetch(&self, job: &RemoteJob, store: &Location, directory: &Path, force: bool) -> Result<()> {
        let Some(report) = &job.report else {
            let next = if job.state.has_ended() { "logs" } else { "status --wait" };
            return Err(Error::usage(format!("job {} has published no result: it is {}", job.id(), job.state.status))
                .hint(format!("run `git autopilot job {next} {}`", job.id())));
        };
        report.outputs.iter().try_for_each(|output| artifacts::get(store, output, directory, force, self.watch))
    }

    /// An attempt's whole log, if it came to storing one.
    pub fn log(&self, attempt: &Attempt, store: &Location) -> Result<Option<Vec<u8>>> {
        let Some(log) = &attempt.log else { return Ok(None) };
        let scratch = files::scratch()?;
        artifacts::get(store, log, scratch.path(), false, self.watch)?;
        std::fs::read(scratch.path().join(&*log.path)).map(Some).context("cannot read a log")
    }
}
