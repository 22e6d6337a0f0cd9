//! The limits that an approval sets on tasks that are added after it.

use serde::Serialize;

use super::{effect::Effect, plan::TaskSpec};
use crate::model::base::scope::Scope;

/// The paths, test changes and effects that an added task may have.
#[derive(Default, Serialize)]
pub struct ApprovedScope {
    pub scope: Vec<String>,
    pub may_change_tests: Vec<String>,
    pub effects: Vec<Effect>,
}

impl ApprovedScope {
    /// Adds what one task or milestone was approved for.
    pub fn allow(&mut self, scope: &[String], may_change_tests: &[String], effects: &[Effect]) {
        self.scope.extend_from_slice(scope);
        self.may_change_tests.extend_from_slice(may_change_tests);
        self.effects.extend_from_slice(effects);
    }

    /// Returns the entries of a task's `may_change_tests` that were not approved, either as they are or as whole files.
    pub fn unapproved_test_changes<'a>(&self, spec: &'a TaskSpec) -> Vec<&'a String> {
        let whole_files = Scope::new(self.may_change_tests.iter().filter(|entry| !entry.contains("::")));
        let mut unapproved = Vec::new();
        for (entry, file_pattern) in spec.may_change_tests.iter().zip(spec.test_globs()) {
            if !self.may_change_tests.contains(entry) && !whole_files.covers(file_pattern) {
                unapproved.push(entry);
            }
        }
        unapproved
    }

    /// Sorts each list, and drops its repeats.
    pub fn without_repeats(self) -> Self {
        Self {
            scope: sorted_once_each(self.scope),
            may_change_tests: sorted_once_each(self.may_change_tests),
            effects: sorted_once_each(self.effects),
        }
    }
}

fn sorted_once_each<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items.dedup();
    items
}
