//! Checks the tasks that the planner gives in place of a parked one.

use crate::model::{
    campaign::{
        extension::{Cause, Draft},
        state::Campaign,
        task::Task,
    },
    terms::plan::TaskSpec,
};

impl Task {
    /// Returns the cause that the tasks which replace this one are added with. An added task passes its own on, and
    /// with it the limits that it is held to.
    pub fn cause_of_its_parts(&self) -> Cause {
        self.added.unwrap_or(Cause::Replanning)
    }
}

impl Campaign {
    /// Lists what keeps a draft from taking a parked task's place.
    pub fn replanning_problems(&self, parked: &Task, draft: &Draft) -> Vec<String> {
        let original = &parked.spec;
        let mut problems = Vec::new();
        if !draft.has_task(&original.id) {
            problems.push(format!("one of the tasks must keep the id `{}`", original.id));
        }
        if draft.tasks == [TaskSpec { imported: None, ..original.clone() }] {
            problems.push("the task is as it was: change it, or give no task".into());
        }

        let new_tasks = draft.tasks.iter().filter(|spec| spec.id != original.id).count();
        let room = self.room_for_tasks();
        if new_tasks > room {
            problems.push(format!("budget.tasks has room for {room} more, and the draft adds {new_tasks}"));
        }

        for spec in &draft.tasks {
            for excess in self.excess_of(&spec.without_the_leave_of(original), parked.cause_of_its_parts()) {
                problems.push(format!("task `{}`: {excess}", spec.id));
            }
        }
        problems.extend(lost_checks(original, &draft.tasks));
        problems
    }
}

/// Lists the checks on the original task that the parts would escape.
fn lost_checks(original: &TaskSpec, parts: &[TaskSpec]) -> Vec<String> {
    let mut problems = Vec::new();
    for gate in &original.gates {
        if !parts.iter().any(|part| part.gates.contains(gate)) {
            problems.push(format!("no task has gate `{}` in its `gates`, just as it was", gate.name));
        }
    }
    for gate in &original.fixes {
        if !parts.iter().any(|part| part.fixes.contains(gate)) {
            problems.push(format!("no task lists gate `{gate}` in its `fixes`"));
        }
    }
    if original.prove_tests && !parts.iter().any(|part| part.prove_tests) {
        problems.push("no task has `prove_tests`".into());
    }
    // Nothing shows which of the parts is the sensitive one, so each gets the review that the whole would have had.
    for sensitive in &original.touches {
        if !parts.iter().all(|part| part.touches.contains(sensitive)) {
            problems.push(format!("every task must list `{sensitive}` in its `touches`"));
        }
    }
    problems
}
