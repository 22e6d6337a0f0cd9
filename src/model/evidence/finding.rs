//! Findings: what a review holds against a diff, and how each was settled.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{review::Review, waiver::Waiver};
use crate::{
    model::base::text::display_as_json,
    model::{
        base::{
            ids::{DiffHash, Digest, FindingId, ProfileName, RecordId, TaskId},
            text::{one_line, words},
        },
        terms::{role::Role, severity::Severity},
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingStatus {
    Open,
    Fixed,
    Invalid,
    Waived,
}
display_as_json!(FindingStatus);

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
    /// Whether two statements are of one problem: in the same words, or on one line in nearly the same.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let (ours, theirs) = (words(&self.problem), words(&other.problem));
        let alike = 4 * ours.intersection(&theirs).count() >= 3 * ours.union(&theirs).count().max(1);
        self.key() == other.key() || self.line.is_some() && self.place() == other.place() && alike
    }

    /// Lines move, so they are no part of it.
    fn key(&self) -> (String, String) {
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

    /// The whole statement, for a prompt or a terminal.
    pub fn text(&self) -> String {
        let details =
            [("Evidence", &self.evidence), ("Fix", &self.fix)].into_iter().filter(|(_, text)| !text.is_empty());
        details.fold(self.headline(), |text, (label, detail)| format!("{text}\n{label}: {}", one_line(detail)))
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
    /// Null for a finding of the tool's own checks.
    pub raised_by: Option<Attribution>,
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
    pub fn new(id: FindingId, issue: Issue, diff: &DiffHash, task: Option<&TaskId>) -> Self {
        let (raised_by, resolution, waiver) = Default::default();
        let (status, diff_hash, task) = (FindingStatus::Open, diff.clone(), task.cloned());
        Self { id, status, issue, diff_hash, task, raised_by, resolution, waiver }
    }

    /// Whether the tool's own checks raised it, so that no reviewer is asked about it.
    pub fn is_flag(&self) -> bool {
        self.raised_by.is_none()
    }

    pub fn text(&self) -> String {
        self.issue.text()
    }

    /// What became of it.
    pub fn fate(&self) -> String {
        match (&self.waiver, &self.resolution) {
            (Some(waiver), _) => format!("waived by {}: {}", waiver.by.name, waiver.reason),
            (_, Some(check)) => format!("{}, as the {} verified", self.status, check.verified_by.role),
            _ if self.blocks() => "open, and it blocks".into(),
            _ => self.status.to_string(),
        }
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

/// Open findings first, and the worst of them first.
pub fn ranked<'f>(findings: impl IntoIterator<Item = &'f Finding>) -> Vec<Finding> {
    let mut findings: Vec<Finding> = findings.into_iter().cloned().collect();
    findings.sort_by_key(|finding| (!finding.is_open(), finding.issue.severity));
    findings
}
