//! The limits that an approval sets on tasks that are added after it.

use serde::Serialize;

use super::effect::Effect;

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
