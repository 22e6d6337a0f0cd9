//! The table of stacks: how each is found, which tools it has, and what it usually runs.
//!
//! To add a stack, give it a `StackId`, write its entry in a file of its own, and put that in `TABLE`.

mod autotools;
pub mod cargo;
pub mod deno;
mod dotnet;
mod go;
mod jvm;
mod native;
pub mod node;
mod php;
mod python;
mod ruby;

use super::{
    layout::Subproject,
    steps::{Role, Step, arguments::matches_pattern},
    tree::Tree,
};
use crate::model::base::paths;

/// In the order of `TABLE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StackId {
    Cargo,
    Node,
    Deno,
    Python,
    Go,
    Maven,
    Gradle,
    Ruby,
    Php,
    Dotnet,
    CMake,
    Meson,
    Autotools,
}

/// Of two stacks that test the same language in one folder, the earlier one gives the gate.
pub const TABLE: &[Stack] = &[
    cargo::CARGO,
    node::NODE,
    deno::DENO,
    python::PYTHON,
    go::GO,
    jvm::MAVEN,
    jvm::GRADLE,
    ruby::RUBY,
    php::PHP,
    dotnet::DOTNET,
    native::CMAKE,
    native::MESON,
    autotools::AUTOTOOLS,
];

/// Commands by what they do. The first one that a command starts with counts.
pub type Tools = &'static [(Role, &'static [&'static str])];

/// A program and its arguments.
pub type CommandWords = Vec<String>;

/// How a manifest relates to one of the same stack in a folder above it.
pub enum Nesting {
    /// The outer one builds and tests it.
    Included,
    /// The outer one installs it, and it may have checks of its own.
    Member,
    Separate,
}

/// What the gates of a subproject need to have installed.
#[derive(Default)]
pub struct Needs<'a> {
    /// The installs that the project declares for its tests.
    pub installs_for_tests: Vec<&'a Step>,
    pub other_installs: Vec<&'a Step>,
    /// The checks that its gates run.
    pub checks: Vec<&'a Step>,
    pub has_members: bool,
}

pub struct Stack {
    pub id: StackId,
    /// Tells its gates from those of another stack in the same folder.
    pub gate_prefix: fn(&Tree, &str) -> &'static str,
    pub title: &'static str,
    pub language: &'static str,
    pub extensions: &'static [&'static str],
    /// File names, in which `*` stands for any text.
    pub manifests: &'static [&'static str],
    /// Is given the outer folder and the inner one.
    pub nesting: fn(&Tree, &str, &str) -> Nesting,
    pub tools: Tools,
    /// Makes a command of one of its tools fit to be a gate, or refuses it.
    pub adapt: fn(&Tree, &mut Step),
    /// Returns the shell lines that check a subproject which declares nothing else.
    pub usual_checks: fn(&Tree, &Subproject) -> Vec<String>,
    pub install: fn(&Tree, &Subproject, &Needs) -> Vec<CommandWords>,
    /// Returns what has to run before a check, in the same gate. It is given the installs that were declared.
    pub build_before: fn(&Tree, &Step, &[&Step]) -> Vec<CommandWords>,
    /// Whether its tests compile the code, so that a build beside them adds nothing.
    pub tests_compile: bool,
    /// Patterns for what its tools leave behind. One that starts with `/` is for the subproject's own folder.
    pub ignore: &'static [&'static str],
}

impl Stack {
    const EMPTY: Self = Self {
        id: StackId::Cargo,
        gate_prefix: |_, _| "",
        title: "",
        language: "",
        extensions: &[],
        manifests: &[],
        nesting: |_, _, _| Nesting::Separate,
        tools: &[],
        adapt: |_, _| {},
        usual_checks: |_, _| Vec::new(),
        install: |_, _, _| Vec::new(),
        build_before: |_, _, _| Vec::new(),
        tests_compile: false,
        ignore: &[],
    };
}

impl StackId {
    pub fn entry(self) -> &'static Stack {
        &TABLE[self as usize]
    }

    pub fn is_native(self) -> bool {
        matches!(self, Self::CMake | Self::Meson | Self::Autotools)
    }
}

pub fn of_manifest(path: &str) -> Option<StackId> {
    let name = paths::name(path);
    let is_its_manifest = |manifest: &&str| match manifest.strip_prefix('*') {
        Some(ending) => name.ends_with(ending),
        None => name == *manifest,
    };
    TABLE.iter().find(|stack| stack.manifests.iter().any(is_its_manifest)).map(|stack| stack.id)
}

pub fn of_source_file(path: &str) -> Option<StackId> {
    let extension = paths::extension(path);
    TABLE.iter().find(|stack| stack.extensions.contains(&extension)).map(|stack| stack.id)
}

/// Whether a program of this name is a tool of some stack.
pub fn is_tool(program: &str) -> bool {
    let mut commands = TABLE.iter().flat_map(|stack| stack.tools).flat_map(|(_, commands)| *commands);
    commands.any(|command| command.split(' ').next() == Some(program))
}

/// Whether a workspace's list of members, such as `["packages/*", "!packages/old"]`, has a folder.
fn lists_member(patterns: &[String], root: &str, dir: &str) -> bool {
    let matches = |pattern: &str| {
        let pattern = paths::join(root, pattern);
        let has_the_depth = pattern.contains("**") || pattern.split('/').count() == dir.split('/').count();
        has_the_depth && matches_pattern(&pattern, dir)
    };
    let is_excluded = patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(matches);
    !is_excluded && patterns.iter().any(|pattern| matches(pattern))
}
