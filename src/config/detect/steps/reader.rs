//! Reads shell text into steps, keeping track of its folder and its variables.

use std::cell::Cell;

use super::{
    Refusal, Role, ShellState, Step, UNKNOWN, containers, formatters, functions, launchers, recognise, variables,
};
use crate::{
    config::detect::{CheckKind, affecting_paths::Dependencies, layout::Layout, scripts, tree::Tree},
    model::base::paths,
    toolchain::shell::{Command, CommandKind, Operator, Script},
};

// These bound the work on scripts that call each other.
const MAX_DEPTH: usize = 12;
const MAX_STEPS: usize = 20_000;
const MAX_STEPS_PER_COMMAND: usize = 2_000;

pub struct Reader<'a> {
    pub tree: &'a Tree<'a>,
    pub layout: &'a Layout,
    pub dependencies: Dependencies<'a>,
    depth: Cell<usize>,
    steps_read: Cell<usize>,
    /// The value of `steps_read` when the outermost text began.
    steps_read_before: Cell<usize>,
}

impl<'a> Reader<'a> {
    pub fn new(tree: &'a Tree<'a>, layout: &'a Layout) -> Self {
        Self {
            tree,
            layout,
            dependencies: Dependencies::new(tree, layout),
            depth: Cell::new(0),
            steps_read: Cell::new(0),
            steps_read_before: Cell::new(0),
        }
    }

    /// Reads a line or a script. `place` follows its `cd` and `export` commands.
    pub fn read(&self, text: &str, place: &mut ShellState) -> Vec<Step> {
        self.one_level_down(place, |place| {
            let commands = Script::parse(text).commands;
            functions::define(&commands, text, place);
            self.read_commands(&commands, text, place)
        })
    }

    /// Reads one command that is already split into words.
    pub fn read_words(&self, words: Vec<String>, place: &ShellState) -> Vec<Step> {
        self.one_level_down(&mut place.clone(), |place| self.identify(Step::new(place, words, Role::Unknown)))
    }

    /// Runs `read`, unless that would pass the limits.
    pub fn one_level_down(&self, place: &mut ShellState, read: impl FnOnce(&mut ShellState) -> Vec<Step>) -> Vec<Step> {
        let depth = self.depth.get();
        let steps_read = self.steps_read.get() + 1;
        self.steps_read.set(steps_read);
        if depth == 0 {
            self.steps_read_before.set(steps_read);
        }
        let is_too_long = steps_read > MAX_STEPS || steps_read - self.steps_read_before.get() > MAX_STEPS_PER_COMMAND;
        if depth == MAX_DEPTH || depth > 0 && is_too_long {
            return vec![Step::new(place, Vec::new(), Role::Refused(Refusal::TooDeep))];
        }

        self.depth.set(depth + 1);
        let steps = read(place);
        self.depth.set(depth);
        steps
    }

    fn read_commands(&self, commands: &[Command], text: &str, place: &mut ShellState) -> Vec<Step> {
        let mut steps = Vec::new();
        for (index, command) in commands.iter().enumerate() {
            let mut new_steps = self.read_command(command, text, place);
            // What runs after a failure, or on another command's output, matters only if it may not run at all.
            if matches!(command.operator, Operator::Or | Operator::Pipe) {
                new_steps.retain(matters_without_its_status);
            }
            if commands.get(index + 1).is_some_and(passes_over_failure) {
                new_steps.iter_mut().for_each(|step| step.is_advisory = true);
            }
            // What nobody waits for gives its script no verdict. Unless it is a known lint, it is usually a server.
            let is_awaited = || commands.iter().any(|other| other.argv().first() == Some(&"wait"));
            let is_left_running = is_in_the_background(command, text) && !is_awaited();
            if is_left_running && new_steps.iter().all(is_a_known_lint) {
                new_steps.iter_mut().for_each(|step| step.runs_only_in_parts = true);
            } else if is_left_running {
                new_steps.iter_mut().for_each(|step| step.is_in_the_background = true);
                for step in new_steps.iter_mut().filter(|step| step.kind().is_some() && !has_refusal(step)) {
                    step.role = Role::Refused(Refusal::KeepsRunning);
                    step.body.clear();
                }
            }
            steps.extend(new_steps);
        }
        steps
    }

    fn read_command(&self, command: &Command, text: &str, place: &mut ShellState) -> Vec<Step> {
        let source = text.get(command.range.clone()).unwrap_or_default();
        if command.kind == CommandKind::Group {
            return self.read_commands(&command.nested, text, &mut place.clone());
        }
        if functions::is_read_at_its_calls(command, place) {
            // It may be called in other ways too, such as by `trap`.
            let mut steps = self.read_commands(&command.nested, text, &mut ShellState::at(&place.dir));
            steps.retain(|step| has_refusal(step) || step.does(Role::Service));
            return steps;
        }
        if command.kind == CommandKind::Other && !assign(source, place) {
            return self.read_commands(&command.nested, text, place);
        }

        let mut steps = self.read_commands(&command.nested, text, &mut place.clone());
        steps.retain(matters_without_its_status);
        if command.kind == CommandKind::Simple {
            steps.extend(self.read_simple_command(command, source, place));
        }
        steps
    }

    fn read_simple_command(&self, command: &Command, source: &str, place: &mut ShellState) -> Vec<Step> {
        self.steps_read.set(self.steps_read.get() + 1);
        let mut step = Step::new(place, Vec::new(), Role::Unknown);
        for word in &command.words {
            let is_unquoted = source.split_whitespace().any(|written| written == word);
            let expanded = variables::expand(word, place);
            let is_a_list = is_unquoted || word == "$@" || word == "${@}";
            if is_a_list && expanded != *word && variables::assignment(word).is_none() {
                step.words.extend(expanded.split_whitespace().map(str::to_owned));
            } else if !expanded.is_empty() || word.is_empty() {
                step.words.push(expanded);
            }
            if is_unquoted && is_harmless_pattern(word) {
                step.globs.push(word.clone());
            }
        }

        match step.words.first().map(String::as_str) {
            Some("cd" | "pushd") => change_folder(step.words.get(1).map_or(UNKNOWN, String::as_str), place),
            Some("popd") => change_folder("-", place),
            Some("cat" | "echo" | "printf") if let Some(file) = written_env_file(command, source) => {
                step.words = vec![step.words[0].clone(), ">".to_owned(), file.to_owned()];
                return vec![step];
            }
            Some(_) => return functions::read_call(self, &step, place).unwrap_or_else(|| self.identify(step)),
            None => {}
        }
        Vec::new()
    }

    /// Works out what a command does. A launcher that installs packages gives a step of its own.
    fn identify(&self, mut step: Step) -> Vec<Step> {
        let mut steps = launchers::strip(self.tree, &mut step);
        if step.words.is_empty() {
            return steps;
        }

        if let Some(role) = recognise::refusal(&step) {
            step.role = role;
            containers::take_out_checks(self, &mut step);
        } else if recognise::decides_nothing(&step) {
            step.role = Role::Plumbing;
        } else if !scripts::follow(self, &mut step) {
            recognise::as_tool(self.tree, &mut step);
        }

        // The packages that a launcher adds are for its own command alone.
        if steps.is_empty() || step.role == Role::Install {
            steps.push(step);
            return steps;
        }
        let mut environment = Step::new(&step.place(), step.command(), Role::Environment);
        steps.push(step);
        environment.body = steps;
        vec![environment]
    }
}

/// Tests may need such a file, so the command that writes it is more than plumbing.
fn written_env_file<'c>(command: &'c Command, source: &str) -> Option<&'c str> {
    let is_an_env_file = |file: &&String| paths::name(file).starts_with(".env") && !file.contains('\n');
    let file = command.redirections.iter().find(is_an_env_file)?;
    if source.contains('>') { Some(file) } else { None }
}

fn is_in_the_background(command: &Command, text: &str) -> bool {
    let rest = text.get(command.range.end..).unwrap_or_default().trim_start_matches([' ', '\t']);
    rest.starts_with('&') && !rest.starts_with("&&")
}

fn is_a_known_lint(step: &Step) -> bool {
    let is_known = step.checks().iter().all(|check| !check.is_known_by_script_name);
    matches!(step.kind(), Some(CheckKind::Lint | CheckKind::Types)) && is_known
}

fn has_refusal(step: &Step) -> bool {
    step.with_nested().iter().any(|nested| matches!(nested.role, Role::Refused(_)))
}

/// Some formatters tell by their output alone, so CI runs them inside `$( )` or a pipe.
fn matters_without_its_status(step: &Step) -> bool {
    has_refusal(step) || formatters::tells_by_its_output(step)
}

fn passes_over_failure(next: &Command) -> bool {
    next.operator == Operator::Or && matches!(next.argv().as_slice(), ["true" | ":" | "echo", ..] | ["exit", "0"])
}

/// Whether a word is a pattern for file names with no other meaning to a shell.
fn is_harmless_pattern(word: &str) -> bool {
    word.contains('*') && word.chars().all(|c| c.is_ascii_alphanumeric() || "*/._-".contains(c))
}

fn change_folder(target: &str, place: &mut ShellState) {
    // A script that looks for its own folder does so to get to the project, where it is started anyway.
    if target.contains("dirname") || target.contains("--show-toplevel") {
        return;
    }
    let new_dir = match target {
        "-" => place.locals.get("OLDPWD").cloned().unwrap_or_default(),
        _ if target.starts_with(['/', '~']) => UNKNOWN.to_owned(),
        _ => paths::join(&place.dir, target),
    };
    let old_dir = std::mem::replace(&mut place.dir, new_dir);
    place.locals.insert("OLDPWD".to_owned(), old_dir);
}

/// Carries out `NAME=value` or `export NAME=value`. Returns false for any other command.
fn assign(source: &str, place: &mut ShellState) -> bool {
    let exported = source.strip_prefix("export ");
    let declared = source.strip_prefix("local ").or(source.strip_prefix("readonly "));
    let assignments = exported.or(declared).unwrap_or(source).trim_start();
    if variables::assignment(assignments).is_none() {
        return false;
    }

    let words = if assignments.contains("$(") { None } else { shlex::split(assignments) };
    for word in words.unwrap_or_else(|| vec![assignments.to_owned()]) {
        let Some((name, value)) = variables::assignment(&word) else { continue };
        let value = variables::expand(value, place);
        let variables = if exported.is_some() { &mut place.env } else { &mut place.locals };
        variables.insert(name.to_owned(), value);
    }
    true
}
