//! The command line. Each command parses its arguments, calls the engine or the store, and prints.

mod abandon;
mod accept;
mod approve;
mod demo;
mod r#do;
mod doctor;
mod findings;
mod fsck;
mod init;
mod list;
mod log;
mod run;
mod session;
mod show;
mod status;
mod stop;

use std::{env, ffi::OsString, path::PathBuf};

use clap::{Parser, Subcommand};
use session::Session;

use crate::{
    error::{Error, Exit, Result},
    sys::git::Repo,
};

const AFTER_HELP: &str = "\
Start with `git autopilot demo`, which needs no agent and spends nothing.

Exit codes: 0 success, 1 a negative verdict, 2 bad usage or input, 3 a person is needed,
4 a budget is spent, 5 a fault in the environment, 130 interrupted.";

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
    /// The campaign, by its id or the start of it
    #[arg(long, global = true, value_name = "ID")]
    campaign: Option<String>,
    /// A config file that overrides the repository's and yours
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Watch a scripted campaign run in a new, small repository
    Demo(demo::Args),
    /// Write a short starter config
    Init(init::Args),
    /// Show the gates and agents that would be used, and what would stop a campaign
    Doctor,
    /// Plan a goal, ask for approval, and carry it out
    Do(r#do::Args),
    /// Read the plan and approve it
    Approve(approve::Args),
    /// Start, resume or recover a campaign
    Run(run::Args),
    /// Stop a running campaign, keeping its work
    Stop,
    /// Bring a ready campaign into your branch
    Accept(accept::Args),
    /// Close a campaign for good, keeping its branch and record
    Abandon(abandon::Args),
    /// Show where a campaign stands, and what to do next
    #[command(visible_alias = "cockpit")]
    Status,
    /// List the campaigns
    List,
    /// Show everything that happened in a campaign
    Log,
    /// Show the plan, or one task, finding or agent run
    Show(show::Args),
    /// List what reviews found
    Findings(findings::Args),
    /// Check the stored records against each other
    Fsck,
}

pub fn main(arguments: &[OsString]) -> Exit {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && arguments.iter().any(|argument| argument == "--json") => {
            let text = error.render().to_string();
            let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            return session::report(&Error::usage(cause).hint("run `git autopilot help`"), true);
        }
        Err(error) => error.exit(),
    };
    let json = cli.options.json;
    dispatch(cli).unwrap_or_else(|error| session::report(&error, json))
}

fn dispatch(Cli { command, options }: Cli) -> Result<Exit> {
    if let Some(directory) = &options.directory {
        env::set_current_dir(directory)
            .map_err(|cause| Error::usage(format!("cannot change to {}: {cause}", directory.display())))?;
    }
    if let Command::Demo(args) = command {
        return demo::run(options, args);
    }
    let session = &Session::new(Repo::discover()?, options);
    match command {
        Command::Demo(_) => unreachable!("the demo makes its own repository"),
        Command::Init(args) => init::run(session, args),
        Command::Doctor => doctor::run(session),
        Command::Do(args) => r#do::run(session, args),
        Command::Approve(args) => approve::run(session, args),
        Command::Run(args) => run::run(session, args),
        Command::Stop => stop::run(session),
        Command::Accept(args) => accept::run(session, args),
        Command::Abandon(args) => abandon::run(session, args),
        Command::Status => status::run(session),
        Command::List => list::run(session),
        Command::Log => log::run(session),
        Command::Show(args) => show::run(session, args),
        Command::Findings(args) => findings::run(session, args),
        Command::Fsck => fsck::run(session),
    }
}

/// For a reason that goes on record.
fn some_words(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("give the reason in words"),
        reason if reason.len() > 10_000 => Err("keep the reason under 10,000 bytes"),
        reason => Ok(reason.to_owned()),
    }
}
