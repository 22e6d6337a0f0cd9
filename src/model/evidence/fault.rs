//! Faults: failures of the tool or of an agent program, and not of the work.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    error::{Cause, Error},
    model::base::{ids::ProfileName, time::Time},
};

/// A failure of the harness and not of the work. It costs no attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    /// When a usage limit ends, if the agent said so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resets_at: Option<Time>,
    /// The profile that met it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<ProfileName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    Login,
    UsageLimit,
    /// The model's provider failed or could not be reached.
    Provider,
    /// An agent gave no reply that could be used, even when asked to repair it.
    Reply,
    /// A program is missing, or git or the disk failed.
    Environment,
    /// Our refs, the hooks or the config were written to while an agent or a gate ran.
    Tampering,
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), resets_at: None, profile: None }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let kind = if error.cause == Cause::Tampering { FaultKind::Tampering } else { FaultKind::Environment };
        match error.hint {
            Some(hint) => Self::new(kind, format!("{}; {hint}", error.message)),
            None => Self::new(kind, error.message),
        }
    }
}
