//! One call of the git program.

use std::{
    ffi::OsStr,
    fs::File,
    io::{Read, Write},
    os::unix::process::CommandExt,
    path::Path,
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
    sys::{lock::Lock, redact::Redactor},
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

/// Our calls start no daemon or housekeeping, and what they write survives a crash.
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

/// What git says when `git gc` removes an emptied directory just as git puts an object there.
const LOST_TO_GC: &str = "unable to create temporary file: No such file or directory";

pub fn forget_repository(command: &mut Command) {
    for name in REPOSITORY_VARIABLES {
        command.env_remove(name);
    }
}

pub struct Git {
    command: Command,
    /// The first argument, for messages.
    name: Option<String>,
    input: Arc<[u8]>,
    deadline: Option<Period>,
    held: Option<File>,
}

impl Git {
    fn base() -> Self {
        let mut command = Command::new("git");
        forget_repository(&mut command);
        command.env("LC_ALL", "C").env("GIT_OPTIONAL_LOCKS", "0");
        // Replace refs and grafts could make git show one history while another is stored.
        command.env("GIT_NO_REPLACE_OBJECTS", "1").env("GIT_GRAFT_FILE", "");
        Self { command, name: None, input: Arc::default(), deadline: Some(Period::minutes(30)), held: None }
    }

    /// `git config`, without our own settings laid over the user's.
    pub fn config(git_dir: &Path) -> Self {
        let mut git = Self::base();
        git.command.arg("--git-dir").arg(git_dir);
        git.args(["config"])
    }

    /// A call that finds its repository, if any, from `directory`, and runs the user's hooks.
    pub fn outside(directory: &Path) -> Self {
        let mut git = Self::base().settings(SETTINGS);
        git.command.current_dir(directory);
        git
    }

    pub fn new(git_dir: &Path, work_tree: Option<&Path>) -> Self {
        let mut git = Self::outside(work_tree.unwrap_or(git_dir)).settings(&["core.hooksPath=/dev/null"]);
        git.command.arg("--git-dir").arg(git_dir);
        if let Some(work_tree) = work_tree {
            git.command.arg("--work-tree").arg(work_tree);
        }
        git
    }

    /// Finds the repository and its index as the git that ran this program would.
    pub(super) fn as_invoked() -> Self {
        let mut git = Self::outside(Path::new("."));
        git.command.envs(REPOSITORY_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        git
    }

    /// Config for this call alone. It must come before `args`.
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

    /// Git outlives a driver that is killed, so it holds the lock too: as its input or, if it has one, as its output.
    pub fn holding(mut self, lock: &Lock) -> Self {
        self.held = lock.for_child();
        self
    }

    /// For a call that a person is watching: it may ask for a password, and Ctrl-C ends it.
    pub fn attended(mut self) -> Self {
        self.deadline = None;
        self
    }

    /// Starts git for questions and answers, line by line.
    pub(super) fn converse(mut self) -> Result<Child> {
        self.command.process_group(0).env("GIT_TERMINAL_PROMPT", "0");
        self.command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot run git")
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
        // In its own group, Ctrl-C cannot stop it halfway through a write, and a deadline ends its helpers too.
        if self.deadline.is_some() {
            self.command.process_group(0).env("GIT_TERMINAL_PROMPT", "0");
        }
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        match self.held.as_ref().and_then(|lock| lock.try_clone().ok()) {
            Some(lock) if self.input.is_empty() => self.command.stdin(lock),
            Some(lock) => self.command.stdout(lock),
            None => &mut self.command,
        };
        let own =
            self.command.get_args().skip_while(|argument| Some(*argument) != self.name.as_deref().map(OsStr::new));
        tracing::debug!(arguments = ?Vec::from_iter(own.map(|word| Redactor::of_shapes().text(&word.to_string_lossy()))), "git");
        let mut child = self.command.spawn().context(format!("cannot run {name}"))?;
        if let Some(mut stdin) = child.stdin.take().filter(|_| !self.input.is_empty()) {
            let input = self.input.clone();
            thread::spawn(move || stdin.write_all(&input));
        }
        let (stdout, stderr) = (drain(child.stdout.take()), drain(child.stderr.take()));
        let patience = self.deadline.map_or(Duration::MAX, |deadline| deadline.0);
        let Ok(stdout) = stdout.recv_timeout(patience) else {
            _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            _ = child.wait();
            return Err(Error::environment(format!("{name} did not finish in {}", Period(patience))));
        };
        let status = child.wait().context(format!("cannot wait for {name}"))?;
        // A daemon that git started, such as a key agent, may hold this pipe open.
        Ok(Output { status, stdout, stderr: stderr.recv_timeout(Duration::from_secs(2)).unwrap_or_default() })
    }

    pub fn failure(&self, output: &Output) -> Error {
        let name = self.name.as_deref().unwrap_or_default();
        Error::environment(format!("git {name} failed: {}", output.stderr.trim().to_str_lossy()))
    }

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

    /// For commands that exit with 1 to say "no" or "not set".
    pub fn answer(mut self) -> Result<Option<String>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(output.stdout.trim_end().to_str_lossy().into_owned())),
            Some(1) => Ok(None),
            _ => Err(self.failure(&output)),
        }
    }
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        _ = pipe.map(|mut pipe| pipe.read_to_end(&mut bytes));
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
        assert!(
            call.deadline(Period(Duration::from_millis(100))).run().unwrap_err().message.contains("did not finish")
        );
    }
}
