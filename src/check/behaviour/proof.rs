//! Running a change's new tests on the old code, where they have to fail.

use super::BehaviourCheck;
use crate::{
    error::Result,
    model::{
        base::{diff::RawChange, ids::TreeId},
        evidence::{
            flag::{Flag, FlagKind},
            gate_result::Outcome,
        },
        terms::gate::Gate,
    },
    sys::git::Edits,
};

/// In a Rust file, the tests begin here.
const INLINE_TESTS: &str = "\n#[cfg(test)]\nmod ";

impl BehaviourCheck<'_> {
    /// Flags the change unless some gate fails with its tests and without the rest of it.
    pub fn prove(&self, mut gates: Vec<&Gate>) -> Result<Option<Flag>> {
        let tree = self.old_code_with_new_tests()?;
        if tree == self.base_tree {
            return Ok(Some(self.flag_unproven("the task must prove itself with a new test, and it adds none")));
        }
        gates.retain(|gate| gate.required);
        if gates.is_empty() {
            return Ok(Some(self.flag_unproven("no gate passes, so its new tests are not proved")));
        }
        // A linter that objects to the half-made tree proves nothing.
        if gates.iter().any(|gate| self.counts_tests(gate)) {
            gates.retain(|gate| self.counts_tests(gate));
        }
        for gate in gates {
            if self.run_on(gate, &tree, "the new tests on the old code")?.outcome == Outcome::Failed {
                return Ok(None);
            }
        }
        let problem = "its new tests pass without the rest of the change, so they prove nothing about it";
        Ok(Some(self.flag_unproven(problem)))
    }

    fn old_code_with_new_tests(&self) -> Result<TreeId> {
        let mut code_changes = self.changes.clone();
        code_changes.retain(|change| !self.changes_a_test(change));
        let mut inline_tests = Edits::new();
        for change in code_changes.iter().filter(|change| change.path.ends_with(b".rs")) {
            if let Some(text) = self.old_file_with_new_inline_tests(change)? {
                inline_tests.insert(change.change().path, Some(text.into_bytes()));
            }
        }
        let objects = self.ctx.runtime.repo.objects();
        let old_code = objects.revert(&self.change.tree, &code_changes)?;
        objects.edit_tree(Some(&old_code), &inline_tests)
    }

    /// Returns `None` unless the file's inline tests have changed.
    fn old_file_with_new_inline_tests(&self, change: &RawChange) -> Result<Option<String>> {
        let repo = self.ctx.runtime.repo;
        let Some(old) = repo.text_of(&change.old_mode, &change.old_blob)? else { return Ok(None) };
        let Some(new) = repo.text_of(&change.new_mode, &change.new_blob)? else { return Ok(None) };
        let (old_code, old_tests) = split_off_inline_tests(&old);
        let (_, new_tests) = split_off_inline_tests(&new);
        if new_tests.is_empty() || new_tests == old_tests {
            return Ok(None);
        }
        Ok(Some(format!("{old_code}{new_tests}")))
    }

    fn counts_tests(&self, gate: &Gate) -> bool {
        self.census(gate, &self.change.tree).is_some()
    }

    fn flag_unproven(&self, problem: &str) -> Flag {
        Flag::on_diff(FlagKind::TestUnproven, &self.change.diff.hash, problem)
    }
}

fn split_off_inline_tests(source: &str) -> (&str, &str) {
    source.split_at(source.find(INLINE_TESTS).unwrap_or(source.len()))
}
