//! Tells whether a run of `make` or `just` cannot fail. That is so if no recipe that it reaches can.

use std::collections::BTreeSet;

use super::{MAX_DEPTH, Shell, has_shell_shebang};
use crate::{
    error::Result,
    model::base::paths,
    toolchain::make::{self, Invocation, Makefile, RecipeLine, Statement, Tool},
};

/// The variables that give the recipes' shell its options. `shell` is a setting of just.
const SHELL_VARIABLES: [&str; 3] = ["SHELL", ".SHELLFLAGS", "shell"];

pub fn reason(caller: &Shell, invocation: &Invocation) -> Result<Option<String>> {
    if caller.depth >= MAX_DEPTH {
        return Ok(None);
    }
    let makefile = Makefile::load(invocation, |path| caller.project.read(path))?;

    let mut shell = caller.child();
    shell.directory = invocation.directory.clone();
    shell.overridden_variables.extend(invocation.overridden.iter().cloned());
    shell.stops_on_error = !makefile.values_of(".POSIX").is_empty();
    for name in SHELL_VARIABLES {
        for value in makefile.values_of(name) {
            shell.take_options(value.split([' ', ',', '"', '\'', '[', ']']));
        }
    }
    Run { makefile: &makefile, invocation, shell }.goals()
}

/// One run of `make` or `just`.
struct Run<'a> {
    makefile: &'a Makefile,
    invocation: &'a Invocation,
    /// The shell that each line of a recipe starts in.
    shell: Shell<'a>,
}

impl Run<'_> {
    /// The reason is that of the first target with a recipe.
    fn goals(&self) -> Result<Option<String>> {
        let mut unjudged = self.goal_names();
        let Some(first_goal) = unjudged.first().cloned() else { return Ok(None) };
        unjudged.reverse();

        let mut judged = BTreeSet::new();
        let mut first_reason = None;
        while let Some(target) = unjudged.pop() {
            if !judged.insert(target.clone()) {
                continue;
            }
            let rules = self.rules_for(&target);
            if rules.is_empty() {
                return Ok(None);
            }

            let mut prerequisites = Vec::new();
            for rule in &rules {
                prerequisites.extend(make::words(&self.expand(&rule.value)));
            }
            let prerequisite_count = prerequisites.len();
            prerequisites.retain(|name| name != "|" && !self.is_source_file(name));
            let needs_source_files = prerequisites.len() < prerequisite_count;
            unjudged.extend(prerequisites.into_iter().rev());

            let recipe: Vec<&str> = rules.iter().flat_map(|rule| &rule.recipe).map(String::as_str).collect();
            if recipe.is_empty() {
                // One of make's built-in rules may compile it.
                if needs_source_files || !paths::extension(&target).is_empty() {
                    return Ok(None);
                }
                continue;
            }
            let Some(why) = self.recipe(&target, &recipe)? else { return Ok(None) };
            first_reason.get_or_insert(format!("in the recipe of `{target}`, {why}"));
        }
        Ok(first_reason.or(Some(format!("in the recipe of `{first_goal}`, it does nothing"))))
    }

    fn goal_names(&self) -> Vec<String> {
        let Some((first, rest)) = self.invocation.goals.split_first() else {
            return match self.makefile.values_of(".DEFAULT_GOAL").last() {
                Some(goal) => make::words(&self.expand(goal)),
                None => self.makefile.first_target().into_iter().cloned().collect(),
            };
        };

        let mut goals = vec![first.clone()];
        for word in rest {
            let is_argument_of_a_recipe = self.makefile.tool == Tool::Just && self.rules_for(word).is_empty();
            if !is_argument_of_a_recipe {
                goals.push(word.clone());
            }
        }
        goals
    }

    fn rules_for(&self, target: &str) -> Vec<&Statement> {
        self.makefile.rules().filter(|rule| self.makefile.names_of(rule).iter().any(|name| name == target)).collect()
    }

    fn is_source_file(&self, name: &str) -> bool {
        self.shell.project.has(&paths::join(&self.shell.directory, name)) && self.rules_for(name).is_empty()
    }

    fn expand(&self, text: &str) -> String {
        self.makefile.expand_where_certain(text, &self.shell.overridden_variables)
    }

    /// Each line runs in a shell of its own, and any of them can fail the recipe.
    fn recipe(&self, target: &str, recipe: &[&str]) -> Result<Option<String>> {
        if self.invocation.ignores_errors {
            return Ok(Some("`make -i` hides every failure".into()));
        }
        if self.is_listed_in_ignore(target) {
            return Ok(Some("`.IGNORE` hides every failure".into()));
        }

        let lines: Vec<String> = recipe.iter().map(|line| self.expand(line)).collect();
        let is_script = lines[0].starts_with("#!");
        if is_script && !has_shell_shebang(&lines[0]) {
            return Ok(None);
        }
        if is_script || !self.makefile.values_of(".ONESHELL").is_empty() {
            return self.in_one_shell(&lines);
        }

        let mut why = None;
        for line in lines.chunks(1) {
            why = self.in_one_shell(line)?;
            if why.is_none() {
                return Ok(None);
            }
        }
        Ok(why)
    }

    /// `.IGNORE` with no prerequisites applies to every target.
    fn is_listed_in_ignore(&self, target: &str) -> bool {
        let lists = self.makefile.values_of(".IGNORE");
        lists.iter().any(|list| list.is_empty() || list.split_whitespace().any(|name| name == target))
    }

    fn in_one_shell(&self, lines: &[String]) -> Result<Option<String>> {
        let lines: Vec<RecipeLine> = lines.iter().map(|line| RecipeLine::parse(line)).collect();
        if lines[0].ignores_failure {
            return Ok(Some("a leading `-` hides every failure".into()));
        }
        let commands: Vec<String> = lines.iter().map(|line| line.for_shell(self.makefile.tool)).collect();
        self.shell.clone().script(&commands.join("\n"))
    }
}
