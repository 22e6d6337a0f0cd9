//! Findings: what a review holds against a diff, and how each was settled.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{review::Review, waiver::Waiver};
use crate::model::{
    base::{
        ids::{DiffHash, Digest, FindingId, ProfileName, RecordId, TaskId},
        text::{display_as_json, one_line, words},
    },
    terms::{role::Role, severity::Severity},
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
    /// Reports whether two issues state one problem: in the same words, or on the same line in nearly the same words.
    pub fn is_same_as(&self, other: &Self) -> bool {
        if self.identity() == other.identity() {
            return true;
        }
        let is_on_the_same_line = self.line.is_some() && self.place() == other.place();
        is_on_the_same_line && share_most_words(&self.problem, &other.problem)
    }

    /// Returns the path and the problem in a standard form. The line is left out, because lines move.
    fn identity(&self) -> (String, String) {
        (self.path.clone().unwrap_or_default(), one_line(&self.problem).to_lowercase())
    }

    /// Returns the id that the issue gets when it is first raised against this diff.
    pub fn id_on(&self, diff: &DiffHash) -> FindingId {
        let (path, problem) = self.identity();
        FindingId::from_digest(&Digest::of_fields([diff, path.as_str(), problem.as_str()]))
    }

    /// Returns `PATH` or `PATH:LINE`.
    pub fn place(&self) -> Option<String> {
        let path = self.path.as_ref()?;
        match self.line {
            Some(line) => Some(format!("{path}:{line}")),
            None => Some(path.clone()),
        }
    }

    /// Returns the whole statement, for a prompt or a terminal.
    pub fn text(&self) -> String {
        let mut text = self.headline();
        for (label, detail) in [("Evidence", &self.evidence), ("Fix", &self.fix)] {
            if !detail.is_empty() {
                text += &format!("\n{label}: {}", one_line(detail));
            }
        }
        text
    }

    pub fn headline(&self) -> String {
        let headline = match self.place() {
            Some(place) => format!("{} {place}: {}", self.severity, self.problem),
            None => format!("{}: {}", self.severity, self.problem),
        };
        one_line(&headline)
    }
}

/// Reports whether at least three quarters of the words of two texts are in both.
fn share_most_words(first: &str, second: &str) -> bool {
    let first = words(first);
    let second = words(second);
    let in_both = first.intersection(&second).count();
    let in_either = first.union(&second).count();
    in_both > 0 && 4 * in_both >= 3 * in_either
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
    /// Creates an open finding that no review has raised.
    pub fn new(id: FindingId, issue: Issue, diff: &DiffHash, task: Option<&TaskId>) -> Self {
        Self {
            id,
            status: FindingStatus::Open,
            issue,
            diff_hash: diff.clone(),
            task: task.cloned(),
            raised_by: None,
            resolution: None,
            waiver: None,
        }
    }

    /// Reports whether the tool's own checks raised the finding. No reviewer is asked about such a finding.
    pub fn is_flag(&self) -> bool {
        self.raised_by.is_none()
    }

    pub fn text(&self) -> String {
        self.issue.text()
    }

    pub fn what_became_of_it(&self) -> String {
        if let Some(waiver) = &self.waiver {
            format!("waived by {}: {}", waiver.by.name, waiver.reason)
        } else if let Some(verification) = &self.resolution {
            format!("{}, as the {} verified", self.status, verification.verified_by.role)
        } else if self.blocks() {
            "open, and it blocks".into()
        } else {
            self.status.to_string()
        }
    }

    pub fn is_open(&self) -> bool {
        self.status == FindingStatus::Open
    }

    pub fn blocks(&self) -> bool {
        self.is_open() && self.issue.severity.blocks()
    }
}

/// Returns the findings that these reviews and waivers leave behind. The reviews must come oldest first.
pub fn fold<'r>(reviews: impl IntoIterator<Item = &'r Review>, waivers: &[Waiver]) -> BTreeMap<FindingId, Finding> {
    let mut findings = BTreeMap::new();
    for review in reviews {
        review.update(&mut findings);
    }
    for waiver in waivers {
        waiver.update(&mut findings);
    }
    findings
}

/// Sorts findings so that the open ones come first, and the worst of them first.
pub fn ranked<'f>(findings: impl IntoIterator<Item = &'f Finding>) -> Vec<Finding> {
    let mut findings: Vec<Finding> = findings.into_iter().cloned().collect();
    findings.sort_by_key(|finding| (!finding.is_open(), finding.issue.severity));
    findings
}
