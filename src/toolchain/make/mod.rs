//! Reads the rules and variables of a Makefile or a justfile. Nothing is run, and functions are not evaluated.

mod invocation;
mod parse;
mod recipe;

pub use invocation::{Invocation, Tool};
pub use recipe::RecipeLine;

use crate::model::base::paths;

/// Bounds the work on files that include each other.
const MAX_FILES: usize = 64;

// These bound the work on variables that refer to each other.
const MAX_EXPANSION_ROUNDS: usize = 4;
const MAX_REPLACEMENTS_PER_ROUND: usize = 8;
const MAX_VALUE_BYTES: usize = 4096;
const MAX_EXPANDED_BYTES: usize = 1 << 16;

/// A Makefile or a justfile, together with the files that it includes.
pub struct Makefile {
    pub tool: Tool,
    pub statements: Vec<Statement>,
}

/// One rule or one assignment.
#[derive(Clone, Default)]
pub struct Statement {
    pub path: String,
    pub line: usize,
    /// The targets of a rule, or the one name of a variable.
    pub names: Vec<String>,
    pub is_rule: bool,
    pub is_exported: bool,
    /// The `ifeq` and like lines around it.
    conditions: String,
    /// The operator of an assignment, or the parameters of a just recipe.
    pub signature: String,
    /// The prerequisites of a rule, or the value of a variable.
    pub value: String,
    pub recipe: Vec<String>,
}

impl Statement {
    /// Returns all that gives the statement its meaning, apart from its names.
    pub fn text(&self) -> String {
        format!("{}{} {} ; {}", self.conditions, self.signature, self.value, self.recipe.join(" ; "))
    }
}

impl Makefile {
    /// Reads the file that a command would use, with its includes. `read` gives `None` for a file that is not there.
    pub fn load<E>(invocation: &Invocation, read: impl Fn(&str) -> Result<Option<String>, E>) -> Result<Self, E> {
        let mut makefile = Self { tool: invocation.tool, statements: Vec::new() };
        let mut unread = Vec::new();
        for path in invocation.candidate_files() {
            if let Some(text) = read(&path)? {
                unread = makefile.add_file(invocation, &path, &text);
                break;
            }
        }

        for _ in 1..MAX_FILES {
            let Some(path) = unread.pop() else { break };
            if let Some(text) = read(&path)? {
                unread.extend(makefile.add_file(invocation, &path, &text));
            }
        }
        Ok(makefile)
    }

    /// Adds a file's statements, and returns the paths of the files that it includes.
    fn add_file(&mut self, invocation: &Invocation, path: &str, text: &str) -> Vec<String> {
        let file = parse::file(self.tool, path, text);
        self.statements.extend(file.statements);
        file.includes.iter().map(|include| paths::join(&invocation.directory, &self.expand(include))).collect()
    }

    pub fn rules(&self) -> impl Iterator<Item = &Statement> {
        self.statements.iter().filter(|statement| statement.is_rule)
    }

    fn variables(&self) -> impl Iterator<Item = &Statement> {
        self.statements.iter().filter(|statement| !statement.is_rule)
    }

    /// Returns each value of a variable, or each list of prerequisites of a special target such as `.PHONY`.
    pub fn values_of(&self, name: &str) -> Vec<&str> {
        let statements = self.statements.iter().filter(|statement| statement.names == [name]);
        statements.map(|statement| statement.value.as_str()).collect()
    }

    /// Returns the target that is made when neither the command nor `.DEFAULT_GOAL` names one.
    pub fn first_target(&self) -> Option<&String> {
        self.rules().flat_map(|rule| &rule.names).find(|name| !name.starts_with(['.', '%']))
    }

    /// Returns the names that a statement defines, with their variables filled in.
    pub fn names_of(&self, statement: &Statement) -> Vec<String> {
        statement.names.iter().flat_map(|name| words(&self.expand(name))).collect()
    }

    /// Fills in the text's simple variables. One that has several values gets its first.
    pub fn expand(&self, text: &str) -> String {
        self.expand_with(text, |_| true)
    }

    /// Fills in only the variables whose value is beyond doubt. `overridden` names those that the command sets.
    pub fn expand_where_certain(&self, text: &str, overridden: &[String]) -> String {
        self.expand_with(text, |variable| self.is_certain(variable, overridden))
    }

    fn is_certain(&self, variable: &Statement, overridden: &[String]) -> bool {
        // The environment can take the place of `?=`, and `!=` runs a command.
        let is_plain = matches!(variable.signature.as_str(), "=" | ":=" | "::=");
        is_plain
            && variable.conditions.is_empty()
            && !variable.names.iter().any(|name| overridden.contains(name))
            && self.variables().filter(|other| other.names == variable.names).count() == 1
    }

    fn expand_with(&self, text: &str, is_usable: impl Fn(&Statement) -> bool) -> String {
        let mut text = text.replace("$(MAKE)", "make").replace("${MAKE}", "make");
        for _ in 0..MAX_EXPANSION_ROUNDS {
            if !text.contains('$') {
                break;
            }
            for variable in self.variables() {
                let Some(name) = variable.names.first() else { continue };
                let is_within_limits = variable.value.len() < MAX_VALUE_BYTES && text.len() < MAX_EXPANDED_BYTES;
                if is_within_limits && text.contains(name) && is_usable(variable) {
                    text = text.replacen(&format!("$({name})"), &variable.value, MAX_REPLACEMENTS_PER_ROUND);
                    text = text.replacen(&format!("${{{name}}}"), &variable.value, MAX_REPLACEMENTS_PER_ROUND);
                }
            }
        }
        text
    }
}

pub fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}
