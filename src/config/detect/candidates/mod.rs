//! The checks that could be gates, each with what its job has done to prepare it, and the steps that are left out.

mod sorting;

pub use sorting::{of_job, of_line};

use super::{
    CheckKind,
    layout::Layout,
    stacks::StackId,
    steps::{Role, Step, TEST, mentions_a_secret},
    tree::is_inside,
};

/// A check that could be a gate.
#[derive(Clone)]
pub struct CheckCandidate {
    pub step: Step,
    pub kind: CheckKind,
    pub context: Context,
    /// The file that declares it. With none, it is the usual command of its stack.
    pub declared_in: Option<String>,
}

/// What a job has done by the time it gets to a step.
#[derive(Clone, Default)]
pub struct Context {
    /// Its installs, and the steps that prepare, generate or build.
    pub earlier_steps: Vec<Step>,
    /// The folders of the projects that the step's own depends on. Their builds prepare it too.
    pub needed_folders: Vec<String>,
    pub services: Vec<String>,
    /// Its steps that may prepare a later one, and that no gate repeats.
    pub steps_left_out: Vec<Step>,
    /// The image that it runs in, if that may have more than a toolchain.
    pub own_image: Option<String>,
}

/// A step that no gate will run.
#[derive(Clone)]
pub struct LeftOut {
    pub step: Step,
    /// Completes a sentence that starts with the command.
    pub reason: String,
    pub file: Option<String>,
    /// Whether it looks like a run of tests, which the usual command may have to stand in for.
    pub may_run_tests: bool,
    pub context: Context,
}

#[derive(Default)]
pub struct Sorted {
    pub candidates: Vec<CheckCandidate>,
    pub left_out: Vec<LeftOut>,
}

impl Sorted {
    pub fn extend(&mut self, other: Sorted) {
        self.candidates.extend(other.candidates);
        self.left_out.extend(other.left_out);
    }
}

impl CheckCandidate {
    /// Returns the earlier steps that have to run in the gate, since they make files from source that a task may edit.
    pub fn prerequisites(&self) -> Vec<&Step> {
        let mut prerequisites: Vec<&Step> = Vec::new();
        // A script of the project's own may look at what was built.
        let is_a_script_of_its_own = self.step.checks().iter().any(|check| check.is_known_by_script_name);
        if self.kind == CheckKind::Lint && !is_a_script_of_its_own {
            return prerequisites;
        }
        for earlier in &self.context.earlier_steps {
            let is_a_dependency = self.context.needed_folders.contains(&earlier.dir);
            let is_related =
                is_a_dependency || is_inside(&earlier.dir, &self.step.dir) || is_inside(&self.step.dir, &earlier.dir);
            let is_needed = match earlier.kind() {
                Some(_) if self.repeats_build(earlier) => false,
                Some(_) if self.kind == CheckKind::Types => is_a_dependency || calls_several_packages(earlier),
                Some(_) => self.kind != CheckKind::Build,
                None => earlier.does(Role::Generate) && self.may_use_files_of(earlier),
            };
            let is_repeated =
                prerequisites.iter().any(|taken| taken.dir == earlier.dir && taken.words == earlier.words);
            if is_related && is_needed && !is_repeated {
                prerequisites.push(earlier);
            }
        }
        prerequisites
    }

    /// Whether its own tools compile all that an earlier step of its job builds.
    pub fn repeats_build(&self, earlier: &Step) -> bool {
        let own_checks = self.step.checks();
        let is_repeated = |build: &&Step| {
            let language = |step: &Step| step.stack.map(|stack| stack.entry().language);
            let is_for_its_language = own_checks.iter().any(|check| language(check) == language(build));
            build.is_compiled_by_tests() && (is_for_its_language || self.kind != CheckKind::Test)
        };
        earlier.kind().is_some() && earlier.checks().iter().all(is_repeated)
    }

    /// The tests of any stack may use a web front end's files. Those of other stacks serve only their own.
    fn may_use_files_of(&self, generator: &Step) -> bool {
        let is_for_any_stack = matches!(generator.stack, None | Some(StackId::Node));
        is_for_any_stack || self.step.stack.is_none() || generator.stack == self.step.stack
    }

    /// Whether nothing but the name of a script says that it runs tests.
    pub fn is_tests_by_name_alone(&self) -> bool {
        let mut tests = self.step.checks().into_iter().filter(|check| check.role == TEST);
        self.kind == CheckKind::Test && self.step.name != "test" && tests.all(|test| test.is_known_by_script_name)
    }

    /// Returns every step that its gate runs, at any depth.
    pub fn all_steps(&self) -> Vec<&Step> {
        self.prerequisites().into_iter().chain([&self.step]).flat_map(Step::with_nested).collect()
    }

    /// Returns the subprojects for which it runs a check of this kind.
    pub fn checked_subprojects(&self, layout: &Layout, kind: CheckKind) -> Vec<usize> {
        let checks = self.step.checks().into_iter().filter(|check| check.role == Role::Check(kind));
        checks.filter_map(|check| layout.owner(&check.dir, check.stack?)).collect()
    }

    /// Returns the subproject that it is mainly for.
    pub fn subproject(&self, layout: &Layout) -> Option<usize> {
        match self.step.stack {
            Some(stack) => layout.owner(&self.step.dir, stack),
            None => self.checked_subprojects(layout, self.kind).first().copied(),
        }
    }

    /// Returns the subprojects that have to be installed for it.
    pub fn used_subprojects(&self, layout: &Layout) -> Vec<usize> {
        let mut indices = Vec::new();
        for step in self.all_steps() {
            match step.stack {
                Some(stack) => indices.extend(layout.owner(&step.dir, stack)),
                None if step.is_known_by_script_name => {
                    indices.extend(layout.at(&step.dir).iter().filter(|index| !layout.subprojects[**index].is_guessed));
                }
                None => {}
            }
        }
        indices.sort_unstable();
        indices.dedup();
        indices
    }
}

/// The packages of a workspace take each other's types from their builds.
fn calls_several_packages(build: &Step) -> bool {
    build.checks().iter().any(|check| check.dir != build.dir)
}

/// Returns the names of the variables that a step gets from secrets, and that its gate will lack.
pub fn secret_variables(step: &Step) -> Vec<&str> {
    step.env.iter().filter(|(_, value)| mentions_a_secret(value)).map(|(name, _)| name.as_str()).collect()
}
