//! Running a change's tests on the old code, where one has to fail.

use super::{BehaviourCheck, red_gates::shows_no_other_failure};
use crate::{
    error::Result,
    integrity::{self, NewNames},
    model::{
        base::{
            diff::RawChange,
            files,
            ids::TreeId,
            text::{has_word, some_of},
        },
        evidence::{
            flag::{Flag, FlagKind},
            gate_result::{GateResult, Outcome},
        },
        terms::{
            gate::Gate,
            plan::{TaskKind, TaskSpec},
        },
    },
    sys::{git::Edits, private_text},
    toolchain::output::says_not_built,
};

/// In a Rust file, the tests begin here.
const INLINE_TESTS: &str = "\n#[cfg(test)]\nmod ";

impl BehaviourCheck<'_> {
    /// Flags the change unless some test passes with it and fails without it, because of what the old code does.
    pub fn prove(&self, task: &TaskSpec, gates: &[&Gate], results: &[GateResult]) -> Result<Option<Flag>> {
        let gates = self.gates_that_can_prove(gates, results);
        if gates.is_empty() {
            return Ok(Some(self.flag_unproven("no gate passes, so its new tests are not proved")));
        }
        let new_names = integrity::new_names(self.ctx.runtime.repo, &self.base_tree, &self.changes)?;
        if asks_for_any(task, &new_names) {
            return Ok(None);
        }

        let tree = self.old_code_with_tests_that_it_can_run(&new_names)?;
        let mut some_build_failed = false;
        for (gate, on_new_code) in gates {
            let on_old_code = self.run_on(gate, &tree, "the new tests on the old code")?;
            if on_old_code.outcome != Outcome::Failed || shows_no_other_failure(&on_old_code, on_new_code) {
                continue;
            }
            if !self.may_be_accepted(gate, on_new_code)? {
                if self.some_failing_test_is_mended(gate, &tree) {
                    return Ok(None);
                }
            } else if self.new_tests_broke_the_build(gate, &on_old_code) && !self.build_may_break(task, &new_names) {
                some_build_failed = true;
            } else {
                return Ok(None);
            }
        }

        let problem = if some_build_failed {
            "its new tests do not compile with the old code, so they prove nothing about what that code gets wrong"
                .into()
        } else if !new_names.names.is_empty() {
            let names: Vec<String> = new_names.names.iter().map(|name| format!("`{name}`")).collect();
            let names = some_of(&names, 5);
            format!(
                "its new tests fail on the old code only because that lacks {names}, so they prove nothing about it"
            )
        } else if tree == self.base_tree {
            "the task must prove itself with a new test, and it adds none".into()
        } else {
            "its new tests pass without the rest of the change, so they prove nothing about it".to_owned()
        };
        Ok(Some(self.flag_unproven(&self.ctx.runtime.redactor.text(&problem))))
    }

    /// Returns each with its result on the change. A gate that was red already can still show one test turn green.
    fn gates_that_can_prove<'g>(
        &self,
        gates: &[&'g Gate],
        results: &'g [GateResult],
    ) -> Vec<(&'g Gate, &'g GateResult)> {
        let mut proving = Vec::new();
        for &gate in gates.iter().filter(|gate| gate.required) {
            let Some(result) = results.iter().find(|result| result.gate == gate.name) else { continue };
            let was_red = self.census(gate, &self.base_tree).is_some_and(|census| !census.failing.is_empty());
            if result.outcome.is_pass() || was_red {
                proving.push((gate, result));
            }
        }
        // A linter that objects to the half-made tree proves nothing.
        if proving.iter().any(|(gate, _)| self.counts_tests(gate)) {
            proving.retain(|(gate, _)| self.counts_tests(gate));
        }
        proving
    }

    fn some_failing_test_is_mended(&self, gate: &Gate, old_code: &TreeId) -> bool {
        let Some(before) = self.census(gate, old_code) else { return false };
        let Some(now) = self.census(gate, &self.change.tree) else { return false };
        now.ran >= before.ran && !before.failing.is_subset(&now.failing)
    }

    fn new_tests_broke_the_build(&self, gate: &Gate, on_old_code: &GateResult) -> bool {
        let base_builds = self.tests_run_on_base(gate).is_some() && on_old_code.tree != self.base_tree;
        let failing_anyway = self.census_of_red_change(gate).unwrap_or_default().failing;
        let on_old_tree = self.census(gate, &on_old_code.tree);
        let some_test_failed = on_old_tree.is_some_and(|census| !census.failing.is_subset(&failing_anyway));
        base_builds && !some_test_failed && says_not_built(&private_text::reveal(&on_old_code.excerpt))
    }

    /// Whether honest tests may have no way to compile with the old code. Then nothing can be told about them.
    fn build_may_break(&self, task: &TaskSpec, new_names: &NewNames) -> bool {
        let changes_signatures =
            task.kind == Some(TaskKind::Feature) || task.interface.is_some() || !task.may_change_tests.is_empty();
        let changes_dependencies = self.changes.iter().any(|change| files::is_setup_input(&change.change().path));
        // Emptying a test can leave an import unused, or a result missing.
        let tests_were_emptied = !new_names.names.is_empty();
        changes_signatures || changes_dependencies || tests_were_emptied
    }

    /// Leaves out the tests that need a new name. They would fail whatever they check, and take others with them.
    fn old_code_with_tests_that_it_can_run(&self, new_names: &NewNames) -> Result<TreeId> {
        if new_names.names.is_empty() {
            return self.old_code_with_new_tests();
        }
        if !new_names.some_test_does_without {
            return Ok(self.base_tree.clone());
        }

        let tree = self.old_code_with_new_tests()?;
        let objects = self.ctx.runtime.repo.objects();
        let mut edits = Edits::new();
        for change in &self.changes {
            let path = change.change().path;
            if let Some(blob) = objects.lookup(&tree, &path)?
                && let Ok(bytes) = objects.record(blob)
                && let Some(text) = new_names.removed_from(&path, &bytes)
            {
                edits.insert(path, Some(text.into_bytes()));
            }
        }
        objects.edit_tree(Some(&tree), &edits)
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

/// If a name is what the task is to bring, the lack of it is what is wrong with the old code.
fn asks_for_any(task: &TaskSpec, new_names: &NewNames) -> bool {
    if task.kind == Some(TaskKind::Feature) {
        return !new_names.names.is_empty();
    }
    let mut texts = [&task.objective].into_iter().chain(&task.acceptance).chain(&task.interface);
    texts.any(|text| new_names.names.iter().any(|name| has_word(text, name)))
}

fn split_off_inline_tests(source: &str) -> (&str, &str) {
    source.split_at(source.find(INLINE_TESTS).unwrap_or(source.len()))
}
