//! Adding tasks to an approved campaign. A milestone, a follow-up and a person's steering all take this one path:
//! the planner drafts from fresh context, the critic checks, and the draft joins if the approval covers it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::state::Campaign;
use crate::model::{
    base::{
        ids::{RecordId, TaskId},
        record,
        text::display_as_json,
    },
    terms::{
        effect::Effect,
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
    /// It mends what a reviewer outside the tool found.
    Correction,
}
display_as_json!(Cause);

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
}

/// Work that is proposed to a person, and was not run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Suggestion {
    pub text: String,
    pub why_not_run: String,
}

impl Extension {
    pub fn new(cause: Cause, items: Vec<Item>) -> Self {
        Self { cause, items, rounds: 0, objections: Vec::new(), draft: None, critic_passed: false }
    }
}

impl Draft {
    pub fn answer_to(&self, id: &str) -> Option<&ItemAnswer> {
        self.answers.iter().find(|answer| answer.id == id && !answer.answer.trim().is_empty())
    }
}

impl Campaign {
    /// Only a person's steering can lead to other terms, and a charter's never change.
    pub fn may_revise(&self, cause: Cause) -> bool {
        cause == Cause::Steering && self.plan.as_deref().is_some_and(|plan| !plan.is_charter())
    }

    /// Everything that keeps a draft from joining the campaign.
    pub fn draft_problems(&self, extension: &Extension, draft: &Draft) -> Vec<String> {
        if record::encode(draft).len() > MAX_DRAFT_BYTES {
            return vec!["the reply is over the limit of 256 KiB: plan fewer tasks".into()];
        }
        let (cause, is_drafted) = (extension.cause, |id: &TaskId| draft.tasks.iter().any(|task| task.id == *id));
        let is_replaced = |id: &TaskId| {
            self.may_revise(cause) && is_drafted(id) && self.tasks[id].added.is_none() && !self.tasks[id].is_landed()
        };
        let kept = self.ordered_tasks().map(|task| &task.spec).filter(|spec| !is_replaced(&spec.id));
        let mut problems = task_problems(&kept.collect::<Vec<_>>(), &draft.tasks, &self.policy.gates);
        let unanswered = extension.items.iter().filter(|item| draft.answer_to(&item.id).is_none());
        problems.extend(unanswered.map(|item| format!("item {} has no answer", item.id)));
        let named = draft.answers.iter().filter_map(|answer| answer.task.as_ref());
        let unknown = named.filter(|id| !is_drafted(id) && (cause == Cause::FollowUp || !self.tasks.contains(id)));
        problems.extend(unknown.map(|id| format!("an answer names task `{id}`, which is not among the tasks")));
        for task in &draft.tasks {
            let is_named = extension
                .items
                .iter()
                .filter_map(|item| draft.answer_to(&item.id)?.task.as_ref())
                .any(|id| *id == task.id);
            let excess = match cause {
                Cause::FollowUp if !is_named => vec!["no answer names it, so it follows nothing up".into()],
                Cause::FollowUp => Vec::new(),
                _ if self.may_revise(cause) => Vec::new(),
                _ => self.excess_of(task, cause),
            };
            problems.extend(excess.iter().map(|excess| format!("task `{}`: {excess}", task.id)));
        }
        if let (Cause::Milestone, Some((milestone, _))) = (cause, self.open_milestone()) {
            problems.extend(draft.tasks.is_empty().then(|| "a milestone needs at least one task".into()));
            let unfixed =
                milestone.fixes.iter().filter(|gate| !draft.tasks.iter().any(|task| task.fixes.contains(gate)));
            problems.extend(unfixed.map(|gate| format!("no task lists gate `{gate}` in its `fixes`")));
            let is_dropped = |effect: &&Effect| {
                effect.is_reserved(&self.policy) && !draft.tasks.iter().any(|task| task.effects.contains(effect))
            };
            problems.extend(
                milestone
                    .effects
                    .iter()
                    .filter(is_dropped)
                    .map(|effect| format!("no task lists \"{effect}\" in its `effects`")),
            );
        }
        problems
    }

    /// The plan that a person has to approve, if the draft changes an approved task or goes beyond them all.
    pub(super) fn revised_by(&self, cause: Cause, draft: &Draft) -> Option<Plan> {
        let needs_approval = |task: &TaskSpec| self.tasks.contains(&task.id) || !self.excess_of(task, cause).is_empty();
        let plan = self.plan.as_deref().filter(|_| self.may_revise(cause) && draft.tasks.iter().any(needs_approval))?;
        Some(plan.clone().with_tasks(draft.tasks.iter().cloned()))
    }
}
