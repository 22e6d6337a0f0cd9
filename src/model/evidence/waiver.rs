//! A person's decision to go on in spite of something, bound to the content that it was made for.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    approval::{Person, Request},
    finding::{Finding, FindingStatus},
};
use crate::model::base::{
    ids::{DiffHash, ExampleId, FindingId, GateName, RecordId, TreeId, short},
    time::Time,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Waiver {
    pub id: RecordId,
    pub waived: Waived,
    pub reason: String,
    pub by: Person,
    pub at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Waived {
    Finding {
        finding: FindingId,
        diff_hash: DiffHash,
    },
    /// A review's failing verdict and unmet criteria.
    Objections {
        review: RecordId,
        diff_hash: DiffHash,
    },
    Gate {
        gate: GateName,
        tree: TreeId,
    },
    /// An example that fails on this tree. It no longer counts on any.
    Example {
        example: ExampleId,
        tree: TreeId,
    },
}

impl Waiver {
    pub fn new(request: &Request, waived: &Waived, reason: &str) -> Self {
        let Request { id, by, at, .. } = request.clone();
        Self { id, waived: waived.clone(), reason: reason.to_owned(), by, at }
    }

    /// Marks the finding that this waiver is for, if any, as waived.
    pub fn update(&self, findings: &mut BTreeMap<FindingId, Finding>) {
        if let Waived::Finding { finding, .. } = &self.waived
            && let Some(finding) = findings.get_mut(finding)
        {
            finding.status = FindingStatus::Waived;
            finding.waiver = Some(self.clone());
        }
    }

    pub fn lifts_finding(&self, id: &FindingId) -> bool {
        matches!(&self.waived, Waived::Finding { finding, .. } if finding == id)
    }

    pub fn lifts_objections(&self, id: &RecordId) -> bool {
        matches!(&self.waived, Waived::Objections { review, .. } if review == id)
    }

    pub fn lifts_example(&self, id: &ExampleId) -> bool {
        matches!(&self.waived, Waived::Example { example, .. } if example == id)
    }

    pub fn lifts_gate(&self, name: &GateName, on: &TreeId) -> bool {
        matches!(&self.waived, Waived::Gate { gate, tree } if gate == name && tree == on)
    }
}

impl fmt::Display for Waived {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finding { finding, .. } => write!(f, "finding {finding}"),
            Self::Objections { review, .. } => write!(f, "the objections of review {review}"),
            Self::Gate { gate, tree } => write!(f, "gate {gate} on tree {}", short(tree)),
            Self::Example { example, .. } => write!(f, "example {example}"),
        }
    }
}

impl fmt::Display for Waiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} waived {}: {}", self.by.name, self.waived, self.reason)
    }
}
