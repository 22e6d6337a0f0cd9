//! Which tasks go when a person drops one, and what keeps them from coming back.

use std::{collections::BTreeSet, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    extension::Cause,
    intent::Intent,
    rewind::TakeBack,
    state::{Campaign, CampaignState},
    task::Task,
};
use crate::model::{
    base::ids::{MilestoneId, TaskId},
    evidence::approval::{IntentKind, Person},
    terms::plan::TaskSpec,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DroppedTask {
    pub id: TaskId,
    pub title: String,
    pub by: Person,
    /// Null if the person gave none, or named another task.
    pub reason: Option<String>,
    /// The task that the person named, if this one went only because it depends on that.
    pub because_of: Option<TaskId>,
    /// Why it had been added, if it was not in the approved plan.
    pub added: Option<Cause>,
    pub milestone: Option<MilestoneId>,
}

/// Why a task cannot be dropped.
#[derive(Clone, Debug, PartialEq)]
pub enum DropRefusal {
    Closed(CampaignState),
    NeverApproved,
    UnknownTask,
    AlreadyDropped,
    MilestoneAccepted(MilestoneId),
    LeavesNothing,
    LeavesMilestoneEmpty(MilestoneId),
}

impl fmt::Display for DropRefusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Closed(state) => write!(f, "the campaign is {state}"),
            Self::NeverApproved => write!(f, "no plan has been approved yet"),
            Self::UnknownTask => write!(f, "there is no such task"),
            Self::AlreadyDropped => write!(f, "it has been dropped already"),
            Self::MilestoneAccepted(milestone) => write!(f, "milestone `{milestone}` was accepted with it"),
            Self::LeavesNothing => write!(f, "no task would be left"),
            Self::LeavesMilestoneEmpty(milestone) => write!(f, "no task of milestone `{milestone}` would be left"),
        }
    }
}

impl DroppedTask {
    /// Says who dropped it, and why.
    pub fn cause_in_words(&self) -> String {
        match (&self.because_of, &self.reason) {
            (Some(other), _) => format!("it depends on {other}, which {} dropped", self.by.name),
            (None, Some(reason)) => format!("{} dropped it: {reason}", self.by.name),
            (None, None) => format!("{} dropped it", self.by.name),
        }
    }
}

impl Campaign {
    /// Returns the tasks that would go if this one were dropped now: itself, and then all that depend on it.
    pub fn tasks_dropped_with(&self, id: &TaskId) -> Result<Vec<TaskId>, DropRefusal> {
        if !self.state.is_open() {
            return Err(DropRefusal::Closed(self.state));
        }
        if self.approvals.is_empty() {
            return Err(DropRefusal::NeverApproved);
        }
        let going_already = self.tasks_about_to_be_dropped();
        if self.is_dropped(id) || going_already.contains(id) {
            return Err(DropRefusal::AlreadyDropped);
        }
        if !self.tasks.contains(id) {
            return Err(DropRefusal::UnknownTask);
        }

        let mut going = self.with_dependants([id]);
        going.retain(|other| !going_already.contains(other));
        going.sort_by_key(|other| other != id);
        let mut left: Vec<&Task> = self.tasks.iter().collect();
        left.retain(|task| !going.contains(&task.spec.id) && !going_already.contains(&task.spec.id));

        for milestone in going.iter().filter_map(|id| self.tasks[id].milestone.as_ref()) {
            if self.milestones.get(milestone).is_some_and(|progress| progress.accepted.is_some()) {
                return Err(DropRefusal::MilestoneAccepted(milestone.clone()));
            }
            if !left.is_empty() && !left.iter().any(|task| task.milestone.as_ref() == Some(milestone)) {
                return Err(DropRefusal::LeavesMilestoneEmpty(milestone.clone()));
            }
        }
        // A fix task only mends the work of others.
        if left.iter().all(|task| task.spec.id.is_reserved()) {
            return Err(DropRefusal::LeavesNothing);
        }
        Ok(going)
    }

    /// Returns the tasks that go with the rewinds that are still to come.
    pub fn tasks_about_to_be_dropped(&self) -> Vec<TaskId> {
        let drops = self.rewinds.wanted.iter().filter(|request| matches!(request, TakeBack::Drop { .. }));
        self.with_dependants(drops.filter_map(TakeBack::task))
    }

    /// Returns these tasks and all that depend on them, directly or not, in the campaign's order.
    pub(super) fn with_dependants<'a>(&'a self, tasks: impl IntoIterator<Item = &'a TaskId>) -> Vec<TaskId> {
        let mut found: BTreeSet<&TaskId> = tasks.into_iter().collect();
        loop {
            let found_before = found.len();
            for task in self.ordered_tasks() {
                if task.spec.depends_on.iter().any(|id| found.contains(id)) {
                    found.insert(&task.spec.id);
                }
            }
            if found.len() == found_before {
                return self.order.iter().filter(|id| found.contains(id)).cloned().collect();
            }
        }
    }

    pub fn is_dropped(&self, id: &TaskId) -> bool {
        self.dropped.iter().any(|dropped| dropped.id == *id)
    }

    /// Reports whether a person has given up their own steering, by dropping its task. A constraint still holds.
    pub(super) fn is_given_up(&self, intent: &Intent) -> bool {
        intent.kind != IntentKind::Constraint && intent.task.as_ref().is_some_and(|id| self.is_dropped(id))
    }

    /// Returns the statements that tell every later agent not to miss the dropped work.
    /// A fix task gets none, since what it was to mend still stands.
    pub(super) fn constraints_of_dropped_tasks(&self) -> Vec<String> {
        let mut constraints = Vec::new();
        for dropped in self.dropped.iter().filter(|dropped| !dropped.id.is_reserved()) {
            constraints.push(format!(
                "The owner dropped task `{}`, so this is no longer part of the goal, and is neither missed nor \
                 brought back unless the owner asks for it again: {}",
                dropped.id, dropped.title
            ));
        }
        constraints
    }

    /// Lists the ways in which these tasks would bring a dropped one back, or wait for one.
    pub fn problems_with_dropped_tasks(&self, specs: &[TaskSpec]) -> Vec<String> {
        let mut problems = Vec::new();
        for spec in specs {
            if self.is_dropped(&spec.id) {
                problems.push(format!("task `{}` was dropped, and its id cannot be used again", spec.id));
            }
            for dependency in spec.depends_on.iter().filter(|id| self.is_dropped(id)) {
                problems.push(format!("task `{}`: it depends on `{dependency}`, which was dropped", spec.id));
            }
        }
        problems
    }

    /// Reports whether this is a dropped task just as the approved plan lists it. A drop leaves the plan as it is, so
    /// that the approval holds, and any plan that is made from that one may still list the task.
    pub fn is_left_over_from_a_drop(&self, spec: &TaskSpec) -> bool {
        self.is_dropped(&spec.id) && self.plan.as_ref().is_some_and(|plan| plan.tasks.contains(spec))
    }
}
