//! The sandbox: rules for paths, and the three ways in which a system can enforce them.

mod bubblewrap;
#[cfg(target_os = "linux")]
mod landlock;
mod probe;
mod refusal;
mod rules;
mod seatbelt;

use std::{
    ffi::OsString,
    fmt, io,
    path::{Path, PathBuf},
    process::{Child, Command},
};

pub use rules::{Access, SandboxRules};

/// Tells a supervisor to enforce the rules that follow, for a backend that has no program of its own.
const RULES_FOLLOW: &str = "--rules";
/// Tells a supervisor that a sandbox is around it already.
const INSIDE: &str = "--inside";
const END: &str = "--";

/// The mechanism that enforces a sandbox.
#[derive(Clone, Debug, PartialEq)]
pub enum Backend {
    Bubblewrap(PathBuf),
    Landlock,
    Seatbelt,
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bubblewrap(_) => "bubblewrap",
            Self::Landlock => "Landlock",
            Self::Seatbelt => "Seatbelt",
        })
    }
}

impl Backend {
    /// Reports whether a process can be taken offline. Landlock cannot give a process a network of its own.
    pub fn can_cut_the_network(&self) -> bool {
        *self != Self::Landlock
    }
}

/// The limits on one process's access to files and to the network.
#[derive(Clone)]
pub struct Sandbox {
    pub backend: Backend,
    pub rules: SandboxRules,
    /// Files that stand in for others, each as the copy and the place where it appears. Only bubblewrap needs any.
    pub stand_ins: Vec<(PathBuf, PathBuf)>,
    pub network: bool,
}

impl Sandbox {
    /// Returns a sandbox that has been seen to hold on this machine, or the reason why none does.
    /// Everything in it is read-only but devices and `/proc`.
    pub fn open() -> Result<Self, &'static str> {
        probe::backend_that_holds().map(Self::of)
    }

    fn of(backend: Backend) -> Self {
        let mut rules = SandboxRules::default();
        rules.set("/dev", Access::Write);
        rules.set("/proc", Access::Write);
        Self { backend, rules, stand_ins: Vec::new(), network: true }
    }

    /// Returns the program that puts the sandbox around a command, which is added to its arguments. Landlock has none.
    pub fn wrapper(&self) -> Option<Command> {
        match &self.backend {
            Backend::Bubblewrap(program) => Some(bubblewrap::command(program, self)),
            Backend::Seatbelt => Some(seatbelt::command(self)),
            Backend::Landlock => None,
        }
    }

    /// Reports whether a new file can be made directly in this folder. Landlock grants a folder whole or not at all.
    /// So in a folder that holds something protected, only the entries that exist already can be opened.
    pub fn can_create_in(&self, folder: &Path) -> bool {
        let is_split = self.backend == Backend::Landlock && self.rules.protects_files_below(folder);
        self.rules.access_to(folder) == Access::Write && !is_split
    }
}

/// Returns the arguments that tell a supervisor about the sandbox. The program to run follows them.
pub fn supervisor_arguments(sandbox: Option<&Sandbox>) -> Vec<OsString> {
    let mut arguments = Vec::new();
    match sandbox {
        Some(sandbox) if sandbox.backend == Backend::Landlock => {
            arguments.push(RULES_FOLLOW.into());
            arguments.extend(sandbox.rules.to_arguments());
        }
        Some(_) => arguments.push(INSIDE.into()),
        None => {}
    }
    arguments.push(END.into());
    arguments
}

/// Splits a supervisor's arguments into those about the sandbox and the program with its own.
pub fn split_arguments(arguments: &[OsString]) -> Option<(&[OsString], &[OsString])> {
    let end = arguments.iter().position(|argument| argument == END)?;
    Some((&arguments[..end], &arguments[end + 1..]))
}

/// Starts a supervisor's program as `supervisor_arguments` asked.
#[cfg(target_os = "linux")]
pub fn spawn(arguments: &[OsString], mut command: Command) -> io::Result<Child> {
    match arguments {
        [] => command.spawn(),
        [first, rules @ ..] if first == RULES_FOLLOW => {
            landlock::spawn(Some(SandboxRules::from_arguments(rules)?), command)
        }
        _ => landlock::spawn(None, command),
    }
}

#[cfg(not(target_os = "linux"))]
pub fn spawn(_: &[OsString], mut command: Command) -> io::Result<Child> {
    command.spawn()
}
