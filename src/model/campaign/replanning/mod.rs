//! Mends a plan that is wrong. Before a task stays parked, the planner may split, reorder or restate it, once.
//!
//! The new tasks take the same path as all added ones, in `extension.rs`. One of them keeps the parked task's id.

mod draft;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    blocker::Blocker,
    extension::{Cause, Extension},
    state::Campaign,
    task::Task,
};
use crate::model::{
    base::ids::TaskId,
    evidence::approval::Person,
    terms::{plan::TaskSpec, policy::REPLANNING_TEMPLATE},
};

/// What came of putting a parked task to the planner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Replanning {
    Done(Box<Replanned>),
    NotDone { reason: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Replanned {
    /// The task as it was when it was parked.
    pub original: TaskSpec,
    pub parked_with: Blocker,
    /// The attempts that had failed by then. They still count against `budget.failures`.
    pub failures: u32,
    /// The planner's words.
    pub explanation: String,
    /// The tasks that took its place. One of them has its id.
    pub parts: Vec<TaskId>,
    /// The original criteria that the planner gave to no part, word for word.
    pub dropped_criteria: Vec<String>,
    /// What a person has said about those.
    pub answer: Option<RestatementAnswer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RestatementAnswer {
    pub is_accepted: bool,
    pub by: Person,
}

impl Task {
    /// Returns how the planner replaced this task, if it did.
    pub fn replanned(&self) -> Option<&Replanned> {
        match &self.replanning {
            Some(Replanning::Done(replanned)) => Some(replanned),
            Some(Replanning::NotDone { .. }) | None => None,
        }
    }
}

impl Extension {
    /// Returns the task that is being replanned, if that is what this extension is for. Its one item has the task's id.
    pub fn replanned_task(&self) -> Option<TaskId> {
        if self.cause != Cause::Replanning {
            return None;
        }
        self.items.first()?.id.parse().ok()
    }
}

impl Campaign {
    /// Returns the task that the planner has been asked about now.
    pub fn task_being_replanned(&self) -> Option<&Task> {
        let id = self.extension.as_ref()?.replanned_task()?;
        self.tasks.get(&id)
    }

    /// Returns the replanning that a task came out of.
    pub fn replanning_behind(&self, id: &TaskId) -> Option<&Replanned> {
        self.tasks.iter().filter_map(Task::replanned).find(|replanned| replanned.parts.contains(id))
    }

    /// Reports whether a task is parked for a reason that another plan could lift, and has not had its one replanning.
    pub fn may_replan(&self, task: &Task) -> bool {
        let another_plan_could_help = matches!(
            task.parked,
            Some(
                Blocker::AttemptsSpent { .. }
                    | Blocker::ReviewRoundsSpent { .. }
                    | Blocker::Stalled { .. }
                    | Blocker::Declined { resume_when: None, .. }
            )
        );
        if !another_plan_could_help || task.spec.id.is_reserved() {
            return false;
        }
        // A campaign that an earlier release approved has no prompt for this.
        if !self.policy.prompts.contains_key(REPLANNING_TEMPLATE) {
            return false;
        }
        task.replanning.is_none() && self.replanning_behind(&task.spec.id).is_none()
    }

    /// Returns the criteria of the tasks that took a replanned one's place, as they are now.
    pub fn criteria_of_parts(&self, replanned: &Replanned) -> Vec<&String> {
        let parts = replanned.parts.iter().filter_map(|id| self.tasks.get(id));
        parts.flat_map(|part| &part.spec.acceptance).collect()
    }

    /// Returns the criteria that the planner dropped, but for those that steering or an edit has put back.
    pub fn missing_criteria(&self, replanned: &Replanned) -> Vec<String> {
        criteria_not_among(&replanned.dropped_criteria, self.criteria_of_parts(replanned))
    }

    /// Returns the dropped criteria that a person has let go or is still to be asked about.
    pub fn criteria_left_out(&self) -> Vec<String> {
        let mut criteria = Vec::new();
        for replanned in self.ordered_tasks().filter_map(Task::replanned) {
            if replanned.answer.as_ref().is_none_or(|answer| answer.is_accepted) {
                criteria.extend(self.missing_criteria(replanned));
            }
        }
        criteria
    }
}

/// Returns the criteria that are not among the others, word for word.
pub fn criteria_not_among<'a, 'b>(
    criteria: impl IntoIterator<Item = &'a String>,
    others: impl IntoIterator<Item = &'b String>,
) -> Vec<String> {
    let others: Vec<&str> = others.into_iter().map(|other| other.trim()).collect();
    criteria.into_iter().filter(|criterion| !others.contains(&criterion.trim())).cloned().collect()
}
