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
        answer::{CriterionAnswer, CriterionOutcome},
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
    /// Whether its work was taken back after that, so that the acceptance is of other code than has landed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_reworked: bool,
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
    /// Returns the share of the weight that is met, out of 100 and rounded down.
    pub fn score(&self, criteria: &[Criterion]) -> u32 {
        self.share_of_weight(criteria, CriterionOutcome::Met)
    }

    /// Returns the score that it would be if every unverified criterion were met.
    fn highest_possible_score(&self, criteria: &[Criterion]) -> u32 {
        self.share_of_weight(criteria, CriterionOutcome::Unverified)
    }

    fn share_of_weight(&self, criteria: &[Criterion], least: CriterionOutcome) -> u32 {
        let mut met_weight = 0;
        let mut total_weight = 0;
        for criterion in criteria {
            let weight = u64::from(criterion.weight.unwrap_or(1));
            total_weight += weight;
            if self.answers_at_least(criterion, least) {
                met_weight += weight;
            }
        }
        (100 * met_weight).checked_div(total_weight).unwrap_or(0) as u32
    }

    /// A criterion that lacks an answer or evidence is not met.
    fn answers_at_least(&self, criterion: &Criterion, least: CriterionOutcome) -> bool {
        let mut answers = self.answers.iter().filter(|answer| answer.criterion == *criterion);
        answers.any(|answer| answer.outcome >= least && !answer.evidence.trim().is_empty())
    }
}

impl Progress {
    /// Records the milestone's new diff, which has had no audit or assessment yet.
    pub fn note_landing(&mut self, diff: Option<Diff>) {
        self.diff = diff;
        self.audited = false;
        self.scorecard = None;
    }

    /// Records an audit or an assessment. A review of any other diff than the present one is ignored.
    pub fn note_review(&mut self, review: &Review) {
        let is_of_the_present_diff = self.diff.as_ref().is_some_and(|diff| diff.hash == review.diff_hash);
        if !is_of_the_present_diff {
            return;
        }
        if review.reviewer.role == Role::Auditor {
            self.audited = true;
        } else {
            self.scorecard = Some(Scorecard { review: review.id.clone(), answers: review.criteria.clone() });
        }
    }
}

impl Campaign {
    /// Returns the acceptance points of the milestones whose work has changed since they were accepted.
    pub fn points_of_reworked_milestones(&self) -> Vec<String> {
        let mut points = Vec::new();
        for milestone in self.plan.iter().flat_map(|plan| &plan.milestones) {
            if self.milestones.get(&milestone.id).is_some_and(|progress| progress.is_reworked) {
                points.extend_from_slice(&milestone.acceptance);
            }
        }
        points
    }

    /// Returns the milestone that is being worked on. Milestones take turns, so that each has a diff of its own.
    pub fn open_milestone(&self) -> Option<(&Milestone, &Progress)> {
        let progress = self.milestones.values().find(|progress| progress.accepted.is_none())?;
        let milestone = self.plan.as_deref()?.milestone(&progress.id)?;
        Some((milestone, progress))
    }

    pub(super) fn open_progress(&mut self) -> Option<&mut Progress> {
        self.milestones.values_mut().find(|progress| progress.accepted.is_none())
    }

    /// Returns the milestones that have not been opened, in the order of their turns.
    pub fn milestones_to_come(&self) -> Vec<&Milestone> {
        let Some(plan) = &self.plan else { return Vec::new() };
        let mut milestones = plan.milestones_in_turn();
        milestones.retain(|milestone| !self.milestones.contains_key(&milestone.id));
        milestones
    }

    /// Reports whether a milestone that has no tasks yet says that it fixes this gate.
    pub fn is_promised(&self, gate: &Gate) -> bool {
        let Some(plan) = &self.plan else { return false };
        plan.milestones.iter().any(|milestone| milestone.fixes.contains(&gate.name) && !self.has_tasks_for(milestone))
    }

    fn has_tasks_for(&self, milestone: &Milestone) -> bool {
        self.tasks.iter().any(|task| task.milestone.as_ref() == Some(&milestone.id))
    }

    /// Returns the open milestone's work as one change. There is none until some of it has landed.
    pub fn milestone_change(&self) -> Option<Candidate> {
        let (_, progress) = self.open_milestone()?;
        Some(Candidate {
            base: progress.baseline.commit.clone(),
            commit: self.tip().clone(),
            tree: self.tip_tree().clone(),
            diff: progress.diff.clone()?,
        })
    }

    /// Returns a milestone's score, if it has been assessed, and the score that it needs.
    pub fn score_of(&self, milestone: &Milestone) -> (Option<u32>, u32) {
        let plan = self.plan.as_deref().expect("a milestone is part of a plan");
        let scorecard = self.milestones.get(&milestone.id).and_then(|progress| progress.scorecard.as_ref());
        let score = scorecard.map(|scorecard| scorecard.score(&plan.criteria_of(milestone)));
        (score, plan.required_score_of(milestone))
    }

    /// Returns every reason against accepting the open milestone.
    pub fn judge_milestone(&self) -> Vec<Reason> {
        let Some((milestone, progress)) = self.open_milestone() else { return vec![Reason::NoChange] };
        let Some(change) = self.milestone_change() else { return vec![Reason::NoChange] };

        // A gate that a later milestone will fix need not pass yet.
        let due = self.policy.gates.iter().filter(|gate| !self.is_promised(gate));
        let required = due.map(|gate| self.requirement_of_landed_work(gate, &change.tree)).collect();
        let evidence = self.evidence_on_landed_work(&change, &change.tree, required, &self.tip_gates);
        let mut reasons = self.unfinished();
        reasons.extend(reasons_against(&evidence));
        if !progress.audited && !reasons.iter().any(Reason::wants_a_review) {
            reasons.push(Reason::ReviewMissing);
        }
        reasons.extend(self.reason_against_the_score(milestone, progress));
        reasons
    }

    fn reason_against_the_score(&self, milestone: &Milestone, progress: &Progress) -> Option<Reason> {
        let Some(scorecard) = &progress.scorecard else { return Some(Reason::NotAssessed) };
        let (score, required) = self.score_of(milestone);
        let score = score?;
        let is_waived = self.waivers.iter().any(|waiver| waiver.lifts_objections(&scorecard.review));
        // An unverified criterion earns no points, and does not deny the milestone either.
        let criteria = self.plan.as_deref()?.criteria_of(milestone);
        if scorecard.highest_possible_score(&criteria) >= required || is_waived {
            return None;
        }
        Some(Reason::ScoreTooLow { review: scorecard.review.clone(), score, required })
    }
}
