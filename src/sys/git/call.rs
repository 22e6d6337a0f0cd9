//! One call of the git program.

use std::{
    ffi::OsStr,
    fs::File,
    io::{Read, Write},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    str::FromStr,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use bstr::ByteSlice;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::{
    error::{Context, Error, Result},
    model::base::time::Period,
    sys::{files, lock::Lock, redact::Redactor},
};

/// Variables that would aim a child's git at the user's repository. Hooks inherit them.
const REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// With these settings, our calls start no daemon or housekeeping, and what they write survives a crash.
const SETTINGS: &[&str] = &[
    "core.filesRefLockTimeout=3000",
    "core.fsmonitor=false",
    "core.fsync=committed,reference",
    "core.fsyncMethod=batch",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "reftable.lockTimeout=3000",
    "submodule.recurse=false",
];

/// Git says this when `git gc` removes an emptied directory just as git puts an object there.
const LOST_TO_GC: &str = "unable to create temporary file: No such file or directory";

/// Removes the variables that would aim a child's git at the user's repository.
pub fn forget_repository(command: &mut Command) {
    for name in REPOSITORY_VARIABLES {
        command.env_remove(name);
    }
}

/// A call of the git program that is being put together.
pub struct Git {
    command: Command,
    /// The first argument, for messages.
    name: Option<String>,
    /// The repository, if the caller named it.
    git_dir: Option<PathBuf>,
    input: Arc<[u8]>,
    deadline: Option<Period>,
    held_lock: Option<File>,
}

impl Git {
    fn base() -> Self {
        let mut command = Command::new("git");
        forget_repository(&mut command);
        command.env("LC_ALL", "C").env("GIT_OPTIONAL_LOCKS", "0");
        // Replace refs and grafts could make git show one history while another is stored.
        command.env("GIT_NO_REPLACE_OBJECTS", "1").env("GIT_GRAFT_FILE", "");
        Self {
            command,
            name: None,
            git_dir: None,
            input: Arc::default(),
            deadline: Some(Period::minutes(30)),
            held_lock: None,
        }
    }

    fn use_repository(&mut self, git_dir: &Path) {
        self.command.arg("--git-dir").arg(git_dir);
        self.git_dir = Some(git_dir.to_owned());
    }

    /// Prepares `git config`, without our own settings laid over the user's.
    pub fn config(git_dir: &Path) -> Self {
        let mut git = Self::base();
        git.use_repository(git_dir);
        git.args(["config"])
    }

    /// Prepares a call that finds its repository, if any, from `directory`, and runs the user's hooks.
    pub fn outside(directory: &Path) -> Self {
        let mut git = Self::base().settings(SETTINGS);
        git.command.current_dir(directory);
        git
    }

    /// Prepares a call on this repository, with hooks off.
    pub fn new(git_dir: &Path, work_tree: Option<&Path>) -> Self {
        let mut git = Self::outside(work_tree.unwrap_or(git_dir)).settings(&["core.hooksPath=/dev/null"]);
        git.use_repository(git_dir);
        if let Some(work_tree) = work_tree {
            git.command.arg("--work-tree").arg(work_tree);
        }
        git
    }

    /// Prepares a call that finds the repository and its index as the git that ran this program would.
    pub(super) fn as_invoked() -> Self {
        let mut git = Self::outside(Path::new("."));
        for name in REPOSITORY_VARIABLES {
            if let Some(value) = std::env::var_os(name) {
                git.command.env(name, value);
            }
        }
        git
    }

    /// Adds config for this call alone. It must come before `args`.
    pub fn settings<S: AsRef<OsStr>>(mut self, settings: &[S]) -> Self {
        for setting in settings {
            self.command.arg("-c").arg(setting);
        }
        self
    }

    pub fn args<S: AsRef<OsStr>>(mut self, arguments: impl IntoIterator<Item = S>) -> Self {
        for argument in arguments {
            self.name.get_or_insert_with(|| argument.as_ref().to_string_lossy().into_owned());
            self.command.arg(argument);
        }
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into().into();
        self
    }

    pub fn deadline(mut self, deadline: Period) -> Self {
        self.deadline = Some(deadline);
        self
    }

    /// Has git hold the lock too, since git outlives a driver that is killed.
    pub fn holding(mut self, lock: &Lock) -> Self {
        self.held_lock = lock.for_child();
        self
    }

    /// Marks a call that a person is watching. It has no deadline, it may ask for a password, and Ctrl-C ends it.
    pub fn attended(mut self) -> Self {
        self.deadline = None;
        self
    }

    /// Starts a git that keeps running, and answers each line of its input.
    pub(super) fn spawn_interactive(mut self) -> Result<Child> {
        self.command.process_group(0).env("GIT_TERMINAL_PROMPT", "0");
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        self.command.spawn().context("cannot run git")
    }

    /// Runs git, and leaves its exit status to the caller.
    pub fn output(&mut self) -> Result<Output> {
        let mut output = self.try_once()?;
        for _ in 0..2 {
            if !output.status.success() && output.stderr.contains_str(LOST_TO_GC) {
                output = self.try_once()?;
            }
        }
        Ok(output)
    }

    fn try_once(&mut self) -> Result<Output> {
        let name = format!("git {}", self.name.as_deref().unwrap_or_default());
        // In its own group, Ctrl-C cannot stop git halfway through a write, and a deadline ends its helpers too.
        if self.deadline.is_some() {
            self.command.process_group(0).env("GIT_TERMINAL_PROMPT", "0");
        }
        self.set_up_streams();
        tracing::debug!(arguments = ?self.redacted_arguments(), "git");

        let mut child = self.command.spawn().context(format!("cannot run {name}"))?;
        self.send_input_and_close(&mut child);
        let stdout = read_in_background(child.stdout.take());
        let stderr = read_in_background(child.stderr.take());

        let time_limit = self.deadline.unwrap_or(Period(Duration::MAX));
        let Ok(stdout) = stdout.recv_timeout(time_limit.0) else {
            _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            _ = child.wait();
            return Err(Error::environment(format!("{name} did not finish in {time_limit}")));
        };
        let status = child.wait().context(format!("cannot wait for {name}"))?;
        // A daemon that git started, such as a key agent, may hold this pipe open.
        let stderr = stderr.recv_timeout(Duration::from_secs(2)).unwrap_or_default();
        Ok(Output { status, stdout, stderr })
    }

    /// Pipes git's streams. A lock is handed over as git's input or, if that is needed, as its output.
    fn set_up_streams(&mut self) {
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let Some(lock) = &self.held_lock else { return };
        let Ok(lock) = lock.try_clone() else { return };
        if self.input.is_empty() {
            self.command.stdin(lock);
        } else {
            self.command.stdout(lock);
        }
    }

    fn send_input_and_close(&self, child: &mut Child) {
        let Some(mut stdin) = child.stdin.take() else { return };
        if !self.input.is_empty() {
            let input = self.input.clone();
            thread::spawn(move || stdin.write_all(&input));
        }
    }

    /// Returns the arguments from the subcommand on, for the debug log.
    fn redacted_arguments(&self) -> Vec<String> {
        let subcommand = self.name.as_deref().map(OsStr::new);
        let redactor = Redactor::of_shapes();
        self.command
            .get_args()
            .skip_while(|argument| Some(*argument) != subcommand)
            .map(|argument| redactor.text(&argument.to_string_lossy()))
            .collect()
    }

    pub fn failure(&self, output: &Output) -> Error {
        let name = self.name.as_deref().unwrap_or_default();
        let message = format!("git {name} failed: {}", output.stderr.trim().to_str_lossy());
        // Git does not always say why it could not write, as with the lock file of a ref.
        if let Some(git_dir) = &self.git_dir
            && let Err(full_disk) = files::check_room(git_dir)
        {
            return full_disk.within(message);
        }
        Error::environment(message)
    }

    /// Runs git and returns its output. Fails if git does.
    pub fn bytes(mut self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn text(self) -> Result<String> {
        Ok(self.bytes()?.trim_end().to_str_lossy().into_owned())
    }

    pub fn parse<T: FromStr<Err = String>>(self) -> Result<T> {
        self.text()?.parse().map_err(Error::environment)
    }

    /// Runs a command that exits with 1 to say "no" or "not set", and returns `None` for that.
    pub fn answer(mut self) -> Result<Option<String>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(output.stdout.trim_end().to_str_lossy().into_owned())),
            Some(1) => Ok(None),
            _ => Err(self.failure(&output)),
        }
    }
}

/// Reads a pipe to its end on another thread, which then sends the bytes.
fn read_in_background(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        if let Some(mut pipe) = pipe {
            _ = pipe.read_to_end(&mut bytes);
        }
        sender.send(bytes)
    });
    receiver
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_waits_for_ever_is_ended() {
        let call = Git::outside(&std::env::temp_dir()).settings(&["alias.wait=!sleep 300"]).args(["wait"]);
        let error = call.deadline(Period(Duration::from_millis(100))).run().unwrap_err();
        assert!(error.message.contains("did not finish"));
    }
}
