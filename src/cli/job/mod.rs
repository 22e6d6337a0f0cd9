//! `job` runs commands on other machines, and follows them.

mod submit;

use std::path::PathBuf;

use super::remote_session::RemoteSession;
use crate::{
    error::{Cause, Error, Exit, Result},
    model::{
        base::{text::plain, time::Period},
        terms::remote::JobRunner,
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
    let repo = session.repo()?;
    let mut policy = session.policy().clone();
    if let Action::Submit(args) = &action
        && args.slurm
    {
        policy.runner = Some(JobRunner::Slurm);
    }
    session.watching("job", |watch| {
        let queue = Queue::new(repo, session.address(repository.as_deref())?);
        let client = JobClient { queue, policy: &policy, watch };
        run_action(session, &client, action, store.as_deref())
    })
}

fn run_action(session: &RemoteSession, client: &JobClient, action: Action, given_store: Option<&str>) -> Result<Exit> {
    match action {
        Action::Submit(args) => {
            let wait = args.wait;
            let store = session.store(given_store)?;
            let job = submit::run(session, client, &store, *args)?;
            show(session, client, job, wait)
        }
        Action::Status { id: Some(id), wait } => {
            let job = client.queue.named(&id)?;
            show(session, client, job, wait)
        }
        Action::Status { id: None, .. } => list(session, client),
        Action::Logs { id, attempt } => {
            let job = client.queue.named(&id)?;
            let store = store_of(session, &job, given_store)?;
            print_log(session, client, &job, attempt, &store)
        }
        Action::Cancel { id } => {
            let mut job = client.queue.named(&id)?;
            client.cancel(&mut job)?;
            show(session, client, job, false)
        }
        Action::Fetch { id, dir, force } => {
            let job = client.queue.named(&id)?;
            let directory = dir.unwrap_or_else(|| job.id().to_string().into());
            let store = store_of(session, &job, given_store)?;
            client.fetch(&job, &store, &directory, force)?;
            Ok(session.print(&Fetched::of(&job, &directory), Fetched::text))
        }
        Action::Watchdog { every } => watchdog(session, client, every),
    }
}

/// Returns the store that `--store` names, or else the job's own.
fn store_of(session: &RemoteSession, job: &RemoteJob, given_store: Option<&str>) -> Result<Location> {
    match given_store {
        Some(_) => session.store(given_store),
        None => Location::of_a_job(&job.spec.work.store),
    }
}

fn show(session: &RemoteSession, client: &JobClient, mut job: RemoteJob, wait: bool) -> Result<Exit> {
    if wait && let Err(error) = client.wait(&mut job, None) {
        if error.cause == Cause::Cancelled {
            let id = job.id();
            return Err(error.hint(format!("job {id} goes on; `git autopilot job cancel {id}` ends it")));
        }
        return Err(error);
    }
    let view = JobView::of(&job, client.obstacle(&job)?);
    session.print(&view, JobView::text);
    Ok(Exit::verdict(!wait || job.state.status == JobStatus::Succeeded))
}

fn list(session: &RemoteSession, client: &JobClient) -> Result<Exit> {
    let board = client.queue.board()?;
    let workers = client.queue.workers()?;

    let mut views = Vec::new();
    for job in &board.jobs {
        // The workers were read once above, so that they are not read again for each job.
        let waits_for_worker = job.state.status == JobStatus::Queued && job.spec.work.runner == JobRunner::Workers;
        let obstacle = if waits_for_worker { obstacle(job, &workers) } else { client.obstacle(job)? };
        views.push(JobView::of(job, obstacle));
    }
    let jobs = Jobs {
        repository: client.queue.address.to_string(),
        jobs: views,
        unreadable: board.unreadable.iter().map(Error::to_string).collect(),
    };
    Ok(session.print(&jobs, Jobs::text))
}

fn print_log(
    session: &RemoteSession,
    client: &JobClient,
    job: &RemoteJob,
    wanted_attempt: Option<u32>,
    store: &Location,
) -> Result<Exit> {
    let attempt = match wanted_attempt {
        Some(token) => job.state.attempts.iter().rfind(|attempt| attempt.token == token),
        None => job.state.attempts.last(),
    };
    let Some(attempt) = attempt else {
        let id = job.id();
        let message = match wanted_attempt {
            Some(token) => format!("job {id} has no attempt {token}"),
            None => format!("job {id} has not started"),
        };
        return Err(Error::usage(message).hint(format!("run `git autopilot job status {id}`")));
    };

    let whole_log = client.log(attempt, store)?;
    let text = match &whole_log {
        Some(bytes) => plain(bytes),
        None => {
            (client.watch.notice)("this is the end of its output, as of its last heartbeat");
            attempt.tail.clone()
        }
    };
    let log = JobLog { job: job.id().clone(), attempt: attempt.token, whole: whole_log.is_some(), text };
    Ok(session.print(&log, |log| log.text.clone()))
}

/// Runs one round or, given an interval, runs rounds until no job is open.
fn watchdog(session: &RemoteSession, client: &JobClient, interval: Option<Period>) -> Result<Exit> {
    let mut total = WatchdogRound::default();
    loop {
        let round = match client.watchdog() {
            Ok(round) => round,
            // One failed round must not end the watch over jobs that are known to be open.
            Err(error) if interval.is_some() && total.open > 0 => {
                WatchdogRound { open: total.open, problems: vec![error.message], ..WatchdogRound::default() }
            }
            Err(error) => return Err(error),
        };
        match interval {
            Some(interval) if round.open > 0 => {
                for action in jobs::text::action_lines(&round) {
                    (client.watch.notice)(&action);
                }
                total.add(round);
                client.watch.pause(interval.0)?;
            }
            _ => {
                total.add(round);
                break;
            }
        }
    }
    session.print(&total, jobs::text::watchdog_summary);
    Ok(if total.problems.is_empty() { Exit::Success } else { Exit::Environment })
}
