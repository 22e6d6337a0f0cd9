//! A milestone that has had its turn: its baseline, its score, and whether it can be accepted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::state::Campaign;
use crate::model::{
    base::{
        diff::{Candidate, Diff},
        ids::{CommitId, Digest, MilestoneId, RecordId, TreeId},
    },
    evidence::{
        accept::{Reason, reasons_against},
        answer::CriterionAnswer,
        gate_result::GateResult,
        review::Review,
    },
    terms::{charter::Milestone, criterion::Criterion, gate::Gate, role::Role},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    pub id: MilestoneId,
    pub baseline: Baseline,
    /// All that has landed since the baseline.
    pub diff: Option<Diff>,
    /// Whether a blind audit has seen that diff.
    pub audited: bool,
    /// The point-by-point acceptance of that diff.
    pub scorecard: Option<Scorecard>,
    pub accepted: Option<Acceptance>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Baseline {
    pub commit: CommitId,
    pub tree: TreeId,
    pub gates: Vec<GateResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Scorecard {
    pub review: RecordId,
    pub answers: Vec<CriterionAnswer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Acceptance {
    /// The digest of the bundle that was verified.
    pub bundle: Digest,
    /// The last step of the log that the bundle holds.
    pub through_step: u64,
}

impl Scorecard {
    /// The share of the weight that is met, out of 100 and rounded down. What lacks an answer or evidence is not met.
    pub fn score(&self, criteria: &[Criterion]) -> u32 {
        let is_met = |criterion: &&Criterion| {
            let proves = |answer: &CriterionAnswer| answer.met && !answer.evidence.trim().is_empty();
            self.answers.iter().any(|answer| answer.criterion == **criterion && proves(answer))
        };
        let weight = |criterion: &Criterion| u64::from(criterion.weight.unwrap_or(1));
        let (met, all): (u64, u64) =
            (criteria.iter().filter(is_met).map(weight).sum(), criteria.iter().map(weight).sum());
        (100 * met).checked_div(all).unwrap_or(0) as u32
    }
}

impl Progress {
    pub fn note_landing(&mut self, diff: Option<Diff>) {
        (self.diff, self.audited, self.scorecard) = (diff, false, None);
    }

    pub fn note_review(&mut self, review: &Review) {
        match review.reviewer.role {
            _ if self.diff.as_ref().is_none_or(|diff| diff.hash != review.diff_hash) => {}
            Role::Auditor => self.audited = true,
            _ => self.scorecard = Some(Scorecard { review: review.id.clone(), answers: review.criteria.clone() }),
        }
    }
}

impl Campaign {
    /// Milestones take turns, so that each has a diff of its own.
    pub fn open_milestone(&self) -> Option<(&Milestone, &Progress)> {
        let progress = self.milestones.values().find(|progress| progress.accepted.is_none())?;
        Some((self.plan.as_deref()?.milestone(&progress.id)?, progress))
    }

    pub(super) fn open_progress(&mut self) -> Option<&mut Progress> {
        self.milestones.values_mut().find(|progress| progress.accepted.is_none())
    }

    pub fn milestones_to_come(&self) -> Vec<&Milestone> {
        let all = self.plan.iter().flat_map(|plan| plan.milestones_in_turn());
        all.filter(|milestone| !self.milestones.contains_key(&milestone.id)).collect()
    }

    /// Whether a milestone that has no tasks yet says that it fixes this gate.
    pub fn is_promised(&self, gate: &Gate) -> bool {
        let is_planned = |id| self.tasks.iter().any(|task| task.milestone.as_ref() == Some(id));
        let mut milestones = self.plan.iter().flat_map(|plan| &plan.milestones);
        milestones.any(|milestone| milestone.fixes.contains(&gate.name) && !is_planned(&milestone.id))
    }

    /// The open milestone's work as one change.
    pub fn milestone_change(&self) -> Option<Candidate> {
        let Progress { baseline, diff, .. } = self.open_milestone()?.1.clone();
        Some(Candidate {
            base: baseline.commit,
            commit: self.tip().clone(),
            tree: self.tip_tree().clone(),
            diff: diff?,
        })
    }

    /// A milestone's score, if it has been assessed, and the score that it needs.
    pub fn score_of(&self, milestone: &Milestone) -> (Option<u32>, u32) {
        let plan = self.plan.as_deref().expect("a milestone is part of a plan");
        let scorecard = self.milestones.get(&milestone.id).and_then(|progress| progress.scorecard.as_ref());
        (scorecard.map(|card| card.score(&plan.criteria_of(milestone))), plan.required_score_of(milestone))
    }

    /// Every reason against accepting the open milestone.
    pub fn judge_milestone(&self) -> Vec<Reason> {
        let (Some((milestone, progress)), Some(change)) = (self.open_milestone(), self.milestone_change()) else {
            return vec![Reason::NoChange];
        };
        let due = self.policy.gates.iter().filter(|gate| !self.is_promised(gate));
        let required = due.map(|gate| self.must_pass(gate)).collect();
        let evidence = self.evidence_on_landed_work(&change.diff, &change.tree, required, &self.tip_gates);
        let mut reasons = self.unfinished();
        reasons.extend(reasons_against(&evidence));
        if !progress.audited && !reasons.iter().any(Reason::wants_a_review) {
            reasons.push(Reason::ReviewMissing);
        }
        let is_waived = |review| self.waivers.iter().any(|waiver| waiver.lifts_objections(review));
        match (&progress.scorecard, self.score_of(milestone)) {
            (Some(Scorecard { review, .. }), (Some(score), required)) if score < required && !is_waived(review) => {
                reasons.push(Reason::ScoreTooLow { review: review.clone(), score, required });
            }
            (Some(_), _) => {}
            (None, _) => reasons.push(Reason::NotAssessed),
        }
        reasons
    }
}
