//! Slurm schedules, and the batch job is a worker for one job. So leases and checkpoints work as anywhere else.

use std::{env, fs, path::PathBuf};

use super::{
    Queue, RemoteJob, Signed, Step,
    spec::{Spec, Work},
    state::JobStatus,
};
use crate::{
    error::{Cause, Error, Result},
    model::{
        base::{
            ids::short,
            text::{clip, count, one_line},
        },
        terms::{
            gate::command_line,
            remote::{Class, JobsPolicy, Size},
        },
    },
    sys::{
        files,
        lock::Lock,
        process::{self, Environment},
    },
};

/// For staging and uploading, on top of the command's own time.
const SPARE_MINUTES: u64 = 15;

/// The states from which a batch job does not come back.
const ENDED: &str = "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT";

/// The command that submits the job. It is kept on this machine, so that nothing in a queue can shape it.
const LAUNCH: &str = "sbatch.json";

/// One job's place in the cluster.
pub struct Cluster<'a> {
    queue: &'a Queue<'a>,
    /// Its batch jobs are found by this name, so a crash just after `sbatch` loses none.
    name: String,
    directory: PathBuf,
}

struct Batch {
    id: u64,
    state: String,
    reason: String,
}

/// The id of the batch job that this process is.
pub fn own_batch() -> Option<String> {
    env::var("SLURM_JOB_ID").ok()
}

/// Puts the batch job that this process is back in Slurm's queue.
pub fn requeue_self() -> Result<()> {
    own_batch().map_or(Ok(()), |id| slurm(&["scontrol", "requeue", &id]).map(drop))
}

fn slurm<S: ToString>(argv: &[S]) -> Result<String> {
    let argv: Vec<String> = argv.iter().map(S::to_string).collect();
    // These are a person's defaults for looking at the queue, and they would hide our job or ask about it.
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let filters =
        names.filter(|name| name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_") || name == "SBATCH_WAIT");
    let finished = process::query(&argv, &filters.map(|name| (name, None)).collect::<Environment>())
        .map_err(Error::while_reaching_out)?;
    match finished.ending.is_success() {
        true => Ok(finished.tail),
        false => Err(Error::new(
            Cause::Unreachable,
            format!("{} failed ({}) {}", argv[0], finished.ending, clip(&one_line(&finished.tail), 600)),
        )
        .hint("run this where Slurm's commands work, and check `sbatch` and `sbatch_for` under [jobs]")),
    }
}

/// What a job asks of Slurm. An option of the user's comes later, and so overrides.
fn resources(work: &Work) -> Vec<String> {
    let needs = work.resources;
    let memory = if work.class == Class::HighRam { needs.memory.max(Class::HIGH_RAM) } else { needs.memory };
    let gpus = needs.gpus.max((work.class == Class::Gpu).into());
    // A gate that fails is run once more.
    let runs = if work.gate.is_some() { 2 } else { 1 };
    let minutes = work.timeout.0.as_secs().div_ceil(60) * runs + SPARE_MINUTES;
    let mebibytes = |size: Size| size.0.div_ceil(1 << 20);
    let amounts = [
        ("--time=", minutes, ""),
        ("--cpus-per-task=", needs.cpus.into(), ""),
        ("--mem=", mebibytes(memory), "M"),
        ("--tmp=", mebibytes(needs.disk), "M"),
        ("--gres=gpu:", gpus.into(), ""),
    ];
    amounts
        .iter()
        .filter(|(_, amount, _)| *amount > 0)
        .map(|(option, amount, unit)| format!("{option}{amount}{unit}"))
        .collect()
}

impl<'a> Cluster<'a> {
    pub fn new(queue: &'a Queue<'a>, spec: &Signed<Spec>) -> Result<Self> {
        let name = format!("{}-{}", spec.id, short(&spec.digest()));
        Ok(Self { queue, directory: queue.repo.state_dir()?.join("slurm").join(&name), name })
    }

    /// Makes this machine the one that submits the job. The worker is told to run this very spec and no other.
    pub fn prepare(&self, spec: &Signed<Spec>, policy: &JobsPolicy) -> Result<()> {
        let (repo, class) = (self.queue.repo, spec.work.class);
        let program = files::this_program()?;
        let (program, top) =
            (program.display().to_string(), repo.checkout().unwrap_or(&repo.git_dir).display().to_string());
        let worker = [program.trim_end_matches(" (deleted)"), "-C", &top, "worker", "run", "--name", "slurm"];
        let job = [
            "--repository",
            &self.queue.address.0,
            "--job",
            &spec.id,
            "--spec",
            &spec.digest(),
            "--class",
            &class.to_string(),
        ];
        let worker: Vec<String> = worker.iter().chain(&job).map(|word| (*word).to_owned()).collect();
        // The signal comes before the time limit. The worker then saves a checkpoint, and requeues itself.
        let usual = ["sbatch", "--nodes=1", "--ntasks=1", "--requeue", "--signal=B:USR1@60"].map(String::from).into();
        let of_class = policy.sbatch_for.as_ref().and_then(|options| options.get(&class));
        let users = policy.sbatch.iter().chain(of_class).flatten().cloned().collect();
        let ours = vec![
            "--parsable".into(),
            format!("--job-name={}", self.name),
            format!("--chdir={}", self.directory.display()),
            "--output=%j.log".into(),
            "--open-mode=append".into(),
            format!("--wrap=exec {} --work-dir \"${{TMPDIR:-/tmp}}\"", command_line(&worker)),
        ];
        let argv = [usual, resources(&spec.work), users, ours].concat();
        files::write(&self.directory.join(LAUNCH), serde_json::json!(argv).to_string())
    }

    fn launch(&self) -> Option<Vec<String>> {
        serde_json::from_slice(&fs::read(self.directory.join(LAUNCH)).ok()?).ok()
    }

    /// Has Slurm refuse what it cannot give before there is a job to clean up.
    pub fn rehearse(&self) -> Result<()> {
        let argv = [self.launch().unwrap_or_default(), vec!["--test-only".into()]].concat();
        slurm(&argv).map(drop).inspect_err(|_| _ = files::remove(&self.directory))
    }

    fn latest(&self) -> Result<Option<Batch>> {
        let name = format!("--name={}", self.name);
        let listing = slurm(&["squeue", "--noheader", "--me", "--all", "--states=all", "--format=%A|%T|%r", &name])?;
        let batch = |line: &str| {
            let mut fields = line.trim().splitn(3, '|');
            Some(Batch {
                id: fields.next()?.parse().ok()?,
                state: fields.next()?.into(),
                reason: fields.next()?.into(),
            })
        };
        Ok(listing.lines().filter_map(batch).max_by_key(|batch| batch.id))
    }

    pub fn describe(&self) -> String {
        match self.launch().map(|_| self.latest()) {
            None => "it went to Slurm from another machine".into(),
            Some(Ok(Some(batch))) if !batch.has_ended() => batch.to_string(),
            Some(Ok(_)) => "it is no longer in Slurm's queue; `git autopilot job watchdog` submits it again".into(),
            Some(Err(error)) => error.message,
        }
    }

    pub fn cancel(&self) -> Result<()> {
        let Some(_turn) = self.take_turn()? else { return Ok(()) };
        let live = self.latest()?.filter(|batch| !batch.has_ended());
        live.map_or(Ok(()), |batch| slurm(&["scancel", &batch.id.to_string()]).map(drop))
    }

    /// Nothing, unless this machine is the one that submits the job.
    fn take_turn(&self) -> Result<Option<Lock>> {
        self.launch().map(|_| Lock::wait(&self.directory.join("lock"))).transpose()
    }

    /// Submits the job unless Slurm has it. Gives Slurm's word on one that has to wait.
    pub fn tend(&self, job: &mut RemoteJob) -> Result<Option<String>> {
        let Some(_turn) = self.take_turn()? else { return Ok(None) };
        let (latest, retries) = (self.latest()?, job.spec.work.retries);
        // A worker publishes before its batch job ends, so the job is read second.
        *job = self.queue.again(job)?;
        if let Some(batch) = &latest {
            self.note(job, batch.id)?;
            if !batch.has_ended() {
                return Ok((job.state.status == JobStatus::Queued).then(|| batch.to_string()));
            }
        }
        let why = latest.as_ref().map_or("Slurm no longer has the job".into(), Batch::to_string);
        let settle = |job: &RemoteJob| {
            Step::of(job, "Hear from Slurm", |state| {
                if latest.as_ref().is_some_and(|batch| batch.state == "CANCELLED") {
                    state.end(JobStatus::Cancelled, &why);
                }
                state.interrupt(&why, retries);
                if let Some(last) = state.slurm_jobs.get(retries as usize..).and_then(<[u64]>::last) {
                    let tries = count(state.slurm_jobs.len(), "submission");
                    let detail = format!("{why}, and the retry limit is spent after {tries}{}", self.last_words(*last));
                    state.end(JobStatus::Failed, &detail);
                }
            })
        };
        self.queue.update(job, settle)?;
        if !job.state.has_ended() {
            let answer = slurm(&self.launch().unwrap_or_default())?;
            let id = answer.lines().rev().find_map(|line| line.trim().split(';').next()?.parse().ok());
            self.note(
                job,
                id.ok_or_else(|| Error::new(Cause::Unreachable, format!("sbatch gave no job id: {answer}")))?,
            )?;
        }
        Ok(None)
    }

    fn note(&self, job: &mut RemoteJob, batch: u64) -> Result<()> {
        let is_new = |job: &RemoteJob| !job.state.slurm_jobs.contains(&batch);
        let add = |job: &RemoteJob| {
            Step::of(job, "Submit to Slurm", |state| state.slurm_jobs.extend(is_new(job).then_some(batch)))
        };
        self.queue.update(job, add).map(drop)
    }

    /// A worker that could not start says why only in Slurm's own log.
    fn last_words(&self, batch: u64) -> String {
        let log = fs::read(self.directory.join(format!("{batch}.log"))).unwrap_or_default();
        let text = String::from_utf8_lossy(&log);
        let line = text.lines().rfind(|line| !line.trim().is_empty() && !line.starts_with("hint: "));
        line.map(|line| format!(" ({})", clip(&one_line(line), 400))).unwrap_or_default()
    }
}

impl Batch {
    fn has_ended(&self) -> bool {
        ENDED.split(' ').any(|state| state == self.state)
    }
}

impl std::fmt::Display for Batch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Slurm job {} is {}", self.id, self.state)?;
        if self.reason == "None" { Ok(()) } else { write!(f, " ({})", self.reason) }
    }
}
