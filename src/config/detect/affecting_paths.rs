//! Works out which changes can affect a gate: those in its subprojects, and in whatever they depend on.

use std::{cell::OnceCell, collections::BTreeSet};

use super::{
    candidates::CheckCandidate,
    layout::Layout,
    stacks,
    tree::{Tree, is_inside},
};
use crate::model::{
    base::{files, paths},
    terms::folder::and_those_above,
};

/// Each manifest that names its package, and where it does.
const NAME_POINTERS: [(&str, &str); 4] = [
    ("package.json", "/name"),
    ("composer.json", "/name"),
    ("Cargo.toml", "/package/name"),
    ("pyproject.toml", "/project/name"),
];

/// What the subprojects depend on. Each one's settings are read once, and only if a gate asks.
pub struct Dependencies<'a> {
    tree: &'a Tree<'a>,
    layout: &'a Layout,
    package_names: Vec<OnceCell<Vec<String>>>,
    direct: Vec<OnceCell<DirectDependencies>>,
}

struct DirectDependencies {
    subprojects: Vec<usize>,
    /// The paths outside the subproject that its settings name.
    paths: Vec<String>,
}

impl<'a> Dependencies<'a> {
    pub fn new(tree: &'a Tree<'a>, layout: &'a Layout) -> Self {
        Self {
            tree,
            layout,
            package_names: layout.subprojects.iter().map(|_| OnceCell::new()).collect(),
            direct: layout.subprojects.iter().map(|_| OnceCell::new()).collect(),
        }
    }

    /// Returns the patterns for the changes that can affect a gate. With none, every change can.
    pub fn affecting_paths(&self, candidate: &CheckCandidate) -> Vec<String> {
        let mut reached = BTreeSet::new();
        for step in candidate.all_steps() {
            reached.insert(step.dir.clone());
            reached.extend(step.source.clone());
            reached.extend(paths_above(self.tree, &step.dir, &step.words.join(" ")));
        }

        let mut patterns = BTreeSet::new();
        let mut visited = BTreeSet::new();
        let mut unvisited = candidate.used_subprojects(self.layout);
        while let Some(index) = unvisited.pop() {
            let subproject = &self.layout.subprojects[index];
            if subproject.dir.is_empty() {
                return Vec::new();
            }
            if !visited.insert(index) {
                continue;
            }
            let direct = self.direct[index].get_or_init(|| self.read_direct(index));
            unvisited.extend(&direct.subprojects);
            reached.extend(direct.paths.iter().cloned());
            reached.insert(subproject.dir.clone());

            // A member goes by the lockfile and the settings of its workspace.
            let folders_above = and_those_above(&subproject.dir).into_iter().skip(1);
            for folder in folders_above.filter(|folder| is_inside(folder, &subproject.root)) {
                patterns.insert(paths::join(folder, "*"));
            }
        }

        let cannot_be_a_pattern = |path: &String| path.contains(['$', '*', '?', '[', ']', '{', '}', '\\', ',']);
        if reached.contains("") || reached.iter().any(cannot_be_a_pattern) {
            return Vec::new();
        }
        for path in &reached {
            let lies_in_another = and_those_above(path).into_iter().skip(1).any(|folder| reached.contains(folder));
            if !lies_in_another {
                patterns.insert(if self.tree.project.has(path) { path.clone() } else { format!("{path}/**") });
            }
        }
        patterns.into_iter().collect()
    }

    /// Returns the folders of the subprojects that one depends on, also through others.
    pub fn folders_needed_by(&self, index: usize) -> Vec<String> {
        let mut visited = BTreeSet::new();
        let mut unvisited = vec![index];
        while let Some(next) = unvisited.pop() {
            if visited.insert(next) {
                unvisited.extend(&self.direct[next].get_or_init(|| self.read_direct(next)).subprojects);
            }
        }
        visited.remove(&index);
        visited.into_iter().map(|other| self.layout.subprojects[other].dir.clone()).collect()
    }

    fn read_direct(&self, index: usize) -> DirectDependencies {
        let own = &self.layout.subprojects[index];
        let settings = settings_text(self.tree, &own.dir);
        let paths = paths_above(self.tree, &own.dir, &settings);

        let mut words: BTreeSet<&str> =
            settings.split(|c: char| !c.is_alphanumeric() && !"-_/.@".contains(c)).collect();
        for name in self.names_of(index) {
            words.remove(name.as_str());
        }

        let mut subprojects = Vec::new();
        for (other_index, other) in self.layout.subprojects.iter().enumerate() {
            let is_named_by_path = !other.dir.is_empty() && paths.iter().any(|path| is_inside(path, &other.dir));
            let is_named_as_a_package =
                other.stack == own.stack && self.names_of(other_index).iter().any(|name| words.contains(name.as_str()));
            if is_named_by_path || is_named_as_a_package {
                subprojects.push(other_index);
            }
        }
        DirectDependencies { subprojects, paths }
    }

    fn names_of(&self, index: usize) -> &[String] {
        self.package_names[index].get_or_init(|| package_names(self.tree, &self.layout.subprojects[index].dir))
    }
}

/// Returns the text of the files in which a subproject names what it depends on.
fn settings_text(tree: &Tree, dir: &str) -> String {
    let mut text = String::new();
    for name in tree.names_in(dir) {
        let is_manifest = stacks::of_manifest(name).is_some() || files::is_setup_input(name);
        let is_settings = name.starts_with("tsconfig") || name.contains(".config.");
        if is_manifest && !files::is_lockfile(name) || is_settings {
            text += &tree.text(dir, name).replace('\\', "/");
            text.push('\n');
        }
    }
    text
}

/// Returns the tracked paths that a text names with `../`.
fn paths_above(tree: &Tree, dir: &str, text: &str) -> Vec<String> {
    let relative = files::paths_in(text).filter(|word| word.starts_with("../"));
    relative.map(|word| paths::join(dir, word)).filter(|path| tree.tracks(path, "")).collect()
}

/// Returns the names of the packages that a folder makes.
fn package_names(tree: &Tree, dir: &str) -> Vec<String> {
    let mut names = Vec::new();
    for (file, pointer) in NAME_POINTERS {
        names.extend(tree.document(dir, file).pointer(pointer).and_then(|name| name.as_str()).map(str::to_owned));
    }
    let go_module = tree.text(dir, "go.mod");
    names.extend(go_module.lines().find_map(|line| line.strip_prefix("module ")).map(|name| name.trim().to_owned()));
    names.retain(|name| !name.is_empty());
    names
}
