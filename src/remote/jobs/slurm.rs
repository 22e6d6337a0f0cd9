//! Slurm schedules, and the batch job is a worker for one job. So leases and checkpoints work as anywhere else.

use std::{env, fs, path::PathBuf};

use super::{
    JobChange, Queue, RemoteJob, Signed,
    spec::{Spec, Work},
    state::{JobStatus, State},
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

/// Time for staging and uploading, on top of the command's own.
const SPARE_MINUTES: u64 = 15;

/// The states from which a batch job does not come back.
const FINAL_STATES: [&str; 9] =
    ["BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"];

/// Holds the command that submits the job. It is kept on this machine, so that nothing in a queue can shape it.
const SBATCH_COMMAND_FILE: &str = "sbatch.json";

/// Submits, watches and cancels the batch jobs of one job.
pub struct Cluster<'a> {
    queue: &'a Queue<'a>,
    /// Its batch jobs are found by this name, so a crash just after `sbatch` loses none.
    name: String,
    directory: PathBuf,
}

/// One line of `squeue`.
struct BatchJob {
    id: u64,
    state: String,
    reason: String,
}

/// Returns the id of the batch job that this process runs in.
pub fn own_batch() -> Option<String> {
    env::var("SLURM_JOB_ID").ok()
}

/// Puts the batch job that this process runs in back in Slurm's queue.
pub fn requeue_self() -> Result<()> {
    if let Some(id) = own_batch() {
        run_slurm_command(&["scontrol", "requeue", &id])?;
    }
    Ok(())
}

/// Runs one of Slurm's commands, and returns what it printed.
fn run_slurm_command<S: ToString>(argv: &[S]) -> Result<String> {
    let argv: Vec<String> = argv.iter().map(S::to_string).collect();
    let finished = process::query(&argv, &without_personal_defaults()).map_err(Error::while_reaching_out)?;
    if !finished.ending.is_success() {
        let message = format!("{} failed ({}) {}", argv[0], finished.ending, clip(&one_line(&finished.tail), 600));
        return Err(Error::new(Cause::Unreachable, message)
            .hint("run this where Slurm's commands work, and check `sbatch` and `sbatch_for` under [jobs]"));
    }
    Ok(finished.tail)
}

/// Removes the variables that hold a person's defaults for Slurm. They could hide our job, ask about it or wait for it.
fn without_personal_defaults() -> Environment {
    env::vars_os()
        .filter_map(|(name, _)| name.into_string().ok())
        .filter(|name| name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_") || name == "SBATCH_WAIT")
        .map(|name| (name, None))
        .collect()
}

/// Returns the options of `sbatch` that ask for a job's time and resources.
fn resource_options(work: &Work) -> Vec<String> {
    let mut needs = work.resources;
    match work.class {
        Class::HighRam => needs.memory = needs.memory.max(Class::HIGH_RAM),
        Class::Gpu => needs.gpus = needs.gpus.max(1),
        Class::Cpu | Class::Tpu => {}
    }
    // A gate that fails is run once more.
    let runs = if work.gate.is_some() { 2 } else { 1 };
    let minutes = work.timeout.0.as_secs().div_ceil(60) * runs + SPARE_MINUTES;

    let mut options = vec![format!("--time={minutes}")];
    if needs.cpus > 0 {
        options.push(format!("--cpus-per-task={}", needs.cpus));
    }
    if needs.memory.0 > 0 {
        options.push(format!("--mem={}M", mebibytes(needs.memory)));
    }
    if needs.disk.0 > 0 {
        options.push(format!("--tmp={}M", mebibytes(needs.disk)));
    }
    if needs.gpus > 0 {
        options.push(format!("--gres=gpu:{}", needs.gpus));
    }
    options
}

fn mebibytes(size: Size) -> u64 {
    size.0.div_ceil(1 << 20)
}

impl<'a> Cluster<'a> {
    pub fn new(queue: &'a Queue<'a>, spec: &Signed<Spec>) -> Result<Self> {
        let name = format!("{}-{}", spec.id, short(&spec.digest()));
        let directory = queue.repo.state_dir()?.join("slurm").join(&name);
        Ok(Self { queue, name, directory })
    }

    /// Saves the `sbatch` command, which makes this machine the one that submits the job.
    pub fn prepare(&self, spec: &Signed<Spec>, policy: &JobsPolicy) -> Result<()> {
        let worker_command = command_line(&self.worker_argv(spec)?);

        // The signal comes before the time limit. The worker then saves a checkpoint, and requeues itself.
        let mut argv =
            ["sbatch", "--nodes=1", "--ntasks=1", "--requeue", "--signal=B:USR1@60"].map(String::from).to_vec();
        argv.extend(resource_options(&spec.work));

        // A later option overrides an earlier one. So the user can change those above, but not those below.
        if let Some(options) = &policy.sbatch {
            argv.extend_from_slice(options);
        }
        if let Some(options_by_class) = &policy.sbatch_for
            && let Some(options) = options_by_class.get(&spec.work.class)
        {
            argv.extend_from_slice(options);
        }

        argv.extend([
            "--parsable".into(),
            format!("--job-name={}", self.name),
            format!("--chdir={}", self.directory.display()),
            "--output=%j.log".into(),
            "--open-mode=append".into(),
            format!("--wrap=exec {worker_command} --work-dir \"${{TMPDIR:-/tmp}}\""),
        ]);
        files::write(&self.directory.join(SBATCH_COMMAND_FILE), serde_json::json!(argv).to_string())
    }

    /// Returns the command of a worker that runs exactly this spec and no other.
    fn worker_argv(&self, spec: &Signed<Spec>) -> Result<Vec<String>> {
        let program = files::this_program()?.display().to_string();
        let directory = self.queue.repo.checkout_or_git_dir().display().to_string();
        let digest = spec.digest();
        let class = spec.work.class.to_string();

        // After an upgrade, Linux marks the old path as deleted.
        let mut argv = vec![program.trim_end_matches(" (deleted)"), "-C", &directory];
        argv.extend(["worker", "run", "--name", "slurm", "--repository", &self.queue.address.0]);
        argv.extend(["--job", &spec.id, "--spec", &digest, "--class", &class]);
        Ok(argv.into_iter().map(String::from).collect())
    }

    /// Returns the command that `prepare` saved, or `None` if another machine submits the job.
    fn sbatch_command(&self) -> Option<Vec<String>> {
        let bytes = fs::read(self.directory.join(SBATCH_COMMAND_FILE)).ok()?;
        serde_json::from_slice(&bytes).ok()
    }

    /// Has Slurm refuse what it cannot give, before there is a job to clean up.
    pub fn test_submission(&self) -> Result<()> {
        let mut argv = self.sbatch_command().unwrap_or_default();
        argv.push("--test-only".into());
        if let Err(error) = run_slurm_command(&argv) {
            _ = files::remove(&self.directory);
            return Err(error);
        }
        Ok(())
    }

    fn latest_batch(&self) -> Result<Option<BatchJob>> {
        let name_option = format!("--name={}", self.name);
        let argv = ["squeue", "--noheader", "--me", "--all", "--states=all", "--format=%A|%T|%r", &name_option];
        let listing = run_slurm_command(&argv)?;
        Ok(listing.lines().filter_map(BatchJob::parse).max_by_key(|batch| batch.id))
    }

    /// Says where the job stands in Slurm.
    pub fn describe(&self) -> String {
        if self.sbatch_command().is_none() {
            return "it went to Slurm from another machine".into();
        }
        match self.latest_batch() {
            Ok(Some(batch)) if !batch.has_ended() => batch.to_string(),
            Ok(_) => "it is no longer in Slurm's queue; `git autopilot job watchdog` submits it again".into(),
            Err(error) => error.message,
        }
    }

    pub fn cancel(&self) -> Result<()> {
        let Some(_lock) = self.lock_if_submitter()? else { return Ok(()) };
        if let Some(batch) = self.latest_batch()?
            && !batch.has_ended()
        {
            run_slurm_command(&["scancel", &batch.id.to_string()])?;
        }
        Ok(())
    }

    /// Waits for the job's lock. Returns `None` unless this machine is the one that submits the job.
    fn lock_if_submitter(&self) -> Result<Option<Lock>> {
        if self.sbatch_command().is_none() {
            return Ok(None);
        }
        Ok(Some(Lock::wait(&self.directory.join("lock"))?))
    }

    /// Submits the job unless Slurm has it or it has ended. Returns Slurm's reason, if the job is waiting there.
    pub fn submit_if_needed(&self, job: &mut RemoteJob) -> Result<Option<String>> {
        let Some(_lock) = self.lock_if_submitter()? else { return Ok(None) };
        let latest = self.latest_batch()?;
        // A worker publishes before its batch job ends, so the job is read second.
        *job = self.queue.reload(job)?;
        if let Some(batch) = &latest {
            self.record_batch(job, batch.id)?;
            if !batch.has_ended() {
                let is_waiting = job.state.status == JobStatus::Queued;
                return Ok(if is_waiting { Some(batch.to_string()) } else { None });
            }
        }

        let retries = job.spec.work.retries;
        self.queue.update(job, |job| {
            JobChange::of(job, "Hear from Slurm", |state| self.apply_end_of_batch(state, latest.as_ref(), retries))
        })?;
        if !job.state.has_ended() {
            let batch_id = self.submit_batch()?;
            self.record_batch(job, batch_id)?;
        }
        Ok(None)
    }

    /// Cancels, requeues or fails a job that has no live batch job. `ended_batch` is its last one, if Slurm knows any.
    fn apply_end_of_batch(&self, state: &mut State, ended_batch: Option<&BatchJob>, retries: u32) {
        let reason = match ended_batch {
            Some(batch) => batch.to_string(),
            None => "Slurm no longer has the job".to_owned(),
        };
        if ended_batch.is_some_and(|batch| batch.state == "CANCELLED") {
            state.end(JobStatus::Cancelled, &reason);
        }
        state.interrupt(&reason, retries);

        // A batch job can end before its worker claims the job, so submissions are counted as well as attempts.
        if state.slurm_jobs.len() > retries as usize
            && let Some(&last_batch_id) = state.slurm_jobs.last()
        {
            let submissions = count(state.slurm_jobs.len(), "submission");
            let mut detail = format!("{reason}, and the retry limit is spent after {submissions}");
            if let Some(line) = self.last_log_line(last_batch_id) {
                detail += &format!(" ({line})");
            }
            state.end(JobStatus::Failed, &detail);
        }
    }

    /// Runs `sbatch`, and returns the id of the new batch job.
    fn submit_batch(&self) -> Result<u64> {
        let answer = run_slurm_command(&self.sbatch_command().unwrap_or_default())?;
        // With `--parsable`, the line is `ID` or `ID;CLUSTER`.
        let id = answer.lines().rev().find_map(|line| line.trim().split(';').next()?.parse().ok());
        id.ok_or_else(|| Error::new(Cause::Unreachable, format!("sbatch gave no job id: {answer}")))
    }

    fn record_batch(&self, job: &mut RemoteJob, batch_id: u64) -> Result<()> {
        self.queue.update(job, |job| {
            JobChange::of(job, "Submit to Slurm", |state| {
                if !state.slurm_jobs.contains(&batch_id) {
                    state.slurm_jobs.push(batch_id);
                }
            })
        })?;
        Ok(())
    }

    /// Returns the last message in Slurm's own log. A worker that could not start says why only there.
    fn last_log_line(&self, batch_id: u64) -> Option<String> {
        let log = fs::read(self.directory.join(format!("{batch_id}.log"))).ok()?;
        let text = String::from_utf8_lossy(&log);
        let line = text.lines().rfind(|line| !line.trim().is_empty() && !line.starts_with("hint: "))?;
        Some(clip(&one_line(line), 400))
    }
}

impl BatchJob {
    /// Reads `ID|STATE|REASON`.
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.trim().splitn(3, '|');
        let id = fields.next()?.parse().ok()?;
        let state = fields.next()?.into();
        let reason = fields.next()?.into();
        Some(Self { id, state, reason })
    }

    fn has_ended(&self) -> bool {
        FINAL_STATES.contains(&self.state.as_str())
    }
}

impl std::fmt::Display for BatchJob {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Slurm job {} is {}", self.id, self.state)?;
        if self.reason != "None" {
            write!(f, " ({})", self.reason)?;
        }
        Ok(())
    }
}
