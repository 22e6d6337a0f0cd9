//! The one error type: a typed cause, a message, a next step, and the library error behind it.

use std::{
    fmt::{self, Display},
    sync::Arc,
};

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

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

/// The reason that something failed. Code branches on this and never on the exit code, which several causes share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// An argument, a file or a setting is wrong.
    BadInput,
    /// The thing that was examined is damaged, unfinished or unfit.
    FailedCheck,
    /// The clone lacks the history that an answer needs.
    TooShallow,
    /// Only a person can decide how to go on.
    NeedsPerson,
    /// The campaign's branch is checked out, or someone moved it by hand.
    BranchInUse,
    /// Our refs, the hooks or the config were written to while an agent or a gate ran.
    Tampering,
    BudgetSpent,
    /// The next step could run past the deadline.
    Deadline,
    /// A program is missing on this machine, or git or the disk failed.
    Machine,
    /// Another host, a store or a cluster did not answer. It may answer later.
    Unreachable,
    /// The work was told to stop.
    Cancelled,
}

impl Cause {
    pub fn exit(self) -> Exit {
        match self {
            Self::FailedCheck | Self::TooShallow => Exit::Negative,
            Self::BadInput => Exit::Usage,
            Self::NeedsPerson | Self::BranchInUse | Self::Tampering => Exit::NeedsPerson,
            Self::BudgetSpent | Self::Deadline => Exit::BudgetSpent,
            Self::Machine | Self::Unreachable => Exit::Environment,
            Self::Cancelled => Exit::Interrupted,
        }
    }

    /// Reports whether the fault lies outside the work, so that the same work could succeed later or elsewhere.
    pub fn is_environmental(self) -> bool {
        matches!(self, Self::Machine | Self::Unreachable)
    }

    fn serialize_as_exit<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.exit().serialize(serializer)
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Error {
    // JSON shows only the exit code's name, so that causes can be added freely.
    #[serde(rename = "kind", serialize_with = "Cause::serialize_as_exit")]
    #[schemars(with = "Exit")]
    pub cause: Cause,
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
    #[serde(skip)]
    source: Option<Arc<anyhow::Error>>,
}

/// What any command prints under `--json` when it fails.
#[derive(Serialize, JsonSchema)]
pub struct Failure<'a> {
    pub error: &'a Error,
}

impl Error {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into(), hint: None, source: None }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Cause::BadInput, message)
    }

    pub fn needs_person(message: impl Into<String>) -> Self {
        Self::new(Cause::NeedsPerson, message)
    }

    pub fn environment(message: impl Into<String>) -> Self {
        Self::new(Cause::Machine, message)
    }

    pub fn cancelled() -> Self {
        Self::new(Cause::Cancelled, "stopped")
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Says what was being read or done, and keeps the cause and the next step.
    pub fn within(mut self, what: impl Display) -> Self {
        self.message = format!("{what}: {}", self.message);
        self
    }

    /// Blames a failure of this machine on the other host that it was talking to. Any other cause stays.
    pub fn while_reaching_out(mut self) -> Self {
        if self.cause == Cause::Machine {
            self.cause = Cause::Unreachable;
        }
        self
    }

    /// Gives the library errors behind this one, the nearest first.
    pub fn sources(&self) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
        self.source.iter().flat_map(|source| source.chain())
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.sources().next()
    }
}

/// Turns a library's error into a fault of this machine that says what failed.
pub trait Context<T> {
    fn context(self, what: impl Display) -> Result<T>;
}

impl<T, E: Display + Into<anyhow::Error>> Context<T> for std::result::Result<T, E> {
    fn context(self, what: impl Display) -> Result<T> {
        self.map_err(|source| {
            // The alternate form brings in the causes, such as a full disk behind a failed write.
            let mut error = Error::environment(format!("{what}: {source:#}"));
            error.source = Some(Arc::new(source.into()));
            error
        })
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;
    use crate::model::evidence::fault::{Fault, FaultKind};

    #[test]
    fn the_library_error_is_kept() {
        let failed: io::Result<()> = Err(io::ErrorKind::StorageFull.into());
        let error = failed.context("cannot write").unwrap_err().within("a.txt");
        let source = error.sources().next().unwrap().downcast_ref::<io::Error>().unwrap();
        assert_eq!(source.kind(), io::ErrorKind::StorageFull);
    }

    #[test]
    fn json_names_the_exit_code_and_not_the_cause() {
        let json = serde_json::to_value(Error::new(Cause::TooShallow, "why")).unwrap();
        assert_eq!(json, serde_json::json!({ "kind": "negative", "message": "why", "hint": null }));
    }

    #[test]
    fn needing_a_person_is_not_taken_for_tampering() {
        assert_eq!(Fault::from(Error::needs_person("a name is there twice")).kind, FaultKind::Environment);
        assert_eq!(Fault::from(Error::new(Cause::Tampering, "a ref moved")).kind, FaultKind::Tampering);
    }
}
