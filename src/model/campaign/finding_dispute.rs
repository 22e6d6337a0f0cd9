//! An implementer's claim that a reviewer's finding is wrong, and what a second judge makes of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{extension::Cause, state::Campaign, task::Task};
use crate::model::{
    base::ids::{FindingId, TreeId},
    evidence::finding::{Finding, FindingStatus},
    terms::policy::SECOND_JUDGE_TEMPLATE,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FindingDispute {
    pub finding: FindingId,
    /// The files that the implementer had, and left as they were.
    pub tree: TreeId,
    /// A stored record has only a mark, since the text stays local.
    pub reason: String,
    /// Null until a second judge has ruled.
    pub ruling: Option<FindingRuling>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FindingRuling {
    pub finding: FindingId,
    pub outcome: FindingRulingOutcome,
    /// A stored record has only a mark, since the text may quote the implementer.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingRulingOutcome {
    Upheld,
    Overruled,
}

impl FindingDispute {
    pub fn was_won(&self) -> bool {
        self.ruling.as_ref().is_some_and(|ruling| ruling.outcome == FindingRulingOutcome::Overruled)
    }
}

impl FindingRuling {
    pub fn narrate(&self) -> String {
        let verb = match self.outcome {
            FindingRulingOutcome::Upheld => "upheld",
            FindingRulingOutcome::Overruled => "overruled",
        };
        format!("{verb} finding {}", self.finding)
    }
}

impl Campaign {
    /// Returns the findings that a task's implementer may dispute. Each is heard once, and no judge can overrule the
    /// tool's own checks.
    pub fn disputable_findings(&self, task: &Task) -> Vec<&Finding> {
        // A campaign that an earlier release approved has no prompt for the second judge.
        if !self.policy.prompts.contains_key(SECOND_JUDGE_TEMPLATE) {
            return Vec::new();
        }
        let mut findings = self.findings_to_review(Some(&task.spec.id));
        findings.retain(|finding| finding.blocks());
        findings.retain(|finding| !task.disputes.iter().any(|dispute| dispute.finding == finding.id));
        findings
    }

    /// Returns the disputes that wait for a second judge, each with its finding.
    pub fn unheard_disputes<'a>(&'a self, task: &'a Task) -> Vec<(&'a FindingDispute, &'a Finding)> {
        let mut unheard = Vec::new();
        for dispute in &task.disputes {
            if dispute.ruling.is_none()
                && let Some(finding) = self.findings.get(&dispute.finding)
                && finding.blocks()
            {
                unheard.push((dispute, finding));
            }
        }
        unheard
    }

    /// Returns the overruled findings that the next review of a task, or of the whole change, is to put on file.
    pub fn overruled_findings(&self, task: Option<&Task>) -> Vec<FindingId> {
        let tasks: Vec<&Task> = match task {
            Some(task) => vec![task],
            None => self.tasks.iter().filter(|task| task.added == Some(Cause::Audit)).collect(),
        };
        let mut overruled = Vec::new();
        for dispute in tasks.into_iter().flat_map(|task| &task.disputes) {
            // A later review may have raised it again.
            let finding = self.findings.get(&dispute.finding);
            if dispute.was_won() && finding.is_some_and(|finding| finding.status == FindingStatus::Invalid) {
                overruled.push(dispute.finding.clone());
            }
        }
        overruled
    }
}
