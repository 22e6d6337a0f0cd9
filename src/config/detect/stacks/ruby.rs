//! Ruby projects that Bundler installs.

use super::{Stack, StackId};
use crate::config::detect::{
    layout::Subproject,
    steps::{
        LINT, Refusal, Role, Step, TEST, TYPES,
        arguments::{self, name_has_word, words},
    },
    tree::Tree,
};

pub const RUBY: Stack = Stack {
    id: StackId::Ruby,
    gate_prefix: |_, _| "ruby",
    title: "Ruby",
    language: "Ruby",
    extensions: &["rb"],
    manifests: &["Gemfile"],
    tools: &[
        (Role::Install, &["bundle install"]),
        (Role::Plumbing, &["bundle config", "bundle update", "bundle check", "bundle clean"]),
        (TEST, &["rspec", "cucumber"]),
        (LINT, &["rubocop", "standardrb", "brakeman", "erb_lint", "erblint", "haml-lint", "slim-lint", "reek"]),
        (TYPES, &["srb tc", "steep check"]),
        (TEST, &["rake", "rails"]),
    ],
    adapt,
    usual_checks,
    // The sandbox does not let Bundler write among the system's gems.
    install: |_, _, _| vec![words("bundle config set --local path vendor/bundle"), words("bundle install")],
    ignore: &["/.bundle/", "/vendor/bundle/", "/coverage/"],
    ..Stack::EMPTY
};

fn adapt(tree: &Tree, step: &mut Step) {
    let is_a_binstub = step.words[0].contains("bin/");
    if !is_a_binstub && step.words[0] != "bundle" && tree.nearest_with(&step.dir, &["Gemfile"]).is_some() {
        step.launcher.splice(..0, words("bundle exec"));
    }
    if step.name == "rspec" {
        arguments::take_values(&mut step.words, &["--format", "-f", "--out", "-o"]);
    }
    if matches!(step.name.as_str(), "rake" | "rails") {
        let mut tasks = arguments::operands(&step.words[1..], &[]);
        tasks.retain(|task| !task.contains('='));
        // Rails leaves its system tests, which drive a browser, out of `test`.
        if tasks.iter().any(|task| task == "test") {
            tasks.retain(|task| task != "test:system");
            step.words.retain(|word| word != "test:system");
        }
        step.role = role_of_tasks(tree, &step.dir, &tasks);
        // In any other environment, such a task would empty the developer's own database.
        if tasks.iter().any(|task| task.starts_with("db:")) {
            step.launcher.splice(..0, words("env RAILS_ENV=test"));
            step.runs_only_in_parts = true;
        }
        step.name = if step.role == LINT { "rubocop" } else { "rake" }.to_owned();
    }
}

fn role_of_tasks(tree: &Tree, dir: &str, tasks: &[String]) -> Role {
    let has_task = |wanted: &[&str]| tasks.iter().any(|task| name_has_word(task, wanted));
    let rakefile = tree.text(dir, "Rakefile");
    let default_task = rakefile.lines().find(|line| line.contains("task") && line.contains("default"));
    let publishing = ["release", "deploy", "publish", "push"];

    if has_task(&publishing) || tasks.is_empty() && default_task.is_some_and(|line| name_has_word(line, &publishing)) {
        Role::Refused(Refusal::Publishes)
    } else if tasks.iter().any(|task| task == "test:system") {
        Role::Refused(Refusal::Browser)
    } else if !tasks.is_empty()
        && tasks.iter().all(|task| task.starts_with("db:") || ["compile", "assets:precompile"].contains(&task.as_str()))
    {
        Role::Generate
    } else if tasks.is_empty() || tasks.iter().any(|task| is_a_test_task(task)) {
        TEST
    } else if tasks.iter().all(|task| matches!(task.as_str(), "rubocop" | "standard" | "lint")) {
        LINT
    } else {
        Role::Unknown
    }
}

/// `spec:unit` runs tests, and `test_checker` need not.
fn is_a_test_task(task: &str) -> bool {
    task.split(':').any(|part| ["test", "tests", "spec", "specs", "default", "ci"].contains(&part))
}

fn usual_checks(tree: &Tree, subproject: &Subproject) -> Vec<String> {
    let dir = &subproject.dir;
    let line = if subproject.test_files.is_empty() {
        return Vec::new();
    } else if subproject.test_files.iter().any(|file| file.starts_with("spec/") && file.ends_with("_spec.rb")) {
        "rspec"
    } else if tree.has(dir, "bin/rails") {
        "ruby bin/rails test"
    } else if tree.has(dir, "Rakefile") {
        "rake test"
    } else {
        return Vec::new();
    };
    vec![line.to_owned()]
}
