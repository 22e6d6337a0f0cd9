//! Chooses the gates among the candidates: what CI runs, then what else is declared, then the usual commands.

mod fallbacks;

use std::cmp::Reverse;

use super::{
    CheckKind, NO_KNOWN_CHECK,
    candidates::{self, CheckCandidate, LeftOut, Sorted},
    ci::Pipeline,
    layout::Layout,
    stacks::{StackId, cargo},
    steps::{BUILD, Reader, Step, TEST, arguments::name_has_word},
    tree::is_inside,
};

const MAX_GATES: usize = 40;
const MAX_GATES_OF_A_KIND_PER_SUBPROJECT: usize = 8;
const MAX_SPARE_CHECKS: usize = 8;

const MEMORY_CHECKERS: &[&str] = &["valgrind", "memcheck", "sanitizer", "sanitizers", "asan", "ubsan", "tsan"];

#[derive(Default)]
pub struct Choice {
    pub taken: Vec<CheckCandidate>,
    pub spare: Vec<CheckCandidate>,
    pub left_out: Vec<LeftOut>,
    /// Each subproject whose usual tests stand in for a step of CI, and that step.
    pub stand_ins: Vec<(usize, LeftOut)>,
    pub has_gates_from_ci: bool,
    /// Whether there were more checks than become gates.
    pub is_cut_short: bool,
}

pub fn choose(reader: &Reader, pipeline: &Pipeline) -> Choice {
    let mut chooser = Chooser { reader, layout: reader.layout, choice: Choice::default() };
    let mut declared_in_ci = Sorted::default();
    for job in &pipeline.jobs {
        declared_in_ci.extend(candidates::of_job(reader, job));
    }
    chooser.take_best(declared_in_ci);
    chooser.choice.has_gates_from_ci = !chooser.choice.taken.is_empty();

    let subprojects = reader.layout.subprojects.iter().enumerate();
    for (index, subproject) in subprojects.clone().filter(|(_, subproject)| !subproject.is_guessed) {
        chooser.add_usual_checks(index, subproject);
    }
    if !chooser.has_test_gate() {
        chooser.add_first_target(&["test", "check", "tests"]);
    }
    // A manifest, or a Make target, outranks stray files.
    for (index, subproject) in subprojects.filter(|(_, subproject)| subproject.is_guessed) {
        if chooser.choice.taken.is_empty() {
            chooser.add_usual_checks(index, subproject);
        }
    }
    chooser.add_other_declared_checks();

    chooser.drop_repeats();
    chooser.add_spare_checks();
    let mut choice = chooser.choice;
    choice.taken.sort_by_key(|candidate| (candidate.subproject(reader.layout), position_of(candidate.kind)));
    choice
}

/// The order in which a subproject's gates run.
fn position_of(kind: CheckKind) -> usize {
    match kind {
        CheckKind::Test => 0,
        CheckKind::Lint => 1,
        CheckKind::Types => 2,
        CheckKind::Build => 3,
    }
}

/// A script's arguments may choose other tests in ways that its body does not show, so for tests they count too.
fn is_run_word_for_word(candidate: &CheckCandidate, gates: &[&CheckCandidate]) -> bool {
    let steps: Vec<&Step> = gates.iter().flat_map(|gate| gate.all_steps()).collect();
    let commands = if candidate.kind == CheckKind::Test { vec![&candidate.step] } else { candidate.step.checks() };
    commands.iter().all(|command| steps.iter().any(|step| step.words == command.words))
}

/// Orders the candidates by these fields, one after the other. The least comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    position: usize,
    is_advisory: bool,
    is_tests_by_name_alone: bool,
    needs_a_service: bool,
    is_narrow: bool,
    needs_a_memory_checker: bool,
    /// This puts Maven before Gradle, and CMake before Meson.
    compiled_stack: Option<StackId>,
    breadth: Reverse<Option<usize>>,
}

impl Rank {
    fn of(candidate: &CheckCandidate) -> Self {
        let checks = candidate.step.checks();
        Self {
            position: position_of(candidate.kind),
            is_advisory: candidate.step.is_advisory,
            is_tests_by_name_alone: candidate.is_tests_by_name_alone(),
            is_narrow: checks.iter().all(|check| !check.selection.is_empty() || !check.filters.is_empty()),
            needs_a_memory_checker: name_has_word(&candidate.step.name, MEMORY_CHECKERS),
            needs_a_service: !candidate.context.services.is_empty(),
            compiled_stack: candidate.step.stack.filter(|stack| stack.entry().tests_compile),
            breadth: Reverse(checks.into_iter().map(cargo::breadth).max()),
        }
    }
}

struct Chooser<'a> {
    reader: &'a Reader<'a>,
    layout: &'a Layout,
    choice: Choice,
}

impl Chooser<'_> {
    /// Takes the candidates that add something, the widest and least demanding first.
    fn take_best(&mut self, sorted: Sorted) {
        self.choice.left_out.extend(sorted.left_out);
        let mut candidates = sorted.candidates;
        candidates.sort_by_cached_key(Rank::of);
        for candidate in candidates {
            self.consider(candidate);
        }
    }

    fn consider(&mut self, mut candidate: CheckCandidate) {
        let taken: Vec<&CheckCandidate> = self.choice.taken.iter().collect();
        if self.is_covered(&candidate, &taken) {
            if is_run_word_for_word(&candidate, &taken) {
                return;
            }
            if candidate.kind == CheckKind::Test {
                for gate in &mut self.choice.taken {
                    cargo::take_in_features(&mut gate.step, &candidate.step);
                }
                self.leave_out(candidate, "runs tests that a gate runs with other options");
            } else if candidate.kind != CheckKind::Build {
                self.leave_out(candidate, "is a check that a gate runs with other options");
            }
            return;
        }

        let subproject = candidate.subproject(self.layout);
        let is_alike =
            |other: &&&CheckCandidate| other.kind == candidate.kind && other.subproject(self.layout) == subproject;
        let similar_gates = taken.iter().filter(is_alike).count();
        let is_a_further_test = candidate.kind == CheckKind::Test && similar_gates > 0;
        if is_a_further_test && self.needs_a_service_that_no_gate_does(&candidate) {
            let reason = format!("needs {}", candidate.context.services.join(" and "));
            self.leave_out(candidate, &reason);
        } else if candidate.is_tests_by_name_alone() && self.has_tests_around(&candidate.step) {
            self.leave_out(candidate, NO_KNOWN_CHECK);
        } else if is_a_further_test && candidate.step.is_advisory {
            self.leave_out(candidate, "is allowed to fail");
        } else if subproject.is_some_and(|index| self.is_checked_by_another_stack(index)) {
            self.leave_out(candidate, "checks the same code as another gate");
        } else if similar_gates >= MAX_GATES_OF_A_KIND_PER_SUBPROJECT || taken.len() >= MAX_GATES {
            self.choice.is_cut_short |= candidate.kind == CheckKind::Test;
            self.leave_out(candidate, "is past the limit on gates");
        } else {
            // Work cannot be judged by tests that may fail.
            candidate.step.is_advisory &= candidate.kind != CheckKind::Test;
            self.choice.taken.push(candidate);
        }
    }

    fn has_tests_around(&self, step: &Step) -> bool {
        self.choice.taken.iter().any(|other| {
            let may_be_the_same_stack = step.stack.is_none() || step.stack == other.step.stack;
            other.kind == CheckKind::Test && may_be_the_same_stack && is_inside(&step.dir, &other.step.dir)
        })
    }

    fn needs_a_service_that_no_gate_does(&self, candidate: &CheckCandidate) -> bool {
        let services = &candidate.context.services;
        !services.is_empty() && !self.choice.taken.iter().any(|other| other.context.services == *services)
    }

    fn leave_out(&mut self, candidate: CheckCandidate, reason: &str) {
        let CheckCandidate { step, context, declared_in: file, .. } = candidate;
        self.choice.left_out.push(LeftOut { step, reason: reason.to_owned(), file, may_run_tests: false, context });
    }

    /// Whether the other gates already run each of the candidate's checks.
    fn is_covered(&self, candidate: &CheckCandidate, others: &[&CheckCandidate]) -> bool {
        let binding = others.iter().filter(|other| !other.step.is_advisory || candidate.step.is_advisory);
        let steps: Vec<&Step> = binding.flat_map(|other| other.all_steps()).collect();
        candidate.step.checks().into_iter().all(|check| steps.iter().any(|step| self.sees_all_of(step, check)))
    }

    fn sees_all_of(&self, step: &Step, check: &Step) -> bool {
        if step.covers(check) {
            return true;
        }
        let owner = |step: &Step| self.layout.owner(&step.dir, step.stack?);
        if step.role != TEST || !check.is_compiled_by_tests() || owner(step) != owner(check) {
            return false;
        }
        let tests_every_member = step.has_word(&["--workspace"]) && step.selection.is_empty();
        check.role == BUILD || check.role == TEST && tests_every_member
    }

    /// Maven and Gradle, or CMake and Meson, in one folder are two ways to run one suite.
    fn is_checked_by_another_stack(&self, index: usize) -> bool {
        let own = &self.layout.subprojects[index];
        let others = self.layout.at(&own.dir).iter().filter(|other| **other != index);
        let mut rivals = others
            .filter(|other| self.layout.subprojects[**other].stack.entry().language == own.stack.entry().language);
        own.stack.entry().tests_compile && rivals.any(|rival| self.has_gate(*rival, CheckKind::Test))
    }

    fn has_test_gate(&self) -> bool {
        self.choice.taken.iter().any(|candidate| candidate.kind == CheckKind::Test)
    }

    fn has_gate(&self, index: usize, kind: CheckKind) -> bool {
        self.choice.taken.iter().any(|candidate| candidate.checked_subprojects(self.layout, kind).contains(&index))
    }

    /// Drops each gate whose checks a later one turned out to run as well.
    fn drop_repeats(&mut self) {
        for index in (0..self.choice.taken.len()).rev() {
            let mut others: Vec<&CheckCandidate> = self.choice.taken.iter().collect();
            let candidate = others.remove(index);
            if self.is_covered(candidate, &others) {
                self.choice.taken.remove(index);
            }
        }
    }

    fn add_spare_checks(&mut self) {
        let steps: Vec<&Step> = self.choice.taken.iter().flat_map(CheckCandidate::all_steps).collect();
        let mut spare = std::mem::take(&mut self.choice.spare);
        spare.retain(|candidate| {
            !candidate.step.checks().iter().all(|check| steps.iter().any(|step| step.covers(check)))
        });

        for subproject in self.layout.subprojects.iter().filter(|subproject| subproject.stack == StackId::Cargo) {
            let mut tests = steps.clone();
            tests.retain(|step| step.role == TEST && step.stack == Some(StackId::Cargo) && step.dir == subproject.dir);
            for line in cargo::spare_checks(self.reader.tree, subproject, &tests) {
                spare.extend(candidates::of_line(self.reader, &line, &subproject.dir).candidates);
            }
        }
        spare.truncate(MAX_SPARE_CHECKS);
        self.choice.spare = spare;
    }
}
