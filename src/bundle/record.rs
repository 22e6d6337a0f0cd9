//! The record in a bundle, and what follows from it under the same acceptance function as everywhere else.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{
    base::{
        diff::{Candidate, Diff},
        ids::{CampaignId, CommitId, DiffHash, Digest, MilestoneId, RecordId, TaskId, TreeId},
    },
    campaign::{
        apply::apply_step_watched,
        event::{Event, Step},
        state::Campaign,
    },
    evidence::{
        accept::{Evidence, GateEvidence, Part, Reason, Requirement, ReviewEvidence, reasons_against},
        exam::Examination,
        finding::fold,
        gate_result::GateResult,
        review::Review,
        waiver::Waiver,
    },
    terms::policy::Policy,
};

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[schemars(rename = "Subject")]
pub enum BundleSubject {
    Campaign { campaign: CampaignId },
    Milestone { campaign: CampaignId, milestone: MilestoneId },
    Task { campaign: CampaignId, task: TaskId },
    Review { review: RecordId },
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attested {
    pub base: CommitId,
    pub commit: CommitId,
    /// What the patch gives when it is applied to the base.
    pub tree: TreeId,
    pub diff_hash: DiffHash,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Provenance {
    pub subject: BundleSubject,
    pub change: Attested,
    /// Why it is not ready. `bundle verify` does not take this on trust.
    pub reasons: Vec<String>,
    /// The files that the clone lacked, with their digests.
    pub absent: BTreeMap<String, Digest>,
    pub made_with: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Record {
    Log {
        steps: Vec<Step>,
    },
    /// All that is on file about one diff.
    Review {
        reviews: Vec<Review>,
        waivers: Vec<Waiver>,
        gates: Vec<GateResult>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        examinations: Vec<Examination>,
        policy: Box<Policy>,
    },
}

impl fmt::Display for BundleSubject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Campaign { campaign } => write!(f, "campaign {campaign}"),
            Self::Milestone { campaign, milestone } => write!(f, "milestone {milestone} of {campaign}"),
            Self::Task { campaign, task } => write!(f, "task {task} of {campaign}"),
            Self::Review { review } => write!(f, "review {review}"),
        }
    }
}

impl From<Candidate> for Attested {
    fn from(Candidate { base, commit, tree, diff }: Candidate) -> Self {
        Self { base, commit, tree, diff_hash: diff.hash }
    }
}

/// All that follows from a record about one subject.
pub struct Assessment {
    pub provenance: Provenance,
    /// The campaign as its log leaves it. A review's record has none.
    pub campaign: Option<Campaign>,
}

/// A subject's change, with the reasons why it is not ready.
struct JudgedChange {
    change: Attested,
    reasons: Vec<Reason>,
}

impl BundleSubject {
    fn campaign_id(&self) -> Option<&CampaignId> {
        match self {
            Self::Campaign { campaign } | Self::Milestone { campaign, .. } | Self::Task { campaign, .. } => {
                Some(campaign)
            }
            Self::Review { .. } => None,
        }
    }
}

impl Record {
    /// Returns the examples with their content and results. Of a task's examinations, it gives the last.
    pub fn examinations(&self) -> Vec<&Examination> {
        let steps = match self {
            Self::Review { examinations, .. } => return examinations.iter().collect(),
            Self::Log { steps } => steps,
        };
        let mut by_task = BTreeMap::new();
        for event in steps.iter().flat_map(|step| &step.events) {
            if let Event::ExamplesPublished { task, examination } = event {
                by_task.insert(task, &**examination);
            }
        }
        by_task.into_values().collect()
    }

    /// Judges the subject afresh. Fails if the record holds no change for it.
    pub fn assess(&self, subject: &BundleSubject) -> Result<Assessment, String> {
        let mut reasons = Vec::new();
        let mut campaign = None;
        let mut judged = None;
        match self {
            Self::Log { steps } => {
                if let Some(id) = subject.campaign_id() {
                    campaign = replay(steps, &mut reasons)?;
                    if let Some(campaign) = &campaign
                        && campaign.id() == id
                    {
                        judged = judge_in_campaign(campaign, subject);
                    }
                }
            }
            Self::Review { reviews, waivers, gates, examinations, policy } => {
                if let BundleSubject::Review { review: id } = subject
                    && let Some(review) = reviews.iter().find(|review| review.id == *id)
                {
                    let mut change = judge_review(review, reviews, waivers, gates, policy);
                    for examination in examinations {
                        change.reasons.extend(examination.after_waivers(waivers).reasons());
                    }
                    judged = Some(change);
                }
            }
        }
        let Some(judged) = judged else { return Err(format!("there is no work of {subject} on record")) };

        reasons.extend(judged.reasons.iter().map(Reason::to_string));
        let provenance = Provenance {
            subject: subject.clone(),
            change: judged.change,
            reasons,
            absent: BTreeMap::new(),
            made_with: concat!("git-autopilot ", env!("CARGO_PKG_VERSION")).into(),
        };
        Ok(Assessment { provenance, campaign })
    }
}

/// Replays a log. Whatever it accepts is judged again, and all that stood against that is added to `objections`.
fn replay(steps: &[Step], objections: &mut Vec<String>) -> Result<Option<Campaign>, String> {
    let mut campaign = None;
    for step in steps {
        let after =
            apply_step_watched(campaign, step, |before, event| objections.extend(objections_to_event(before, event)))?;
        campaign = Some(after);
    }
    Ok(campaign)
}

fn objections_to_event(campaign: &Campaign, event: &Event) -> Vec<String> {
    match event {
        Event::Landed { task: id, .. } => {
            let Some(task) = campaign.tasks.get(id) else { return Vec::new() };
            let Some(work) = &task.work else { return Vec::new() };
            let reasons = campaign.judge_work(task, work).err().unwrap_or_default();
            reasons.iter().map(|reason| format!("task `{id}` landed although {reason}")).collect()
        }
        Event::MilestoneAccepted { milestone, .. } => {
            let mut reasons = campaign.judge_milestone();
            // Anything that a person added while the milestone's bundle was being made came after the milestone.
            reasons.retain(|reason| !matches!(reason, Reason::UnhandledIntent | Reason::TasksOpen { .. }));
            reasons.iter().map(|reason| format!("milestone `{milestone}` was accepted although {reason}")).collect()
        }
        _ => Vec::new(),
    }
}

fn judge_in_campaign(campaign: &Campaign, subject: &BundleSubject) -> Option<JudgedChange> {
    match subject {
        BundleSubject::Campaign { .. } => {
            let change = campaign.whole.clone()?.into();
            let verdict = campaign.judge_whole(campaign.tip_tree(), &campaign.tip_gates);
            Some(JudgedChange { change, reasons: verdict.err().unwrap_or_default() })
        }
        BundleSubject::Milestone { milestone, .. } => {
            let (open_milestone, _) = campaign.open_milestone()?;
            if open_milestone.id != *milestone {
                return None;
            }
            Some(JudgedChange { change: campaign.milestone_change()?.into(), reasons: campaign.judge_milestone() })
        }
        BundleSubject::Task { task, .. } => judge_task(campaign, task),
        BundleSubject::Review { .. } => None,
    }
}

fn judge_task(campaign: &Campaign, id: &TaskId) -> Option<JudgedChange> {
    let task = campaign.tasks.get(id)?;
    // A landing has been judged already, as the log was replayed.
    if let Some(landing) = task.landing.clone() {
        let change =
            Attested { base: landing.parent, commit: landing.commit, tree: landing.tree, diff_hash: landing.diff_hash };
        return Some(JudgedChange { change, reasons: Vec::new() });
    }

    let work = task.work.as_ref()?;
    let mut reasons = vec![Reason::TasksOpen { tasks: vec![task.spec.id.clone()] }];
    if let Err(against_work) = campaign.judge_work(task, work) {
        reasons.extend(against_work);
    }
    Some(JudgedChange { change: work.candidate.clone().into(), reasons })
}

fn judge_review(
    review: &Review,
    all: &[Review],
    waivers: &[Waiver],
    results: &[GateResult],
    policy: &Policy,
) -> JudgedChange {
    let Review { base, head, tree, diff_hash, .. } = review.clone();
    // An empty change is never reviewed by hand, and only path limits would need the paths.
    let diff = Diff { hash: diff_hash.clone(), files: 1, changes: Vec::new() };
    let judgements: Vec<_> = all.iter().map(Review::judgement).collect();
    let findings = fold(all, &[]);

    let reasons = reasons_against(&Evidence {
        // A review by hand has no plan. Its flags are found again from the change, which `verify` does.
        plan_is_approved: Part::LeftOut,
        flags: Part::LeftOut,
        // Each examination has a tree of its own, so the caller judges them one by one.
        examples: Part::LeftOut,
        gates: Part::Judged(GateEvidence {
            tree: &review.tree,
            required: policy.gates.iter().map(|gate| Requirement::to_pass(gate, &policy.workspace)).collect(),
            results,
            waivers,
        }),
        review: Part::Judged(ReviewEvidence {
            allow_degraded: policy.review.allow_degraded,
            ..ReviewEvidence::on_its_own(&diff, &judgements, &findings, waivers)
        }),
    });
    JudgedChange { change: Attested { base, commit: head, tree, diff_hash }, reasons }
}
