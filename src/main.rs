//! `git autopilot`. docs/architecture.md has the map of the code and its invariants.

mod agent;
mod bundle;
mod campaign;
mod check;
mod cli;
mod config;
mod dashboard;
mod documents;
mod error;
mod examples;
mod forge;
mod gate;
mod gate_audit;
mod hooks;
mod import;
mod instructions;
mod integrity;
mod knowledge;
mod mcp;
mod meta;
mod model;
mod notify;
mod page;
mod probe;
mod pull_request;
mod queue;
mod remote;
mod report;
mod review;
mod runner;
#[cfg(test)]
mod schemas;
mod setup;
mod status;
mod store;
mod sync;
mod sys;
mod task_files;
mod toolchain;
mod tracker;
mod trial;
mod unattended;
mod usage;
mod verify;
mod workspace;

use std::{env, ffi::OsString, process::ExitCode};

fn main() -> ExitCode {
    let arguments: Vec<OsString> = env::args_os().collect();
    // The program also starts itself as a supervisor, a minder and the demo's agent. None of them is a command.
    let outcome = match arguments.get(1).and_then(|argument| argument.to_str()) {
        Some(sys::supervisor::ARGUMENT) => sys::supervisor::main(&arguments[2..]),
        Some(agent::demo::ARGUMENT) => agent::demo::main(),
        Some(unattended::detach::ARGUMENT) => return cli::away::mind(&arguments[2..]),
        _ => return ExitCode::from(cli::main(&arguments) as u8),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            eprintln!("git-autopilot: {cause}");
            ExitCode::from(error::Exit::Environment as u8)
        }
    }
}
