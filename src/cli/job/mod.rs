mod submit;

use std::path::PathBuf;

use super::site::Site;
use crate::{
    error::{Error, Exit, Result},
    model::{
        base::{text::plain, time::Period},
        terms::remote::{JobRunner, JobsPolicy},
    },
    remote::{
        jobs::{
            self, Desk, Job, Queue, Rounds,
            registry::obstacle,
            state::JobStatus,
            text::{Fetched, JobLog, JobView, Jobs},
        },
        location::Location,
    },
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// The remote, URL or path that holds the jobs [default: `repository` under [jobs], else this one]
    #[arg(long, global = true, value_name = "REPO")]
    repository: Option<String>,
    /// A directory, or an rclone remote:path [default: the job's own, or for a new job as for `data`]
    #[arg(long, global = true, value_name = "STORE")]
    store: Option<String>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Queue a command, to run on a commit
    Submit(Box<submit::Args>),
    /// List the jobs, or show one
    Status {
        /// A job's id, or the start of it
        id: Option<String>,
        /// Follow it to its end, and exit with 1 unless it succeeded
        #[arg(long, requires = "id")]
        wait: bool,
    },
    /// Print a job's output, or the end of it while it runs
    Logs {
        id: String,
        /// [default: the last]
        #[arg(long, value_name = "N")]
        attempt: Option<u32>,
    },
    /// End a job
    Cancel { id: String },
    /// Download a job's outputs, and check their digests
    Fetch {
        id: String,
        /// [default: a directory with the job's id]
        dir: Option<PathBuf>,
        /// Replace files that have other content
        #[arg(long)]
        force: bool,
    },
    /// Take back expired leases, and submit again what Slurm has dropped
    Watchdog {
        /// Do it this often, until no job is open
        #[arg(long, value_name = "TIME")]
        every: Option<Period>,
    },
}

pub fn run(site: &Site, Args { action, repository, store }: Args) -> Result<Exit> {
    let (repo, mut policy): (_, JobsPolicy) = (site.repo()?, site.policy().clone());
    if matches!(&action, Action::Submit(args) if args.slurm) {
        policy.runner = Some(JobRunner::Slurm);
    }
    let store_of = |job: &Job| match &store {
        Some(given) => site.store(Some(given)),
        None => Location::of_a_job(&job.spec.work.store),
    };
    site.watching("job", |watch| {
        let desk = Desk { queue: Queue::new(repo, site.address(repository.as_deref())?), policy: &policy, watch };
        match action {
            Action::Submit(args) => {
                let wait = args.wait;
                show(site, &desk, submit::run(site, &desk, &site.store(store.as_deref())?, *args)?, wait)
            }
            Action::Status { id: Some(id), wait } => show(site, &desk, desk.queue.named(&id)?, wait),
            Action::Status { id: None, .. } => list(site, &desk),
            Action::Logs { id, attempt } => {
                let job = desk.queue.named(&id)?;
                logs(site, &desk, &job, attempt, &store_of(&job)?)
            }
            Action::Cancel { id } => {
                let mut job = desk.queue.named(&id)?;
                desk.cancel(&mut job)?;
                show(site, &desk, job, false)
            }
            Action::Fetch { id, dir, force } => {
                let job = desk.queue.named(&id)?;
                let directory = dir.unwrap_or_else(|| job.id().to_string().into());
                desk.fetch(&job, &store_of(&job)?, &directory, force)?;
                Ok(site.print(&Fetched::of(&job, &directory), Fetched::text))
            }
            Action::Watchdog { every } => watchdog(site, &desk, every),
        }
    })
}

fn show(site: &Site, desk: &Desk, mut job: Job, wait: bool) -> Result<Exit> {
    if wait {
        let goes_on = format!("job {0} goes on; `git autopilot job cancel {0}` ends it", job.id());
        desk.wait(&mut job, None)
            .map_err(|error| if error.kind == Exit::Interrupted { error.hint(goes_on) } else { error })?;
    }
    site.print(&JobView::of(&job, desk.obstacle(&job)?), JobView::text);
    Ok(Exit::verdict(!wait || job.state.status == JobStatus::Succeeded))
}

fn list(site: &Site, desk: &Desk) -> Result<Exit> {
    let (board, workers) = (desk.queue.board()?, desk.queue.workers()?);
    let view = |job: &Job| {
        let is_for_workers = job.state.status == JobStatus::Queued && job.spec.work.runner == JobRunner::Workers;
        Ok(JobView::of(job, if is_for_workers { obstacle(job, &workers) } else { desk.obstacle(job)? }))
    };
    let jobs = Jobs {
        repository: desk.queue.address.to_string(),
        jobs: board.jobs.iter().map(view).collect::<Result<_>>()?,
        unreadable: board.unreadable.iter().map(Error::to_string).collect(),
    };
    Ok(site.print(&jobs, Jobs::text))
}

fn logs(site: &Site, desk: &Desk, job: &Job, wanted: Option<u32>, store: &Location) -> Result<Exit> {
    let Some(attempt) = job.state.attempts.iter().rfind(|attempt| wanted.is_none_or(|token| token == attempt.token))
    else {
        let what = wanted.map_or("has not started".into(), |token| format!("has no attempt {token}"));
        return Err(Error::usage(format!("job {} {what}", job.id()))
            .hint(format!("run `git autopilot job status {}`", job.id())));
    };
    let whole = desk.log(attempt, store)?.map(|bytes| plain(&bytes));
    if whole.is_none() {
        (desk.watch.notice)("this is the end of its output, as of its last heartbeat");
    }
    let log = JobLog {
        job: job.id().clone(),
        attempt: attempt.token,
        whole: whole.is_some(),
        text: whole.unwrap_or(attempt.tail.clone()),
    };
    Ok(site.print(&log, |log| log.text.clone()))
}

fn watchdog(site: &Site, desk: &Desk, every: Option<Period>) -> Result<Exit> {
    let mut all = Rounds::default();
    loop {
        let round = match desk.watchdog() {
            Err(error) if every.is_some() && all.open > 0 => {
                Rounds { open: all.open, problems: vec![error.message], ..Rounds::default() }
            }
            round => round?,
        };
        let Some(every) = every.filter(|_| round.open > 0) else {
            all.add(round);
            site.print(&all, jobs::text::rounds);
            return Ok(if all.problems.is_empty() { Exit::Success } else { Exit::Environment });
        };
        jobs::text::deeds(&round).iter().for_each(|deed| (desk.watch.notice)(deed));
        all.add(round);
        desk.watch.pause(every.0)?;
    }
}
