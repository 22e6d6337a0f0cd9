//! Follows a command into the script, target or environment that the project defines for it.

mod composer;
mod hatch;
mod nox;
mod package;
mod pre_commit;
mod recipes;
mod task_files;
mod tox;
mod workspaces;

pub use pre_commit::CONFIG as PRE_COMMIT_CONFIG;

use super::{
    CheckKind,
    steps::{Reader, Refusal, Role, ShellState, Step, Variables, arguments::name_has_word},
};
use crate::{
    model::{
        base::{files, paths},
        terms::gate::command_line,
    },
    toolchain::make::Tool,
};

/// Fills in the step's body, if it calls something that the project defines. Returns whether it does.
pub fn follow(reader: &Reader, step: &mut Step) -> bool {
    let program = step.words[0].clone();
    if let Some(tool) = Tool::of_program(&program) {
        return recipes::follow(reader, tool, step);
    }
    match program.as_str() {
        "npm" | "pnpm" | "yarn" | "bun" => package::follow(reader, step),
        "deno" => package::follow_deno_task(reader, step),
        "npm-run-all" | "npm-run-all2" | "run-s" | "run-p" | "concurrently" => package::follow_several(reader, step),
        "turbo" | "lerna" | "nx" => workspaces::follow_task_runner(reader, step),
        "task" => task_files::follow_task(reader, step),
        "poe" | "pdm" | "pipenv" | "pixi" => task_files::follow_python_task(reader, step),
        "composer" => composer::follow(reader, step),
        "tox" => dissolve(reader, tox::environments(reader.tree, step), step),
        "nox" => dissolve(reader, nox::sessions(reader.tree, step), step),
        "hatch" => dissolve(reader, hatch::environments(reader.tree, step), step),
        "pre-commit" | "pre_commit" | "prek" => pre_commit::follow(reader, step),
        _ => follow_shell(reader, step),
    }
}

/// What a tool such as tox would install and run in an environment of its own.
#[derive(Default)]
struct Environment {
    /// The file that declares it.
    source: &'static str,
    env: Variables,
    /// Its installs and its commands, as shell lines.
    lines: Vec<String>,
}

impl Environment {
    fn add_command(&mut self, start: &str, arguments: &[String]) {
        if !arguments.is_empty() {
            self.lines.push(format!("{start} {}", command_line(arguments)));
        }
    }

    fn install_project(&mut self, extras: &[String]) {
        self.add_command("pip install -e", &[format!(".[{}]", extras.join(","))]);
    }
}

/// Makes the environments' commands the step's body. They run in the workspace's own environment.
fn dissolve(reader: &Reader, environments: Vec<Environment>, step: &mut Step) -> bool {
    if environments.is_empty() {
        return false;
    }
    step.role = Role::Environment;
    for environment in environments {
        let mut place = step.place();
        place.env.extend(environment.env);
        let mut inner = Step::new(&place, step.command(), Role::Environment);
        inner.source = Some(paths::join(&step.dir, environment.source));
        for line in &environment.lines {
            inner.body.extend(reader.read(line, &mut place));
        }
        step.body.push(inner);
    }
    true
}

/// Follows `sh -c LINE`, or a shell script of the project.
fn follow_shell(reader: &Reader, step: &mut Step) -> bool {
    let is_started_by_a_shell = matches!(step.words[0].as_str(), "sh" | "bash" | "zsh" | "source" | ".");
    if is_started_by_a_shell && let Some(option) = step.words.iter().position(|word| word == "-c" || word == "-ec") {
        let line = step.words.get(option + 1).cloned().unwrap_or_default();
        step.role = Role::Environment;
        step.body = reader.read(&line, &mut step.place());
        return true;
    }

    let Some(script) = files::script_of(&step.words).map(str::to_owned) else { return false };
    let is_tool = super::stacks::is_tool(paths::name(&script));
    if is_tool || !reader.tree.has(&step.dir, &script) {
        return false;
    }
    let text = reader.tree.text(&step.dir, &script);
    let first_line = text.lines().next().unwrap_or_default();
    let has_shebang = first_line.starts_with("#!");
    let is_shell = if has_shebang {
        name_has_word(first_line, &["sh", "bash", "zsh", "dash"])
    } else {
        is_started_by_a_shell || paths::extension(&script) == "sh"
    };
    if !is_shell {
        return false;
    }

    let path = paths::join(&step.dir, &script);
    let first_argument = step.words.iter().position(|word| word.ends_with(&script)).unwrap_or_default() + 1;
    let mut place = step.place();
    place.set_arguments(&step.words[first_argument..]);
    if matches!(step.words[0].as_str(), "source" | ".") {
        step.words[0] = "bash".to_owned();
    } else if !is_started_by_a_shell && (!has_shebang || !reader.tree.project.is_executable(&path)) {
        step.words.insert(0, "bash".to_owned());
    }
    let body = reader.read(&text, &mut place);
    finish_script(step, paths::stem(&script), path, body);
    true
}

/// Makes the step a script with this body. Where the body does not show what it does, the name has to.
fn finish_script(step: &mut Step, name: &str, source: String, body: Vec<Step>) {
    step.role = Role::Script;
    step.name = name.to_owned();
    step.source = Some(source);
    step.body = body;

    let kind = kind_by_name(name);
    if kind.is_none() && name_has_word(name, &["deploy", "publish", "release"]) {
        step.role = Role::Refused(Refusal::Publishes);
    }
    let Some(kind) = kind else { return };
    let is_a_vague_name = kind == CheckKind::Lint && step.kind().is_some();
    if step.does(Role::Check(kind)) || is_a_vague_name {
        return;
    }

    let stack = step.stack;
    let mut unknown_steps = Vec::new();
    collect_unknown(&mut step.body, &mut unknown_steps);
    let is_any_unknown = !unknown_steps.is_empty();
    for unknown in unknown_steps {
        unknown.role = Role::Check(kind);
        unknown.name = unknown.words.join(" ");
        unknown.stack = unknown.stack.or(stack);
        unknown.is_known_by_script_name = true;
    }

    // The project's one way to test stays a gate even if it only prints. The audit of gates says so.
    let does_nothing = step.with_nested().iter().all(|nested| matches!(nested.role, Role::Script | Role::Plumbing));
    let is_the_way_to_test = kind == CheckKind::Test && step.dir.is_empty() && ["test", "tests"].contains(&name);
    // A lint may be made of `grep` and the like alone.
    let can_fail = kind == CheckKind::Lint && step.with_nested().iter().any(|nested| nested.words == ["exit", "1"]);
    if !is_any_unknown && does_nothing && (is_the_way_to_test || can_fail) {
        let placeholder = Step::new(&step.place(), step.command(), Role::Check(kind));
        step.body.push(Step { name: name.to_owned(), stack, is_known_by_script_name: true, ..placeholder });
    }
}

fn collect_unknown<'s>(steps: &'s mut [Step], unknown: &mut Vec<&'s mut Step>) {
    for step in steps {
        if step.role == Role::Unknown {
            unknown.push(step);
        } else {
            collect_unknown(&mut step.body, unknown);
        }
    }
}

fn kind_by_name(name: &str) -> Option<CheckKind> {
    #[rustfmt::skip]
    let is_something_else = name_has_word(name, &[
        "e2e", "browser", "bench", "watch", "fix", "docs", "doc", "setup", "install", "update", "deploy", "publish",
        "release", "docker", "storybook", "clean", "fuzz", "deps", "generate", "gen",
    ]);
    if is_something_else {
        None
    } else if name_has_word(name, &["typecheck", "types", "type", "typing", "tsc"]) {
        Some(CheckKind::Types)
    } else if name_has_word(name, &["lint"]) {
        Some(CheckKind::Lint)
    } else if name_has_word(name, &["build"]) {
        Some(CheckKind::Build)
    } else if name_has_word(name, &["test", "tests", "unittest", "unittests", "runtests", "spec"]) {
        Some(CheckKind::Test)
    } else if is_named_as_a_check_of_the_files(name) {
        Some(CheckKind::Lint)
    } else {
        None
    }
}

/// Other checks ask a server, or look at a pull request and not at its files.
fn is_named_as_a_check_of_the_files(name: &str) -> bool {
    #[rustfmt::skip]
    let looks_elsewhere = name_has_word(name, &[
        "audit", "security", "vuln", "link", "links", "outdated", "updates", "changelog", "changeset", "commit",
        "commits", "pr", "branch", "tag", "version", "versions", "health", "coverage", "size", "dirty", "git", "db",
        "push", "upload", "send", "sync", "prod", "production", "staging", "live", "remote",
    ]);
    name_has_word(name, &["check", "checks"]) && !looks_elsewhere
}

/// Reads the lines of a script that each start afresh in the same place. Arguments go to the last one.
fn read_lines(reader: &Reader, lines: &[String], arguments: &[String], place: &ShellState) -> Vec<Step> {
    let mut body = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let is_last = index + 1 == lines.len();
        let line = if is_last { format!("{line} {}", command_line(arguments)) } else { line.clone() };
        body.extend(reader.read(&line, &mut place.clone()));
    }
    body
}
