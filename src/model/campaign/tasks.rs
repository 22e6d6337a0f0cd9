//! A campaign's tasks. Each job and each stored step takes a copy, so copies share the tasks that have not changed.

use std::{collections::BTreeMap, ops::Index, sync::Arc};

use super::task::Task;
use crate::model::base::ids::TaskId;

/// The tasks by id. Changing one through a copy leaves the other copies as they were.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tasks(BTreeMap<TaskId, Arc<Task>>);

impl Tasks {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn contains(&self, id: &TaskId) -> bool {
        self.0.contains_key(id)
    }

    pub fn get(&self, id: &TaskId) -> Option<&Task> {
        self.0.get(id).map(Arc::as_ref)
    }

    pub fn get_mut(&mut self, id: &TaskId) -> Option<&mut Task> {
        self.0.get_mut(id).map(Arc::make_mut)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Task> {
        self.0.values().map(Arc::as_ref)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Task> {
        self.0.values_mut().map(Arc::make_mut)
    }

    pub fn get_or_insert(&mut self, id: &TaskId, new: impl FnOnce() -> Task) -> &mut Task {
        Arc::make_mut(self.0.entry(id.clone()).or_insert_with(|| Arc::new(new())))
    }

    pub fn insert(&mut self, task: Task) {
        self.0.insert(task.spec.id.clone(), Arc::new(task));
    }

    pub fn retain(&mut self, keep: impl Fn(&TaskId) -> bool) {
        self.0.retain(|id, _| keep(id));
    }

    /// Returns the shared pointers. Two copies hold the same pointer for a task that neither has touched.
    pub fn shared(&self) -> &BTreeMap<TaskId, Arc<Task>> {
        &self.0
    }
}

impl From<BTreeMap<TaskId, Arc<Task>>> for Tasks {
    fn from(tasks: BTreeMap<TaskId, Arc<Task>>) -> Self {
        Self(tasks)
    }
}

impl Index<&TaskId> for Tasks {
    type Output = Task;

    fn index(&self, id: &TaskId) -> &Task {
        &self.0[id]
    }
}
