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
}

fn join<T: Clone + PartialEq>(drafted: &[T], planned: &mut Vec<T>) {
    planned.retain(|item| !drafted.contains(item));
    planned.splice(..0, drafted.iter().cloned());
}

impl TaskSpec {
    /// The planner adds to what was drafted, and takes nothing away. A scope that was drafted is not widened.
    fn keep(&mut self, drafted: &Self) {
        let planned = self.objective.lines().filter(|line| !drafted.objective.lines().any(|own| own == *line));
        self.objective = planned.fold(drafted.objective.clone(), |text, line| format!("{text}\n{line}"));
        join(&drafted.acceptance, &mut self.acceptance);
        join(&drafted.depends_on, &mut self.depends_on);
        join(&drafted.effects, &mut self.effects);
        join(&drafted.touches, &mut self.touches);
        join(&drafted.gates, &mut self.gates);
        join(&drafted.fixes, &mut self.fixes);
        join(&drafted.may_change_tests, &mut self.may_change_tests);
        (self.title, self.kind) = (drafted.title.clone().or(self.title.take()), drafted.kind.or(self.kind));
        self.prove_tests |= drafted.prove_tests;
        if !drafted.scope.is_empty() {
            self.scope = drafted.scope.clone();
        }
        (self.priority, self.imported) = (drafted.priority.or(self.priority), drafted.imported.clone());
    }
}

impl Plan {
    /// Why it cannot serve as a draft, if it cannot.
    pub fn unfit_as_draft(&self) -> Option<&'static str> {
        let plain = Self {
            goal: self.goal.clone(),
            constraints: self.constraints.clone(),
            tasks: self.tasks.clone(),
            ..Self::default()
        };
        match *self == plain {
            true => (record::encode(self).len() > MAX_DRAFT_BYTES).then_some("the draft is over the limit of 512 KiB"),
            false => Some("a draft has only a goal, constraints and tasks"),
        }
    }

    pub fn as_one_task(&self, milestone: &Milestone) -> TaskSpec {
        let Milestone { id, title, objective, acceptance, fixes, may_change_tests, effects, .. } = milestone.clone();
        let id = id.parse().expect("ids of both kinds follow one rule");
        TaskSpec {
            title,
            fixes,
            may_change_tests,
            effects,
            ..TaskSpec::new(id, objective, acceptance, self.scope_of(milestone).into())
        }
    }

    /// Puts back what a draft said of each task. Gives a problem for each task that was dropped.
    pub fn complete(&mut self, draft: &Self) -> Vec<String> {
        join(&draft.constraints, &mut self.constraints);
        let mut dropped = Vec::new();
        for drafted in &draft.tasks {
            match self.tasks.iter_mut().find(|task| task.id == drafted.id) {
                Some(task) => task.keep(drafted),
                None => {
                    dropped.push(format!("task `{}` of the draft is missing: keep each one, under its id", drafted.id))
                }
            }
        }
        dropped
    }
}
