//! Sorts the steps of a job into the checks that could be gates, what prepares them, and what is left out.

use super::{CheckCandidate, Context, LeftOut, Sorted};
use crate::{
    config::detect::{
        CheckKind, NO_KNOWN_CHECK,
        ci::{CiJob, JobStep},
        layout::is_side_folder,
        stacks::{Nesting, StackId},
        steps::{
            Reader, Refusal, Role, ShellState, Step, TEST, UNKNOWN,
            arguments::{matches_pattern, name_has_word},
        },
    },
    model::terms::folder,
};

pub fn of_job(reader: &Reader, job: &CiJob) -> Sorted {
    let Some(computed_dir) = job.steps.iter().map(|step| &step.dir).find(|dir| dir.contains(UNKNOWN)) else {
        return sort_job(reader, job);
    };

    // A job that works out its folders as it runs is taken to be for each subproject that fits.
    let pattern = computed_dir.replace(UNKNOWN, "*");
    let mut dirs: Vec<&str> = reader.layout.subprojects.iter().map(|subproject| subproject.dir.as_str()).collect();
    dirs.retain(|dir| !dir.is_empty() && matches_pattern(&pattern, dir));
    dirs.dedup();
    let mut sorted = Sorted::default();
    for dir in dirs {
        let mut job = job.clone();
        for step in job.steps.iter_mut().filter(|step| step.dir == *computed_dir) {
            step.dir = dir.to_owned();
        }
        let mut candidates = sort_job(reader, &job).candidates;
        candidates.retain(|candidate| {
            candidate.subproject(reader.layout).is_some_and(|index| reader.layout.subprojects[index].dir == dir)
        });
        sorted.candidates.extend(candidates);
    }
    if sorted.candidates.is_empty() { sort_job(reader, job) } else { sorted }
}

/// Sorts a line that this program proposes for a folder.
pub fn of_line(reader: &Reader, line: &str, dir: &str) -> Sorted {
    let step = JobStep { script: line.to_owned(), dir: dir.to_owned(), ..JobStep::default() };
    sort_job(reader, &CiJob { steps: vec![step], ..CiJob::default() })
}

fn sort_job(reader: &Reader, job: &CiJob) -> Sorted {
    let mut sorted = Sorted::default();
    let own_image = job.image.clone().filter(|image| !has_only_a_toolchain(image));
    let mut context = Context { services: job.services.clone(), own_image, ..Context::default() };
    let mut installs_an_archive = false;
    for job_step in &job.steps {
        let mut place = ShellState::at(&job_step.dir);
        // The variables of a job that installs the project's own archive send the tests there, and not to the source.
        installs_an_archive |= job_step.script.contains(".tgz") && name_has_word(&job_step.script, &["add", "install"]);
        if !installs_an_archive {
            place.env = job_step.env.clone();
        }
        let file = if job.file.is_empty() { None } else { Some(job.file.as_str()) };
        let mut sorter = Sorter { reader, job_step, context: &mut context, sorted: &mut sorted };
        for step in reader.read(&job_step.script, &mut place) {
            sorter.sort(&step, file, job_step.is_advisory);
        }
    }

    // In a job that checks nothing and only ships, the other steps serve the shipping.
    let ships = |left_out: &LeftOut| left_out.step.does(Role::Refused(Refusal::Publishes));
    if sorted.candidates.is_empty() && sorted.left_out.iter().any(ships) {
        sorted.left_out.retain(|left_out| ships(left_out) || left_out.step.does(TEST));
    }
    sorted
}

struct Sorter<'a> {
    reader: &'a Reader<'a>,
    job_step: &'a JobStep,
    context: &'a mut Context,
    sorted: &'a mut Sorted,
}

impl Sorter<'_> {
    fn sort(&mut self, step: &Step, file: Option<&str>, is_advisory: bool) {
        let is_advisory = is_advisory || step.is_advisory;
        if step.is_in_the_background && step.role != Role::Service {
            self.context.services.push("a program in the background".to_owned());
        }
        match step.role {
            Role::Plumbing | Role::Refused(Refusal::Housekeeping) => {}
            Role::Install => self.context.earlier_steps.push(step.clone()),
            Role::Service if step.has_word(&["docker", "docker-compose"]) => {
                self.context.services.push("containers".to_owned());
            }
            Role::Service => self.context.services.push("a database".to_owned()),
            Role::Refused(Refusal::Root) if !step.has_word(&["install", "add"]) && !is_tests_as_root(step) => {}
            Role::Refused(refusal) => self.leave_out(step, file, refusal.reason()),
            Role::Unknown => self.leave_out(step, file, NO_KNOWN_CHECK),
            Role::Environment => {
                let length = self.context.earlier_steps.len();
                self.sort_body(step, file, is_advisory);
                if step.kind().is_some_and(|kind| kind != CheckKind::Build) || step.source.is_some() {
                    self.context.earlier_steps.truncate(length);
                }
            }
            Role::Script => self.sort_script(step, file, is_advisory),
            Role::Check(_) if step.is_known_by_script_name => self.leave_out(step, file, NO_KNOWN_CHECK),
            Role::Check(_) | Role::Prepare | Role::Generate => self.offer(step, file, is_advisory),
        }
    }

    fn sort_body(&mut self, step: &Step, file: Option<&str>, is_advisory: bool) {
        for nested in &step.body {
            self.sort(nested, file.or(step.source.as_deref()), is_advisory);
        }
    }

    fn sort_script(&mut self, script: &Step, file: Option<&str>, is_advisory: bool) {
        // What else such a script runs is there for the sake of what may not run.
        for refusal in [Refusal::Publishes, Refusal::Secret, Refusal::TooDeep] {
            if script.does(Role::Refused(refusal)) {
                return self.leave_out(script, file, refusal.reason());
            }
        }

        let only_generates = script.does(Role::Generate) && !script.does(Role::Unknown) && !script.does(Role::Install);
        let is_useful = script.kind().is_some() || only_generates;
        if is_useful && can_run_whole(script) && script.is_literal() {
            self.offer(script, file, is_advisory);
        } else if !is_useful && can_run_whole(script) && script.does(Role::Unknown) {
            let installs = script.with_nested().into_iter().filter(|step| step.role == Role::Install);
            self.context.earlier_steps.extend(installs.cloned());
            self.leave_out(script, file, NO_KNOWN_CHECK);
        } else {
            self.sort_body(script, file, is_advisory);
        }
    }

    /// Takes a step that may run as it is, unless something about its job or its folder forbids that.
    fn offer(&mut self, step: &Step, file: Option<&str>, is_advisory: bool) {
        if let Some(reason) = self.obstacle(step) {
            return self.leave_out(step, file, &reason);
        }
        let Some(kind) = step.kind() else {
            return self.context.earlier_steps.push(step.clone());
        };

        let mut own_step = step.clone();
        own_step.is_advisory = is_advisory || step.checks().iter().any(|check| check.may_be_missing);
        let declared_in = file.map(str::to_owned).or(step.source.clone());
        let mut candidate = CheckCandidate { step: own_step, kind, context: self.context.clone(), declared_in };
        if self.context.earlier_steps.iter().any(|earlier| earlier.dir != step.dir)
            && let Some(index) = candidate.subproject(self.reader.layout)
        {
            candidate.context.needed_folders = self.reader.dependencies.folders_needed_by(index);
        }
        self.sorted.candidates.push(candidate);

        if kind != CheckKind::Build {
            return;
        }
        // A gate builds C in a folder of its own, where the tests of another stack would not look.
        let is_native = step.checks().iter().any(|check| check.stack.is_some_and(StackId::is_native));
        let builds = if is_native { &mut self.context.steps_left_out } else { &mut self.context.earlier_steps };
        builds.push(step.clone());
    }

    fn obstacle(&self, step: &Step) -> Option<String> {
        if !self.job_step.secrets.is_empty() {
            return Some(format!("needs the secret {}", self.job_step.secrets.join(" and ")));
        }
        let label = &self.job_step.label;
        if name_has_word(label, &["deploy", "publish"]) && !name_has_word(label, &["test", "tests", "check", "lint"]) {
            return Some(Refusal::Publishes.reason().to_owned());
        }
        if !step.is_literal() {
            return Some("depends on values that only CI has".to_owned());
        }
        if !self.reader.tree.tracks(&step.dir, "")
            || folder::check(&step.dir).is_err()
            || is_side_folder(&step.dir)
            || !self.is_installed(step)
        {
            return Some("is for a folder that setup does not install".to_owned());
        }
        None
    }

    /// Whether the manifest that the step goes by belongs to a subproject.
    fn is_installed(&self, step: &Step) -> bool {
        let Some(stack) = step.stack else { return true };
        let Some(index) = self.reader.layout.owner(&step.dir, stack) else { return false };
        let owner_dir = &self.reader.layout.subprojects[index].dir;
        match self.reader.tree.nearest_with(&step.dir, stack.entry().manifests) {
            Some(dir) if dir.len() > owner_dir.len() => {
                !matches!((stack.entry().nesting)(self.reader.tree, owner_dir, dir), Nesting::Separate)
            }
            _ => true,
        }
    }

    fn leave_out(&mut self, step: &Step, file: Option<&str>, reason: &str) {
        let needs_another_toolchain = step.role == Role::Refused(Refusal::OtherToolchain);
        let is_never_a_test = step.role == Role::Refused(Refusal::Browser) && !step.has_word(&["xvfb-run"])
            || step.role == Role::Refused(Refusal::Root) && !is_tests_as_root(step)
            || needs_another_toolchain && !step.has_word(&["test"])
            || step.kind().is_some_and(|kind| kind != CheckKind::Test)
            || is_side_folder(&step.dir)
            || !step.dir.contains('$') && !self.reader.tree.tracks(&step.dir, "");
        let names = format!("{} {}", step.words.join(" "), self.job_step.label);
        let is_named_as_tests = names.to_lowercase().replace("latest", "").contains("test")
            || name_has_word(&names, &["tox", "nox", "spec", "rspec"]);
        self.sorted.left_out.push(LeftOut {
            step: step.clone(),
            reason: reason.to_owned(),
            file: file.map(str::to_owned).or(step.source.clone()),
            may_run_tests: step.does(TEST) || is_named_as_tests && !is_never_a_test,
            context: self.context.clone(),
        });
        if may_prepare_tests(step) {
            self.context.steps_left_out.push(step.clone());
        }
    }
}

/// Docker's official images have no owner in their names.
fn has_only_a_toolchain(image: &str) -> bool {
    let publishers = ["docker.io/library/", "cimg/", "circleci/", "ghcr.io/astral-sh/", "mcr.microsoft.com/dotnet/"];
    !image.contains('/') || publishers.iter().any(|publisher| image.starts_with(publisher))
}

fn may_prepare_tests(step: &Step) -> bool {
    if let Some(kind) = step.kind() {
        return kind == CheckKind::Build;
    }
    // Code that is written on the command line, as after `node -e`, only reports too, as a rule.
    let only_reports =
        step.role == Role::Unknown && step.has_word(&["audit", "ls", "diff", "-e", "-p", "-pe", "-c", "-r"]);
    if only_reports || step.has_word(&["tidy", "pre-commit"]) {
        return false;
    }
    step.does(Role::Unknown)
        || matches!(step.role, Role::Refused(Refusal::Root | Refusal::Rewrites | Refusal::Container))
}

fn is_tests_as_root(step: &Step) -> bool {
    let mut first_words = step.words.iter().take(3);
    !step.has_word(&["install", "add"])
        && first_words.any(|word| name_has_word(word, &["test", "tests", "pytest", "ctest"]))
}

/// Whether every step of a script may run in a gate just as the script has it.
fn can_run_whole(script: &Step) -> bool {
    script.with_nested().into_iter().all(|step| {
        let has_its_own_environment = step.role == Role::Environment && step.source.is_some();
        let installs_python_packages = step.role == Role::Install && step.stack == Some(StackId::Python);
        let is_barred = matches!(step.role, Role::Refused(_) | Role::Service);
        !is_barred && !step.runs_only_in_parts && !has_its_own_environment && !installs_python_packages
    })
}
