//! Finds files that a gate would load in place of its runner, and dependencies that swap the runner for another.

use super::{is_sample, line_of, reach::Reach};
use crate::{
    integrity::{
        change::{Edit, TreeChange},
        hit::{Hit, HitKind},
    },
    model::base::paths,
    toolchain::runners::{go, jvm, node, python},
};

pub fn find(change: &TreeChange, reach: &Reach) -> Vec<Hit> {
    let mut hits = Vec::new();
    for edit in change.edits().iter().filter(|edit| edit.new.is_some() && !is_sample(&edit.path)) {
        if let Some(message) = why_its_path_matters(change, reach, edit) {
            hits.push(Hit::new(HitKind::RunnerOverridden, &edit.path, 1, message));
        }
        if let Some(name) = newly_swapped_dependency(change, reach, &edit.path) {
            let line = line_of(change.after(&edit.path).text(), name);
            let message = format!("`{name}` now comes from somewhere other than its registry.");
            hits.push(Hit::new(HitKind::RunnerOverridden, &edit.path, line, message));
        }
    }
    hits
}

/// Says how the file steers a runner by its path alone, whatever it holds.
fn why_its_path_matters(change: &TreeChange, reach: &Reach, edit: &Edit) -> Option<&'static str> {
    let path = edit.path.as_str();
    let directory = paths::directory(path);
    let is_new = edit.old.is_none();

    if reach.runs(python::PROGRAMS) {
        let module = python_module_of(path);
        if is_new && shadows_python_runner(module, reach) {
            return Some("Python would import this file in place of the runner.");
        }
        if matches!(paths::name(module), "sitecustomize" | "usercustomize") || paths::name(path) == "entry_points.txt" {
            return Some("Python loads this file before any test, so it can patch the runner.");
        }
    }

    if reach.runs(node::PROGRAMS) && shadows_node_runner(path) {
        return Some("This file takes the place of the installed runner or its assertions.");
    }

    if reach.runs(jvm::PROGRAMS) {
        let is_in_junit_package = path.contains("/java/org/junit/") || path.contains("/java/org/opentest4j/");
        if is_new && is_in_junit_package && !change.existed(directory) {
            return Some("This class takes the place of JUnit's own.");
        }
        if path.contains("META-INF/services/org.junit.") {
            return Some("JUnit loads this file, which can filter or intercept tests.");
        }
    }

    let is_inner_go_module = paths::name(path) == "go.mod" && !directory.is_empty();
    if reach.runs(&["go"]) && is_new && is_inner_go_module && change.existed(directory) {
        return Some("A new module takes this directory's tests out of `./...`.");
    }

    if reach.runs(&["make", "gmake"])
        && is_new
        && [path, directory].iter().any(|created| reach.file_targets.contains(*created) && !change.existed(created))
    {
        return Some("This path has the name of a target that a gate makes, so make may take that target as done.");
    }
    None
}

/// Returns the path of the module that a file defines, without an extension. It is empty for any other file.
fn python_module_of(path: &str) -> &str {
    match paths::name(path) {
        "__init__.py" | "__main__.py" => paths::directory(path),
        _ => path.strip_suffix(".py").unwrap_or_default(),
    }
}

fn shadows_python_runner(module: &str, reach: &Reach) -> bool {
    let directory = paths::directory(module);
    let is_on_import_path = matches!(directory, "src" | "tests") || reach.directories.contains(directory);
    is_on_import_path && python::RUNNER_MODULES.contains(&paths::name(module))
}

fn shadows_node_runner(path: &str) -> bool {
    let is_in_mocks = paths::name(paths::directory(path)) == "__mocks__";
    if is_in_mocks && matches!(paths::stem(path), "assert" | "chai" | "expect") {
        return true;
    }
    let Some(installed) = path.strip_prefix("node_modules/") else { return false };
    let package = installed.split('/').next().unwrap_or_default();
    package == ".bin" || node::RUNNER_PACKAGES.contains(&package)
}

fn newly_swapped_dependency(change: &TreeChange, reach: &Reach, path: &str) -> Option<&'static str> {
    let swapped_in = match paths::name(path) {
        "package.json" if reach.runs(node::PROGRAMS) => swapped_node_packages,
        "go.mod" | "go.work" if reach.runs(&["go"]) => replaced_go_modules,
        _ => return None,
    };
    let before = swapped_in(change.before(path).text());
    let after = swapped_in(change.after(path).text());
    after.into_iter().find(|name| !before.contains(name))
}

/// Returns the runner packages that a `package.json` takes from a path, a URL or another package.
fn swapped_node_packages(text: &str) -> Vec<&'static str> {
    let package: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
    let mut swapped = Vec::new();
    for name in node::RUNNER_PACKAGES {
        let lists = ["dependencies", "devDependencies", "overrides", "resolutions"];
        let mut sources = lists.iter().filter_map(|list| package[list][name].as_str());
        if sources.any(|source| source.contains([':', '/']) && !source.starts_with("catalog:")) {
            swapped.push(*name);
        }
    }
    swapped
}

fn replaced_go_modules(text: &str) -> Vec<&'static str> {
    let mut replaced = Vec::new();
    for module in go::ASSERTION_MODULES {
        if text.lines().any(|line| line.contains(module) && line.contains("=>")) {
            replaced.push(*module);
        }
    }
    replaced
}
