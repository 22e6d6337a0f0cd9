//! Follows the targets of Make and the recipes of just.

use std::{collections::BTreeSet, convert::Infallible, sync::LazyLock};

use regex::{Captures, Regex};

use super::finish_script;
use crate::{
    config::detect::{
        stacks::StackId,
        steps::{Reader, Refusal, Role, ShellState, Step, Variables, arguments, mentions_a_secret},
    },
    model::base::text::pattern,
    toolchain::make::{self, Invocation, Makefile, RecipeLine, Statement, Tool},
};

static MAKE_VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?<before>^|[^$])\$[({](?<name>\w+)[)}]"));
static JUST_VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{\s*(?<name>[\w-]+)\s*\}\}"));

pub fn follow(reader: &Reader, tool: Tool, step: &mut Step) -> bool {
    let arguments: Vec<&str> = step.words[1..].iter().map(String::as_str).collect();
    let mut invocation = Invocation::parse(tool, &step.dir, &arguments);
    if tool == Tool::Just {
        invocation.directory = reader.tree.nearest_with(&step.dir, tool.file_names()).unwrap_or_default().to_owned();
    }
    let read_file = |path: &str| {
        let text = if reader.tree.project.has(path) { Some(reader.tree.text("", path)) } else { None };
        Ok::<_, Infallible>(text)
    };
    let Ok(makefile) = Makefile::load(&invocation, read_file);
    let Some(source) = makefile.statements.first().map(|statement| statement.path.clone()) else {
        return follow_generated_makefile(reader, &invocation, step);
    };

    let mut goals = invocation.goals.clone();
    if goals.is_empty() {
        let declared = makefile.values_of(".DEFAULT_GOAL").pop().map(str::to_owned);
        goals.extend(declared.or(makefile.first_target().cloned()));
    }
    let mut place = ShellState { dir: invocation.directory.clone(), ..step.place() };
    add_variables(&makefile, &mut place);
    place.locals.insert("CURDIR".to_owned(), ".".to_owned());
    for (name, value) in arguments.iter().filter_map(|argument| argument.split_once('=')) {
        place.locals.insert(name.to_owned(), value.to_owned());
    }

    let mut walk = Walk::new(reader, &makefile, place);
    if tool == Tool::Just {
        walk.pass_arguments(&mut goals, &step.words);
    }
    let mut body = Vec::new();
    for goal in &goals {
        body.extend(walk.steps_of(goal));
    }
    if !goals.iter().any(|goal| walk.has_rule(goal)) {
        return false;
    }

    // In many projects `make install` only fetches the dependencies.
    let fetches_dependencies = body.iter().any(|nested| nested.does(Role::Install));
    let installs_the_program = arguments::has(&goals, &["install"]) && !fetches_dependencies;
    if installs_the_program || arguments::has(&goals, &["uninstall"]) {
        step.role = Role::Refused(Refusal::Root);
        return true;
    }

    let name = match goals.iter().rfind(|goal| walk.has_rule(goal)).map(String::as_str) {
        // By custom, these build a program and run its tests.
        Some("all") => "build",
        Some("check") if tool == Tool::Make && !body.iter().any(|nested| nested.kind().is_some()) => "test",
        other => other.unwrap_or_default(),
    };
    finish_script(step, name, source, body);
    true
}

/// `make` in a folder that CMake made is CMake's own build, or its tests.
fn follow_generated_makefile(reader: &Reader, invocation: &Invocation, step: &mut Step) -> bool {
    let is_generated = !reader.tree.tracks(&invocation.directory, "");
    let in_cmake_project = reader.layout.owner(&invocation.directory, StackId::CMake).is_some();
    if !is_generated || !in_cmake_project {
        return false;
    }
    let runs_tests = arguments::has(&invocation.goals, &["test", "check"]);
    step.role = Role::Environment;
    step.body = reader.read(if runs_tests { "ctest" } else { "cmake --build ." }, &mut step.place());
    true
}

fn add_variables(makefile: &Makefile, place: &mut ShellState) {
    for variable in makefile.statements.iter().filter(|statement| statement.is_exported && !statement.is_rule) {
        let Some(name) = variable.names.first() else { continue };
        if name.chars().all(|c| c.is_ascii_uppercase() || c == '_') {
            place.env.insert(name.clone(), makefile.expand(&variable.value).trim_matches(['"', '\'']).to_owned());
        }
    }
}

/// Visits each target once, with its prerequisites first.
struct Walk<'a> {
    reader: &'a Reader<'a>,
    makefile: &'a Makefile,
    rules: Vec<(Vec<String>, &'a Statement)>,
    place: ShellState,
    visited: BTreeSet<String>,
    /// The values of the parameters of the just recipe that was called.
    parameters: Variables,
}

impl<'a> Walk<'a> {
    fn new(reader: &'a Reader<'a>, makefile: &'a Makefile, place: ShellState) -> Self {
        let rules = makefile.rules().map(|rule| (makefile.names_of(rule), rule)).collect();
        Self { reader, makefile, rules, place, visited: BTreeSet::new(), parameters: Variables::new() }
    }

    /// If the first goal is a recipe with parameters, the next words are their values and no goals.
    fn pass_arguments(&mut self, goals: &mut Vec<String>, command: &[String]) {
        let Some(recipe) = goals.first().and_then(|goal| self.rules_of(goal).pop()) else { return };
        let parameters = shlex::split(&recipe.signature).unwrap_or_default();
        if parameters.is_empty() {
            return;
        }
        let mut arguments: Vec<String> =
            command.iter().skip_while(|word| **word != goals[0]).skip(1).cloned().collect();
        goals.truncate(1);
        if !parameters.iter().any(|parameter| parameter.starts_with(['*', '+'])) {
            goals.extend(arguments.split_off(parameters.len().min(arguments.len())));
        }
        self.place.set_arguments(&arguments);

        for (index, parameter) in parameters.iter().enumerate() {
            let (name, default) = parameter.split_once('=').unwrap_or((parameter, ""));
            let takes_the_rest = name.starts_with(['*', '+']);
            let given = arguments.iter().skip(index).take(if takes_the_rest { arguments.len() } else { 1 });
            let given = given.cloned().collect::<Vec<_>>().join(" ");
            let value = if given.is_empty() { default.to_owned() } else { given };
            self.parameters.insert(name.trim_start_matches(['*', '+', '$']).to_owned(), value);
        }
    }

    fn rules_of(&self, target: &str) -> Vec<&'a Statement> {
        let matching = self.rules.iter().filter(|(names, _)| names.iter().any(|name| name == target));
        matching.map(|(_, rule)| *rule).collect()
    }

    fn has_rule(&self, target: &str) -> bool {
        !self.rules_of(target).is_empty()
    }

    fn steps_of(&mut self, target: &str) -> Vec<Step> {
        let rules = self.rules_of(target);
        if rules.is_empty() || !self.visited.insert(target.to_owned()) {
            return Vec::new();
        }
        let reader = self.reader;
        reader.one_level_down(&mut self.place.clone(), |_| {
            let mut steps = Vec::new();
            for rule in rules {
                for prerequisite in make::words(&self.makefile.expand(&rule.value)) {
                    steps.extend(self.steps_of(prerequisite.trim_matches(['(', ')'])));
                }
                steps.extend(self.steps_of_recipe(&rule.recipe));
            }
            steps
        })
    }

    /// What a Makefile does not define comes from the environment, or is empty.
    fn with_remaining_variables(&self, line: &str) -> String {
        if self.makefile.tool == Tool::Make {
            return MAKE_VARIABLE.replace_all(line, "${before}$$$${${name}:-}").into_owned();
        }
        let filled = JUST_VARIABLE.replace_all(line, |reference: &Captures| {
            if let Some(value) = self.parameters.get(&reference["name"]) {
                return value.clone();
            }
            let Some(value) = self.makefile.values_of(&reference["name"]).pop() else { return String::new() };
            match shlex::split(value).as_deref() {
                Some([text]) if value.starts_with(['"', '\'']) => text.clone(),
                _ => reference[0].to_owned(),
            }
        });
        filled.into_owned()
    }

    fn steps_of_recipe(&self, recipe: &[String]) -> Vec<Step> {
        let tool = self.makefile.tool;
        let is_one_script = recipe.first().is_some_and(|line| line.starts_with("#!"));
        let lines = if is_one_script { vec![recipe.join("\n")] } else { recipe.to_vec() };

        let mut steps = Vec::new();
        for line in lines {
            let expanded = self.makefile.expand(&line);
            let filled = self.with_remaining_variables(&expanded);
            let line = RecipeLine::parse(&filled);
            let mut new_steps = self.reader.read(&line.for_shell(tool), &mut self.place.clone());
            new_steps.iter_mut().for_each(|step| step.is_advisory |= line.ignores_failure);
            steps.extend(new_steps);
            // A variable that Make does not know comes from the environment.
            if mentions_a_secret(&expanded.replace("$(", "$")) {
                let refusal = Role::Refused(Refusal::Secret);
                steps.push(Step::new(&self.place, make::words(&expanded), refusal));
            }
        }
        steps
    }
}
