//! A step is one command that a project declares, with what it does and whatever it calls.

pub mod arguments;
mod containers;
mod formatters;
mod functions;
mod launchers;
mod reader;
mod recognise;
mod variables;

use std::collections::BTreeMap;

pub use reader::Reader;
pub use variables::{TOP, UNKNOWN, mentions_a_secret};

use super::{CheckKind, stacks::StackId};
use crate::model::{base::scope::is_within, terms::gate::command_line};

pub type Variables = BTreeMap<String, String>;

/// Where a shell is, and what it has set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ShellState {
    /// A folder from the top of the tree. It has a `$` in it if it could not be worked out.
    pub dir: String,
    pub env: Variables,
    /// Variables that are not exported.
    pub locals: Variables,
    /// The body of each function that it has defined.
    pub functions: BTreeMap<String, String>,
}

impl ShellState {
    pub fn at(dir: &str) -> Self {
        Self { dir: dir.to_owned(), ..Self::default() }
    }

    /// Sets `$@` and `$1` to `$9`, for the script or the function that it is about to run.
    pub fn set_arguments(&mut self, arguments: &[String]) {
        self.locals.insert("@".to_owned(), arguments.join(" "));
        for position in 1..=9 {
            match arguments.get(position - 1) {
                Some(argument) => self.locals.insert(position.to_string(), argument.clone()),
                None => self.locals.remove(&position.to_string()),
            };
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    Check(CheckKind),
    /// It installs or configures. It never runs as it is written, but its stack takes options from it.
    Install,
    /// It runs once in setup, as a copy of `.env.example` does.
    Prepare,
    /// It makes files from source, so it runs in the gates that follow it.
    Generate,
    /// It starts a database or the like.
    Service,
    /// It decides nothing, as with `echo` or `mkdir`.
    Plumbing,
    /// A package script, a Make target or a shell script. It runs whole if all of its body may.
    Script,
    /// A tox environment or the like. Only its body runs, and what that installs serves nothing after it.
    Environment,
    Refused(Refusal),
    #[default]
    Unknown,
}

pub const TEST: Role = Role::Check(CheckKind::Test);
pub const BUILD: Role = Role::Check(CheckKind::Build);
pub const TYPES: Role = Role::Check(CheckKind::Types);
pub const LINT: Role = Role::Check(CheckKind::Lint);

/// Why a command is never taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Publishes,
    Secret,
    Root,
    Container,
    Browser,
    KeepsRunning,
    Rewrites,
    OtherToolchain,
    Packages,
    /// Scripts that call each other past the limits, so that not all of them was read.
    TooDeep,
    /// It installs a program outside the workspace, or reports coverage. Nobody misses it.
    Housekeeping,
}

impl Refusal {
    /// Completes a sentence that starts with the command.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Publishes => "deploys or publishes",
            Self::Secret => "needs a secret",
            Self::Root => "changes the system",
            Self::Container => "needs a container",
            Self::Browser => "needs a browser or a device",
            Self::KeepsRunning => "does not end by itself",
            Self::Rewrites => "rewrites files",
            Self::OtherToolchain => "needs another toolchain or target",
            Self::Packages => "builds a package or the documentation",
            Self::TooDeep => "calls more scripts than are read",
            Self::Housekeeping => "serves only the CI machine",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub dir: String,
    pub env: Variables,
    /// The words that start the program, such as `bundle exec`.
    pub launcher: Vec<String>,
    /// The program and its arguments.
    pub words: Vec<String>,
    /// Those of the words that are patterns for the shell to expand.
    pub globs: Vec<String>,
    pub role: Role,
    pub stack: Option<StackId>,
    /// The tool that it runs, or the name of the script.
    pub name: String,
    /// Arguments that make the tool check something else, such as another config.
    pub variant: Vec<String>,
    /// The paths or packages that it is limited to.
    pub selection: Vec<String>,
    /// The patterns or marks by which it picks some of their tests.
    pub filters: Vec<String>,
    pub body: Vec<Step>,
    /// Its failure is passed over, or nobody is known to keep it passing.
    pub is_advisory: bool,
    /// Nothing waits for it, so it is there to serve later steps.
    pub is_in_the_background: bool,
    /// Setup does not install its program.
    pub may_be_missing: bool,
    /// It cannot run as it is written, so neither can a script around it. Their checks run one by one.
    pub runs_only_in_parts: bool,
    /// Only the name of the script around it says what it does, so it never runs without that script.
    pub is_known_by_script_name: bool,
    /// The file that its body comes from.
    pub source: Option<String>,
}

impl Step {
    pub fn new(place: &ShellState, words: Vec<String>, role: Role) -> Self {
        Self { dir: place.dir.clone(), env: place.env.clone(), words, role, ..Self::default() }
    }

    pub fn place(&self) -> ShellState {
        ShellState { dir: self.dir.clone(), env: self.env.clone(), ..ShellState::default() }
    }

    pub fn command(&self) -> Vec<String> {
        [self.launcher.as_slice(), &self.words].concat()
    }

    /// Returns the command as a shell line. Every word is quoted, but for patterns of harmless characters.
    pub fn line(&self) -> String {
        let mut words = Vec::new();
        for word in self.command() {
            words.push(if self.globs.contains(&word) { word } else { command_line(&[word]) });
        }
        words.join(" ")
    }

    pub fn has_word(&self, wanted: &[&str]) -> bool {
        arguments::has(&self.words, wanted)
    }

    /// Whether every word of it is known, so that it can be run from outside its script.
    pub fn is_literal(&self) -> bool {
        !self.dir.contains('$') && !self.command().iter().any(|word| variables::is_unresolved(word))
    }

    /// Returns this step and all that it calls.
    pub fn with_nested(&self) -> Vec<&Step> {
        let mut all = vec![self];
        for step in &self.body {
            all.extend(step.with_nested());
        }
        all
    }

    pub fn does(&self, role: Role) -> bool {
        self.role == role || self.body.iter().any(|step| step.does(role))
    }

    /// Returns the checks that it runs, itself or through scripts.
    pub fn checks(&self) -> Vec<&Step> {
        let mut steps = self.with_nested();
        steps.retain(|step| matches!(step.role, Role::Check(_)));
        steps
    }

    /// Returns the weightiest kind of check that it runs.
    pub fn kind(&self) -> Option<CheckKind> {
        let by_weight = [CheckKind::Test, CheckKind::Build, CheckKind::Types, CheckKind::Lint];
        by_weight.into_iter().find(|kind| self.does(Role::Check(*kind)))
    }

    /// Whether the tests of its stack build the code anyway.
    pub fn is_compiled_by_tests(&self) -> bool {
        self.stack.is_some_and(|stack| stack.entry().tests_compile)
    }

    /// Whether this check sees all that the other one does.
    pub fn covers(&self, other: &Step) -> bool {
        let is_same_tool = self.name == other.name && self.dir == other.dir && self.variant == other.variant;
        if !is_same_tool || self.role != other.role || !self.filters.iter().all(|own| other.filters.contains(own)) {
            return false;
        }
        if self.selection.is_empty() {
            return true;
        }
        !other.selection.is_empty() && other.selection.iter().all(|part| self.selects(part))
    }

    fn selects(&self, part: &str) -> bool {
        self.selection.iter().any(|own| is_within(part, own))
    }
}
