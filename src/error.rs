//! The one error type: a kind that picks the exit code, a cause, and a next step.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::Serialize;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// How a command ended. The numbers are public contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Success = 0,
    Negative = 1,
    Usage = 2,
    NeedsPerson = 3,
    BudgetSpent = 4,
    Environment = 5,
    Interrupted = 130,
}

impl Exit {
    pub fn verdict(ok: bool) -> Self {
        if ok { Self::Success } else { Self::Negative }
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Error {
    pub kind: Exit,
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
}

/// What any command prints under `--json` when it fails.
#[derive(Serialize, JsonSchema)]
pub struct Failure<'a> {
    pub error: &'a Error,
}

impl Error {
    pub fn new(kind: Exit, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Exit::Usage, message)
    }

    pub fn needs_person(message: impl Into<String>) -> Self {
        Self::new(Exit::NeedsPerson, message)
    }

    pub fn environment(message: impl Into<String>) -> Self {
        Self::new(Exit::Environment, message)
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Says what was being read or done, keeping the kind and the next step.
    pub fn within(mut self, what: impl Display) -> Self {
        self.message = format!("{what}: {}", self.message);
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Turns a library's error into an environment fault that says what failed.
pub trait Context<T> {
    fn context(self, what: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn context(self, what: impl Display) -> Result<T> {
        // The alternate form brings in the causes, such as a full disk behind a failed write.
        self.map_err(|cause| Error::environment(format!("{what}: {cause:#}")))
    }
}
