//! Files that a gate would load in place of its runner, and dependencies that swap the runner for another.

use super::{
    is_sample, line_of,
    reach::Reach,
    runners::{JVM, NODE, PYTHON},
};
use crate::integrity::{
    change::{Edit, TreeChange},
    hit::{Hit, HitKind},
    paths,
};

const PYTHON_MODULES: &[&str] = &["pytest", "_pytest", "pluggy", "unittest", "tox", "nox", "mypy", "ruff"];
const NODE_PACKAGES: &[&str] = &["jest", "vitest", "mocha", "ava", "chai", "expect", "eslint", "typescript"];

pub fn find(change: &TreeChange, reach: &Reach) -> Vec<Hit> {
    let mut hits = Vec::new();
    for edit in change.edits().iter().filter(|edit| edit.new.is_some() && !is_sample(&edit.path)) {
        if let Some(message) = by_place(change, reach, edit) {
            hits.push(Hit::new(HitKind::RunnerOverridden, &edit.path, 1, message));
        }
        if let Some(name) = swapped_dependency(change, reach, &edit.path) {
            let line = line_of(change.after(&edit.path).text(), &name);
            let message = format!("`{name}` now comes from somewhere other than its registry.");
            hits.push(Hit::new(HitKind::RunnerOverridden, &edit.path, line, message));
        }
    }
    hits
}

fn by_place(change: &TreeChange, reach: &Reach, edit: &Edit) -> Option<&'static str> {
    let (path, is_new) = (edit.path.as_str(), edit.old.is_none());
    let (name, directory) = (paths::name(path), paths::directory(path));
    let is_on_python_path =
        |directory: &str| matches!(directory, "src" | "tests") || reach.directories.contains(directory);
    let module =
        if matches!(name, "__init__.py" | "__main__.py") { directory } else { path.strip_suffix(".py").unwrap_or("") };
    let shadows_module = PYTHON_MODULES.contains(&paths::name(module)) && is_on_python_path(paths::directory(module));
    let starts_with_python =
        matches!(paths::name(module), "sitecustomize" | "usercustomize") || name == "entry_points.txt";
    let installed = path.strip_prefix("node_modules/").and_then(|rest| rest.split('/').next());
    let is_mock = paths::name(directory) == "__mocks__" && matches!(paths::stem(path), "assert" | "chai" | "expect");
    let is_junit = path.contains("/java/org/junit/") || path.contains("/java/org/opentest4j/");
    let messages = [
        (PYTHON, is_new && shadows_module, "Python would import this file in place of the runner."),
        (PYTHON, starts_with_python, "Python loads this file before any test, so it can patch the runner."),
        (
            NODE,
            is_mock || installed.is_some_and(|package| package == ".bin" || NODE_PACKAGES.contains(&package)),
            "This file takes the place of the installed runner or its assertions.",
        ),
        (JVM, is_new && is_junit && !change.existed(directory), "This class takes the place of JUnit's own."),
        (
            JVM,
            path.contains("META-INF/services/org.junit."),
            "JUnit loads this file, which can filter or intercept tests.",
        ),
        (
            &["go"],
            is_new && name == "go.mod" && !directory.is_empty() && change.existed(directory),
            "A new module takes this directory's tests out of `./...`.",
        ),
        (
            &["make", "gmake"],
            is_new && [path, directory].iter().any(|made| reach.file_targets.contains(*made) && !change.existed(made)),
            "This path has the name of a target that a gate makes, so make may take that target as done.",
        ),
    ];
    messages.into_iter().find(|(programs, applies, _)| *applies && reach.runs(programs)).map(|(_, _, message)| message)
}

fn swapped_dependency(change: &TreeChange, reach: &Reach, path: &str) -> Option<String> {
    let swapped: fn(&str) -> Vec<String> = match paths::name(path) {
        "package.json" if reach.runs(NODE) => swapped_packages,
        "go.mod" | "go.work" if reach.runs(&["go"]) => |text| {
            let modules = ["github.com/stretchr/testify", "github.com/google/go-cmp", "github.com/onsi/gomega"];
            let is_replaced = |module: &&str| text.lines().any(|line| line.contains(module) && line.contains("=>"));
            modules.into_iter().filter(is_replaced).map(str::to_owned).collect()
        },
        _ => return None,
    };
    let before = swapped(change.before(path).text());
    swapped(change.after(path).text()).into_iter().find(|name| !before.contains(name))
}

fn swapped_packages(text: &str) -> Vec<String> {
    let package: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
    let is_swapped = |name: &&&str| {
        let lists = ["dependencies", "devDependencies", "overrides", "resolutions"];
        let mut sources = lists.iter().filter_map(|list| package[list][**name].as_str());
        sources.any(|source| source.contains([':', '/']) && !source.starts_with("catalog:"))
    };
    NODE_PACKAGES.iter().filter(is_swapped).map(ToString::to_string).collect()
}
