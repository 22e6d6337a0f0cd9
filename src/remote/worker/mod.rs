//! A worker: it says what it has, takes the jobs that it trusts and can run, and runs one at a time.

mod attempt;
mod checkpoints;
mod home;
mod lease;
mod machine;
mod outputs;
mod selection;
pub mod text;
mod trust;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard},
    thread,
    time::{Duration, Instant},
};

use attempt::AttemptOutcome;
pub use attempt::Attempted;
pub use home::records_repository;
use home::{Home, scratch_repository};
use lease::Lease;
use schemars::JsonSchema;
use selection::Found;
use serde::Serialize;
pub use trust::TrustedSubmitters;

use super::{
    Watch,
    jobs::{Address, Queue, registry::Registration, slurm, spec::Spec},
    location::Location,
    sleep_unless,
};
use crate::{
    error::{Cause, Error, Result},
    model::{
        base::{
            ids::{CommitId, JobId, WorkerId},
            text::join,
            time::{Period, Time},
        },
        terms::remote::{Class, Resources},
    },
    sys::{cancel::Cancel, clock, git::Repo, redact::Redactor, sign::Signer, threads::locked},
};

/// A cancelled job runs on for no longer than this.
const MAX_HEARTBEAT_INTERVAL: Duration = Duration::from_mins(1);
/// How long an idle worker outlasts a repository that does not answer.
const MAX_OUTAGE: Duration = Duration::from_hours(1);
const PRUNE_INTERVAL: Duration = Duration::from_hours(1);
/// How many declined jobs a registration lists.
const MAX_DECLINED: usize = 50;
const MAX_NAME_BYTES: usize = 50;

/// The settings that a worker is started with.
pub struct WorkerOptions {
    pub name: Option<WorkerId>,
    /// The classes of job to take. If it is empty, they are detected.
    pub classes: Vec<Class>,
    pub trust: TrustedSubmitters,
    /// The jobs' store as this machine reaches it, in place of the one that each job names.
    pub store: Option<Location>,
    pub work_dir: Option<PathBuf>,
    pub lease: Period,
    pub poll: Period,
    pub until: Until,
}

/// When a worker ends.
#[derive(PartialEq)]
pub enum Until {
    Stopped,
    /// It has run one job, or found none.
    Once,
    /// No job is left that it could run, even if that job's worker were to die.
    Drained,
    IdleFor(Period),
    /// This job, which is the only one that it takes, has had its attempt or has ended.
    Done(JobId),
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Shift")]
pub struct WorkerSummary {
    pub worker: WorkerId,
    pub classes: Vec<Class>,
    pub attempts: Vec<Attempted>,
    /// Why it left waiting jobs of its classes alone.
    pub declined: BTreeMap<JobId, String>,
}

struct Worker<'a> {
    id: WorkerId,
    classes: Vec<Class>,
    resources: Resources,
    options: &'a WorkerOptions,
    queue: &'a Queue<'a>,
    home: &'a Path,
    signer: Option<&'a Signer>,
    redactor: Redactor,
    declined: Mutex<BTreeMap<JobId, String>>,
    watch: Watch<'a>,
}

/// Runs a worker until it ends. `repo` is the repository that it was started in, which gives only the signing key.
pub fn run(address: Address, repo: Option<&Repo>, options: &WorkerOptions, watch: Watch) -> Result<WorkerSummary> {
    let home = Home::create(options.work_dir.as_deref())?;
    let records = records_repository(home.path(), &address, repo)?;
    let queue = Queue::new(&records, address);
    let resources = machine::resources(home.path());
    let classes = if options.classes.is_empty() { machine::classes(&resources) } else { options.classes.clone() };
    let worker = Worker {
        id: new_worker_id(options.name.as_ref(), classes[0])?,
        classes,
        resources,
        options,
        queue: &queue,
        home: home.path(),
        signer: usable_signer(repo.unwrap_or(&records), watch)?,
        redactor: Redactor::new([]),
        declined: Mutex::default(),
        watch,
    };

    let registered = queue.register(&worker.id, None, Some(&worker.registration()))?;
    (watch.notice)(&format!("worker {} takes {} jobs from {}", worker.id, join(&worker.classes), queue.address));
    _ = queue.forget_expired_workers();

    let near_time_limit = Cancel::default();
    if matches!(options.until, Until::Done(_)) {
        // Slurm sends this signal shortly before a batch job's time is up.
        watch.cancel.set_on(signal_hook::consts::SIGUSR1)?;
        near_time_limit.set_on(signal_hook::consts::SIGUSR1)?;
    }
    let done = Cancel::default();
    let attempts = thread::scope(|scope| {
        scope.spawn(|| worker.stay_registered(registered, &done));
        let _done = done.on_drop();
        worker.take_jobs()
    })?;

    let declined = worker.declined().clone();
    let summary = WorkerSummary { worker: worker.id, classes: worker.classes, attempts, declined };
    if let Until::Done(job) = &options.until
        && near_time_limit.is_set()
        && !queue.job(job)?.state.has_ended()
    {
        // Slurm ends this process as it requeues the job.
        drop(home);
        slurm::requeue_self()?;
    }
    Ok(summary)
}

fn new_worker_id(given_name: Option<&WorkerId>, first_class: Class) -> Result<WorkerId> {
    let name = match given_name {
        Some(name) => name[..name.len().min(MAX_NAME_BYTES)].to_owned(),
        None => first_class.to_string(),
    };
    format!("{name}-{:08x}", clock::random() as u32).parse().map_err(Error::usage)
}

/// Returns the repository's signer if it works. On a cluster's node the key's agent is often out of reach, and that
/// must not come to light after hours of work.
fn usable_signer<'r>(repo: &'r Repo, watch: Watch) -> Result<Option<&'r Signer>> {
    let Some(signer) = repo.signer()? else { return Ok(None) };
    if let Err(error) = signer.fingerprint() {
        (watch.notice)(&format!("its results will not be signed: {error}"));
        return Ok(None);
    }
    Ok(Some(signer))
}

impl Worker<'_> {
    fn heartbeat_interval(&self) -> Duration {
        (self.options.lease.0 / 4).min(MAX_HEARTBEAT_INTERVAL)
    }

    fn expiry(&self) -> Time {
        clock::now().after(self.options.lease.0)
    }

    fn declined(&self) -> MutexGuard<'_, BTreeMap<JobId, String>> {
        locked(&self.declined)
    }

    fn store_of(&self, spec: &Spec) -> Result<Location> {
        match &self.options.store {
            Some(store) => Ok(store.clone()),
            None => Location::of_a_job(&spec.work.store),
        }
    }

    fn resources(&self) -> Resources {
        Resources { disk: machine::free_disk(self.home), ..self.resources }
    }

    fn registration(&self) -> Registration {
        let declined = self.declined().clone().into_iter().take(MAX_DECLINED).collect();
        Registration {
            id: self.id.clone(),
            classes: self.classes.clone(),
            resources: self.resources(),
            expires_at: self.expiry(),
            declined,
        }
    }

    /// Renews the registration until `done` is set, and then removes it.
    /// A registration only informs people, so a failure here stops no work.
    fn stay_registered(&self, mut last_tip: Option<CommitId>, done: &Cancel) {
        let mut reported = BTreeMap::new();
        loop {
            sleep_unless(self.options.lease.0 / 3, || done.is_set() || !reported.keys().eq(self.declined().keys()));
            if done.is_set() {
                break;
            }
            reported = self.declined().clone();
            if let Ok(tip) = self.queue.register(&self.id, last_tip.as_ref(), Some(&self.registration())) {
                last_tip = tip;
            }
        }
        _ = self.queue.register(&self.id, last_tip.as_ref(), None);
    }

    fn take_jobs(&self) -> Result<Vec<Attempted>> {
        let until = &self.options.until;
        let mut attempts = Vec::new();
        let mut last_answer = Instant::now();
        let mut last_work = Instant::now();
        let mut last_prune = Instant::now();
        while !self.watch.cancel.is_set() {
            if last_prune.elapsed() > PRUNE_INTERVAL {
                _ = self.queue.repo.git(["prune", "--expire=2.hours.ago"]).run();
                last_prune = Instant::now();
            }

            let found = self.find_work_despite_outage(&mut last_answer)?;
            let Found::Lease(lease) = &found else {
                let is_finished = match until {
                    Until::Stopped => false,
                    Until::Once => true,
                    Until::Drained | Until::Done(_) => matches!(found, Found::Nothing),
                    Until::IdleFor(limit) => last_work.elapsed() >= limit.0,
                };
                if is_finished {
                    break;
                }
                _ = self.watch.pause(self.options.poll.0);
                continue;
            };

            let attempted = self.attempt(lease)?;
            let gave_the_job_back = attempted.outcome == AttemptOutcome::Released;
            attempts.push(attempted);
            last_answer = Instant::now();
            last_work = Instant::now();
            if matches!(until, Until::Once | Until::Done(_)) {
                break;
            }
            if gave_the_job_back {
                // Another machine should get the next try.
                _ = self.watch.pause(self.options.poll.0 * 2);
            }
        }
        Ok(attempts)
    }

    /// Looks for a job. A repository that does not answer counts as having none yet, until `MAX_OUTAGE` has passed.
    fn find_work_despite_outage(&self, last_answer: &mut Instant) -> Result<Found<'_>> {
        let error = match self.find_work() {
            Ok(found) => {
                *last_answer = Instant::now();
                return Ok(found);
            }
            Err(error) => error,
        };
        let can_wait = self.options.until != Until::Once && last_answer.elapsed() < MAX_OUTAGE;
        if error.cause != Cause::Unreachable || !can_wait {
            return Err(error);
        }
        (self.watch.notice)(&format!("{error}; trying again"));
        Ok(Found::NothingYet)
    }

    fn attempt(&self, lease: &Lease) -> Result<Attempted> {
        let id = lease.job().id().clone();
        let mut announcement = format!("job {id}: attempt {} starts", lease.attempt.token);
        if let Some(sequence) = lease.attempt.resumed_from {
            announcement += &format!(", from checkpoint {sequence}");
        }
        (self.watch.notice)(&announcement);

        let attempted = attempt::run(self, lease)?;
        (self.watch.notice)(&format!("job {id}: {} ({})", attempted.outcome, attempted.detail));
        Ok(attempted)
    }
}
