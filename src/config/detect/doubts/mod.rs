//! Puts into sentences why the gates may be wrong or too few.

mod lints;
mod untested_source;

use std::collections::BTreeMap;

use super::{
    CheckKind,
    candidates::{CheckCandidate, secret_variables},
    choice::Choice,
    ci::Pipeline,
    layout::{Layout, MAX_SUBPROJECTS},
    not_run::{shown, without_repeats},
    stacks,
    steps::{Reader, TEST},
};
use crate::model::base::{paths, text::some_of};

const MAX_NAMES_IN_A_SENTENCE: usize = 5;
const MAX_STEPS_IN_A_SENTENCE: usize = 2;

/// Bounds the manifests that are read for one project, which may be a solution or a build with many modules.
const MAX_MANIFESTS: usize = 30;

/// A project that depends on one of these talks to a server, and so may its tests.
const DATABASE_DRIVERS: &[&str] = &["mongoose", "psycopg", "asyncpg", "mysqlclient", "\"pg\"", "'pg'", "mysql2"];

/// With one of these, tests start the services that they need.
const CONTAINER_LIBRARIES: &[&str] = &["testcontainers", "dockertest", "pytest-docker", "aspire.hosting.testing"];

pub fn about(reader: &Reader, pipeline: &Pipeline, choice: &Choice) -> Vec<String> {
    let layout = reader.layout;
    let mut doubts = Vec::new();
    match reader.tree.malformed_files().as_slice() {
        [] => {}
        [file] => doubts.push(format!("{file} does not parse, so nothing was taken from it.")),
        files => {
            let files = some_of(files, MAX_NAMES_IN_A_SENTENCE);
            doubts.push(format!("{files} do not parse, so nothing was taken from them."));
        }
    }
    if layout.is_cut_short {
        doubts.push(format!("Only the {MAX_SUBPROJECTS} projects nearest to the top were looked at."));
    }
    if choice.is_cut_short {
        doubts.push("There are more test commands than become gates, so some tests are not run.".to_owned());
    }

    doubts.extend(about_stand_ins(layout, choice));
    let tests: Vec<&CheckCandidate> =
        choice.taken.iter().filter(|candidate| candidate.kind == CheckKind::Test).collect();
    let is_from_ci =
        |test: &&CheckCandidate| pipeline.jobs.iter().any(|job| Some(&job.file) == test.declared_in.as_ref());
    if !pipeline.unread.is_empty() && !tests.iter().any(is_from_ci) {
        let unread = some_of(&pipeline.unread, MAX_NAMES_IN_A_SENTENCE);
        doubts.push(format!("The gates are a guess, since CI is defined in {unread}, which cannot be read."));
    }
    if pipeline.has_jobs_for_other_systems && pipeline.jobs.is_empty() {
        doubts.push("The gates are a guess, since CI runs only on other systems than Linux.".to_owned());
    }
    let has_ci = !pipeline.jobs.is_empty() || !pipeline.not_run.is_empty();
    if has_ci && doubts.is_empty() && !tests.is_empty() && !tests.iter().any(is_from_ci) {
        doubts.push("The tests are a guess, since no job of CI that could be read runs any.".to_owned());
    }

    if pipeline.has_jobs_for_other_systems && doubts.is_empty() {
        for test in tests.iter().filter(|test| test.declared_in.is_none()) {
            doubts
                .push(format!("{} is a guess, and CI may run those tests only on another system.", shown(&test.step)));
        }
    }

    doubts.extend(about_suites_that_need_a_service(choice, &tests));
    for test in &tests {
        doubts.extend(about_needs(reader, test, is_from_ci(test)));
    }
    doubts.extend(untested_source::doubts(reader, &tests));
    if doubts.is_empty() && tests.is_empty() && !choice.taken.is_empty() {
        doubts.push("No gate runs any test.".to_owned());
    }
    doubts.extend(lints::doubt(pipeline, choice));
    without_repeats(doubts)
}

fn about_stand_ins(layout: &Layout, choice: &Choice) -> Vec<String> {
    let mut projects_by_cause: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (index, left_out) in &choice.stand_ins {
        let cause = format!("the declared {} {}", shown(&left_out.step), left_out.reason);
        projects_by_cause.entry(cause).or_default().push(layout.subprojects[*index].description());
    }

    let mut doubts = Vec::new();
    for (cause, projects) in projects_by_cause {
        let projects = some_of(&projects, MAX_NAMES_IN_A_SENTENCE);
        doubts.push(format!("The tests of {projects} are a guess, since {cause}."));
    }
    doubts
}

/// Tests that were left out for a service may be the main ones, if no gate runs their tool at all.
fn about_suites_that_need_a_service(choice: &Choice, tests: &[&CheckCandidate]) -> Vec<String> {
    let tools_of_gates: Vec<&String> =
        tests.iter().flat_map(|test| test.step.checks()).map(|step| &step.name).collect();
    let mut doubts = Vec::new();
    for left_out in choice.left_out.iter().filter(|left_out| !left_out.context.services.is_empty()) {
        let mut its_tests = left_out.step.checks().into_iter().filter(|check| check.role == TEST);
        if its_tests.any(|test| !test.is_known_by_script_name && !tools_of_gates.contains(&&test.name)) {
            doubts.push(format!("No gate runs {}, which {}.", shown(&left_out.step), left_out.reason));
        }
    }
    doubts
}

fn about_needs(reader: &Reader, test: &CheckCandidate, is_from_ci: bool) -> Vec<String> {
    let mut doubts = Vec::new();
    let step = shown(&test.step);
    let services = without_repeats(test.context.services.clone());
    if !services.is_empty() {
        doubts.push(format!("{step} is declared with {}, which nothing starts for the gate.", services.join(" and ")));
    }
    let secrets = secret_variables(&test.step);
    if !secrets.is_empty() {
        let secrets = some_of(&secrets, MAX_NAMES_IN_A_SENTENCE);
        doubts.push(format!("In CI, {step} gets {secrets} from secrets, which the gate does not."));
    }
    let steps_left_out = test.context.steps_left_out.iter().filter(|earlier| !test.repeats_build(earlier));
    let earlier = without_repeats(steps_left_out.map(shown).collect());
    if !earlier.is_empty() {
        let earlier = some_of(&earlier, MAX_STEPS_IN_A_SENTENCE);
        doubts.push(format!("CI runs {earlier} before its tests, and no gate does."));
    }
    if let Some(image) = &test.context.own_image {
        doubts.push(format!("In CI, {step} runs in the image {image}, which may have what this machine lacks."));
    }

    let dir = &test.step.dir;
    let manifests = manifests_of(reader, test);
    if CONTAINER_LIBRARIES.iter().any(|library| manifests.contains(library)) {
        doubts.push("Some tests may start containers by themselves, which they cannot in a gate.".to_owned());
    }
    if manifests.contains("@vitest/browser") {
        doubts.push(format!("{step} may need a browser, and setup installs none."));
    }
    if is_from_ci || !services.is_empty() {
        return doubts;
    }

    let sample = reader.tree.first_of(dir, &[".env.example", ".env.sample", ".env.template"]);
    if let Some(sample) = sample
        && !reader.tree.has_any(dir, &[".env", ".env.test", "artisan"])
    {
        doubts.push(format!("{step} may need the variables that {} lists.", paths::join(dir, sample)));
    }
    let has_containers =
        reader.tree.nearest_with(dir, &["docker-compose.yml", "compose.yml", "compose.yaml"]).is_some();
    let is_for_a_server = has_containers || reader.tree.has(dir, "config/database.yml");
    if is_for_a_server && DATABASE_DRIVERS.iter().any(|driver| manifests.contains(driver)) {
        doubts.push(format!("{step} may need a database server, and nothing starts one for the gate."));
    }
    doubts
}

/// Returns the manifests of the projects that a candidate tests, in lower case.
fn manifests_of(reader: &Reader, test: &CheckCandidate) -> String {
    let mut manifests = String::new();
    for index in test.checked_subprojects(reader.layout, CheckKind::Test) {
        let subproject = &reader.layout.subprojects[index];
        let is_its_manifest = |path: &&str| stacks::of_manifest(path) == Some(subproject.stack);
        let mut paths: Vec<&str> = reader.tree.project.paths_below(&subproject.dir).filter(is_its_manifest).collect();
        paths.retain(|path| reader.layout.owner(paths::directory(path), subproject.stack) == Some(index));
        for path in paths.iter().take(MAX_MANIFESTS) {
            manifests += &reader.tree.text("", path).to_lowercase();
        }
    }
    manifests
}
