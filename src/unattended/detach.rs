//! Running a command with no terminal. A minder process waits for it, so that even a kill is told to the person.

use std::{
    ffi::OsString,
    fs::{self, File},
    os::unix::{fs::OpenOptionsExt, process::ExitStatusExt},
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
    thread,
    time::Duration,
};

use crate::{
    error::{Context, Error, Result},
    sys::{files, git::Repo, private_text},
};

/// The first argument, when this program is started as a minder.
pub const ARGUMENT: &str = "__detached";

const POLL_INTERVAL: Duration = Duration::from_millis(20);
const EXIT_CODE_OF_A_PANIC: i32 = 101;

/// Whether a command was still at work when its terminal was given back.
pub enum Detached {
    /// What it prints goes to this file.
    Running(PathBuf),
    /// It had ended by then, with this output.
    Ended { code: Option<i32>, output: String },
}

/// Starts this program with these arguments, and waits until `has_begun` says that it has taken up its work.
pub fn start(repo: &Repo, log_name: &str, arguments: &[OsString], has_begun: impl Fn() -> bool) -> Result<Detached> {
    // Progress quotes what gates printed, so it is kept where agents cannot read it.
    let log_path = repo.state_dir()?.join(private_text::FOLDER).join(format!("{log_name}.log"));
    let log = create_log(&log_path)?;
    let mut command = Command::new(files::this_program()?);
    command.arg(ARGUMENT).args(arguments).stdin(Stdio::null());
    command.stdout(log.try_clone().context("cannot share the log")?).stderr(log);
    let mut minder = command.spawn().context("cannot start a process in the background")?;

    while !has_begun() {
        if let Some(status) = minder.try_wait().context("cannot wait for the process in the background")? {
            let output = files::decode_lossy(&fs::read(&log_path).unwrap_or_default());
            return Ok(Detached::Ended { code: status.code(), output });
        }
        thread::sleep(POLL_INTERVAL);
    }
    Ok(Detached::Running(log_path))
}

fn create_log(path: &Path) -> Result<File> {
    files::create_private_parent(path)?;
    let opened = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
    opened.context(format!("cannot write {}", path.display()))
}

/// Leaves the terminal's session, and runs the command to its end.
pub fn mind(arguments: &[OsString]) -> Result<ExitStatus> {
    rustix::process::setsid().context("cannot leave the terminal")?;
    Command::new(files::this_program()?).args(arguments).status().context("cannot start the command")
}

/// Returns an error if the command died, and so could tell nobody itself.
pub fn sudden_death(status: ExitStatus) -> Option<Error> {
    if let Some(signal) = status.signal() {
        return Some(Error::environment(format!("its process was killed by signal {signal}, and no work is lost")));
    }
    if status.code() == Some(EXIT_CODE_OF_A_PANIC) {
        return Some(Error::environment("its process ended with an internal error, and no work is lost"));
    }
    None
}
