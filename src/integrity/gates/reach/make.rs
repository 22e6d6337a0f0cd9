//! Follows a run of `make` or `just` to the rules and variables that it uses.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
};

use super::{Definition, Walk};
use crate::{
    integrity::change::Content,
    model::base::paths,
    toolchain::make::{Invocation, Makefile, RecipeLine, Statement, words},
};

/// These variables and special targets change every recipe, whether or not one names them.
const USED_BY_EVERY_RECIPE: &[&str] = &["SHELL", ".SHELLFLAGS", "MAKEFLAGS", "PATH", ".IGNORE", ".ONESHELL"];

impl Walk<'_> {
    pub(super) fn follow_make(&mut self, invocation: &Invocation) {
        let Ok(makefile) = Makefile::load::<Infallible>(invocation, |path| match self.read(path) {
            Content::Absent => Ok(None),
            content => Ok(Some(content.text().to_owned())),
        });
        let directory = &invocation.directory;
        let phony_targets: BTreeSet<String> =
            makefile.values_of(".PHONY").iter().flat_map(|list| words(&makefile.expand(list))).collect();

        let mut unvisited = statements_by_name(&makefile);
        let mut wanted = starting_names(&makefile, invocation);
        while let Some(name) = wanted.pop() {
            wanted.extend(unvisited.keys().filter(|pattern| is_pattern_for(pattern, &name)).cloned());
            let Some(statements) = unvisited.remove(&name) else { continue };

            let text = statements.iter().map(|statement| statement.text()).collect::<Vec<_>>().join(" ");
            wanted.extend(referenced_names(&text));
            for rule in statements.iter().filter(|statement| statement.is_rule) {
                wanted.extend(words(&makefile.expand(&rule.value)));
                self.follow_recipe(directory, &makefile, rule);
            }

            // A hit has to name a changed file, so a statement in one stands for them all.
            let in_changed_file = statements.iter().rfind(|statement| self.change.edit(&statement.path).is_some());
            let Some(statement) = in_changed_file.or(statements.last()) else { continue };
            let mut definition = Definition { path: statement.path.clone(), line: statement.line, words: words(&text) };
            if statement.is_rule && phony_targets.contains(&name) {
                definition.words.push(".PHONY".to_owned());
            } else if statement.is_rule {
                self.reach.file_targets.insert(paths::join(directory, &name));
            }
            let kind = if statement.is_rule { "target" } else { "variable" };
            self.define(directory, format!("{kind} `{name}`"), definition);
        }
    }

    /// A function such as `$(shell a)` is left in, so that the shell reader finds the words inside it.
    fn follow_recipe(&mut self, directory: &str, makefile: &Makefile, rule: &Statement) {
        for recipe_line in &rule.recipe {
            // A variable from `define` can hold several lines.
            for line in makefile.expand(recipe_line).lines() {
                self.follow_later(directory, &RecipeLine::parse(line).command.replace("$$", "$"));
            }
        }
    }
}

fn statements_by_name(makefile: &Makefile) -> BTreeMap<String, Vec<&Statement>> {
    let mut by_name: BTreeMap<String, Vec<&Statement>> = BTreeMap::new();
    for statement in &makefile.statements {
        for name in makefile.names_of(statement) {
            by_name.entry(name).or_default().push(statement);
        }
    }
    by_name
}

/// Returns the targets and variables that a run uses, whatever its recipes say.
fn starting_names(makefile: &Makefile, invocation: &Invocation) -> Vec<String> {
    let mut names = invocation.goals.clone();
    if names.is_empty() {
        names.extend(makefile.first_target().cloned());
        for goal in makefile.values_of(".DEFAULT_GOAL") {
            names.push(".DEFAULT_GOAL".to_owned());
            names.push(goal.to_owned());
        }
    }
    names.extend(USED_BY_EVERY_RECIPE.iter().map(ToString::to_string));
    for statement in makefile.statements.iter().filter(|statement| statement.is_exported) {
        names.extend(statement.names.iter().cloned());
    }
    names
}

/// Whether a pattern such as `%.o` fits the name. A bare `%` would fit every variable too, so it is left out.
fn is_pattern_for(pattern: &str, name: &str) -> bool {
    let Some((start, end)) = pattern.split_once('%') else { return false };
    pattern != "%" && pattern != name && name.starts_with(start) && name.ends_with(end)
}

/// Returns the words inside each `$( )`, `${ }` and `{{ }}`. Any of them may be a variable.
fn referenced_names(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    for after_opening in text.split(['$', '{']).skip(1) {
        let inside = after_opening.split([')', '}']).next().unwrap_or_default();
        names.extend(inside.split(['(', ' ', ',', ':']).map(str::to_owned));
    }
    names
}
