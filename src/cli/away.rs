//! The flags with which a person walks away, and the command line of the process that goes on without them.

use std::{ffi::OsString, path, process::ExitCode};

use clap::Parser;

use super::{Session, arguments::Cli};
use crate::{
    error::{Context, Error, Exit, Result},
    model::base::time::Time,
    notify::Notification,
    runner::Observer,
    store::campaigns::Purpose,
    unattended::{
        detach::{self, Detached},
        until,
    },
};

#[derive(clap::Args, Clone, Copy, Default)]
pub struct Away {
    /// Give the terminal back once nothing is left to approve, and go on in the background
    #[arg(long)]
    pub detach: bool,
    /// Stop by then, keeping the work: a time of day such as 07:00, or a length such as 8h
    #[arg(long, value_name = "TIME", value_parser = until::parse)]
    pub until: Option<Time>,
}

impl Away {
    /// Runs `git autopilot WORDS` in the background, and returns once `has_begun` says that it is at work.
    pub fn leave(&self, session: &Session, name: &str, words: &[&str], has_begun: impl Fn() -> bool) -> Result<()> {
        let mut arguments: Vec<OsString> = words.iter().map(OsString::from).collect();
        if let Some(until) = self.until {
            arguments.push(format!("--until={}", until.0).into());
        }
        if let Some(config) = session.config() {
            arguments.push("--config".into());
            arguments.push(path::absolute(config).context("cannot find the config")?.into());
        }

        match detach::start(&session.repo, name, &arguments, has_begun)? {
            Detached::Running(log) => {
                let end = match self.until {
                    Some(until) => format!(", until {} at the latest", until::in_local_words(until)),
                    None => String::new(),
                };
                session.progress.notice(&format!("it goes on in the background{end}, so you can close the terminal"));
                session.progress.notice(&format!("its output goes to {}", log.display()));
                Ok(())
            }
            Detached::Ended { code, output } => match output.split_once("error: ") {
                Some((_, error)) => Err(Error::environment(format!("it ended in the background: {}", error.trim()))),
                None if code.is_none() => Err(Error::environment("its process in the background was killed")),
                // There was little to do, and the caller shows where that has led.
                None => Ok(()),
            },
        }
    }
}

/// Runs a command with no terminal, and tells the person if it dies.
pub fn mind(arguments: &[OsString]) -> ExitCode {
    let status = match detach::mind(arguments) {
        Ok(status) => status,
        Err(error) => return ExitCode::from(super::output::print_error(&error, false) as u8),
    };
    if let Some(error) = detach::sudden_death(status) {
        super::output::print_error(&error, false);
        _ = tell_of_death(arguments, &error);
    }
    ExitCode::from(status.code().unwrap_or(Exit::Environment as i32) as u8)
}

fn tell_of_death(arguments: &[OsString], error: &Error) -> Result<()> {
    let command_line = [&[OsString::from("git-autopilot")], arguments].concat();
    let options = Cli::try_parse_from(command_line).context("cannot read the arguments")?.options;
    let session = Session::open(options)?;
    let notification = Notification::of_failure(error);
    if session.wanted_campaign().is_some() {
        notification.send_about(&session.repo, &session.campaign(Purpose::Look)?, &session.progress);
    } else {
        notification.send(&session.repo, &session.sources(None)?.settings.run.resolve(), None, &session.progress);
    }
    Ok(())
}
