//! Runs an agent, gate or setup command under a supervisor, with timeouts and bounded memory.

mod ending;
mod lines;
mod log;
mod short;

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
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
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    time::{Duration, Instant},
};

pub use ending::{Ending, Finished};
use lines::{Line, forward_lines};
pub use lines::{MAX_LINE_BYTES, Stream};
use log::Log;
pub use short::{query, run_short_command, run_short_command_confined};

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
    model::{base::time::Period, evidence::agent_run::Process},
};

const LINES_IN_FLIGHT: usize = 64;
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A program may stay alive for this long after its final result.
const LINGER: Duration = Duration::from_secs(5);

/// Changes to the inherited environment. `None` removes a variable.
pub type Environment = BTreeMap<String, Option<OsString>>;

/// A program to run, and the limits to run it under.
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
    /// Is called with the supervisor's process before the program starts. An error keeps the program from starting.
    pub before: &'a dyn Fn(Process) -> Result<()>,
}

/// The sandbox and the other restrictions around a process.
#[derive(Clone, Default)]
pub struct Confinement {
    /// The git directory of the repository that the process works for, in which it may grant no authority.
    pub repository: PathBuf,
    pub sandbox: Option<Sandbox>,
    /// The variables that programs need in that sandbox. The launch's own variables override them.
    pub variables: Environment,
    /// The workspace's lock. The supervisor shares it, so that a driver's death does not free the workspace too soon.
    pub lock: PathBuf,
    /// Set if the process is given secrets, which must be kept out of even a local log.
    pub secrets: bool,
    /// Set if the process should get INT before TERM when it has to be ended.
    pub interrupt_first: bool,
}

/// The meaning of a line of output for the program's timeouts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    Progress,
    /// A heartbeat or a retry notice, which does not hold off the idle timeout.
    Noise,
    /// The final result, after which the program has only a short while to exit.
    Done,
    /// The program has spent all that it may, and is ended at once.
    OverBudget,
}

/// Runs a program, and returns once it and everything that it started are gone.
pub fn run(launch: &Launch, on_line: impl FnMut(Stream, &str) -> LineKind) -> Result<Finished> {
    let mut log = Log::create(launch.log)?;
    tracing::debug!(argv = ?redacted_words(launch.argv), directory = ?launch.directory, log = ?launch.log, "starting");

    let (mut socket, supervisors_end) = UnixStream::pair().context("cannot create a socket pair")?;
    // The command is dropped with this statement. That closes our copy of the supervisor's end.
    let mut supervisor =
        supervisor_command(launch)?.stdin(OwnedFd::from(supervisors_end)).spawn().context("cannot start a process")?;
    let (sender, lines) = mpsc::sync_channel(LINES_IN_FLIGHT);
    forward_lines(supervisor.stdout.take(), Stream::Out, sender.clone());
    forward_lines(supervisor.stderr.take(), Stream::Err, sender);

    if let Err(error) = let_program_start(launch, &supervisor, &mut socket) {
        drop(socket);
        _ = supervisor.wait();
        return Err(error);
    }

    let mut monitor = Monitor::start(launch, &socket);
    monitor.follow_output(&mut supervisor, &lines, &mut log, on_line)?;
    supervisor.wait().context("cannot wait for a process")?;
    let (log_digest, tail) = log.finish()?;

    let program = &launch.argv[0];
    let Ok(child_exit) = serde_json::from_reader(&socket) else {
        return Err(supervisor_failure(program, &tail));
    };
    let ending = match (child_exit, monitor.forced_ending) {
        (ChildExit::NotStarted(cause), _) => Ending::NotStarted(format!("cannot start `{program}`: {cause}")),
        (_, Some(ending)) => ending,
        (ChildExit::Status(raw), None) => Ending::Exited(ExitStatus::from_raw(raw)),
    };
    tracing::debug!(?program, %ending, "ended");

    let refusal = match &launch.confinement.sandbox {
        Some(sandbox) if !ending.is_success() => sandbox.refusal_in(&tail),
        _ => None,
    };
    let duration_ms = monitor.stopwatch.elapsed().as_millis() as u64;
    Ok(Finished { ending, refusal, duration_ms, log: log_digest, tail })
}

fn redacted_words(argv: &[String]) -> Vec<String> {
    let redactor = Redactor::new([]);
    argv.iter().map(|word| redactor.text(word)).collect()
}

/// Waits until the supervisor is ready, calls `launch.before`, and then tells the supervisor to start the program.
fn let_program_start(launch: &Launch, supervisor: &Child, socket: &mut UnixStream) -> Result<()> {
    if socket.read_exact(&mut [0]).is_err() {
        // The supervisor has died. That is reported later, when its output can explain it.
        return Ok(());
    }
    (launch.before)(orphans::identify(supervisor.id()))?;
    failpoint::here();
    _ = socket.write_all(&[u8::from(launch.confinement.interrupt_first)]);
    failpoint::here();
    Ok(())
}

/// Explains a supervisor that ended without saying how its program did.
fn supervisor_failure(program: &str, tail: &str) -> Error {
    let cause = match tail.lines().rfind(|line| line.starts_with("bwrap: ")) {
        Some(sandbox_failure) => format!("could not start ({sandbox_failure})"),
        None => "was killed".to_owned(),
    };
    Error::environment(format!("the supervisor of `{program}` {cause}"))
}

/// Follows a running program, and has it ended when it passes a limit.
struct Monitor<'a> {
    launch: &'a Launch<'a>,
    socket: &'a UnixStream,
    redactor: Option<Redactor>,
    stopwatch: Stopwatch,
    last_progress: Duration,
    has_final_result: bool,
    /// The first reason for which the supervisor was asked to end the program.
    forced_ending: Option<Ending>,
}

impl<'a> Monitor<'a> {
    fn start(launch: &'a Launch<'a>, socket: &'a UnixStream) -> Self {
        let redactor = if launch.confinement.secrets { Some(Redactor::new([])) } else { None };
        Self {
            launch,
            socket,
            redactor,
            stopwatch: Stopwatch::from(Duration::ZERO),
            last_progress: Duration::ZERO,
            has_final_result: false,
            forced_ending: None,
        }
    }

    /// Logs each line and passes it to `on_line`, until the output ends.
    fn follow_output(
        &mut self,
        supervisor: &mut Child,
        lines: &Receiver<Line>,
        log: &mut Log,
        mut on_line: impl FnMut(Stream, &str) -> LineKind,
    ) -> Result<()> {
        let mut supervisor_exited_at: Option<Instant> = None;
        // A process outside the supervisor's reach could hold the pipes open, so their end is not awaited for ever.
        while supervisor_exited_at.is_none_or(|exited_at| exited_at.elapsed() < LINGER) {
            match lines.recv_timeout(POLL_INTERVAL) {
                Ok(mut line) => {
                    if let Some(redactor) = &self.redactor {
                        line.bytes = redactor.text(&String::from_utf8_lossy(&line.bytes)).into_bytes();
                    }
                    log.append(&line.bytes)?;
                    let kind = on_line(line.stream, &String::from_utf8_lossy(&line.bytes));
                    self.note_line(kind);
                }
                Err(RecvTimeoutError::Timeout) => {
                    if supervisor_exited_at.is_none() && matches!(supervisor.try_wait(), Ok(Some(_))) {
                        supervisor_exited_at = Some(Instant::now());
                    }
                }
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if self.forced_ending.is_none()
                && let Some(ending) = self.reason_to_end()
            {
                self.end_program(ending);
            }
        }
        Ok(())
    }

    fn note_line(&mut self, kind: LineKind) {
        match kind {
            LineKind::Noise => {}
            LineKind::OverBudget => self.end_program(Ending::OverBudget),
            LineKind::Progress | LineKind::Done => {
                self.last_progress = self.stopwatch.elapsed();
                self.has_final_result = kind == LineKind::Done;
            }
        }
    }

    fn reason_to_end(&mut self) -> Option<Ending> {
        let running_for = self.stopwatch.elapsed();
        let quiet_for = running_for - self.last_progress;
        if self.launch.cancel.is_set() {
            return Some(Ending::Cancelled);
        }
        if self.has_final_result && quiet_for > LINGER {
            return Some(Ending::Lingered);
        }
        if running_for > self.launch.timeout.0 {
            return Some(Ending::TimedOut(self.launch.timeout));
        }
        match self.launch.idle_timeout {
            Some(limit) if !self.has_final_result && quiet_for > limit.0 => Some(Ending::Idle(limit)),
            _ => None,
        }
    }

    /// Asks the supervisor to end the program, by closing our side of its socket.
    fn end_program(&mut self, reason: Ending) {
        self.forced_ending.get_or_insert(reason);
        _ = self.socket.shutdown(Shutdown::Write);
    }
}

/// Builds the command whose arguments `supervisor::main` reads.
fn supervisor_command(launch: &Launch) -> Result<Command> {
    let confinement = launch.confinement;
    let sandbox = confinement.sandbox.as_ref();

    let mut command = this_program_within(sandbox)?;
    command.arg(supervisor::ARGUMENT);
    command.arg(&confinement.repository);
    command.arg(&confinement.lock);
    command.arg(launch.input.unwrap_or(Path::new("/dev/null")));
    command.args(sandbox::supervisor_arguments(sandbox));
    command.args(launch.argv);

    command.current_dir(launch.directory).env("PWD", launch.directory).env_remove("OLDPWD");
    git::forget_repository(&mut command);
    for (name, value) in confinement.variables.iter().chain(launch.env) {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(command)
}

/// Returns a command that starts this program again, inside the sandbox's wrapper if it has one.
fn this_program_within(sandbox: Option<&Sandbox>) -> Result<Command> {
    if let Some(mut wrapper) = sandbox.and_then(Sandbox::wrapper) {
        // After an upgrade, Linux marks the old path as deleted. The new program is there, and supervises as well.
        let marked_path = files::this_program()?.into_os_string().into_vec();
        let path = marked_path.strip_suffix(b" (deleted)").unwrap_or(&marked_path);
        wrapper.arg(OsStr::from_bytes(path)).process_group(0);
        return Ok(wrapper);
    }

    // The path in `/proc` still leads to the running program after an upgrade has replaced its file.
    let path = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { files::this_program()? };
    let mut command = Command::new(path);
    command.arg0("git-autopilot");
    Ok(command)
}
