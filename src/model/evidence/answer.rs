//! The criteria that a judge is given, and what it answers.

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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CriterionAnswer {
    #[serde(flatten)]
    pub criterion: Criterion,
    pub met: bool,
    pub evidence: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resolution {
    pub id: FindingId,
    pub status: FindingStatus,
    pub evidence: String,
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
    /// Folds in another answer about the same diff. The worse word wins on every point.
    pub fn merge(&mut self, part: Self) {
        if part.verdict == Verdict::Fail && self.verdict == Verdict::Pass {
            (self.verdict, self.summary) = (Verdict::Fail, part.summary);
        }
        for (ours, theirs) in self.criteria.iter_mut().zip(part.criteria).filter(|(ours, _)| ours.met) {
            *ours = theirs;
        }
        self.findings.extend(part.findings);
        self.confidence = self.confidence.into_iter().chain(part.confidence).reduce(f64::min);
        self.root_cause = self.root_cause.take().or(part.root_cause);
        for theirs in part.resolutions {
            match self.resolutions.iter_mut().find(|ours| ours.id == theirs.id) {
                Some(ours) if theirs.status == FindingStatus::Open => *ours = theirs,
                Some(_) => {}
                None => self.resolutions.push(theirs),
            }
        }
    }

    /// Why a plan goes back to its planner. Empty when the critic passes it.
    pub fn objections_to_plan(&self) -> Vec<String> {
        let blocking = self.findings.iter().filter(|issue| issue.severity.blocks());
        let findings: Vec<String> = blocking.map(|issue| format!("{} Fix: {}", issue.headline(), issue.fix)).collect();
        [objections(self.verdict, &self.summary, &self.criteria, !findings.is_empty()), findings].concat()
    }
}

/// What stands against a change apart from its findings. A failing verdict is an objection of its own
/// only when nothing else explains it.
pub(super) fn objections(
    verdict: Verdict,
    summary: &str,
    criteria: &[CriterionAnswer],
    has_findings: bool,
) -> Vec<String> {
    let unmet = criteria.iter().filter(|answer| !answer.met);
    let mut objections: Vec<String> = unmet
        .clone()
        .filter(|answer| answer.criterion.weight.is_none())
        .map(|answer| format!("not met: {} ({})", answer.criterion.text, answer.evidence))
        .collect();
    if verdict == Verdict::Fail && unmet.count() == 0 && !has_findings {
        objections.push(format!("the verdict is fail: {summary}"));
    }
    objections.iter().take(MAX_CRITERIA).map(|text| clip(&one_line(text), 1000)).collect()
}
