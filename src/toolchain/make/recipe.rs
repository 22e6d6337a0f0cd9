//! Turns a line of a recipe into the line that the shell gets.

use std::sync::LazyLock;

use regex::Regex;

use super::Tool;
use crate::model::base::text::pattern;

/// Stands for text that only the tool could work out. To the shell, it is a variable with an unknown value.
const UNKNOWN: &str = "${unknown}";

static JUST_INTERPOLATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{.*?\}\}"));

/// A line of a recipe, without the marks at its start.
pub struct RecipeLine<'a> {
    pub command: &'a str,
    /// Whether it starts with `-`, which makes the tool go on after a failure.
    pub ignores_failure: bool,
}

impl<'a> RecipeLine<'a> {
    pub fn parse(line: &'a str) -> Self {
        let command = line.trim_start_matches(['@', '-', '+', ' ', '\t']);
        let marks = &line[..line.len() - command.len()];
        Self { command, ignores_failure: marks.contains('-') }
    }

    /// Returns the command as valid shell, with a placeholder for each of the tool's own variables and functions.
    pub fn for_shell(&self, tool: Tool) -> String {
        match tool {
            Tool::Make => without_make_references(self.command),
            Tool::Just => JUST_INTERPOLATION.replace_all(self.command, regex::NoExpand(UNKNOWN)).into_owned(),
        }
    }
}

fn without_make_references(command: &str) -> String {
    let mut for_shell = String::new();
    let mut characters = command.chars();
    while let Some(character) = characters.next() {
        if character != '$' {
            for_shell.push(character);
            continue;
        }
        match characters.next() {
            Some('$') => for_shell.push('$'),
            Some('(' | '{') => {
                skip_to_closing_bracket(&mut characters);
                for_shell.push_str(UNKNOWN);
            }
            _ => for_shell.push_str(UNKNOWN),
        }
    }
    for_shell
}

fn skip_to_closing_bracket(characters: &mut impl Iterator<Item = char>) {
    let mut depth = 1;
    for character in characters {
        match character {
            '(' | '{' => depth += 1,
            ')' | '}' if depth == 1 => return,
            ')' | '}' => depth -= 1,
            _ => {}
        }
    }
}
