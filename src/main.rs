//! `git autopilot`. docs/architecture.md has the map of the code and its invariants.

mod agent;
mod bundle;
mod cli;
mod config;
mod dashboard;
mod docstore;
mod engine;
mod error;
mod gate;
mod hooks;
mod import;
mod integrity;
mod mcp;
mod model;
mod remote;
mod report;
#[cfg(test)]
mod schemas;
mod store;
mod sys;
mod verify;
mod view;
mod workspace;

use std::{env, ffi::OsString, process::ExitCode};

fn main() -> ExitCode {
    let arguments: Vec<OsString> = env::args_os().collect();
    let helper = match arguments.get(1).and_then(|argument| argument.to_str()) {
        Some(sys::supervisor::ARGUMENT) => sys::supervisor::main(&arguments[2..]),
        Some(agent::demo::ARGUMENT) => agent::demo::main(),
        _ => return ExitCode::from(cli::main(&arguments) as u8),
    };
    match helper {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            eprintln!("git-autopilot: {cause}");
            ExitCode::from(error::Exit::Environment as u8)
        }
    }
}
