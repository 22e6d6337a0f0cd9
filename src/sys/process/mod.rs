//! Runs an agent, gate or setup command under a supervisor, with timeouts and bounded memory.

mod lines;
mod log;

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fmt,
    io::{Read, Write},
    net::Shutdown,
    os::{
        fd::OwnedFd,
        unix::{
            ffi::{OsStrExt, OsStringExt},
            net::UnixStream,
            process::{CommandExt, ExitStatusExt},
        },
    },
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant},
};

use lines::{Line, forward};
pub use lines::{MAX_LINE_BYTES, Stream};
use log::Log;

use super::{
    cancel::Cancel,
    clock::Stopwatch,
    failpoint, files, git, orphans,
    redact::Redactor,
    sandbox::{self, Sandbox},
    supervisor::{self, ChildExit},
};
use crate::{
    error::{Context, Error, Result},
    model::{
        base::{ids::Digest, time::Period},
        evidence::agent_run::Process,
    },
};

const LINES_IN_FLIGHT: usize = 64;

/// How long a program may stay alive after its final result.
const LINGER: Duration = Duration::from_secs(5);

/// Changes to the inherited environment. `None` removes a variable.
pub type Environment = BTreeMap<String, Option<OsString>>;

pub struct Launch<'a> {
    pub argv: &'a [String],
    pub directory: &'a Path,
    pub env: &'a Environment,
    pub input: Option<&'a Path>,
    pub log: &'a Path,
    pub timeout: Period,
    pub idle_timeout: Option<Period>,
    pub cancel: &'a Cancel,
    pub confinement: &'a Confinement,
    /// Hears of the supervisor before the program starts, and can keep it from starting.
    pub before: &'a dyn Fn(Process) -> Result<()>,
}

/// What holds a process in.
#[derive(Clone, Default)]
pub struct Confinement {
    /// The git directory of the repository that it works for, in which it may grant no authority.
    pub repository: PathBuf,
    pub sandbox: Option<Sandbox>,
    /// What programs need in order to work in that sandbox. The launch's own variables come after.
    pub variables: Environment,
    /// The lock of its workspace, which its supervisor shares so that a driver's death does not free it too soon.
    pub lock: PathBuf,
    /// Whether it holds secrets that even a local log must not.
    pub secrets: bool,
    /// Whether it gets INT before TERM, when it has to be ended.
    pub interrupt_first: bool,
}

/// What a line of output says about the program.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    Progress,
    /// A heartbeat or a retry notice, which does not hold off the idle timeout.
    Noise,
    /// Its final result, after which it has only a short while to exit.
    Done,
    /// It has spent all that it may, and is ended at once.
    OverBudget,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Exited(ExitStatus),
    NotStarted(String),
    TimedOut(Period),
    Idle(Period),
    Lingered,
    Cancelled,
    OverBudget,
}

impl Ending {
    pub fn code(&self) -> Option<i32> {
        if let Self::Exited(status) = self { status.code() } else { None }
    }

    pub fn is_success(&self) -> bool {
        self.code() == Some(0)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => match status.code() {
                Some(code) => write!(f, "exit status {code}"),
                None => write!(f, "killed by signal {}", status.signal().unwrap_or_default()),
            },
            Self::NotStarted(cause) => f.write_str(cause),
            Self::TimedOut(limit) => write!(f, "timed out after {limit}"),
            Self::Idle(limit) => write!(f, "ended after {limit} of silence"),
            Self::Lingered => write!(f, "ended after its final result"),
            Self::OverBudget => write!(f, "ended at its share of the budget"),
            Self::Cancelled => write!(f, "stopped"),
        }
    }
}

pub struct Finished {
    pub ending: Ending,
    pub duration_ms: u64,
    pub log: Digest,
    /// The last whole lines of output, without terminal escapes.
    pub tail: String,
    /// What the sandbox refused it, if it failed and its last lines show that.
    pub refusal: Option<String>,
}

impl Finished {
    /// How it ended, and why if the sandbox was the cause.
    pub fn outcome(&self) -> String {
        match &self.refusal {
            Some(refusal) => format!("{}: {refusal}", self.ending),
            None => self.ending.to_string(),
        }
    }
}

/// Returns once the program and everything that it started are gone.
pub fn run(launch: &Launch, mut on_line: impl FnMut(Stream, &str) -> LineKind) -> Result<Finished> {
    let (mut log, redactor) = (Log::create(launch.log)?, launch.confinement.secrets.then(|| Redactor::new([])));
    tracing::debug!(argv = ?Vec::from_iter(launch.argv.iter().map(|word| Redactor::new([]).text(word))), directory = ?launch.directory, log = ?launch.log, "starting");
    let (mut socket, their_end) = UnixStream::pair().context("cannot create a socket pair")?;
    let mut supervisor = command(launch)?.stdin(OwnedFd::from(their_end)).spawn().context("cannot start a process")?;
    let (sender, lines) = mpsc::sync_channel(LINES_IN_FLIGHT);
    forward(supervisor.stdout.take(), Stream::Out, sender.clone());
    forward(supervisor.stderr.take(), Stream::Err, sender);

    // A supervisor that never gets this far has its failure reported below.
    if socket.read_exact(&mut [0]).is_ok() {
        if let Err(error) = (launch.before)(orphans::identify(supervisor.id())) {
            drop(socket);
            _ = supervisor.wait();
            return Err(error);
        }
        failpoint::here();
        _ = socket.write_all(&[u8::from(launch.confinement.interrupt_first)]);
        failpoint::here();
    }

    let mut watch = Stopwatch::from(Duration::ZERO);
    let (mut progressed, mut done, mut cut_short, mut exited) = (Duration::ZERO, false, None, None);
    // A process outside the supervisor's reach could hold the pipes open, so their end is not awaited for ever.
    while exited.is_none_or(|exited: Instant| exited.elapsed() < LINGER) {
        match lines.recv_timeout(Duration::from_millis(50)) {
            Ok(Line { stream, bytes: line, _until_dropped }) => {
                let redacted =
                    redactor.as_ref().map(|redactor| redactor.text(&String::from_utf8_lossy(&line)).into_bytes());
                let line = redacted.unwrap_or(line);
                log.append(&line)?;
                match on_line(stream, &String::from_utf8_lossy(&line)) {
                    LineKind::Noise => {}
                    LineKind::OverBudget => {
                        cut_short.get_or_insert(Ending::OverBudget);
                        _ = socket.shutdown(Shutdown::Write);
                    }
                    sign => (progressed, done) = (watch.elapsed(), sign == LineKind::Done),
                }
            }
            Err(RecvTimeoutError::Timeout) if exited.is_none() => {
                exited = supervisor.try_wait().is_ok_and(|status| status.is_some()).then(Instant::now);
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        if cut_short.is_none() {
            let running = watch.elapsed();
            cut_short = reason_to_end(launch, running, running - progressed, done);
            if cut_short.is_some() {
                _ = socket.shutdown(Shutdown::Write);
            }
        }
    }
    supervisor.wait().context("cannot wait for a process")?;
    let (digest, tail) = log.finish()?;
    let report = serde_json::from_reader(&mut socket).map_err(|_| {
        let sandbox_failure = tail.lines().rfind(|line| line.starts_with("bwrap: "));
        let cause = sandbox_failure.map_or("was killed".into(), |line| format!("could not start ({line})"));
        Error::environment(format!("the supervisor of `{}` {cause}", launch.argv[0]))
    })?;
    let ending = match (report, cut_short) {
        (ChildExit::NotStarted(cause), _) => Ending::NotStarted(format!("cannot start `{}`: {cause}", launch.argv[0])),
        (_, Some(ending)) => ending,
        (ChildExit::Status(raw), None) => Ending::Exited(ExitStatus::from_raw(raw)),
    };
    tracing::debug!(program = ?launch.argv[0], %ending, "ended");
    let refusal = match &launch.confinement.sandbox {
        Some(sandbox) if !ending.is_success() => sandbox.refusal_in(&tail),
        _ => None,
    };
    Ok(Finished { ending, refusal, duration_ms: watch.elapsed().as_millis() as u64, log: digest, tail })
}

fn reason_to_end(launch: &Launch, running: Duration, quiet: Duration, done: bool) -> Option<Ending> {
    if launch.cancel.is_set() {
        Some(Ending::Cancelled)
    } else if done && quiet > LINGER {
        Some(Ending::Lingered)
    } else if running > launch.timeout.0 {
        Some(Ending::TimedOut(launch.timeout))
    } else {
        launch.idle_timeout.filter(|limit| !done && quiet > limit.0).map(Ending::Idle)
    }
}

fn command(launch: &Launch) -> Result<Command> {
    let mut command = match launch.confinement.sandbox.as_ref().and_then(Sandbox::wrapper) {
        Some(mut command) => {
            // After an upgrade, Linux marks the old path. The new program is there, and supervises as well.
            let path = files::this_program()?.into_os_string().into_vec();
            command.arg(OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(&path))).process_group(0);
            command
        }
        None => {
            // This path still leads to the running program after an upgrade has replaced its file.
            let mut command =
                Command::new(if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { files::this_program()? });
            command.arg0("git-autopilot");
            command
        }
    };
    command.arg(supervisor::ARGUMENT).args([&launch.confinement.repository, &launch.confinement.lock]);
    command.arg(launch.input.unwrap_or(Path::new("/dev/null")));
    command.args(sandbox::supervisor_arguments(launch.confinement.sandbox.as_ref())).args(launch.argv);
    command.current_dir(launch.directory).env("PWD", launch.directory).env_remove("OLDPWD");
    git::forget_repository(&mut command);
    for (name, value) in launch.confinement.variables.iter().chain(launch.env) {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(command)
}

/// Runs a quick query, such as `--version`, and returns how it ended and what it printed.
pub fn query(argv: &[String], env: &Environment) -> Result<Finished> {
    run_short_command(argv, env, None, "")
}

/// Runs a short command of the user's own, in `directory` or in a temporary one.
pub fn run_short_command(
    argv: &[String],
    env: &Environment,
    directory: Option<&Path>,
    input: &str,
) -> Result<Finished> {
    run_briefly(&Confinement::default(), argv, env, directory, input)
}

pub fn run_short_command_confined(confinement: &Confinement, argv: &[String], directory: &Path) -> Result<Finished> {
    run_briefly(confinement, argv, &Environment::new(), Some(directory), "")
}

fn run_briefly(
    confinement: &Confinement,
    argv: &[String],
    env: &Environment,
    directory: Option<&Path>,
    input: &str,
) -> Result<Finished> {
    let scratch = files::scratch()?;
    let (log, input_file) = (&scratch.path().join("log"), scratch.path().join("input"));
    files::write(&input_file, input)?;
    let launch = Launch {
        argv,
        directory: directory.unwrap_or(scratch.path()),
        env,
        input: Some(&input_file),
        log,
        timeout: Period(Duration::from_secs(20)),
        idle_timeout: None,
        cancel: &Cancel::default(),
        confinement,
        before: &|_| Ok(()),
    };
    run(&launch, |_, _| LineKind::Progress)
}
