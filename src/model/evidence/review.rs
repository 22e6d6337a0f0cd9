//! A review: a judge's answer, bound to a diff.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    answer::{Answer, CriterionAnswer, Resolution, Verdict, objections},
    finding::{Attribution, Finding, FindingStatus, Issue, Verification},
    panel::Panel,
};
use crate::model::{
    base::{
        diff::{Candidate, Footprint},
        ids::{CampaignId, CommitId, DiffHash, Digest, FindingId, ProfileName, RecordId, TaskId, TreeId},
        time::Time,
    },
    terms::role::Role,
};

/// The campaign work that a record belongs to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CampaignLink {
    pub id: CampaignId,
    /// Absent for the campaign's whole diff.
    pub task: Option<TaskId>,
    /// The digest that was approved.
    pub approval: Digest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reviewer {
    pub role: Role,
    pub profile: ProfileName,
    pub profile_digest: Digest,
    pub model: Option<String>,
    /// The digest of the templates that its prompts were made from.
    pub template_digest: Digest,
    /// The digest of those of them that the repository overrides, if any.
    pub own_prompts: Option<Digest>,
    /// The digest of each prompt that it was sent.
    pub prompt_digests: Vec<Digest>,
    #[serde(default)]
    pub sandboxed: bool,
    /// Whether the profile that implemented the change had a say in the review.
    #[serde(default)]
    pub self_review: bool,
    pub panel: Option<Panel>,
    /// Set when `revalidate` read saved replies: what was wrong with them when they were first read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub first_errors: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RaisedFinding {
    pub id: FindingId,
    #[serde(flatten)]
    pub issue: Issue,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub id: RecordId,
    pub diff_hash: DiffHash,
    pub base: CommitId,
    pub base_tree: TreeId,
    pub head: CommitId,
    pub tree: TreeId,
    pub footprint: Footprint,
    /// The branch that a hand-made change was on. Its next review gets this one's open findings.
    pub branch: Option<String>,
    pub campaign: Option<CampaignLink>,
    pub reviewer: Reviewer,
    pub at: Time,
    pub verdict: Verdict,
    pub confidence: Option<f64>,
    pub summary: String,
    pub criteria: Vec<CriterionAnswer>,
    pub findings: Vec<RaisedFinding>,
    pub resolutions: Vec<Resolution>,
    /// The blocking findings that hold on this diff: those raised here, and earlier ones left open.
    pub upheld: Vec<FindingId>,
}

/// The part of a review that acceptance needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Judgement {
    pub review: RecordId,
    pub diff_hash: DiffHash,
    pub base: CommitId,
    pub head: CommitId,
    pub objections: Vec<String>,
    pub upheld: Vec<FindingId>,
    pub degraded: bool,
    pub self_review: bool,
}

impl Judgement {
    pub fn is_clean(&self) -> bool {
        self.objections.is_empty() && self.upheld.is_empty()
    }
}

/// The circumstances of a review.
pub struct ReviewMetadata<'a> {
    pub id: RecordId,
    pub at: Time,
    pub candidate: &'a Candidate,
    pub base_tree: TreeId,
    pub footprint: Footprint,
    pub branch: Option<String>,
    pub campaign: Option<CampaignLink>,
    pub reviewer: Reviewer,
    pub open: &'a [&'a Finding],
    pub waived: &'a [&'a Finding],
    /// Open findings that a review has already upheld on this very diff.
    pub confirmed: &'a [FindingId],
}

impl Review {
    pub fn new(metadata: ReviewMetadata, answer: Answer) -> Self {
        let ReviewMetadata {
            id,
            at,
            candidate,
            base_tree,
            footprint,
            branch,
            campaign,
            reviewer,
            open,
            waived,
            confirmed,
        } = metadata;
        let diff_hash = candidate.diff.hash.clone();
        let mut issues = answer.findings;
        issues.sort_by_key(|issue| issue.severity);
        let mut findings: Vec<RaisedFinding> = Vec::new();
        for issue in issues {
            let earlier = open.iter().chain(waived).find(|finding| finding.issue.is_same_as(&issue));
            let id = earlier.map_or_else(|| issue.id_on(&diff_hash), |finding| finding.id.clone());
            if !findings.iter().any(|finding| finding.id == id || finding.issue.is_same_as(&issue)) {
                findings.push(RaisedFinding { id, issue });
            }
        }
        // A finding is not settled by asking again about the same diff, nor by a reply that raises it anew.
        let can_settle = |id: &FindingId| {
            open.iter().any(|finding| finding.id == *id && finding.diff_hash != diff_hash)
                && !confirmed.contains(id)
                && !findings.iter().any(|finding| finding.id == *id)
        };
        let mut resolutions = answer.resolutions;
        resolutions.retain(|resolution| resolution.status == FindingStatus::Open || can_settle(&resolution.id));
        let settled = |id: &FindingId| resolutions.iter().any(|r| r.id == *id && r.status != FindingStatus::Open);
        let standing = open.iter().filter(|finding| finding.blocks() && !settled(&finding.id)).map(|f| f.id.clone());
        let raised = findings.iter().filter(|finding| finding.issue.severity.blocks()).map(|f| f.id.clone());
        let mut upheld: Vec<FindingId> = standing.chain(raised).collect();
        upheld.sort();
        upheld.dedup();
        let (base, head, tree) = (candidate.base.clone(), candidate.commit.clone(), candidate.tree.clone());
        let Answer { verdict, confidence, summary, criteria, .. } = answer;
        Self {
            id,
            diff_hash,
            base,
            base_tree,
            footprint,
            branch,
            head,
            tree,
            campaign,
            reviewer,
            at,
            verdict,
            confidence,
            summary,
            criteria,
            findings,
            resolutions,
            upheld,
        }
    }

    pub fn task(&self) -> Option<&TaskId> {
        self.campaign.as_ref()?.task.as_ref()
    }

    /// What its panel had to do without.
    pub fn degraded(&self) -> &[String] {
        self.reviewer.panel.as_ref().map_or(&[], |panel| &panel.degraded)
    }

    pub fn judgement(&self) -> Judgement {
        Judgement {
            review: self.id.clone(),
            diff_hash: self.diff_hash.clone(),
            base: self.base.clone(),
            head: self.head.clone(),
            degraded: !self.degraded().is_empty(),
            self_review: self.reviewer.self_review,
            objections: objections(self.verdict, &self.summary, &self.criteria, !self.upheld.is_empty()),
            upheld: self.upheld.clone(),
        }
    }

    /// Opens the findings that this review raises and closes those that it settles.
    pub fn update(&self, findings: &mut BTreeMap<FindingId, Finding>) {
        let by =
            Attribution { review: self.id.clone(), role: self.reviewer.role, profile: self.reviewer.profile.clone() };
        for raised in &self.findings {
            let finding = findings.entry(raised.id.clone()).or_insert_with(|| Finding {
                raised_by: Some(by.clone()),
                ..Finding::new(raised.id.clone(), raised.issue.clone(), &self.diff_hash, self.task())
            });
            finding.issue.severity = finding.issue.severity.min(raised.issue.severity);
            if finding.waiver.is_none() {
                (finding.status, finding.resolution) = (FindingStatus::Open, None);
            }
        }
        for resolution in self.resolutions.iter().filter(|resolution| resolution.status != FindingStatus::Open) {
            if let Some(finding) = findings.get_mut(&resolution.id) {
                finding.status = resolution.status;
                finding.resolution = Some(Verification {
                    verified_by: by.clone(),
                    diff_hash: self.diff_hash.clone(),
                    evidence: resolution.evidence.clone(),
                });
            }
        }
    }
}
