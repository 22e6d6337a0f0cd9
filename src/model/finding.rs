//! Findings: what a review holds against a diff, and how each was settled.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ids::{DiffHash, Digest, FindingId, ProfileName, RecordId, TaskId},
    policy::Role,
    review::Review,
    text::{display_as_json, one_line},
    waiver::Waiver,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Severity {
    P0,
    P1,
    P2,
    P3,
}

impl Severity {
    pub fn blocks(self) -> bool {
        self <= Self::P1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingStatus {
    Open,
    Fixed,
    Invalid,
    Waived,
}

display_as_json!(Severity, FindingStatus);

/// A problem as a reviewer states it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Issue {
    pub severity: Severity,
    pub category: String,
    pub path: Option<String>,
    pub line: Option<u64>,
    pub problem: String,
    pub evidence: String,
    /// What must be done about it.
    pub fix: String,
}

impl Issue {
    /// What makes two statements the same problem. Lines move, so they are no part of it.
    pub fn key(&self) -> (String, String) {
        (self.path.clone().unwrap_or_default(), one_line(&self.problem).to_lowercase())
    }

    pub fn id_on(&self, diff: &DiffHash) -> FindingId {
        let (path, problem) = self.key();
        FindingId::from_digest(&Digest::of_fields([diff, path.as_str(), problem.as_str()]))
    }

    pub fn place(&self) -> Option<String> {
        let path = self.path.as_ref()?;
        Some(self.line.map_or_else(|| path.clone(), |line| format!("{path}:{line}")))
    }

    pub fn headline(&self) -> String {
        let place = self.place().map(|place| format!(" {place}")).unwrap_or_default();
        one_line(&format!("{}{place}: {}", self.severity, self.problem))
    }
}

/// The review that said something.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attribution {
    pub review: RecordId,
    pub role: Role,
    pub profile: ProfileName,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub id: FindingId,
    pub status: FindingStatus,
    #[serde(flatten)]
    pub issue: Issue,
    /// The diff that it was raised against.
    pub diff_hash: DiffHash,
    /// The task that must settle it.
    pub task: Option<TaskId>,
    pub raised_by: Attribution,
    pub resolution: Option<Verification>,
    pub waiver: Option<Waiver>,
}

/// Who checked that a finding no longer holds, and on which diff.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verification {
    pub verified_by: Attribution,
    pub diff_hash: DiffHash,
    pub evidence: String,
}

impl Finding {
    /// The whole statement, for a prompt or a terminal.
    pub fn text(&self) -> String {
        let Issue { evidence, fix, .. } = &self.issue;
        let details = [("Evidence", evidence), ("Fix", fix)].into_iter().filter(|(_, text)| !text.is_empty());
        details.fold(self.issue.headline(), |text, (label, detail)| format!("{text}\n{label}: {}", one_line(detail)))
    }

    pub fn is_open(&self) -> bool {
        self.status == FindingStatus::Open
    }

    pub fn blocks(&self) -> bool {
        self.is_open() && self.issue.severity.blocks()
    }
}

/// The findings that reviews, taken oldest first, and waivers leave behind.
pub fn fold<'r>(reviews: impl IntoIterator<Item = &'r Review>, waivers: &[Waiver]) -> BTreeMap<FindingId, Finding> {
    let mut findings = BTreeMap::new();
    reviews.into_iter().for_each(|review| review.update(&mut findings));
    waivers.iter().for_each(|waiver| waiver.update(&mut findings));
    findings
}
