//! Why a call to a forge failed, and whether waiting can mend that.

use std::time::Duration;

use crate::error::Error;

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
}

impl From<ForgeFailure> for Error {
    fn from(failure: ForgeFailure) -> Self {
        failure.error
    }
}
