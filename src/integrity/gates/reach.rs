//! Follows the gates' commands through Makefiles, package scripts and shell scripts, to the programs at the end.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use super::{
    line_of,
    makefile::{Makefile, Statement, words},
};
use crate::integrity::{
    change::{Content, TreeChange},
    paths,
};

/// Bounds the work on recipes that call each other.
const MAX_STEPS: usize = 2_000;

/// In the order in which they are looked for.
pub const MAKEFILES: &[&str] = &["GNUmakefile", "makefile", "Makefile"];
pub const JUSTFILES: &[&str] = &["justfile", "Justfile", ".justfile"];

/// What changes every recipe, whether or not one names it.
const AMBIENT: &[&str] = &["SHELL", ".SHELLFLAGS", "MAKEFLAGS", "PATH", ".IGNORE", ".ONESHELL"];

pub struct Definition {
    pub path: String,
    pub line: usize,
    pub words: Vec<String>,
}

#[derive(Default)]
pub struct Reach {
    /// By directory and by a label such as "target `test`".
    pub definitions: BTreeMap<(String, String), Definition>,
    /// The last part of every word in every command, which includes each program.
    programs: BTreeSet<String>,
    /// Where commands run, and the directories of their arguments.
    pub directories: BTreeSet<String>,
    /// Files given with `--config` or `-c`.
    pub configs: BTreeSet<String>,
    /// The changed files among those that were followed.
    pub changed_files: BTreeSet<String>,
    /// Make targets with a recipe that a file of the same name would satisfy.
    pub file_targets: BTreeSet<String>,
}

struct Walk<'a> {
    reach: Reach,
    change: &'a TreeChange<'a>,
    read: &'a dyn Fn(&str) -> Content,
    /// Directories and command lines.
    pending: Vec<(String, String)>,
}

impl Reach {
    pub fn of(commands: &[String], change: &TreeChange, read: &dyn Fn(&str) -> Content) -> Self {
        let pending = commands.iter().map(|command| (String::new(), command.clone())).collect();
        let changed_files = RefCell::new(BTreeSet::new());
        let read = &|path: &str| {
            changed_files.borrow_mut().extend(change.edit(path).map(|edit| edit.path.clone()));
            read(path)
        };
        let mut walk = Walk { reach: Self::default(), change, read, pending };
        let mut seen = BTreeSet::new();
        while let Some(next) = walk.pending.pop().filter(|_| seen.len() < MAX_STEPS) {
            if seen.insert(next.clone()) {
                walk.line(next.0, &next.1);
            }
        }
        Self { changed_files: changed_files.take(), ..walk.reach }
    }

    pub fn runs(&self, programs: &[&str]) -> bool {
        programs.iter().any(|program| self.programs.contains(*program))
    }
}

impl Walk<'_> {
    fn line(&mut self, mut directory: String, line: &str) {
        for command in line.split(['&', '|', ';', '\n', '(', ')']) {
            let words: Vec<&str> = command.split_whitespace().map(|word| word.trim_matches(['"', '\'', '@'])).collect();
            if let ["cd", target] = words[..] {
                directory = paths::join(&directory, target);
            }
            self.reach.directories.insert(directory.clone());
            if let Some(config) = option(&words, &["-c", "--config", "--config-file"]) {
                self.reach.configs.insert(paths::join(&directory, config));
            }
            for (index, word) in words.iter().enumerate() {
                let (program, arguments, path) =
                    (paths::name(word), &words[index + 1..], paths::join(&directory, word));
                let program = if program.starts_with("python") { "python" } else { program.trim_end_matches(".js") };
                self.reach.programs.insert(program.to_owned());
                self.reach.directories.extend([paths::directory(&path).to_owned(), path.clone()]);
                match program {
                    "make" | "gmake" => self.make(&directory, arguments, MAKEFILES),
                    "just" => self.make(&directory, arguments, JUSTFILES),
                    "npm" | "pnpm" | "yarn" | "bun" | "npm-run-all" | "run-s" | "run-p" | "turbo" | "lerna" => {
                        self.package(&directory, program, arguments);
                    }
                    _ if word.ends_with(".sh") || (index == 0 && word.contains('/') && !word.ends_with('w')) => {
                        let script = (self.read)(&path);
                        let lines = script.text().lines().filter(|line| !line.trim_start().starts_with('#'));
                        self.pending.push((directory.clone(), lines.collect::<Vec<_>>().join("\n")));
                    }
                    _ => {}
                }
            }
        }
    }

    fn define(&mut self, directory: &str, label: String, path: &str, line: usize, words: Vec<String>) {
        let definition = Definition { path: path.to_owned(), line, words };
        self.reach.definitions.insert((directory.to_owned(), label), definition);
    }

    fn makefile(&self, directory: &str, names: &[&str]) -> Makefile {
        let mut makefile = Makefile::default();
        let paths = names.iter().map(|name| paths::join(directory, name));
        let mut files: Vec<String> = paths.filter(|path| (self.read)(path) != Content::Absent).take(1).collect();
        for _ in 0..64 {
            let Some(path) = files.pop() else { break };
            makefile.add(&path, (self.read)(&path).text());
            let includes = std::mem::take(&mut makefile.includes);
            files.extend(includes.iter().map(|include| paths::join(directory, &makefile.expand(include))));
        }
        makefile
    }

    fn make(&mut self, directory: &str, arguments: &[&str], names: &[&str]) {
        let (within, file) = (option(arguments, &["-C", "--directory"]), option(arguments, &["-f", "--file"]));
        let directory = paths::join(directory, within.unwrap_or_default());
        let makefile = self.makefile(&directory, file.as_ref().map_or(names, std::slice::from_ref));
        let is_goal =
            |word: &&&str| !word.starts_with('-') && !word.contains('=') && ![within, file].contains(&Some(word));
        let mut wanted: Vec<String> = arguments.iter().filter(is_goal).map(ToString::to_string).collect();
        if wanted.is_empty() {
            let rules = makefile.statements.iter().filter(|statement| statement.is_rule).flat_map(|rule| &rule.names);
            wanted.extend(rules.filter(|name| !name.starts_with(['.', '%'])).take(1).cloned());
            let default = makefile.statements.iter().filter(|statement| statement.names == [".DEFAULT_GOAL"]);
            wanted.extend(default.flat_map(|statement| [".DEFAULT_GOAL".to_owned(), statement.value.clone()]));
        }
        wanted.extend(AMBIENT.iter().map(ToString::to_string));
        wanted.extend(makefile.statements.iter().filter(|s| s.is_exported).flat_map(|s| s.names.clone()));
        let phony = makefile.statements.iter().filter(|statement| statement.names == [".PHONY"]);
        let phony: BTreeSet<String> = phony.flat_map(|rule| words(&makefile.expand(&rule.value))).collect();
        let mut defining: BTreeMap<String, Vec<&Statement>> = BTreeMap::new();
        for statement in &makefile.statements {
            let names = statement.names.iter().flat_map(|name| words(&makefile.expand(name)));
            names.for_each(|name| defining.entry(name).or_default().push(statement));
        }
        while let Some(name) = wanted.pop() {
            let fits = |pattern: &&String| {
                pattern.split_once('%').is_some_and(|(a, b)| name.starts_with(a) && name.ends_with(b))
            };
            wanted.extend(defining.keys().filter(fits).filter(|pattern| **pattern != name && *pattern != "%").cloned());
            let Some(statements) = defining.remove(&name) else { continue };
            let text = statements.iter().map(|statement| statement.text()).collect::<Vec<_>>().join(" ");
            let references = text.split(['$', '{']).skip(1).flat_map(|rest| rest.split([')', '}']).next());
            wanted.extend(references.flat_map(|inner| inner.split(['(', ' ', ',', ':'])).map(str::to_owned));
            for rule in statements.iter().filter(|statement| statement.is_rule) {
                wanted.extend(words(&makefile.expand(&rule.value)));
                self.pending.extend(rule.recipe.iter().map(|line| (directory.clone(), makefile.expand(line))));
            }
            let changed = statements.iter().rfind(|statement| self.change.edit(&statement.path).is_some());
            let last = changed.copied().unwrap_or(statements[statements.len() - 1]);
            let mut text = words(&text);
            if last.is_rule && phony.contains(&name) {
                text.push(".PHONY".to_owned());
            } else if last.is_rule {
                self.reach.file_targets.insert(paths::join(&directory, &name));
            }
            let label = format!("{} `{name}`", if last.is_rule { "target" } else { "variable" });
            self.define(&directory, label, &last.path, last.line, text);
        }
    }

    fn package(&mut self, directory: &str, program: &str, arguments: &[&str]) {
        let mut directories =
            vec![paths::join(directory, option(arguments, &["--prefix", "--dir", "-C", "--cwd"]).unwrap_or(""))];
        let spreads = |word: &&str| {
            ["-r", "--recursive", "-w", "--filter", "workspace", "--workspace"]
                .iter()
                .any(|start| word.starts_with(start))
        };
        if matches!(program, "turbo" | "lerna") || arguments.iter().any(spreads) {
            let members = self.change.edits().iter().filter(|edit| edit.old.is_some() && edit.new.is_some());
            let members =
                members.filter(|edit| paths::name(&edit.path) == "package.json" && !super::is_sample(&edit.path));
            directories.extend(members.map(|edit| paths::directory(&edit.path).to_owned()));
        }
        for directory in directories {
            let path = paths::join(&directory, "package.json");
            let content = (self.read)(&path);
            let package: serde_json::Value = serde_json::from_str(content.text()).unwrap_or_default();
            for (name, script) in package["scripts"].as_object().into_iter().flatten() {
                let hooked = name.strip_prefix("pre").or_else(|| name.strip_prefix("post")).unwrap_or(name);
                let is_named = |word: &&str| match word.strip_suffix('*') {
                    Some(prefix) => name.starts_with(prefix.trim_end_matches('*')),
                    None => [name, hooked].contains(&if *word == "t" { "test" } else { word }),
                };
                let mut own = arguments.iter().copied().take_while(|word| *word != "--");
                if let Some(script) = script.as_str().filter(|_| own.any(|word| is_named(&word))) {
                    let line = line_of(content.text(), &format!("\"{name}\":"));
                    self.define(&directory, format!("script `{name}`"), &path, line, words(script));
                    self.pending.push((directory.clone(), script.replace("npm:", "npm run ")));
                }
            }
        }
    }
}

/// The value of an option, after a space or `=`.
fn option<'w>(words: &[&'w str], names: &[&str]) -> Option<&'w str> {
    words.iter().enumerate().find_map(|(index, word)| match word.split_once('=') {
        Some((name, value)) => names.contains(&name).then_some(value),
        None => words.get(index + 1).copied().filter(|_| names.contains(word)),
    })
}
