//! Adds tasks to an approved campaign. A milestone, a follow-up, steering and a replanning all take this one path:
//! the planner drafts from fresh context, the critic checks, and the draft joins if the approval covers it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{state::Campaign, task::Task};
use crate::model::{
    base::{
        ids::{RecordId, TaskId},
        record,
        text::{clip, display_as_json},
    },
    terms::{
        charter::Milestone,
        plan::{Decision, Plan, TaskSpec, task_problems},
    },
};

/// A draft waits in `campaign.json`, which has to stay under the limit of a record.
const MAX_DRAFT_BYTES: usize = record::MAX_BYTES / 4;

/// Why a task was added after approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Milestone,
    FollowUp,
    Steering,
    /// It mends what an audit, an assessment or a final gate found.
    Audit,
    /// A person wants it mended: what a reviewer outside the tool found, a red gate, or criteria that the
    /// planner dropped.
    Correction,
    /// It takes the place of a planned task that was parked.
    Replanning,
}
display_as_json!(Cause);

impl Cause {
    /// Returns the words that follow "added".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Milestone => "for a milestone",
            Self::FollowUp => "to follow up a finding",
            Self::Steering => "by steering",
            Self::Audit => "for what the final checks found",
            Self::Correction => "for a correction",
            Self::Replanning => "by replanning",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Extension {
    pub cause: Cause,
    /// What the planner must answer, each by its id.
    pub items: Vec<Item>,
    /// How many times the planner has replied.
    pub rounds: u32,
    /// Why the last draft went back.
    pub objections: Vec<String>,
    pub draft: Option<Draft>,
    pub critic_passed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Item {
    pub id: RecordId,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Draft {
    #[serde(default)]
    pub tasks: Vec<TaskSpec>,
    #[serde(default)]
    pub decisions: Vec<Decision>,
    #[serde(default)]
    pub answers: Vec<ItemAnswer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ItemAnswer {
    pub id: String,
    pub answer: String,
    /// The task that takes it up, if one does.
    #[serde(default)]
    pub task: Option<TaskId>,
    /// A planner need not give this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<ItemOutcome>,
}

/// What the planner says that it did about an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ItemOutcome {
    /// A task does all of it.
    Planned,
    /// It is done already, or it asks for no work.
    NeedsNoTask,
    /// All or part of it will not be done.
    Declined,
}

/// Work that is proposed to a person, and was not run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Suggestion {
    pub text: String,
    pub why_not_run: String,
}

impl Suggestion {
    pub fn new(text: &str, why_not_run: String) -> Self {
        Self { text: clip(text, 500), why_not_run }
    }
}

impl Extension {
    pub fn new(cause: Cause, items: Vec<Item>) -> Self {
        Self { cause, items, rounds: 0, objections: Vec::new(), draft: None, critic_passed: false }
    }
}

impl Draft {
    /// Returns the planner's answer to an item. A blank answer counts as none.
    pub fn answer_to(&self, id: &str) -> Option<&ItemAnswer> {
        self.answers.iter().find(|answer| answer.id == id && !answer.answer.trim().is_empty())
    }

    pub fn has_task(&self, id: &TaskId) -> bool {
        self.tasks.iter().any(|task| task.id == *id)
    }

    /// Reports whether the answer to any of these items says that this task takes it up.
    fn gives_an_item_to(&self, task: &TaskId, items: &[Item]) -> bool {
        let mut answers = items.iter().filter_map(|item| self.answer_to(&item.id));
        answers.any(|answer| answer.task.as_ref() == Some(task))
    }
}

impl Campaign {
    /// Reports whether a draft may change the plan. Only a person's steering may, and a charter never changes.
    pub fn may_revise(&self, cause: Cause) -> bool {
        cause == Cause::Steering && self.plan.as_deref().is_some_and(|plan| !plan.is_charter())
    }

    /// Reports whether a draft may give another task in place of this one.
    pub fn may_replace(&self, cause: Cause, task: &Task) -> bool {
        if cause == Cause::Replanning {
            return self.task_being_replanned().is_some_and(|parked| parked.spec.id == task.spec.id);
        }
        if cause != Cause::Steering || task.is_landed() {
            return false;
        }
        match task.added {
            None => self.may_revise(cause),
            Some(Cause::Steering | Cause::FollowUp | Cause::Replanning) => true,
            // These tasks answer for a milestone's promises or for a judge's objections, which steering cannot lift.
            Some(Cause::Milestone | Cause::Audit | Cause::Correction) => false,
        }
    }

    /// Lists everything that keeps a draft from joining the campaign.
    pub fn draft_problems(&self, extension: &Extension, draft: &Draft) -> Vec<String> {
        if record::encode(draft).len() > MAX_DRAFT_BYTES {
            return vec!["the reply is over the limit of 256 KiB: plan fewer tasks".into()];
        }

        // A planner that sees no better plan for a parked task is not asked again.
        if extension.cause == Cause::Replanning && draft.tasks.is_empty() {
            return Vec::new();
        }

        let kept_tasks = self.tasks_kept_beside(draft, extension.cause);
        let mut problems = self.problems_with_dropped_tasks(&draft.tasks);
        problems.extend(task_problems(&kept_tasks, &draft.tasks, &self.policy.gates));
        problems.extend(self.answer_problems(extension, draft));
        for task in &draft.tasks {
            for problem in self.drafted_task_problems(task, extension, draft) {
                problems.push(format!("task `{}`: {problem}", task.id));
            }
        }
        if extension.cause == Cause::Milestone
            && let Some((milestone, _)) = self.open_milestone()
        {
            problems.extend(self.milestone_problems(milestone, draft));
        }
        if let Some(parked) = self.task_being_replanned() {
            problems.extend(self.replanning_problems(parked, draft));
        }
        problems
    }

    /// Returns the tasks that the draft does not replace with one of the same id.
    fn tasks_kept_beside(&self, draft: &Draft, cause: Cause) -> Vec<&TaskSpec> {
        let mut kept = Vec::new();
        for task in self.ordered_tasks() {
            if !self.may_replace(cause, task) || !draft.has_task(&task.spec.id) {
                kept.push(&task.spec);
            }
        }
        kept
    }

    fn answer_problems(&self, extension: &Extension, draft: &Draft) -> Vec<String> {
        let mut problems = Vec::new();
        for item in &extension.items {
            if draft.answer_to(&item.id).is_none() {
                problems.push(format!("item {} has no answer", item.id));
            }
        }

        // A finding is followed up only by a new task.
        let may_name_an_old_task = extension.cause != Cause::FollowUp;
        for id in draft.answers.iter().filter_map(|answer| answer.task.as_ref()) {
            let is_known = draft.has_task(id) || (may_name_an_old_task && self.tasks.contains(id));
            if !is_known {
                problems.push(format!("an answer names task `{id}`, which is not among the tasks"));
            }
        }
        problems
    }

    fn drafted_task_problems(&self, task: &TaskSpec, extension: &Extension, draft: &Draft) -> Vec<String> {
        match extension.cause {
            // A follow-up that goes beyond the approval is dropped later, and does not send the draft back.
            Cause::FollowUp if draft.gives_an_item_to(&task.id, &extension.items) => Vec::new(),
            Cause::FollowUp => vec!["no answer names it, so it follows nothing up".into()],
            // Its limits depend on the task that it replaces, so `replanning_problems` has them.
            Cause::Replanning => Vec::new(),
            // Steering may go further, and a person is asked to approve whatever is unsafe.
            cause if self.may_revise(cause) => Vec::new(),
            cause => self.excess_of(task, cause),
        }
    }

    /// Lists what a milestone promises and its draft leaves out.
    fn milestone_problems(&self, milestone: &Milestone, draft: &Draft) -> Vec<String> {
        let mut problems = Vec::new();
        if draft.tasks.is_empty() {
            problems.push("a milestone needs at least one task".into());
        }
        for gate in &milestone.fixes {
            if !draft.tasks.iter().any(|task| task.fixes.contains(gate)) {
                problems.push(format!("no task lists gate `{gate}` in its `fixes`"));
            }
        }
        for effect in &milestone.effects {
            if effect.is_reserved(&self.policy) && !draft.tasks.iter().any(|task| task.effects.contains(effect)) {
                problems.push(format!("no task lists \"{effect}\" in its `effects`"));
            }
        }
        problems
    }

    /// Returns the plan that a person has to approve, if the draft does something that is unsafe unless it is read.
    pub(super) fn revised_plan(&self, cause: Cause, draft: &Draft) -> Option<Plan> {
        if !self.may_revise(cause) || !draft.tasks.iter().any(|spec| self.steered_task_needs_approval(spec)) {
            return None;
        }
        let plan = self.plan.as_deref()?.clone();
        Some(self.with_added_dependencies(plan.with_tasks(draft.tasks.iter().cloned())))
    }

    /// The owner has asked for this work, but has not seen the commands or the effects that the planner chose for it.
    fn steered_task_needs_approval(&self, spec: &TaskSpec) -> bool {
        let Some(replaced) = self.tasks.get(&spec.id) else {
            return !self.unsafe_excess_of(spec, Cause::Steering).is_empty();
        };
        let drops_a_gate = replaced.spec.gates.iter().any(|gate| !spec.gates.contains(gate));
        drops_a_gate || !self.unsafe_excess_of(&spec.without_the_leave_of(&replaced.spec), Cause::Steering).is_empty()
    }
}
