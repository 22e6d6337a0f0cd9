//! A review: a judge's answer, bound to a diff.

use std::collections::{BTreeMap, BTreeSet};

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
    /// Earlier findings that a second judge overruled, and that this review did not raise again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overruled: Vec<FindingId>,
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overruled: Vec<FindingId>,
    pub degraded: bool,
    pub self_review: bool,
}

impl Judgement {
    pub fn is_clean(&self) -> bool {
        self.objections.is_empty() && self.upheld.is_empty()
    }

    /// Reports whether it judged this very change or, if the change is empty, these very files.
    pub fn is_about(&self, candidate: &Candidate) -> bool {
        if candidate.diff.files > 0 {
            return self.diff_hash == candidate.diff.hash;
        }
        self.head == candidate.base || (self.diff_hash == candidate.diff.hash && self.base == candidate.base)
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
    /// The findings of earlier reviews that are still open.
    pub open: &'a [&'a Finding],
    pub waived: &'a [&'a Finding],
    /// Open findings that a review has already upheld on this very diff.
    pub confirmed: &'a [FindingId],
    /// Findings that a second judge has overruled. The reviewer is not told of them.
    pub overruled: Vec<FindingId>,
}

impl ReviewMetadata<'_> {
    /// Gives each issue an id, worst first, and drops repeats. An issue that was raised before keeps its id.
    fn raise_findings(&self, mut issues: Vec<Issue>) -> Vec<RaisedFinding> {
        issues.sort_by_key(|issue| issue.severity);
        let mut raised: Vec<RaisedFinding> = Vec::new();
        for issue in issues {
            let mut earlier_findings = self.open.iter().chain(self.waived);
            let id = match earlier_findings.find(|earlier| earlier.issue.is_same_as(&issue)) {
                Some(earlier) => earlier.id.clone(),
                None => issue.id_on(&self.candidate.diff.hash),
            };
            let is_repeat = raised.iter().any(|finding| finding.id == id || finding.issue.is_same_as(&issue));
            if !is_repeat {
                raised.push(RaisedFinding { id, issue });
            }
        }
        raised
    }

    /// Reports whether this review may settle a finding. Asking again about the same diff settles nothing, and nor
    /// does a reply that raises the finding anew.
    fn can_settle(&self, id: &FindingId, raised: &[RaisedFinding]) -> bool {
        let diff = &self.candidate.diff;
        // The hash of an empty diff does not say which files were judged. For those, `confirmed` alone decides.
        let is_open_on_another_diff =
            self.open.iter().any(|finding| finding.id == *id && (finding.diff_hash != diff.hash || diff.files == 0));
        let is_raised_anew = raised.iter().any(|finding| finding.id == *id);
        is_open_on_another_diff && !self.confirmed.contains(id) && !is_raised_anew
    }

    /// Returns the blocking findings that hold after this review: earlier ones left open, and those raised now.
    fn upheld_findings(&self, raised: &[RaisedFinding], resolutions: &[Resolution]) -> Vec<FindingId> {
        let mut upheld = BTreeSet::new();
        for finding in self.open {
            let is_settled = resolutions.iter().any(|resolution| resolution.id == finding.id && resolution.settles());
            if finding.blocks() && !is_settled {
                upheld.insert(finding.id.clone());
            }
        }
        for finding in raised {
            if finding.issue.severity.blocks() {
                upheld.insert(finding.id.clone());
            }
        }
        upheld.into_iter().collect()
    }
}

impl Review {
    /// Binds a judge's answer to the diff that it is about.
    pub fn new(metadata: ReviewMetadata, answer: Answer) -> Self {
        let findings = metadata.raise_findings(answer.findings);
        let mut resolutions = answer.resolutions;
        resolutions.retain(|resolution| !resolution.settles() || metadata.can_settle(&resolution.id, &findings));
        let upheld = metadata.upheld_findings(&findings, &resolutions);
        let mut overruled = metadata.overruled;
        overruled.retain(|id| !findings.iter().any(|finding| finding.id == *id));

        let candidate = metadata.candidate;
        Self {
            id: metadata.id,
            diff_hash: candidate.diff.hash.clone(),
            base: candidate.base.clone(),
            base_tree: metadata.base_tree,
            head: candidate.commit.clone(),
            tree: candidate.tree.clone(),
            footprint: metadata.footprint,
            branch: metadata.branch,
            campaign: metadata.campaign,
            reviewer: metadata.reviewer,
            at: metadata.at,
            verdict: answer.verdict,
            confidence: answer.confidence,
            summary: answer.summary,
            criteria: answer.criteria,
            findings,
            resolutions,
            upheld,
            overruled,
        }
    }

    pub fn task(&self) -> Option<&TaskId> {
        self.campaign.as_ref()?.task.as_ref()
    }

    /// Returns what the review's panel had to do without.
    pub fn degraded(&self) -> &[String] {
        match &self.reviewer.panel {
            Some(panel) => &panel.degraded,
            None => &[],
        }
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
            overruled: self.overruled.clone(),
        }
    }

    /// Opens the findings that this review raises and closes those that it settles.
    pub fn update(&self, findings: &mut BTreeMap<FindingId, Finding>) {
        let attribution =
            Attribution { review: self.id.clone(), role: self.reviewer.role, profile: self.reviewer.profile.clone() };

        for raised in &self.findings {
            let finding = findings.entry(raised.id.clone()).or_insert_with(|| Finding {
                raised_by: Some(attribution.clone()),
                ..Finding::new(raised.id.clone(), raised.issue.clone(), &self.diff_hash, self.task())
            });
            // A finding keeps the worst severity that it was given.
            finding.issue.severity = finding.issue.severity.min(raised.issue.severity);
            if finding.waiver.is_none() {
                finding.status = FindingStatus::Open;
                finding.resolution = None;
            }
        }

        for id in &self.overruled {
            if let Some(finding) = findings.get_mut(id)
                && finding.is_open()
            {
                finding.status = FindingStatus::Invalid;
            }
        }

        for resolution in self.resolutions.iter().filter(|resolution| resolution.settles()) {
            if let Some(finding) = findings.get_mut(&resolution.id) {
                finding.status = resolution.status;
                finding.resolution = Some(Verification {
                    verified_by: attribution.clone(),
                    diff_hash: self.diff_hash.clone(),
                    evidence: resolution.evidence.clone(),
                });
            }
        }
    }
}
