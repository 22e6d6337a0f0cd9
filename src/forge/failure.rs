//! Why a call to a forge failed, and whether waiting can mend that.

use std::time::Duration;

use super::{IssueNumber, api::Api};
use crate::error::{Cause, Error};

pub type ForgeResult<T> = Result<T, ForgeFailure>;

#[derive(Debug)]
pub struct ForgeFailure {
    pub kind: ForgeFailureKind,
    /// What a person is told, with a next step.
    pub error: Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForgeFailureKind {
    /// The forge asks for a pause of this length.
    RateLimited(Duration),
    /// The forge did not answer, or its answer made no sense. A write may have taken effect all the same.
    Down,
    /// There is no login or token, or the forge does not accept it.
    NoLogin,
    NotFound,
    /// The forge understood the call, and will not do it.
    Refused,
    /// The fault lies on this machine or with the campaign, and says nothing of the forge.
    Local,
}

impl ForgeFailure {
    pub(super) fn new(kind: ForgeFailureKind, message: impl Into<String>, hint: impl Into<String>) -> Self {
        let cause = match kind {
            ForgeFailureKind::RateLimited(_) | ForgeFailureKind::Down => Cause::Unreachable,
            ForgeFailureKind::NoLogin | ForgeFailureKind::Local => Cause::Machine,
            ForgeFailureKind::NotFound => Cause::BadInput,
            ForgeFailureKind::Refused => Cause::NeedsPerson,
        };
        Self { kind, error: Error::new(cause, message).hint(hint) }
    }

    /// Reports whether the forge answered, and it is this one call that it will not or cannot serve.
    pub(super) fn is_about_the_call(&self) -> bool {
        matches!(self.kind, ForgeFailureKind::NotFound | ForgeFailureKind::Refused)
    }

    pub(super) fn down(message: impl Into<String>) -> Self {
        Self::new(ForgeFailureKind::Down, message, "check that the forge is up, and run the command again")
    }
}

pub(super) fn no_such_repository(api: &Api, path: &str) -> ForgeFailure {
    ForgeFailure::new(
        ForgeFailureKind::NotFound,
        format!("{} has no repository {path} that your login may see", api.host()),
        format!("check the remote's URL, or {}", api.login_hint()),
    )
}

pub(super) fn no_such_issue(repository: &str, number: IssueNumber) -> ForgeFailure {
    let message = format!("{repository} has no issue {number}");
    ForgeFailure::new(ForgeFailureKind::NotFound, message, "check the number on the forge's list of issues")
}

/// Turns a failure of the given kind into `None`. Every other failure stays one.
pub(super) fn unless<T>(kind: ForgeFailureKind, result: ForgeResult<T>) -> ForgeResult<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(failure) if failure.kind == kind => Ok(None),
        Err(failure) => Err(failure),
    }
}

/// Git talks to the same host as the forge's API does, so its failure to get there is waited for in the same way.
impl From<Error> for ForgeFailure {
    fn from(error: Error) -> Self {
        let kind = if error.cause == Cause::Unreachable { ForgeFailureKind::Down } else { ForgeFailureKind::Local };
        Self { kind, error }
    }
}

impl From<ForgeFailure> for Error {
    fn from(failure: ForgeFailure) -> Self {
        failure.error
    }
}
