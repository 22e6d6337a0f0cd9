//! A worker: it says what it has, takes the jobs that it trusts and can run, and runs one at a time.

mod attempt;
mod checkpoints;
mod home;
mod lease;
mod machine;
mod outputs;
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
use serde::Serialize;
pub use trust::TrustedSubmitters;

use super::{
    Watch,
    jobs::{Address, Queue, RemoteJob, registry::Registration, slurm, spec::Spec, state::JobStatus},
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
        terms::{
            gate::Gate,
            policy::WorkspacePolicy,
            remote::{Class, JobRunner, Resources, Size},
        },
    },
    sys::{cancel::Cancel, clock, git::Repo, redact::Redactor, sign::Signer, threads::locked},
    workspace::confinement,
};

/// A cancelled job runs on for no longer than this.
const LONGEST_BEAT: Duration = Duration::from_mins(1);
/// How long an idle worker outlasts a repository that does not answer.
const OUTAGE: Duration = Duration::from_hours(1);
const PRUNE_INTERVAL: Duration = Duration::from_hours(1);
const MAX_DECLINED: usize = 50;

pub struct Options {
    pub name: Option<WorkerId>,
    /// Empty for those that are detected.
    pub classes: Vec<Class>,
    pub trust: TrustedSubmitters,
    /// What this machine calls the jobs' store.
    pub store: Option<Location>,
    pub work_dir: Option<PathBuf>,
    pub lease: Period,
    pub poll: Period,
    pub until: Until,
}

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
    options: &'a Options,
    queue: &'a Queue<'a>,
    home: &'a Path,
    signer: Option<&'a Signer>,
    redactor: Redactor,
    declined: Mutex<BTreeMap<JobId, String>>,
    watch: Watch<'a>,
}

/// `repo` is the one that the worker was started in. It gives only the signing key.
pub fn run(address: Address, repo: Option<&Repo>, options: &Options, watch: Watch) -> Result<WorkerSummary> {
    let home = Home::create(options.work_dir.as_deref())?;
    let records = records_repository(home.path(), &address, repo)?;
    let (queue, resources) = (Queue::new(&records, address), machine::resources(home.path()));
    let classes = if options.classes.is_empty() { machine::classes(&resources) } else { options.classes.clone() };
    let name = options.name.as_ref().map_or(classes[0].to_string(), |name| name[..name.len().min(50)].to_owned());
    let id = format!("{name}-{:08x}", clock::random() as u32).parse().map_err(Error::usage)?;
    // On a cluster's node, the key's agent is often out of reach. That must not come to light after hours of work.
    let unsigned = |error: &Error| (watch.notice)(&format!("its results will not be signed: {error}"));
    let signer = repo.unwrap_or(&records).signer()?.filter(|signer| signer.fingerprint().inspect_err(unsigned).is_ok());
    let (redactor, declined) = (Redactor::new([]), Mutex::default());
    let worker =
        Worker { id, classes, resources, options, queue: &queue, home: home.path(), signer, redactor, declined, watch };

    let registered = queue.register(&worker.id, None, Some(&worker.registration()))?;
    (watch.notice)(&format!("worker {} takes {} jobs from {}", worker.id, join(&worker.classes), queue.address));
    _ = queue.forget_expired_workers();
    let (done, near_time_limit) = (Cancel::default(), Cancel::default());
    if matches!(options.until, Until::Done(_)) {
        [watch.cancel, &near_time_limit].iter().try_for_each(|cancel| cancel.set_on(signal_hook::consts::SIGUSR1))?;
    }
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

impl Worker<'_> {
    fn beat(&self) -> Duration {
        (self.options.lease.0 / 4).min(LONGEST_BEAT)
    }

    fn expiry(&self) -> Time {
        clock::now().after(self.options.lease.0)
    }

    fn declined(&self) -> MutexGuard<'_, BTreeMap<JobId, String>> {
        locked(&self.declined)
    }

    fn store_of(&self, spec: &Spec) -> Result<Location> {
        self.options.store.clone().map_or_else(|| Location::of_a_job(&spec.work.store), Ok)
    }

    fn resources(&self) -> Resources {
        Resources { disk: machine::free_disk(self.home), ..self.resources }
    }

    fn registration(&self) -> Registration {
        let declined = self.declined().clone().into_iter().take(MAX_DECLINED).collect();
        let (id, classes) = (self.id.clone(), self.classes.clone());
        Registration { id, classes, resources: self.resources(), expires_at: self.expiry(), declined }
    }

    /// It only informs people, so a failure here stops no work.
    fn stay_registered(&self, mut last: Option<CommitId>, done: &Cancel) {
        let mut told = BTreeMap::new();
        loop {
            sleep_unless(self.options.lease.0 / 3, || done.is_set() || !told.keys().eq(self.declined().keys()));
            told = self.declined().clone();
            let registration = (!done.is_set()).then(|| self.registration());
            last = self.queue.register(&self.id, last.as_ref(), registration.as_ref()).unwrap_or(last);
            if registration.is_none() {
                return;
            }
        }
    }

    fn take_jobs(&self) -> Result<Vec<Attempted>> {
        let (mut attempts, until) = (Vec::new(), &self.options.until);
        let [mut answered, mut worked, mut pruned] = [Instant::now(); 3];
        while !self.watch.cancel.is_set() {
            if pruned.elapsed() > PRUNE_INTERVAL {
                _ = self.queue.repo.git(["prune", "--expire=2.hours.ago"]).run();
                pruned = Instant::now();
            }
            let found = match self.find_work() {
                Err(error)
                    if error.cause == Cause::Unreachable && *until != Until::Once && answered.elapsed() < OUTAGE =>
                {
                    (self.watch.notice)(&format!("{error}; trying again"));
                    Found::NothingYet
                }
                found => found.inspect(|_| answered = Instant::now())?,
            };
            match (found, until) {
                (Found::Lease(lease), _) => {
                    let attempted = self.attempt(&lease)?;
                    let gave_back = attempted.outcome == AttemptOutcome::Released;
                    attempts.push(attempted);
                    [answered, worked] = [Instant::now(); 2];
                    match until {
                        Until::Once | Until::Done(_) => break,
                        // Another machine should get the next try.
                        _ if gave_back => _ = self.watch.pause(self.options.poll.0 * 2),
                        _ => {}
                    }
                }
                (_, Until::Once) | (Found::Nothing, Until::Drained | Until::Done(_)) => break,
                (_, Until::IdleFor(limit)) if worked.elapsed() >= limit.0 => break,
                _ => _ = self.watch.pause(self.options.poll.0),
            }
        }
        Ok(attempts)
    }

    fn attempt(&self, lease: &Lease) -> Result<Attempted> {
        let (id, token) = (lease.job().id().clone(), lease.attempt.token);
        let from =
            lease.attempt.resumed_from.map(|sequence| format!(", from checkpoint {sequence}")).unwrap_or_default();
        (self.watch.notice)(&format!("job {id}: attempt {token} starts{from}"));
        let attempted = attempt::run(self, lease)?;
        (self.watch.notice)(&format!("job {id}: {} ({})", attempted.outcome, attempted.detail));
        Ok(attempted)
    }

    fn open_jobs(&self) -> Result<Vec<RemoteJob>> {
        let mut jobs = match &self.options.until {
            Until::Done(id) => vec![self.queue.job(id)?],
            _ => {
                self.queue.board()?.jobs.into_iter().filter(|job| job.spec.work.runner == JobRunner::Workers).collect()
            }
        };
        let rank = |job: &RemoteJob| self.classes.iter().position(|class| *class == job.spec.work.class);
        jobs.retain(|job| {
            !job.state.has_ended() && (rank(job).is_some() || matches!(self.options.until, Until::Done(_)))
        });
        jobs.sort_by_key(rank);
        Ok(jobs)
    }

    fn find_work(&self) -> Result<Found<'_>> {
        let is_free = |job: &RemoteJob| job.state.status == JobStatus::Queued || job.state.has_expired(clock::now());
        let (mut free, held): (Vec<RemoteJob>, Vec<RemoteJob>) = self.open_jobs()?.into_iter().partition(is_free);
        self.declined().retain(|id, _| free.iter().any(|job| job.id() == id));
        let mut has_lost = false;
        while !free.is_empty() && !self.watch.cancel.is_set() {
            // A lone worker takes the oldest. Many spread out over the oldest, so that few lose a race.
            let rivals = if has_lost { free.len() } else { held.len() };
            let job = free.remove(clock::random() as usize % free.len().min(rivals + 1));
            if let Some(why) = self.objection(&job).or_else(|| self.store_problem(&job.spec)) {
                if matches!(self.options.until, Until::Done(_)) {
                    return Err(Error::usage(format!("this worker cannot run job {}: {why}", job.id())));
                } else if self.declined().insert(job.id().clone(), why.clone()).is_none() {
                    (self.watch.notice)(&format!("job {} is left alone: {why}", job.id()));
                }
                continue;
            }
            self.declined().remove(job.id());
            match Lease::claim(self, job)? {
                Some(lease) => return Ok(Found::Lease(Box::new(lease))),
                None => has_lost = true,
            }
        }
        let may_come = has_lost || held.iter().any(|job| self.objection(job).is_none());
        Ok(if may_come { Found::NothingYet } else { Found::Nothing })
    }

    /// Trust comes first, so that nothing is done on an unknown job's word.
    fn objection(&self, job: &RemoteJob) -> Option<String> {
        let work = &job.spec.work;
        let staged = work.inputs.iter().chain(job.state.checkpoint.iter().flat_map(|checkpoint| &checkpoint.files));
        let staged = Size(staged.fold(0, |sum, file| file.size.saturating_add(sum)));
        let needed = Resources { disk: work.resources.disk.max(staged), ..work.resources };
        (self.options.trust.objection(&job.spec))
            .or_else(|| (!self.classes.contains(&work.class)).then(|| format!("it needs a {} machine", work.class)))
            .or_else(|| self.resources().shortfall(&needed))
            .or_else(|| Self::lack_of_sandbox(&work.workspace, work.gate.as_ref()))
    }

    fn lack_of_sandbox(workspace: &WorkspacePolicy, gate: Option<&Gate>) -> Option<String> {
        let can_cut_the_network = match confinement::available(workspace) {
            Ok(sandbox) => sandbox.is_some_and(|sandbox| sandbox.backend.can_cut_the_network()),
            Err(error) => return Some(error.message),
        };
        if gate.is_some_and(|gate| !gate.network) && !can_cut_the_network {
            return Some("it must run offline, which needs bubblewrap".into());
        }
        None
    }

    fn store_problem(&self, spec: &Spec) -> Option<String> {
        let check = || {
            let store = self.store_of(spec)?;
            if store.at(&spec.marker()).stamp()?.is_some() {
                return Ok(());
            }
            store.at(&spec.marker()).refuse_duplicate_names()?;
            Err(Error::usage(format!("{store} is not the job's store on this machine; give the worker --store")))
        };
        check().err().map(|error: Error| error.message)
    }
}

enum Found<'a> {
    Lease(Box<Lease<'a>>),
    /// A job that it could run is in another's hands.
    NothingYet,
    Nothing,
}
