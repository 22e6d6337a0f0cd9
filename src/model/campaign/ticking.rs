//! Says which item of a task file each task stands for, and when that item is done.

use super::{state::Campaign, task::Task};
use crate::model::{base::ids::TaskId, terms::backlog::Tick};

impl Campaign {
    /// Returns the tick of the item that a task is, or is a part of. Only the draft says so, as no agent can edit it.
    fn tick_behind(&self, id: &TaskId) -> Option<&Tick> {
        let drafted_id = match self.replanning_behind(id) {
            Some(replanned) => &replanned.original.id,
            None => id,
        };
        self.origin.draft.as_ref()?.task(drafted_id)?.imported.as_ref()?.tick.as_ref()
    }

    /// Returns the tasks that together do an item. There are several once a replanning has split its task.
    pub fn parts_with<'a>(&'a self, id: &'a TaskId) -> &'a [TaskId] {
        match self.replanning_behind(id) {
            Some(replanned) => &replanned.parts,
            None => std::slice::from_ref(id),
        }
    }

    fn has_landed(&self, id: &TaskId) -> bool {
        self.tasks.get(id).is_some_and(Task::is_landed)
    }

    /// Returns the tick of a task's item, if the file is one that gets its ticks in the commits.
    pub fn tick_in_commits(&self, task: &Task) -> Option<&Tick> {
        self.tick_behind(&task.spec.id).filter(|tick| tick.in_commit)
    }

    /// Reports whether a task's item is done once the task lands.
    pub fn completes_its_item(&self, task: &Task) -> bool {
        let id = &task.spec.id;
        self.parts_with(id).iter().all(|part| part == id || self.has_landed(part))
    }

    /// Returns the drafted tasks whose work has all landed and is taken, with their ticks.
    pub fn completed_items(&self, is_taken: impl Fn(&TaskId) -> bool) -> Vec<(&TaskId, &Tick)> {
        let mut completed = Vec::new();
        for drafted in self.origin.draft.iter().flat_map(|draft| &draft.tasks) {
            let id = &drafted.id;
            if let Some(tick) = self.tick_behind(id)
                && self.parts_with(id).iter().all(|part| self.has_landed(part) && is_taken(part))
            {
                completed.push((id, tick));
            }
        }
        completed
    }
}
