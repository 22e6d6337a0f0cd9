//! A draft plan: tasks that a person or another tool has listed, and that the planner has to complete.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    charter::Milestone,
    plan::{Plan, TaskSpec},
};
use crate::model::base::record;

/// A draft is part of `campaign.json`, which has to stay under the limit of a record.
const MAX_DRAFT_BYTES: usize = record::MAX_BYTES / 2;

/// What a task was in the tool that it came from, for that tool's agents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Imported {
    pub id: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub notes: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tick: Option<Tick>,
}

/// What to tick in a task file when a task is done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tick {
    /// The path from the top of the checkout. The path of a file outside it is private text.
    pub file: String,
    /// Whether the tick goes in the task's commit. Otherwise `accept` makes it in the file itself.
    pub in_commit: bool,
    /// The names of the boxes or statuses, which come from their text and not from their place.
    pub marks: Vec<String>,
}

/// Puts the drafted items first, followed by those that only the planner gave.
fn put_drafted_first<T: Clone + PartialEq>(drafted: &[T], planned: &mut Vec<T>) {
    planned.retain(|item| !drafted.contains(item));
    planned.splice(..0, drafted.iter().cloned());
}

impl TaskSpec {
    /// Puts back what the draft said. The planner may add to it, but may not take anything away or widen its scope.
    fn restore_drafted(&mut self, drafted: &Self) {
        let mut objective = drafted.objective.clone();
        for line in self.objective.lines() {
            if !drafted.objective.lines().any(|drafted_line| drafted_line == line) {
                objective.push('\n');
                objective.push_str(line);
            }
        }
        self.objective = objective;

        put_drafted_first(&drafted.acceptance, &mut self.acceptance);
        put_drafted_first(&drafted.depends_on, &mut self.depends_on);
        put_drafted_first(&drafted.effects, &mut self.effects);
        put_drafted_first(&drafted.touches, &mut self.touches);
        put_drafted_first(&drafted.gates, &mut self.gates);
        put_drafted_first(&drafted.fixes, &mut self.fixes);
        put_drafted_first(&drafted.may_change_tests, &mut self.may_change_tests);

        if !drafted.scope.is_empty() {
            self.scope = drafted.scope.clone();
        }
        self.title = drafted.title.clone().or(self.title.take());
        self.interface = drafted.interface.clone().or(self.interface.take());
        self.kind = drafted.kind.or(self.kind);
        self.priority = drafted.priority.or(self.priority);
        self.prove_tests |= drafted.prove_tests;
        self.imported = drafted.imported.clone();
    }
}

impl Plan {
    /// Returns the reason that the plan cannot serve as a draft, if there is one.
    pub fn unfit_as_draft(&self) -> Option<&'static str> {
        let draft_keys_only = Self {
            goal: self.goal.clone(),
            constraints: self.constraints.clone(),
            tasks: self.tasks.clone(),
            ..Self::default()
        };
        if *self != draft_keys_only {
            return Some("a draft has only a goal, constraints and tasks");
        }
        if record::encode(self).len() > MAX_DRAFT_BYTES {
            return Some("the draft is over the limit of 512 KiB");
        }
        None
    }

    /// Returns a single task that does all of a milestone.
    pub fn as_one_task(&self, milestone: &Milestone) -> TaskSpec {
        let Milestone { id, title, objective, acceptance, fixes, may_change_tests, effects, .. } = milestone.clone();
        let id = id.parse().expect("ids of both kinds follow one rule");
        let scope = self.scope_of(milestone).to_vec();
        TaskSpec { title, fixes, may_change_tests, effects, ..TaskSpec::new(id, objective, acceptance, scope) }
    }

    /// Puts back what a draft said of each task. Returns a problem for each task that the planner dropped.
    pub fn complete(&mut self, draft: &Self) -> Vec<String> {
        put_drafted_first(&draft.constraints, &mut self.constraints);
        let mut problems = Vec::new();
        for drafted in &draft.tasks {
            let id = &drafted.id;
            match self.tasks.iter_mut().find(|task| task.id == *id) {
                Some(task) => task.restore_drafted(drafted),
                None => problems.push(format!("task `{id}` of the draft is missing: keep each one, under its id")),
            }
        }
        problems
    }
}
