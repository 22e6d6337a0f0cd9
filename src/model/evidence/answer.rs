//! A judge's answer: its verdict, its findings, and its word on each criterion.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::finding::{FindingStatus, Issue};
use crate::model::{
    base::{
        ids::FindingId,
        text::{clip, display_as_json, one_line},
    },
    terms::criterion::{Criterion, MAX_CRITERIA},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
}
display_as_json!(Verdict);

// The order is from the least favourable to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(from = "StoredOutcome", into = "StoredOutcome")]
pub enum CriterionOutcome {
    NotMet,
    Unverified,
    Met,
}

impl fmt::Display for CriterionOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotMet => "NOT met",
            Self::Unverified => "unverified",
            Self::Met => "met",
        })
    }
}

/// Whether a criterion is met, or "unverified" if the judge could not tell.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum StoredOutcome {
    Unverified,
    #[serde(untagged)]
    Known(bool),
}

impl From<StoredOutcome> for CriterionOutcome {
    fn from(stored: StoredOutcome) -> Self {
        match stored {
            StoredOutcome::Known(false) => Self::NotMet,
            StoredOutcome::Unverified => Self::Unverified,
            StoredOutcome::Known(true) => Self::Met,
        }
    }
}

impl From<CriterionOutcome> for StoredOutcome {
    fn from(outcome: CriterionOutcome) -> Self {
        match outcome {
            CriterionOutcome::NotMet => Self::Known(false),
            CriterionOutcome::Unverified => Self::Unverified,
            CriterionOutcome::Met => Self::Known(true),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CriterionAnswer {
    #[serde(flatten)]
    pub criterion: Criterion,
    #[serde(rename = "met")]
    pub outcome: CriterionOutcome,
    pub evidence: String,
}

impl CriterionAnswer {
    /// Reports whether the judge found that the criterion does not hold. One that is unverified blocks nothing.
    pub fn is_unmet(&self) -> bool {
        self.outcome == CriterionOutcome::NotMet
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resolution {
    pub id: FindingId,
    pub status: FindingStatus,
    pub evidence: String,
}

impl Resolution {
    /// Reports whether the judge says that the finding no longer holds.
    pub fn settles(&self) -> bool {
        self.status != FindingStatus::Open
    }
}

/// What a critic, reviewer or auditor replied, checked to be complete.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    pub verdict: Verdict,
    pub summary: String,
    pub criteria: Vec<CriterionAnswer>,
    pub findings: Vec<Issue>,
    pub resolutions: Vec<Resolution>,
    /// From 0 to 1.
    pub confidence: Option<f64>,
    /// Given in a diagnosis.
    pub root_cause: Option<String>,
}

impl Answer {
    /// Merges in another answer about the same diff. The less favourable answer wins on every point.
    pub fn merge(&mut self, other: Self) {
        if other.verdict == Verdict::Fail && self.verdict == Verdict::Pass {
            self.verdict = Verdict::Fail;
            self.summary = other.summary;
        }
        for (ours, theirs) in self.criteria.iter_mut().zip(other.criteria) {
            if theirs.outcome < ours.outcome || ours.outcome == CriterionOutcome::Met {
                *ours = theirs;
            }
        }
        self.findings.extend(other.findings);
        self.confidence = match (self.confidence, other.confidence) {
            (Some(ours), Some(theirs)) => Some(ours.min(theirs)),
            (ours, theirs) => ours.or(theirs),
        };
        if self.root_cause.is_none() {
            self.root_cause = other.root_cause;
        }
        for theirs in other.resolutions {
            match self.resolutions.iter_mut().find(|ours| ours.id == theirs.id) {
                Some(ours) if !theirs.settles() => *ours = theirs,
                Some(_) => {}
                None => self.resolutions.push(theirs),
            }
        }
    }

    /// Returns the reasons that a plan goes back to its planner. There are none when the critic passes it.
    pub fn objections_to_plan(&self) -> Vec<String> {
        let blocking: Vec<&Issue> = self.findings.iter().filter(|issue| issue.severity.blocks()).collect();
        let mut reasons = objections(self.verdict, &self.summary, &self.criteria, !blocking.is_empty());
        for issue in blocking {
            reasons.push(format!("{} Fix: {}", issue.headline(), issue.fix));
        }
        reasons
    }
}

/// Returns what stands against a change apart from its findings.
pub(super) fn objections(
    verdict: Verdict,
    summary: &str,
    criteria: &[CriterionAnswer],
    has_findings: bool,
) -> Vec<String> {
    let mut objections = Vec::new();
    for answer in criteria {
        // A criterion with a weight only lowers a score.
        if answer.is_unmet() && answer.criterion.weight.is_none() {
            objections.push(format!("not met: {} ({})", answer.criterion.text, answer.evidence));
        }
    }

    // A failing verdict is an objection of its own only when nothing else explains it.
    let is_explained = has_findings || criteria.iter().any(CriterionAnswer::is_unmet);
    if verdict == Verdict::Fail && !is_explained {
        objections.push(format!("the verdict is fail: {summary}"));
    }
    objections.iter().take(MAX_CRITERIA).map(|text| clip(&one_line(text), 1000)).collect()
}
