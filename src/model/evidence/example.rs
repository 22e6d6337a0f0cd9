//! An example: a command that goes in the way a user does, and the result that a criterion requires of it.

use std::collections::BTreeMap;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{
    base::{
        ids::{Digest, Key},
        record,
        text::display_as_json,
    },
    terms::gate::{argv_of, command_line},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Example {
    /// The id of the criterion that it shows.
    pub criterion: String,
    /// What its examiner said that it is.
    #[serde(default)]
    pub kind: ExampleKind,
    /// Files that are put into the tree while it runs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<Key, String>,
    /// A program and its arguments. It has this or `shell`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// A line for `/bin/sh`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shell: Option<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub stdin: String,
    pub expect: Expectation,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExampleKind {
    /// It fails before the change, and must pass after it.
    #[default]
    New,
    /// It passes before the change, and must still pass after it.
    Kept,
}
display_as_json!(ExampleKind);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    /// All of the standard output. Line breaks at its end are not compared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stdout: Option<String>,
    /// A regular expression that must be found in the standard output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stdout_matches: Option<String>,
    #[serde(default)]
    pub exit: i32,
}

impl Example {
    pub fn digest(&self) -> Digest {
        Digest::of(record::encode_line(self))
    }

    pub fn argv(&self) -> Vec<String> {
        argv_of(self.shell.as_deref(), &self.command)
    }

    /// Returns the command as a person would type it.
    pub fn line(&self) -> String {
        self.shell.clone().unwrap_or_else(|| command_line(&self.command))
    }

    /// Returns the reason why it cannot be run, if there is one.
    pub fn problem(&self) -> Option<String> {
        if self.shell.is_some() != self.command.is_empty() {
            return Some("it needs exactly one of `command` and `shell`".into());
        }
        if self.shell.as_ref().or(self.command.first()).is_some_and(|text| text.trim().is_empty()) {
            return Some("its command is empty".into());
        }
        if self.argv().iter().any(|word| word.contains('\0')) {
            return Some("its command holds a NUL character".into());
        }
        if let Some(pattern) = &self.expect.stdout_matches
            && let Err(cause) = Regex::new(pattern)
        {
            return Some(format!("`stdout_matches` cannot be used: {cause}"));
        }
        None
    }

    /// Sets it out in full, for a person or an agent to read.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for (path, content) in &self.files {
            text += &format!("With the file {path}:\n{}\n\n", content.trim_end());
        }
        text += &format!("Command: {}\n", self.line());
        if !self.stdin.is_empty() {
            text += &format!("Standard input:\n{}\n", self.stdin.trim_end());
        }
        text += &format!("Expected exit status: {}", self.expect.exit);
        if let Some(stdout) = &self.expect.stdout {
            text += &format!("\nExpected standard output:\n{}", without_last_line_breaks(stdout));
        }
        if let Some(pattern) = &self.expect.stdout_matches {
            text += &format!("\nThe standard output must match: {pattern}");
        }
        text
    }
}

impl Expectation {
    pub fn allows_output(&self, stdout: &str) -> bool {
        let lines = without_last_line_breaks(stdout);
        if let Some(expected) = &self.stdout
            && without_last_line_breaks(expected) != lines
        {
            return false;
        }
        let Some(pattern) = &self.stdout_matches else { return true };
        Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(stdout) || pattern.is_match(lines))
    }
}

fn without_last_line_breaks(text: &str) -> &str {
    text.trim_end_matches('\n')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Expectation;

    #[test]
    fn output_is_compared_whole_and_a_pattern_is_searched_for() {
        for (expect, stdout, is_allowed) in [
            (json!({ "stdout": "a\n" }), "a\n", true),
            (json!({ "stdout": "a" }), "a\n", true),
            (json!({ "stdout": "a\n" }), "a\nb\n", false),
            (json!({ "stdout": "a\n" }), "a \n", false),
            (json!({ "stdout": "" }), "a", false),
            (json!({ "stdout_matches": "^a+$" }), "aa\n", true),
            (json!({ "stdout_matches": "a\n$" }), "ba\n", true),
            (json!({ "stdout_matches": "^a+$" }), "ab\n", false),
            (json!({ "stdout_matches": "(" }), "(", false),
            (json!({ "stdout": "a", "stdout_matches": "b" }), "a", false),
            (json!({ "exit": 2 }), "anything", true),
        ] {
            let expectation: Expectation = serde_json::from_value(expect.clone()).unwrap();
            assert_eq!(expectation.allows_output(stdout), is_allowed, "{expect} on {stdout:?}");
        }
    }
}
