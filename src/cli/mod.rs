//! The command line. Each command parses its arguments, calls the engine or the store, and prints.

mod abandon;
mod accept;
pub mod approve;
mod bundle;
mod check;
mod completions;
pub mod dashboard;
mod data;
pub mod demo;
mod r#do;
mod doc;
mod doctor;
mod findings;
mod fsck;
mod gates;
mod gc;
mod handoff;
mod help;
mod hooks;
mod import;
mod init;
mod job;
mod list;
mod log;
mod man;
mod meta;
pub mod pitfall;
pub mod progress;
pub mod purge;
#[cfg(test)]
mod reference;
mod remote_session;
mod report;
mod review;
pub mod rule;
mod run;
mod session;
mod show;
mod skill;
mod status;
mod steer;
mod stop;
mod sync;
mod terminal;
mod usage;
mod verify;
pub mod waive;
mod worker;

use std::{env, ffi::OsString, path::PathBuf};

use clap::{FromArgMatches, Parser, Subcommand};
use remote_session::RemoteSession;
use session::Session;

use crate::{
    error::{Error, Exit, Result},
    mcp,
    model::{
        base::{scope::Scope, time::Time},
        terms::policy::Overrides,
    },
    runner::preflight,
    sys::git::Repo,
};

const AFTER_HELP: &str = "\
Start with `git autopilot demo`, which needs no agent and spends nothing.
`git autopilot help COMMAND` gives a command's flags and an example.

Exit codes: 0 success, 1 a negative verdict, 2 bad usage or input,
3 a person is needed, 4 a budget is spent, 5 a fault in the environment,
130 interrupted.";

/// Runs coding agents through plan, approval, gates and review, and keeps the proof in git
#[derive(Parser)]
#[command(name = "git-autopilot", bin_name = "git autopilot", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Options for every command")]
struct Options {
    /// Run as if started in this directory
    #[arg(short = 'C', global = true, value_name = "DIR")]
    directory: Option<PathBuf>,
    /// Print the result as JSON, and progress as JSON lines
    #[arg(long, global = true)]
    json: bool,
    /// Trace each git call, process and step on standard error
    #[arg(long, short, global = true)]
    verbose: bool,
    /// The campaign, by its id or the start of it
    #[arg(long, global = true, value_name = "ID")]
    campaign: Option<String>,
    /// A config file that overrides the repository's and yours
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

/// Settings of one campaign. A change to either needs a new approval.
#[derive(clap::Args)]
struct Terms {
    /// Start nothing that could run past this time, such as 2030-01-31T07:00:00Z
    #[arg(long, value_name = "TIME")]
    deadline: Option<Time>,
    /// A shell line that implements each task. `{taskId}` stands for the task's id
    #[arg(long, value_name = "COMMAND", value_parser = some_words)]
    agent_template: Option<String>,
}

impl From<Terms> for Overrides {
    fn from(Terms { deadline, agent_template }: Terms) -> Self {
        Self { deadline, agent_template, ..Self::default() }
    }
}

#[derive(Subcommand)]
enum Command {
    /// Watch a scripted campaign run in a new, small repository
    Demo(demo::Args),
    /// Write a short starter config
    Init(init::Args),
    /// Show the gates and agents that would be used, and what would stop a campaign
    Doctor,
    /// Take over from va-auto-pilot, dev-autopilot or eloop
    Import(import::Args),
    /// Plan a goal, ask for approval, and carry it out
    Do(r#do::Args),
    /// Read the plan and approve it
    Approve(approve::Args),
    /// Start, resume or recover a campaign
    Run(run::Args),
    /// Stop a running campaign or one of its tasks, keeping the work
    Stop(stop::Args),
    /// Add an objective, constraint, risk, acceptance point or note to a campaign
    Steer(steer::Args),
    /// Bring a ready campaign into your branch
    Accept(accept::Args),
    /// Close a campaign for good, keeping its branch and record
    Abandon(abandon::Args),
    /// Show where a campaign stands, and what to do next
    #[command(visible_alias = "cockpit")]
    Status(status::Args),
    /// List the campaigns
    List,
    /// Show everything that happened in a campaign
    Log,
    /// Show why a commit is here, or the plan, a task, a finding or a run
    Show(show::Args),
    /// List what reviews found
    Findings(findings::Args),
    /// Sum a campaign up, as text, Markdown, JSON or one HTML page
    Report(report::Args),
    /// Count requests, tokens and cost, by stage, task and model
    Usage(usage::Args),
    /// Print all that someone needs in order to take a campaign over
    Handoff,
    /// Serve a live, read-only page on this machine
    Dashboard(dashboard::Args),
    /// Run the gates on a commit, and record the result on its tree
    Check(check::Args),
    /// Have a change reviewed, and file the result by its diff hash
    Review(review::Args),
    /// Read a reviewer's saved replies again, with no model call
    Revalidate(review::Args),
    /// Check that a range has its reviews, gates and approvals
    Verify(verify::Args),
    /// Let a finding or a red gate stand, for a reason that is recorded
    Waive(waive::Args),
    /// Exchange evidence with a remote
    Sync(sync::Args),
    /// List the gates, audit them, or mend them
    Gates(gates::Args),
    /// Install or remove the git hooks
    #[command(subcommand)]
    Hooks(hooks::Action),
    /// Write a change with all its evidence, or check one with no repository
    #[command(subcommand)]
    Bundle(bundle::Action),
    /// Record, read and resolve the ways in which work here has failed
    #[command(subcommand)]
    Pitfall(pitfall::Action),
    /// Keep the rules that agents are given
    #[command(subcommand)]
    Rule(rule::Action),
    /// Record and report faults of this tool itself
    #[command(subcommand)]
    Meta(meta::Action),
    /// Keep design, decision and process documents
    #[command(subcommand)]
    Doc(doc::Action),
    /// Check the stored records against each other
    Fsck(fsck::Args),
    /// Pack the records, and prune old attempts, logs and workspaces
    Gc(gc::Args),
    /// Remove every trace of this tool from the clone
    Purge(purge::Args),
    /// Serve an interactive agent over the Model Context Protocol
    Mcp,
    /// Teach an interactive agent to manage campaigns
    #[command(subcommand)]
    Skill(skill::Action),
    /// Print the completions for bash, zsh or fish
    Completions(completions::Args),
    /// Print or install the man pages
    Man(man::Args),
    /// Keep large files in a store, in verified parts
    Data(data::Args),
    /// Run a command on another machine
    Job(job::Args),
    /// Run jobs on this machine
    Worker(worker::Args),
}

pub fn main(arguments: &[OsString]) -> Exit {
    // Laying out the help is slow, so that waits until there is something to show.
    let with_help =
        |_| help::command().try_get_matches_from(arguments).and_then(|matches| Cli::from_arg_matches(&matches));
    let cli = match Cli::try_parse_from(arguments).or_else(with_help) {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && arguments.iter().any(|argument| argument == "--json") => {
            let text = error.render().to_string();
            let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            return session::report(&Error::usage(cause).hint("run `git autopilot help`"), true);
        }
        Err(error) => error.exit(),
    };
    if cli.options.verbose {
        tracing_subscriber::fmt()
            .with_writer(std::io::stderr)
            .with_max_level(tracing::Level::DEBUG)
            .with_target(false)
            .log_internal_errors(false)
            .init();
    }
    let json = cli.options.json;
    dispatch(cli).unwrap_or_else(|error| session::report(&error, json))
}

fn dispatch(Cli { command, options }: Cli) -> Result<Exit> {
    if let Some(directory) = &options.directory {
        env::set_current_dir(directory)
            .map_err(|cause| Error::usage(format!("cannot change to {}: {cause}", directory.display())))?;
    }
    let session = |options| Repo::discover().map(|repo| Session::new(repo, options));
    let persons_session = |options| {
        let session = session(options)?;
        preflight::as_a_person(&session.repo).map(|()| session)
    };
    match command {
        Command::Demo(args) => demo::run(options, args),
        Command::Skill(action) => skill::run(options.json, action),
        Command::Completions(args) => Ok(completions::run(options.json, args)),
        Command::Man(args) => man::run(options.json, args),
        Command::Hooks(action) => hooks::run(options, action),
        Command::Data(args) => data::run(&RemoteSession::new(options)?, args),
        Command::Job(args) => job::run(&RemoteSession::new(options)?, args),
        Command::Worker(args) => worker::run(&RemoteSession::new(options)?, args),
        Command::Bundle(bundle::Action::Verify(args)) => bundle::verify(options.json, args),
        Command::Bundle(bundle::Action::Create(args)) => bundle::create(&session(options)?, args),
        Command::Steer(args) => steer::run(&persons_session(options)?, args),
        Command::Report(args) => report::run(&session(options)?, args),
        Command::Init(args) => init::run(&session(options)?, args),
        Command::Doctor => doctor::run(&session(options)?),
        Command::Import(args) => import::run(&session(options)?, args),
        Command::Do(args) => r#do::run(&session(options)?, args),
        Command::Approve(args) => approve::run(&persons_session(options)?, args),
        Command::Run(args) => run::run(&session(options)?, args),
        Command::Stop(args) => stop::run(&session(options)?, args),
        Command::Usage(args) => usage::run(&session(options)?, args),
        Command::Handoff => handoff::run(&session(options)?),
        Command::Accept(args) => accept::run(&persons_session(options)?, args),
        Command::Abandon(args) => abandon::run(&persons_session(options)?, args),
        Command::Status(args) => status::run(&session(options)?, args),
        Command::Dashboard(args) => dashboard::run(&session(options)?, args),
        Command::Mcp => {
            let config = session(options)?.config().map(|file| format!("--config={}", file.display()));
            mcp::serve(Vec::from_iter(config)).map(|()| Exit::Success)
        }
        Command::List => list::run(&session(options)?),
        Command::Log => log::run(&session(options)?),
        Command::Show(args) => show::run(&session(options)?, args),
        Command::Findings(args) => findings::run(&session(options)?, args),
        Command::Check(args) => check::run(&session(options)?, args),
        Command::Review(args) => review::run(&session(options)?, args),
        Command::Revalidate(args) => review::revalidate(&session(options)?, args),
        Command::Gates(args) => gates::run(&session(options)?, args),
        Command::Verify(args) => verify::run(&session(options)?, args),
        Command::Waive(args) => waive::run(&persons_session(options)?, args),
        Command::Sync(args) => sync::run(&session(options)?, args),
        Command::Pitfall(action) => pitfall::run(&session(options)?, action),
        Command::Rule(action) => rule::run(&session(options)?, action),
        Command::Meta(action) => meta::run(&session(options)?, action),
        Command::Doc(action) => doc::run(&session(options)?, action),
        Command::Fsck(args) => fsck::run(&session(options)?, args),
        Command::Gc(args) => gc::run(&session(options)?, args),
        Command::Purge(args) => purge::run(&persons_session(options)?, args),
    }
}

/// For text that goes on record.
fn some_words(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("it is empty"),
        reason if reason.len() > 10_000 => Err("keep it under 10,000 bytes"),
        reason => Ok(reason.to_owned()),
    }
}

/// For a value that is spelled as it is in JSON.
fn one_of<T: serde::de::DeserializeOwned>(word: &str) -> Result<T, String> {
    let unknown = |cause: serde_json::Error| cause.to_string().replace("unknown variant", "there is no");
    serde_json::from_value(word.to_lowercase().into()).map_err(unknown)
}

/// Paths and patterns as scopes have them.
fn from_the_root(paths: Vec<String>) -> Vec<String> {
    Scope::new(paths).named().cloned().collect()
}
