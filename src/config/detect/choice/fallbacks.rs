//! Fills in what CI leaves open: from what a project declares elsewhere, and from the usual commands of its stack.

use super::Chooser;
use crate::{
    config::detect::{
        CheckKind, NO_KNOWN_CHECK,
        candidates::{self, CheckCandidate, LeftOut, Sorted},
        layout::Subproject,
        scripts::PRE_COMMIT_CONFIG,
        stacks::StackId,
        steps::{Step, TEST, arguments::name_has_word, mentions_a_secret},
        tree::is_inside,
    },
    model::base::files,
    toolchain::make::Tool,
};

impl Chooser<'_> {
    pub(super) fn add_usual_checks(&mut self, index: usize, subproject: &Subproject) {
        if self.is_checked_by_another_stack(index) {
            return;
        }
        let mut usual = Sorted::default();
        for line in (subproject.stack.entry().usual_checks)(self.reader.tree, subproject) {
            usual.extend(candidates::of_line(self.reader, &line, &subproject.dir));
        }
        if subproject.stack == StackId::Python && !self.has_gate_or_shares_one(index, CheckKind::Test) {
            self.merge_python_environments(&mut usual, subproject);
        }

        // Beside another project that CI checks, one with no tests is most likely a helper.
        let has_tests = usual.candidates.iter().any(|candidate| candidate.kind == CheckKind::Test);
        let is_used =
            self.choice.taken.iter().any(|candidate| candidate.used_subprojects(self.layout).contains(&index));
        let is_a_helper = self.choice.has_gates_from_ci && !has_tests && !is_used;
        if has_tests && !subproject.test_files.is_empty() {
            self.give_up_unknown_tests(&subproject.dir);
        }

        let mut open_kinds = vec![CheckKind::Test, CheckKind::Lint, CheckKind::Types, CheckKind::Build];
        open_kinds.retain(|kind| self.lacks(index, *kind));
        if open_kinds.contains(&CheckKind::Test) {
            self.choice.left_out.extend(usual.left_out.into_iter().filter(|left_out| left_out.file.is_some()));
        }
        if is_a_helper {
            return;
        }
        // A linter's config alone does not show that the project keeps to it, if CI does not run it.
        if self.choice.has_gates_from_ci || self.reader.tree.has("", PRE_COMMIT_CONFIG) {
            usual.candidates.retain(|candidate| candidate.kind != CheckKind::Lint || candidate.declared_in.is_some());
        }
        for candidate in usual.candidates {
            let is_open = open_kinds.contains(&candidate.kind);
            self.add_usual_check(index, candidate, is_open);
        }
    }

    /// Whether the subproject still needs a check of this kind. How to lint the members of a workspace is up to CI.
    fn lacks(&self, index: usize, kind: CheckKind) -> bool {
        if kind == CheckKind::Test {
            return !self.has_gate_or_shares_one(index, kind) || self.runs_only_side_tests(index);
        }
        let is_up_to_ci = self.choice.has_gates_from_ci && self.layout.subprojects[index].is_member();
        !is_up_to_ci && !self.has_gate_or_shares_one(index, kind)
    }

    fn add_usual_check(&mut self, index: usize, mut candidate: CheckCandidate, is_open: bool) {
        let is_only_a_build = candidate.kind == CheckKind::Build && candidate.step.name != "test";
        let adds_nothing = !is_open || self.choice.has_gates_from_ci && self.repeats_tests_of_ci(&candidate);
        if adds_nothing || is_only_a_build && self.has_gate_or_shares_one(index, CheckKind::Test) {
            if matches!(candidate.kind, CheckKind::Test | CheckKind::Build) {
                self.choice.spare.push(candidate);
            }
            return;
        }

        if candidate.kind == CheckKind::Test {
            self.stand_in_for_ci(index, &mut candidate);
        }
        let taken: Vec<&CheckCandidate> = self.choice.taken.iter().collect();
        if !self.is_covered(&candidate, &taken) {
            self.consider(candidate);
        }
    }

    /// A script that runs CI's tests among other things must not take their place.
    fn repeats_tests_of_ci(&self, candidate: &CheckCandidate) -> bool {
        let steps: Vec<&Step> = self.choice.taken.iter().flat_map(CheckCandidate::all_steps).collect();
        let mut tests = candidate.step.checks().into_iter().filter(|check| check.role == TEST);
        candidate.kind == CheckKind::Test && tests.all(|test| steps.iter().any(|step| step.covers(test)))
    }

    /// Whether the subproject has such a gate, or the top of its workspace runs one over all its members.
    fn has_gate_or_shares_one(&self, index: usize, kind: CheckKind) -> bool {
        let subproject = &self.layout.subprojects[index];
        let root = self.layout.owner(&subproject.root, subproject.stack);
        let runs_it_in_members =
            |other: &CheckCandidate| other.kind == kind && other.subproject(self.layout) == Some(index);
        self.choice.taken.iter().any(runs_it_in_members)
            || self.has_gate(index, kind)
            || root.is_some_and(|root| self.has_gate(root, kind))
    }

    /// A script that only its name shows to be tests gives way to tests that are known.
    fn give_up_unknown_tests(&mut self, dir: &str) {
        let is_unknown = |test: &mut CheckCandidate| {
            test.is_tests_by_name_alone() && test.step.stack.is_none() && test.step.dir == dir
        };
        for CheckCandidate { step, context, declared_in: file, .. } in self.choice.taken.extract_if(.., is_unknown) {
            let reason = NO_KNOWN_CHECK.to_owned();
            self.choice.left_out.push(LeftOut { step, reason, file, may_run_tests: true, context });
        }
    }

    /// Whether the subproject's gates leave out its main tests, since they run only a few files, a few tests or another suite.
    fn runs_only_side_tests(&self, index: usize) -> bool {
        let subproject = &self.layout.subprojects[index];
        let mut tests: Vec<&Step> = self.choice.taken.iter().flat_map(|candidate| candidate.step.checks()).collect();
        tests.retain(|test| test.role == TEST && test.stack == Some(subproject.stack) && test.dir == subproject.dir);
        if tests.is_empty() {
            return false;
        }

        let picks_a_few = |filter: &String| filter != "-short" && !filter.starts_with("not ");
        let is_another_suite = |test: &&Step| {
            test.filters.iter().any(picks_a_few)
                || test.selection == ["--doc"]
                || test.variant.iter().any(|config| name_has_word(config, &["e2e"]))
        };
        let is_a_test_file = |path: &String| self.reader.tree.project.has(path) && files::has_test_name(path);
        let names_its_files = |test: &&Step| !test.selection.is_empty() && test.selection.iter().all(is_a_test_file);
        let named_files: usize = tests.iter().map(|test| test.selection.len()).sum();
        let all_files = subproject.test_files.iter().filter(|path| files::has_test_name(path)).count();
        tests.iter().all(is_another_suite) || tests.iter().all(names_its_files) && named_files * 4 < all_files
    }

    /// Adds what tox, nox or Hatch declares. A usual test command stays if they run the same tool.
    fn merge_python_environments(&self, usual: &mut Sorted, subproject: &Subproject) {
        for line in ["tox", "nox", "hatch run test"] {
            let mut declared = candidates::of_line(self.reader, line, &subproject.dir).candidates;
            declared.retain(|candidate| candidate.kind != CheckKind::Build);
            let Some(position) = declared.iter().position(|candidate| candidate.kind == CheckKind::Test) else {
                continue;
            };
            let mut tests = declared.remove(position);
            if let Some(same_tool) = usual.candidates.iter().find(|candidate| candidate.step.name == tests.step.name) {
                tests.step = Step { env: tests.step.env, ..same_tool.step.clone() };
            }
            declared.retain(|candidate| candidate.kind != CheckKind::Test);
            usual.candidates = [vec![tests], declared].concat();
            return;
        }
    }

    /// Where CI's way to test could not be taken, the usual way at least gets what CI installs for it.
    fn stand_in_for_ci(&mut self, index: usize, candidate: &mut CheckCandidate) {
        let subproject = &self.layout.subprojects[index];
        let is_for_it = |left_out: &&LeftOut| {
            let step = &left_out.step;
            let is_near = match step.stack {
                Some(stack) if step.role == TEST && !step.dir.contains('$') => {
                    self.layout.owner(&step.dir, stack) == Some(index)
                }
                Some(stack) => stack == subproject.stack,
                None => {
                    let is_for_all_below =
                        self.layout.at(&step.dir).is_empty() && is_inside(&subproject.dir, &step.dir);
                    is_for_all_below || step.dir.contains('$') || is_inside(&step.dir, &subproject.dir)
                }
            };
            left_out.may_run_tests && is_near
        };
        let near: Vec<&LeftOut> = self.choice.left_out.iter().filter(is_for_it).collect();
        let Some(left_out) = near.iter().find(|left_out| left_out.step.does(TEST)).or(near.first()) else { return };
        let left_out = (*left_out).clone();
        candidate.context.earlier_steps.extend(left_out.context.earlier_steps.iter().cloned());
        candidate.context.services.extend(left_out.context.services.iter().cloned());
        if left_out.step.does(TEST) {
            candidate.step.env.extend(left_out.step.env.clone());
            candidate.step.env.retain(|_, value| !mentions_a_secret(value));
        }
        self.choice.stand_ins.push((index, left_out));
    }

    /// Takes the first of these targets that the Makefile or the justfile at the top has.
    pub(super) fn add_first_target(&mut self, targets: &[&str]) {
        for target in targets {
            let sorted = self.read_target(target);
            if !sorted.candidates.is_empty() || sorted.left_out.iter().any(|left_out| left_out.file.is_some()) {
                return self.take_best(sorted);
            }
        }
    }

    fn read_target(&self, target: &str) -> Sorted {
        let mut sorted = Sorted::default();
        for (tool, program) in [(Tool::Make, "make"), (Tool::Just, "just")] {
            if sorted.candidates.is_empty() && self.reader.tree.has_any("", tool.file_names()) {
                sorted = candidates::of_line(self.reader, &format!("{program} {target}"), "");
            }
        }
        sorted
    }

    /// Adds the lints and type checks of pre-commit and, where there is no CI to go by, of Make and just.
    pub(super) fn add_other_declared_checks(&mut self) {
        if self.choice.taken.is_empty() {
            return;
        }
        let mut declared = Vec::new();
        if self.reader.tree.has("", PRE_COMMIT_CONFIG) {
            declared.extend(candidates::of_line(self.reader, "pre-commit run", "").candidates);
        }
        if !self.choice.has_gates_from_ci {
            declared.extend(["lint", "typecheck"].iter().flat_map(|target| self.read_target(target).candidates));
        }

        for candidate in declared {
            let mut taken_steps = self.choice.taken.iter().flat_map(CheckCandidate::all_steps);
            let checks = candidate.step.checks();
            let has_its_tool = taken_steps.any(|step| checks.iter().any(|check| check.name == step.name));
            let is_understood = checks.iter().all(|check| !check.is_known_by_script_name);
            if matches!(candidate.kind, CheckKind::Lint | CheckKind::Types) && is_understood && !has_its_tool {
                self.consider(candidate);
            }
        }
    }
}
