//! The records of the knowledge ref. None is ever changed or removed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    pitfall::{FailureDescription, Source},
    rule::{RuleEffect, Wording},
};
use crate::model::{
    base::{ids::Digest, time::Time},
    evidence::approval::Person,
    terms::gate::Gate,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Operation {
    /// Of the pitfall or rule that it is about.
    pub fingerprint: Digest,
    pub at: Time,
    pub by: Person,
    pub change: KnowledgeChange,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[schemars(rename = "Change")]
pub enum KnowledgeChange {
    /// Someone fell into a pitfall. One that was resolved is open again.
    Record {
        account: FailureDescription,
        source: Source,
    },
    Resolve {
        resolution: String,
    },
    /// Makes a rule, or widens where it applies.
    State {
        wording: Wording,
    },
    Promote {
        evidence: String,
    },
    Feedback {
        effect: RuleEffect,
        evidence: String,
    },
    Conflict {
        with: Digest,
        reason: String,
    },
    /// Ends a conflict.
    Clear {
        with: Digest,
        reason: String,
    },
    ProposeGate {
        gate: Gate,
    },
    /// A person has read these operations, named by the SHA-256 of their statements, and vouches for them.
    Accept {
        operations: Vec<Digest>,
    },
}

impl KnowledgeChange {
    /// Orders operations that have the same time, so that each comes after those that it builds on.
    pub(super) fn rank(&self) -> u8 {
        match self {
            Self::Record { .. } | Self::State { .. } => 0,
            Self::Resolve { .. } | Self::Promote { .. } | Self::Conflict { .. } => 1,
            Self::Feedback { .. } | Self::Clear { .. } | Self::ProposeGate { .. } | Self::Accept { .. } => 2,
        }
    }
}
