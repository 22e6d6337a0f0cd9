//! Finds the subprojects of a tree: each folder with a manifest, apart from vendored code, examples and fixtures.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    stacks::{self, Nesting, StackId},
    tree::{Tree, is_inside},
};
use crate::model::{
    base::{files, paths},
    terms::folder::{self, and_those_above},
};

/// Bounds the manifests that are read. The subprojects nearest to the top come first.
pub const MAX_SUBPROJECTS: usize = 100;

/// What lies in a folder with one of these names is not the project's own product.
#[rustfmt::skip]
const SIDE_FOLDERS: &[&str] = &[
    "vendor", "vendored", "_vendor", "third_party", "third-party", "thirdparty", "3rdparty", "external", "extern",
    "deps", "node_modules", "bower_components", "site-packages", "venv", "subprojects", "pods", "dist",
    "example", "examples", "_example", "_examples", "sample", "samples", "demo", "demos", "playground", "playgrounds",
    "fixture", "fixtures", "__fixtures__", "testdata", "test-data", "test_data", "template", "templates", "stubs",
    "doc", "docs", "documentation", "bench", "benches", "benchmark", "benchmarks", "fuzz", "fuzzing",
];

/// A manifest in one of these serves the project around it. Its tests still count, and CI's steps in it.
#[rustfmt::skip]
const HELPER_FOLDERS: &[&str] = &[
    "scripts", "script", "tools", "hack", "ci", "contrib", "e2e", "cypress", "static", "public", "requirements",
    "android", "ios", "support", "locust", "loadtest", "loadtests",
];

/// One stack in one folder.
pub struct Subproject {
    pub dir: String,
    pub stack: StackId,
    /// The folder in which it is installed. That is its own, unless it is a member of a workspace.
    pub root: String,
    /// Its test files, from its own folder.
    pub test_files: Vec<String>,
    /// It was told from stray files, with no manifest.
    pub is_guessed: bool,
}

impl Subproject {
    pub fn is_member(&self) -> bool {
        self.root != self.dir
    }

    /// Names it in a sentence.
    pub fn description(&self) -> String {
        let stack = self.stack.entry().title;
        if self.dir.is_empty() {
            format!("the {stack} project")
        } else {
            format!("the {stack} project in {}", self.dir)
        }
    }
}

#[derive(Default)]
pub struct Layout {
    pub subprojects: Vec<Subproject>,
    /// Whether there were more subprojects than are read.
    pub is_cut_short: bool,
    indices_by_folder: BTreeMap<String, Vec<usize>>,
}

impl Layout {
    pub fn of(tree: &Tree) -> Self {
        let mut manifests = BTreeSet::new();
        for path in tree.project.files() {
            if let Some(stack) = stacks::of_manifest(path) {
                let dir = paths::directory(path);
                manifests.insert((and_those_above(dir).len(), dir, stack));
            }
        }

        let mut layout = Self::default();
        for (_, dir, stack) in manifests {
            if layout.subprojects.len() == MAX_SUBPROJECTS {
                layout.is_cut_short = true;
                break;
            }
            // A workspace may give a member any name, such as `packages/test-utils`.
            let parent = paths::directory(dir);
            let may_be_a_member = !parent.is_empty() && can_hold_a_subproject(parent, stack);
            if folder::check(dir).is_ok() && (may_be_a_member || can_hold_a_subproject(dir, stack)) {
                layout.add_unless_nested(tree, dir, stack);
            }
        }
        layout
    }

    fn add_unless_nested(&mut self, tree: &Tree, dir: &str, stack: StackId) {
        let mut root = dir.to_owned();
        for outer in self.subprojects.iter().filter(|outer| outer.stack == stack && is_inside(dir, &outer.dir)) {
            match (stack.entry().nesting)(tree, &outer.dir, dir) {
                Nesting::Included => return,
                Nesting::Member => root = outer.root.clone(),
                Nesting::Separate => {}
            }
        }
        if root != dir || can_hold_a_subproject(dir, stack) {
            self.add(Subproject { dir: dir.to_owned(), stack, root, test_files: Vec::new(), is_guessed: false });
        }
    }

    fn add(&mut self, subproject: Subproject) {
        self.indices_by_folder.entry(subproject.dir.clone()).or_default().push(self.subprojects.len());
        self.subprojects.push(subproject);
    }

    /// Also adds the Python project that stray tests point to.
    pub fn assign_test_files(&mut self, tree: &Tree) {
        for path in tree.project.files() {
            let extension = paths::extension(path);
            // This spares most files the exact test below.
            let may_be_a_test = ["test", "Test", "spec"].iter().any(|word| path.contains(word));
            if !may_be_a_test || stacks::of_source_file(path).is_none() || is_side_folder(paths::directory(path)) {
                continue;
            }

            if extension == "py"
                && files::is_test(path)
                && self.owner(paths::directory(path), StackId::Python).is_none()
            {
                let top = String::new();
                let stack = StackId::Python;
                self.add(Subproject { dir: top.clone(), stack, root: top, test_files: Vec::new(), is_guessed: true });
            }
            for stack in stacks::TABLE.iter().filter(|stack| stack.extensions.contains(&extension)) {
                let Some(index) = self.owner(paths::directory(path), stack.id) else { continue };
                let subproject = &mut self.subprojects[index];
                let own_path = path[subproject.dir.len()..].trim_start_matches('/');
                if files::is_test(own_path) {
                    subproject.test_files.push(own_path.to_owned());
                }
            }
        }
    }

    /// Returns the indices of the subprojects whose folder this is.
    pub fn at(&self, dir: &str) -> &[usize] {
        self.indices_by_folder.get(dir).map(Vec::as_slice).unwrap_or_default()
    }

    /// Returns the index of the closest subproject of a stack, at or above a folder.
    pub fn owner(&self, dir: &str, stack: StackId) -> Option<usize> {
        let mut indices = and_those_above(dir).into_iter().flat_map(|folder| self.at(folder)).copied();
        indices.find(|index| self.subprojects[*index].stack == stack)
    }
}

/// Whether the folder is, or lies in, vendored code, an example, a fixture or a hidden folder.
pub fn is_side_folder(dir: &str) -> bool {
    for name in dir.split('/') {
        // Below this, folders are the parts of a package's name, such as `com/example`.
        if matches!(name, "java" | "kotlin" | "scala") && dir.contains("src/") {
            return false;
        }
        if name.starts_with('.') || name.contains("{{") || is_one_of(name, SIDE_FOLDERS) {
            return true;
        }
    }
    false
}

pub fn is_helper_folder(dir: &str) -> bool {
    dir.split('/').any(|name| is_one_of(name, HELPER_FOLDERS) || name.ends_with("-docs") || name.starts_with("docs-"))
}

fn can_hold_a_subproject(dir: &str, stack: StackId) -> bool {
    if is_side_folder(dir) || is_helper_folder(dir) {
        return false;
    }
    // .NET keeps its tests in projects of their own. Anywhere else, a manifest among tests is a fixture.
    stack == StackId::Dotnet || !dir.split('/').any(is_test_folder)
}

fn is_test_folder(name: &str) -> bool {
    let mut words = name.split(['-', '_']);
    name == "spec" || words.any(|word| is_one_of(word, &["test", "tests", "fixtures", "example", "examples"]))
}

fn is_one_of(name: &str, names: &[&str]) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}
