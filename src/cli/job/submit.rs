//! `job submit` builds a job from a file and from flags, and queues it.

use std::path::PathBuf;

use crate::{
    cli::remote_session::RemoteSession,
    error::{Error, Result},
    model::{
        base::{ids::JobId, text::some_of, time::Period},
        terms::{
            policy::WorkspacePolicy,
            remote::{Class, Input, JobRunner, Resources, Size},
        },
    },
    remote::{
        jobs::{JobClient, RemoteJob, request::JobRequest},
        location::Location,
    },
    sys::clock,
};

#[derive(clap::Args)]
pub struct Args {
    /// A job as TOML, JSON or YAML, or one of dev-autopilot's. Flags add to it and override it
    file: Option<PathBuf>,
    /// The program and its arguments, run at the top of the commit's files
    #[arg(last = true)]
    command: Vec<String>,
    /// [default: a random one]
    #[arg(long)]
    id: Option<JobId>,
    /// [default: HEAD]
    #[arg(long, value_name = "REV")]
    commit: Option<String>,
    /// cpu (the default), high-ram, gpu or tpu
    #[arg(long)]
    class: Option<Class>,
    /// A file from the store, and where to put it
    #[arg(long = "input", value_name = "KEY[:PATH]")]
    inputs: Vec<Input>,
    /// A file, directory or pattern to keep
    #[arg(long = "output", value_name = "PATTERN")]
    outputs: Vec<String>,
    /// The fewest CPUs that will do
    #[arg(long, value_name = "N")]
    cpus: Option<u32>,
    /// The least memory, such as 16GiB
    #[arg(long, value_name = "SIZE")]
    memory: Option<Size>,
    /// The least free disk
    #[arg(long, value_name = "SIZE")]
    disk: Option<Size>,
    /// The fewest GPUs
    #[arg(long, value_name = "N")]
    gpus: Option<u32>,
    /// The least memory of one GPU
    #[arg(long, value_name = "SIZE")]
    gpu_memory: Option<Size>,
    /// A variable to set. It is stored in git
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_assignment)]
    env: Vec<(String, String)>,
    /// A variable of the worker's that the command gets. A name may end in `*`
    #[arg(long, value_name = "NAME")]
    pass_env: Vec<String>,
    /// For each attempt [default: 10h]
    #[arg(long, value_name = "TIME")]
    timeout: Option<Period>,
    /// How often it is taken again after it lost its machine [default: 3]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// How often its progress file is looked at [default: 1m]
    #[arg(long, value_name = "TIME")]
    checkpoint_interval: Option<Period>,
    /// Have Slurm run it
    #[arg(long)]
    pub slurm: bool,
    /// Follow it to its end, and exit with 1 unless it succeeded
    #[arg(long)]
    pub wait: bool,
}

fn parse_assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').ok_or("write NAME=VALUE, or give --pass-env for a variable of the worker's")?;
    Ok((name.into(), value.into()))
}

impl Args {
    /// Lays the flags over a job's file. A flag adds to a list, and replaces any other value.
    fn applied_to(self, file: JobRequest) -> JobRequest {
        JobRequest {
            id: self.id.or(file.id),
            commit: self.commit.or(file.commit),
            command: if self.command.is_empty() { file.command } else { self.command },
            class: self.class.or(file.class),
            inputs: [file.inputs, self.inputs].concat(),
            outputs: [file.outputs, self.outputs].concat(),
            resources: Resources {
                cpus: self.cpus.unwrap_or(file.resources.cpus),
                memory: self.memory.unwrap_or(file.resources.memory),
                disk: self.disk.unwrap_or(file.resources.disk),
                gpus: self.gpus.unwrap_or(file.resources.gpus),
                gpu_memory: self.gpu_memory.unwrap_or(file.resources.gpu_memory),
            },
            env: file.env.into_iter().chain(self.env).collect(),
            pass_env: [file.pass_env, self.pass_env].concat(),
            timeout: self.timeout.or(file.timeout),
            retries: self.retries.or(file.retries),
            checkpoint_interval: self.checkpoint_interval.or(file.checkpoint_interval),
            ..file
        }
    }
}

pub fn run(session: &RemoteSession, client: &JobClient, store: &Location, args: Args) -> Result<RemoteJob> {
    let repo = client.queue.repo;
    let notice = client.watch.notice;
    let from_file = match &args.file {
        Some(file) => JobRequest::read(file, notice)?,
        None => JobRequest::default(),
    };
    let request = args.applied_to(from_file);
    let commit = repo.commit_named(request.commit.as_deref().unwrap_or("HEAD"))?;
    let mut left_out_paths = Vec::new();
    if request.commit.is_none() && repo.checkout().is_ok() {
        left_out_paths = repo.uncommitted_paths()?;
    }

    let id = request.id.clone().unwrap_or_else(random_id);
    let sandbox = session.settings.workspace.confinement().sandbox;
    let workspace = WorkspacePolicy { sandbox, ..WorkspacePolicy::default() };
    let work = client.work(request, &commit, store, workspace)?;
    let Some(job) = client.submit(id.clone(), &commit, work)? else {
        return Err(Error::usage(format!("there is a job {id} already")).hint("give this one another with --id"));
    };

    if !left_out_paths.is_empty() {
        notice(&format!("the job runs HEAD, without your uncommitted changes ({})", some_of(&left_out_paths, 3)));
    }
    if repo.signer()?.is_none() && job.spec.work.runner == JobRunner::Workers {
        notice(
            "the job is not signed, so a worker needs --trust-anyone; \
             `git config autopilot.signingKey FILE` signs later ones",
        );
    }
    Ok(job)
}

fn random_id() -> JobId {
    format!("job-{:08x}", clock::random() as u32).parse().expect("a plain name")
}
