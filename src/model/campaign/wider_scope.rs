//! Tasks that need paths outside their scope, and the two ways in which they get them.

use super::{state::Campaign, task::Task};
use crate::model::{base::scope::Scope, evidence::accept::Reason, terms::plan::Plan};

impl Campaign {
    /// Returns the paths outside its scope that a task asked for or strayed into.
    pub fn wanted_paths(&self, task: &Task) -> Vec<String> {
        let mut wanted = task.requested_paths().to_vec();
        for reason in self.rejections(task) {
            if let Reason::OutOfScope { paths } = reason {
                wanted.extend(paths);
            }
        }
        wanted
    }

    /// Returns the plan with the paths that parked tasks want, for a person to approve. There is none if that would
    /// change nothing, or if the plan is a charter.
    pub fn widened_plan(&self) -> Option<Plan> {
        let plan = self.plan.as_deref()?;
        if plan.is_charter() {
            return None;
        }

        let mut widened_specs = Vec::new();
        for task in self.ordered_tasks() {
            if task.parked.is_none() || task.spec.id.is_reserved() {
                continue;
            }
            let mut spec = task.spec.clone();
            for path in self.wanted_paths(task) {
                if !spec.scope.contains(&path) {
                    spec.scope.push(path);
                }
            }
            if spec != task.spec {
                widened_specs.push(spec);
            }
        }

        let widened = self.with_added_dependencies(plan.clone().with_tasks(widened_specs));
        if widened == *plan { None } else { Some(widened) }
    }

    /// Returns the paths that an added task has asked for, if the approval covers them all. Nobody need be asked then.
    pub(super) fn paths_to_grant(&self, task: &Task) -> Option<Vec<String>> {
        let approved = Scope::new(self.mandate_for(task.added?).scope);
        let own = Scope::new(&task.spec.scope);
        let mut wanted = task.requested_paths().to_vec();
        wanted.retain(|path| !own.covers(path));

        let all_are_approved = wanted.iter().all(|path| Scope::check(path).is_ok() && approved.covers(path));
        if wanted.is_empty() || !all_are_approved {
            return None;
        }
        Some(wanted)
    }
}
