//! Turns the text of one Makefile or justfile into statements.

use std::sync::LazyLock;

use regex::Regex;

use super::{Statement, Tool, words};
use crate::model::base::text::pattern;

/// Each statement carries its conditions, so their number is bounded.
const MAX_OPEN_CONDITIONS: usize = 32;

/// Matches the first line of a just recipe. A parameter's default may hold a colon in its quotes.
static JUST_RECIPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^@?(?<name>[\w-]+)(?<parameters>(?:'[^']*'|"[^"]*"|[^:'"])*):(?<dependencies>[^=].*)?$"#)
});

#[derive(Default)]
pub struct File {
    pub statements: Vec<Statement>,
    pub includes: Vec<String>,
}

pub fn file(tool: Tool, path: &str, text: &str) -> File {
    let mut reader = Reader { tool, path, file: File::default(), conditions: Vec::new(), is_in_define: false };
    for (number, line) in logical_lines(text) {
        reader.read(number, &line);
    }
    reader.file
}

/// Joins each line that ends in a backslash with the next one. The number is that of the first.
fn logical_lines(text: &str) -> Vec<(usize, String)> {
    let mut lines: Vec<(usize, String)> = Vec::new();
    for (index, line) in text.lines().enumerate() {
        match lines.last_mut() {
            Some((_, last)) if last.ends_with('\\') => {
                last.pop();
                last.push(' ');
                last.push_str(line);
            }
            _ => lines.push((index + 1, line.to_owned())),
        }
    }
    lines
}

struct Reader<'a> {
    tool: Tool,
    path: &'a str,
    file: File,
    /// The `ifeq` and like lines that are open.
    conditions: Vec<String>,
    is_in_define: bool,
}

impl Reader<'_> {
    fn read(&mut self, number: usize, line: &str) {
        let code = line.split('#').next().unwrap_or_default().trim();
        let (first_word, rest) = code.split_once(char::is_whitespace).unwrap_or((code, ""));

        if first_word == "endef" {
            self.is_in_define = false;
            return;
        }
        if self.is_in_define {
            if let Some(variable) = self.file.statements.last_mut() {
                variable.value.push_str(code);
                variable.value.push('\n');
            }
            return;
        }

        let is_shebang = self.tool == Tool::Just && line.trim_start().starts_with("#!");
        if matches!(first_word, "" | "@") && !is_shebang {
            return;
        }
        if self.add_to_recipe(line) {
            return;
        }

        match first_word {
            "ifeq" | "ifneq" | "ifdef" | "ifndef" if self.conditions.len() < MAX_OPEN_CONDITIONS => {
                self.conditions.push(format!("{code} "));
            }
            "else" => {
                if let Some(condition) = self.conditions.last_mut() {
                    *condition = format!("not {condition}{rest} ");
                }
            }
            "endif" => {
                self.conditions.pop();
            }
            "include" | "-include" | "sinclude" => self.file.includes.extend(words(rest)),
            "define" => {
                self.is_in_define = true;
                let names = words(rest).into_iter().take(1).collect();
                self.file.statements.push(Statement { names, ..self.blank_statement(number) });
            }
            _ => {
                if let Some(statement) = self.rule_or_assignment(number, code) {
                    self.file.statements.push(statement);
                }
            }
        }
    }

    /// Adds an indented line to the rule above it. Returns false for any other line.
    fn add_to_recipe(&mut self, line: &str) -> bool {
        let is_indented = line.starts_with('\t') || (self.tool == Tool::Just && line.starts_with(' '));
        let Some(rule) = self.file.statements.last_mut() else { return false };
        if !is_indented || !rule.is_rule {
            return false;
        }

        let conditions = self.conditions.concat();
        if !rule.conditions.ends_with(&conditions) {
            rule.conditions += &conditions;
        }
        // A leading `@` only keeps the line from being printed.
        let line = line.trim();
        rule.recipe.push(line.strip_prefix('@').unwrap_or(line).to_owned());
        true
    }

    fn blank_statement(&self, line: usize) -> Statement {
        Statement { path: self.path.to_owned(), line, conditions: self.conditions.concat(), ..Statement::default() }
    }

    fn rule_or_assignment(&self, number: usize, code: &str) -> Option<Statement> {
        let mut statement = self.blank_statement(number);
        if self.tool == Tool::Just
            && let Some(header) = JUST_RECIPE.captures(code)
        {
            statement.is_rule = true;
            statement.names = vec![header["name"].to_owned()];
            statement.signature = header["parameters"].trim().to_owned();
            if let Some(dependencies) = header.name("dependencies") {
                statement.value = dependencies.as_str().trim().to_owned();
            }
            return Some(statement);
        }

        let colon = find_outside_brackets(code, ':');
        // The colons of `:=` and `::=` belong to the assignment.
        if let Some(equals) = find_outside_brackets(code, '=')
            && colon.is_none_or(|colon| colon + 2 >= equals)
        {
            let left = code[..equals].trim_end_matches([':', '?', '+', '!']);
            statement.names = words(left).pop().into_iter().collect();
            statement.is_exported = left.starts_with("export ") || left.starts_with("set ");
            statement.signature = code[left.len()..=equals].to_owned();
            statement.value = code[equals + 1..].trim().to_owned();
            return Some(statement);
        }

        let (targets, rest) = code.split_at(colon?);
        let mut prerequisites = rest.trim_start_matches(':');
        if let Some((before_recipe, recipe)) = prerequisites.split_once(';') {
            prerequisites = before_recipe;
            statement.recipe.push(recipe.to_owned());
        }
        statement.is_rule = true;
        statement.names = words(targets);
        statement.value = prerequisites.trim().to_owned();
        Some(statement)
    }
}

fn find_outside_brackets(code: &str, wanted: char) -> Option<usize> {
    let mut depth = 0;
    for (index, character) in code.char_indices() {
        match character {
            '(' => depth += 1,
            ')' => depth -= 1,
            _ if character == wanted && depth == 0 => return Some(index),
            _ => {}
        }
    }
    None
}
