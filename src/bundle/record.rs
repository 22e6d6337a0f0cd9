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

impl Record {
    /// Fails if the record holds no change for the subject.
    pub fn weigh(&self, subject: &BundleSubject) -> Result<(Provenance, Option<Campaign>), String> {
        let (mut reasons, mut campaign) = (Vec::new(), None);
        let weighed = match (self, subject) {
            (Self::Review { reviews, waivers, gates, policy }, BundleSubject::Review { review }) => reviews
                .iter()
                .find(|it| it.id == *review)
                .map(|review| weigh_review(review, reviews, waivers, gates, policy)),
            (
                Self::Log { steps },
                BundleSubject::Campaign { campaign: id }
                | BundleSubject::Milestone { campaign: id, .. }
                | BundleSubject::Task { campaign: id, .. },
            ) => {
                for step in steps {
                    let watch = |before: &Campaign, event: &Event| reasons.extend(unearned(before, event));
                    campaign = Some(apply_step_watched(campaign, step, watch)?);
                }
                campaign
                    .as_ref()
                    .filter(|campaign| campaign.id() == id)
                    .and_then(|campaign| weigh_work(campaign, subject))
            }
            _ => None,
        };
        let (change, own) = weighed.ok_or_else(|| format!("there is no work of {subject} on record"))?;
        reasons.extend(own.iter().map(Reason::to_string));
        let (subject, made_with) = (subject.clone(), concat!("git-autopilot ", env!("CARGO_PKG_VERSION")).into());
        Ok((Provenance { subject, change, reasons, absent: BTreeMap::new(), made_with }, campaign))
    }
}

/// A log says that things were accepted. Each of them is judged again.
fn unearned(campaign: &Campaign, event: &Event) -> Vec<String> {
    let (what, reasons) = match event {
        Event::Landed { task: id, .. } => {
            let verdict = campaign.tasks.get(id).and_then(|task| campaign.judge_work(task, task.work.as_ref()?).err());
            (format!("task `{id}` landed"), verdict.unwrap_or_default())
        }
        Event::MilestoneAccepted { milestone, .. } => {
            let mut reasons = campaign.judge_milestone();
            // What a person added while its bundle was made came after it.
            reasons.retain(|reason| !matches!(reason, Reason::UnhandledIntent | Reason::TasksOpen { .. }));
            (format!("milestone `{milestone}` was accepted"), reasons)
        }
        _ => return Vec::new(),
    };
    reasons.iter().map(|reason| format!("{what} although {reason}")).collect()
}

fn weigh_work(campaign: &Campaign, subject: &BundleSubject) -> Option<(Attested, Vec<Reason>)> {
    match subject {
        BundleSubject::Milestone { milestone, .. } => {
            campaign.open_milestone().filter(|(open, _)| open.id == *milestone)?;
            Some((campaign.milestone_change()?.into(), campaign.judge_milestone()))
        }
        BundleSubject::Task { task, .. } => {
            let task = campaign.tasks.get(task)?;
            let landed = task.landing.clone().map(|it| Attested {
                base: it.parent,
                commit: it.commit,
                tree: it.tree,
                diff_hash: it.diff_hash,
            });
            let on_offer = task.work.as_ref().map(|work| {
                let open = Reason::TasksOpen { tasks: vec![task.spec.id.clone()] };
                (
                    work.candidate.clone().into(),
                    [vec![open], campaign.judge_work(task, work).err().unwrap_or_default()].concat(),
                )
            });
            landed.map(|change| (change, Vec::new())).or(on_offer)
        }
        _ => {
            let verdict = campaign.judge_whole(campaign.tip_tree(), &campaign.tip_gates);
            Some((campaign.whole.clone()?.into(), verdict.err().unwrap_or_default()))
        }
    }
}

fn weigh_review(
    review: &Review,
    all: &[Review],
    waivers: &[Waiver],
    results: &[GateResult],
    policy: &Policy,
) -> (Attested, Vec<Reason>) {
    let Review { base, head, tree, diff_hash, .. } = review.clone();
    // An empty change is never reviewed, and only bounds would need the paths.
    let diff = Diff { hash: diff_hash.clone(), files: 1, changes: Vec::new() };
    let (judgements, findings) = (Vec::from_iter(all.iter().map(Review::judgement)), fold(all, &[]));
    let reasons = reasons_against(&Evidence {
        // A review by hand has no plan. Its flags are found again from the change, which `verify` does.
        plan_is_approved: Part::LeftOut,
        flags: Part::LeftOut,
        gates: Part::Judged(GateEvidence {
            tree: &review.tree,
            required: policy.gates.iter().map(|gate| Requirement::to_pass(gate, &policy.workspace)).collect(),
            results,
            waivers,
        }),
        review: Part::Judged(ReviewEvidence {
            diff: &diff,
            replayed_from: &[],
            path_limits: None,
            judgements: &judgements,
            findings: &findings,
            outstanding: Vec::new(),
            fixed_later: Vec::new(),
            allow_degraded: policy.review.allow_degraded,
            waivers,
        }),
    });
    (Attested { base, commit: head, tree, diff_hash }, reasons)
}
