//! The tasks that were added after approval, and how a person changes one.
//!
//! They are not in `plan.json`, so adding one leaves the approval as it is. A person edits them together with the plan.
//! An added task may have the id of a planned one, which it has then replaced.

use std::{collections::BTreeMap, sync::Arc};

use super::{event::Author, state::Campaign, task::Task};
use crate::model::{
    base::ids::TaskId,
    terms::plan::{Plan, TaskSpec, problems_with_any_id},
};

/// A plan that a person has given, with the added tasks in it sorted out.
#[derive(Debug)]
pub struct PlanEdit {
    /// It holds an added task only if the task changed, or if the plan needs it.
    pub plan: Plan,
    /// The changed tasks that no plan can hold: the tool's own, and those of a charter.
    pub added_tasks: Vec<TaskSpec>,
}

impl Campaign {
    pub fn added_tasks(&self) -> impl Iterator<Item = &Task> {
        self.ordered_tasks().filter(|task| task.added.is_some())
    }

    /// Returns the words of the steering that a task takes up.
    pub fn steering_behind(&self, task: &TaskId) -> Vec<String> {
        let intents = self.intents.iter().filter(|intent| intent.task.as_ref() == Some(task));
        intents.map(|intent| intent.text.clone()).collect()
    }

    /// Returns the plan with the added tasks in it, for a person to change and give back.
    pub fn editable_plan(&self) -> Option<Plan> {
        let mut plan = self.plan.as_deref()?.clone();
        plan.tasks.retain(|spec| !self.is_dropped(&spec.id));
        Some(plan.with_tasks(self.added_tasks().map(|task| task.spec.clone())))
    }

    /// Works out what a person's plan changes. It fails with the problems of the added tasks that it edits.
    pub fn edit_of(&self, mut given: Plan) -> Result<PlanEdit, Vec<String>> {
        let mut wanted = given.tasks.clone();
        wanted.retain(|spec| !self.is_left_over_from_a_drop(spec));
        let problems = self.problems_with_dropped_tasks(&wanted);
        if !problems.is_empty() {
            return Err(problems);
        }

        let mut unchanged = Vec::new();
        let mut added_tasks = Vec::new();
        for spec in std::mem::take(&mut given.tasks) {
            match self.added_task(&spec.id) {
                Some(task) if task.spec == spec || self.entry_in_the_plan(&spec.id) == Some(&spec) => {
                    // The plan keeps the entry of a task that was replaced, so that the approval still holds.
                    given.tasks.extend(self.entry_in_the_plan(&spec.id).cloned());
                    unchanged.push(task);
                }
                Some(task) if task.is_landed() => {
                    return Err(vec![format!("task `{}` has landed, so the plan must keep it as it is", spec.id)]);
                }
                Some(task) if !self.can_join_the_plan(task) => added_tasks.push(spec),
                _ => given.tasks.push(spec),
            }
        }

        if self.plan.as_deref().is_some_and(|plan| plan.tasks != given.tasks) {
            let joining = self.tasks_that_must_join(&given, unchanged);
            given = given.with_tasks(joining);
        }

        let edit = PlanEdit { plan: self.with_added_dependencies(given), added_tasks };
        let problems = self.problems_of_edited_tasks(&edit);
        if problems.is_empty() { Ok(edit) } else { Err(problems) }
    }

    /// Returns those of the unchanged added tasks that a changed plan has to hold. A person should approve the task
    /// that will run, and not the one that it replaced. And a task that the plan no longer covers could not land.
    fn tasks_that_must_join(&self, plan: &Plan, unchanged: Vec<&Task>) -> Vec<TaskSpec> {
        let afterwards = self.as_if_a_person_approved(plan);
        let mut joining = Vec::new();
        for task in unchanged {
            let replaced_a_planned_task = plan.task(&task.spec.id).is_some();
            let is_uncovered = !afterwards.excess_of_added_task(&task.spec).is_empty();
            if self.can_join_the_plan(task) && (replaced_a_planned_task || is_uncovered) {
                joining.push(task.spec.clone());
            }
        }
        joining
    }

    /// Returns a task as the plan has it. Steering or a replanning may have replaced it since.
    pub fn entry_in_the_plan(&self, id: &TaskId) -> Option<&TaskSpec> {
        self.plan.as_deref()?.task(id)
    }

    /// Says whose a plan is that a person gives. It is theirs only if nothing in it can have come from elsewhere.
    pub fn author_of_given(&self, plan: &Plan) -> Author {
        let holds_an_added_task = plan.tasks.iter().any(|spec| self.added_task(&spec.id).is_some());
        match self.planning.author {
            None | Some(Author::Person) if !holds_an_added_task => Author::Person,
            _ => Author::Edited,
        }
    }

    /// A plan names only its own tasks. So an added task that one of them waits for joins it or, if it cannot, is no
    /// longer waited for.
    pub(super) fn with_added_dependencies(&self, mut plan: Plan) -> Plan {
        let mut position = 0;
        while position < plan.tasks.len() {
            for id in plan.tasks[position].depends_on.clone() {
                let Some(dependency) = self.added_task(&id) else { continue };
                if plan.tasks.iter().any(|spec| spec.id == id) {
                    continue;
                }
                if self.can_join_the_plan(dependency) {
                    plan.tasks.push(dependency.spec.clone());
                } else {
                    plan.tasks[position].depends_on.retain(|other| *other != id);
                }
            }
            position += 1;
        }
        plan
    }

    fn added_task(&self, id: &TaskId) -> Option<&Task> {
        self.tasks.get(id).filter(|task| task.added.is_some())
    }

    fn can_join_the_plan(&self, task: &Task) -> bool {
        let is_a_charter = self.plan.as_deref().is_some_and(Plan::is_charter);
        !task.is_landed() && !task.spec.id.is_reserved() && !is_a_charter
    }

    /// Returns a copy for asking what a plan would allow. It has no approval, so that no envelope narrows the answer.
    fn as_if_a_person_approved(&self, plan: &Plan) -> Self {
        Self { plan: Some(Arc::new(plan.clone())), approvals: BTreeMap::new(), ..self.clone() }
    }

    fn excess_of_added_task(&self, spec: &TaskSpec) -> Vec<String> {
        match self.tasks[&spec.id].added {
            Some(cause) => self.excess_of(spec, cause),
            None => Vec::new(),
        }
    }

    fn problems_of_edited_tasks(&self, edit: &PlanEdit) -> Vec<String> {
        if edit.added_tasks.is_empty() {
            return Vec::new();
        }

        let mut others: Vec<&TaskSpec> = edit.plan.tasks.iter().collect();
        for task in self.added_tasks() {
            let is_given = edit.plan.tasks.iter().chain(&edit.added_tasks).any(|spec| spec.id == task.spec.id);
            if !is_given {
                others.push(&task.spec);
            }
        }
        let mut problems = problems_with_any_id(&others, &edit.added_tasks, &self.policy.gates);

        let afterwards = self.as_if_a_person_approved(&edit.plan);
        for spec in &edit.added_tasks {
            for excess in afterwards.excess_of_added_task(spec) {
                problems.push(format!("task `{}` may do only what the rest of the plan may: {excess}", spec.id));
            }
        }
        problems
    }
}
