//! Reads the command line of `make` or `just`.

use crate::{model::base::paths, toolchain::shell::has_short_option};

/// A program that runs the recipes of a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Make,
    Just,
}

impl Tool {
    pub fn of_program(name: &str) -> Option<Self> {
        match name {
            "make" | "gmake" => Some(Self::Make),
            "just" => Some(Self::Just),
            _ => None,
        }
    }

    /// Returns the names of its file, in the order in which it looks for them.
    pub fn file_names(self) -> &'static [&'static str] {
        match self {
            Self::Make => &["GNUmakefile", "makefile", "Makefile"],
            Self::Just => &["justfile", "Justfile", ".justfile"],
        }
    }
}

/// What one command asks of `make` or `just`.
pub struct Invocation {
    pub tool: Tool,
    /// The directory in which the recipes run, from the top of the tree.
    pub directory: String,
    /// The file that `-f` names.
    file: Option<String>,
    /// The targets. With `just`, the arguments of a recipe are among them.
    pub goals: Vec<String>,
    /// The variables that it sets, such as `V` in `make V=1`.
    pub overridden: Vec<String>,
    pub ignores_errors: bool,
}

impl Invocation {
    pub fn parse(tool: Tool, directory: &str, arguments: &[&str]) -> Self {
        let mut invocation = Self {
            tool,
            directory: directory.to_owned(),
            file: None,
            goals: Vec::new(),
            overridden: Vec::new(),
            ignores_errors: false,
        };

        let mut arguments = arguments.iter().copied().peekable();
        while let Some(argument) = arguments.next() {
            let (name, attached_value) = split_option(argument);
            match name {
                "-C" | "--directory" => {
                    let directory = attached_value.or_else(|| arguments.next()).unwrap_or_default();
                    invocation.directory = paths::join(&invocation.directory, directory);
                }
                "-f" | "--file" | "--justfile" => {
                    invocation.file = attached_value.or_else(|| arguments.next()).map(str::to_owned);
                }
                "-j" | "--jobs" => {
                    arguments.next_if(|count| count.parse::<u32>().is_ok());
                }
                _ if name.starts_with('-') => {
                    let asks_to_ignore = name == "--ignore-errors" || has_short_option(name, 'i');
                    invocation.ignores_errors |= tool == Tool::Make && asks_to_ignore;
                }
                _ if attached_value.is_some() => invocation.overridden.push(name.to_owned()),
                _ => invocation.goals.push(name.to_owned()),
            }
        }
        invocation
    }

    /// Returns the paths at which the tool looks for its file, in order.
    pub(super) fn candidate_files(&self) -> Vec<String> {
        match &self.file {
            Some(file) => vec![paths::join(&self.directory, file)],
            None => self.tool.file_names().iter().map(|name| paths::join(&self.directory, name)).collect(),
        }
    }
}

/// Splits `--file=a`, `-fa` or `V=1` into the name and the value.
fn split_option(argument: &str) -> (&str, Option<&str>) {
    if let Some((name, value)) = argument.split_once('=') {
        return (name, Some(value));
    }
    match argument.split_at_checked(2) {
        Some((name @ ("-C" | "-f" | "-I" | "-O" | "-W" | "-o"), value)) if !value.is_empty() => (name, Some(value)),
        _ => (argument, None),
    }
}
