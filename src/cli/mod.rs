//! The command line. Each command has a file that declares its arguments, calls its feature, and prints the result.

mod abandon;
mod accept;
pub mod approve;
mod arguments;
pub mod away;
mod bundle;
mod check;
mod completions;
pub mod dashboard;
mod data;
mod decide;
pub mod demo;
mod dispatch;
mod r#do;
mod doc;
mod doctor;
mod drop;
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
mod mcp;
mod meta;
mod output;
pub mod pitfall;
mod pr;
pub mod progress;
pub mod purge;
mod queue;
#[cfg(test)]
mod reference;
mod refresh;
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
mod values;
mod verify;
pub mod waive;
mod worker;

use std::{ffi::OsString, io};

use clap::{FromArgMatches, Parser};

use self::{arguments::Cli, session::Session};
use crate::error::{Error, Exit};

/// Runs the command that the arguments name, and prints its error if it fails.
pub fn main(arguments: &[OsString]) -> Exit {
    let cli = match parse(arguments) {
        Ok(cli) => cli,
        Err(error) => {
            let wants_json = arguments.iter().any(|argument| argument == "--json");
            if error.use_stderr() && wants_json {
                return output::print_error(&usage_error(&error), true);
            }
            error.exit()
        }
    };
    if cli.options.verbose {
        start_tracing();
    }

    let json = cli.options.json;
    match dispatch::run(cli) {
        Ok(exit) => exit,
        Err(error) => output::print_error(&error, json),
    }
}

fn parse(arguments: &[OsString]) -> Result<Cli, clap::Error> {
    if let Ok(cli) = Cli::try_parse_from(arguments) {
        return Ok(cli);
    }
    // Laying out the help is slow, so that waits until there is something to show.
    let matches = help::command().try_get_matches_from(arguments)?;
    Cli::from_arg_matches(&matches)
}

/// Keeps only the first paragraph of clap's message, which names the cause.
fn usage_error(error: &clap::Error) -> Error {
    let message = error.render().to_string();
    let first_paragraph = message.split("\n\n").next().unwrap_or_default();
    Error::usage(first_paragraph.trim_start_matches("error: ")).hint("run `git autopilot help`")
}

fn start_tracing() {
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_max_level(tracing::Level::DEBUG)
        .with_target(false)
        .log_internal_errors(false)
        .init();
}
