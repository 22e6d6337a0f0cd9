mod submit;

use std::path::PathBuf;

use super::remote_session::RemoteSession;
use crate::{
    error::{Cause, Error, Exit, Result},
    model::{
        base::{text::plain, time::Period},
        terms::remote::{JobRunner, JobsPolicy},
    },
    remote::{
        jobs::{
            self, JobClient, Queue, RemoteJob, WatchdogRound,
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

pub fn run(session: &RemoteSession, Args { action, repository, store }: Args) -> Result<Exit> {
    let (repo, mut policy): (_, JobsPolicy) = (session.repo()?, session.policy().clone());
    if matches!(&action, Action::Submit(args) if args.slurm) {
        policy.runner = Some(JobRunner::Slurm);
    }
    let store_of = |job: &RemoteJob| match &store {
        Some(given) => session.store(Some(given)),
        None => Location::of_a_job(&job.spec.work.store),
    };
    session.watching("job", |watch| {
        let client =
            JobClient { queue: Queue::new(repo, session.address(repository.as_deref())?), policy: &policy, watch };
        match action {
            Action::Submit(args) => {
                let wait = args.wait;
                show(session, &client, submit::run(session, &client, &session.store(store.as_deref())?, *args)?, wait)
            }
            Action::Status { id: Some(id), wait } => show(session, &client, client.queue.named(&id)?, wait),
            Action::Status { id: None, .. } => list(session, &client),
            Action::Logs { id, attempt } => {
                let job = client.queue.named(&id)?;
                logs(session, &client, &job, attempt, &store_of(&job)?)
            }
            Action::Cancel { id } => {
                let mut job = client.queue.named(&id)?;
                client.cancel(&mut job)?;
                show(session, &client, job, false)
            }
            Action::Fetch { id, dir, force } => {
                let job = client.queue.named(&id)?;
                let directory = dir.unwrap_or_else(|| job.id().to_string().into());
                client.fetch(&job, &store_of(&job)?, &directory, force)?;
                Ok(session.print(&Fetched::of(&job, &directory), Fetched::text))
            }
            Action::Watchdog { every } => watchdog(session, &client, every),
        }
    })
}

fn show(session: &RemoteSession, client: &JobClient, mut job: RemoteJob, wait: bool) -> Result<Exit> {
    if wait {
        let goes_on = format!("job {0} goes on; `git autopilot job cancel {0}` ends it", job.id());
        client
            .wait(&mut job, None)
            .map_err(|error| if error.cause == Cause::Cancelled { error.hint(goes_on) } else { error })?;
    }
    session.print(&JobView::of(&job, client.obstacle(&job)?), JobView::text);
    Ok(Exit::verdict(!wait || job.state.status == JobStatus::Succeeded))
}

fn list(session: &RemoteSession, client: &JobClient) -> Result<Exit> {
    let (board, workers) = (client.queue.board()?, client.queue.workers()?);
    let view = |job: &RemoteJob| {
        let is_for_workers = job.state.status == JobStatus::Queued && job.spec.work.runner == JobRunner::Workers;
        Ok(JobView::of(job, if is_for_workers { obstacle(job, &workers) } else { client.obstacle(job)? }))
    };
    let jobs = Jobs {
        repository: client.queue.address.to_string(),
        jobs: board.jobs.iter().map(view).collect::<Result<_>>()?,
        unreadable: board.unreadable.iter().map(Error::to_string).collect(),
    };
    Ok(session.print(&jobs, Jobs::text))
}

fn logs(
    session: &RemoteSession,
    client: &JobClient,
    job: &RemoteJob,
    wanted: Option<u32>,
    store: &Location,
) -> Result<Exit> {
    let Some(attempt) = job.state.attempts.iter().rfind(|attempt| wanted.is_none_or(|token| token == attempt.token))
    else {
        let what = wanted.map_or("has not started".into(), |token| format!("has no attempt {token}"));
        return Err(Error::usage(format!("job {} {what}", job.id()))
            .hint(format!("run `git autopilot job status {}`", job.id())));
    };
    let whole = client.log(attempt, store)?.map(|bytes| plain(&bytes));
    if whole.is_none() {
        (client.watch.notice)("this is the end of its output, as of its last heartbeat");
    }
    let log = JobLog {
        job: job.id().clone(),
        attempt: attempt.token,
        whole: whole.is_some(),
        text: whole.unwrap_or(attempt.tail.clone()),
    };
    Ok(session.print(&log, |log| log.text.clone()))
}

fn watchdog(session: &RemoteSession, client: &JobClient, every: Option<Period>) -> Result<Exit> {
    let mut all = WatchdogRound::default();
    loop {
        let round = match client.watchdog() {
            Err(error) if every.is_some() && all.open > 0 => {
                WatchdogRound { open: all.open, problems: vec![error.message], ..WatchdogRound::default() }
            }
            round => round?,
        };
        let Some(every) = every.filter(|_| round.open > 0) else {
            all.add(round);
            session.print(&all, jobs::text::rounds);
            return Ok(if all.problems.is_empty() { Exit::Success } else { Exit::Environment });
        };
        jobs::text::deeds(&round).iter().for_each(|deed| (client.watch.notice)(deed));
        all.add(round);
        client.watch.pause(every.0)?;
    }
}
