//! The check of the whole result against the goal and all steering, which follows the blind audit.

use super::{extension::Cause, replanning::criteria_not_among, state::Campaign};
use crate::model::{
    base::ids::{RecordId, TaskId},
    evidence::review::{Judgement, Review},
    terms::{criterion::Criterion, role::Role},
};

const ACHIEVES_THE_GOAL: &str = "The change achieves all of the goal, as the decisions and the steering have shaped it";
const LEFT_OUT: &str =
    "These points are left out for the owner to decide on, so do not count them as missing or add them";

impl Campaign {
    /// Returns what the check asks about: the goal, and then each piece of steering.
    pub fn goal_criteria(&self) -> Vec<Criterion> {
        let mut points = vec![ACHIEVES_THE_GOAL.to_owned()];
        for intent in self.intents.iter().filter(|intent| !self.is_given_up(intent)) {
            points.push(format!("This steering was heeded ({}): {}", intent.kind, intent.text));
        }
        // A piece of steering may be what a restated task was for, so every point has the exception.
        if let Some(sentence) = self.sentence_on_criteria_left_out() {
            for point in &mut points {
                *point += &format!(". {sentence}");
            }
        }
        for (task, criterion) in self.criteria_that_steering_took_out() {
            points.push(format!(
                "This criterion of task {task} holds, or the steering made it wrong or needless: {criterion}"
            ));
        }
        Criterion::numbered(points)
    }

    /// Tells an agent of the criteria that a replanning has left out, so that it does not bring them back.
    pub(super) fn sentence_on_criteria_left_out(&self) -> Option<String> {
        let left_out = self.criteria_left_out();
        if left_out.is_empty() {
            return None;
        }
        Some(format!("{LEFT_OUT}: {}", left_out.join("; ")))
    }

    /// Returns the approved criteria that the planner left out when it replaced a task for steering.
    pub fn criteria_that_steering_took_out(&self) -> Vec<(&TaskId, String)> {
        let mut criteria = Vec::new();
        for task in self.ordered_tasks().filter(|task| task.added == Some(Cause::Steering)) {
            let Some(approved) = self.entry_in_the_plan(&task.spec.id) else { continue };
            // A later replanning asks about what it has dropped itself.
            let steered = task.replanned().map_or(&task.spec, |replanned| &replanned.original);
            for criterion in criteria_not_among(&approved.acceptance, &steered.acceptance) {
                criteria.push((&task.spec.id, criterion));
            }
        }
        criteria
    }

    /// Reports whether a review that belongs to no task is this check. The reviewer's only other one is a milestone's.
    pub(super) fn is_a_goal_check(&self, review: &Review) -> bool {
        review.reviewer.role == Role::Reviewer && self.open_milestone().is_none()
    }

    pub(super) fn record_goal_check(&mut self, review: &RecordId) {
        self.goal_checks.push(review.clone());
        // Steering that came while the check ran was no part of it.
        self.goal_check_is_current = self.intents.iter().all(|intent| intent.answer.is_some());
    }

    /// Returns the check of the result as it is, unless work has landed or a person has steered since the last.
    pub fn current_goal_check(&self) -> Option<&Judgement> {
        if !self.goal_check_is_current && !self.has_a_replayed_goal_check() {
            return None;
        }
        self.audits.iter().rfind(|judgement| self.goal_checks.contains(&judgement.review))
    }

    /// Returns the latest review of several tasks that was no check against the goal.
    pub fn last_audit(&self) -> Option<&Judgement> {
        self.audits.iter().rfind(|judgement| !self.goal_checks.contains(&judgement.review))
    }

    /// Reports whether the check has yet to run. What it objects to is weighed together with the audit's objections.
    pub(super) fn lacks_a_goal_check(&self) -> bool {
        if !self.policy.checks_the_goal() {
            return false;
        }
        let Some(check) = self.current_goal_check() else { return true };
        let is_waived = self.waivers.iter().any(|waiver| waiver.lifts_objections(&check.review));
        check.degraded && !self.policy.review.allow_degraded && !is_waived
    }
}
