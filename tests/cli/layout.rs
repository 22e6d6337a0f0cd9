//! Rules about the source tree itself.

use std::{collections::BTreeMap, path::Path};

use regex::Regex;

use crate::support::files;

/// Each folder may import only from the rows below its own. docs/architecture.md has the same order.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["dashboard", "mcp"],
    &["setup"],
    &["queue"],
    &["import", "pull_request"],
    &["tracker"],
    &["status"],
    &["campaign"],
    &["trial"],
    &["bundle", "gate_audit", "hooks", "knowledge", "notify", "sync", "unattended"],
    &["probe", "review", "verify"],
    &["check", "examples"],
    &["runner", "task_files"],
    &["documents", "instructions", "meta", "remote", "report", "usage"],
    &["config", "forge", "gate", "integrity", "store"],
    &["agent"],
    &["workspace"],
    &["page"],
    &["toolchain"],
    &["sys"],
    &["model::campaign"],
    &["model::evidence"],
    &["model::terms"],
    &["model::base"],
    &["error"],
];

fn sources(directory: &str) -> Vec<(String, String)> {
    let found = files(&Path::new(env!("CARGO_MANIFEST_DIR")).join(directory));
    found.into_iter().map(|(path, bytes)| (path, String::from_utf8(bytes).unwrap())).collect()
}

/// Gives the row of a path such as `model::base::ids`, and the folder that it lies in.
fn layer_of(path: &str) -> Option<(usize, &'static str)> {
    for (row, folders) in LAYERS.iter().enumerate() {
        for folder in *folders {
            if path == *folder || path.starts_with(&format!("{folder}::")) {
                return Some((row, folder));
            }
        }
    }
    None
}

/// Gives each path that follows `crate::` in a file, with groups such as `a::{b, c}` spelt out.
fn paths_from_the_crate_root(source: &str) -> Vec<String> {
    let token = Regex::new(r"\A\s*(\w+|::|[{},])").unwrap();
    let mut paths = Vec::new();
    for mut rest in source.split("crate::").skip(1) {
        let mut open_groups: Vec<String> = Vec::new();
        let mut path = String::new();
        while let Some(found) = token.captures(rest) {
            rest = &rest[found[0].len()..];
            match &found[1] {
                "{" if path.is_empty() || path.ends_with("::") => open_groups.push(path.clone()),
                "{" | "," | "}" if open_groups.is_empty() => break,
                mark @ ("," | "}") => {
                    paths.push(path);
                    if mark == "}" {
                        open_groups.pop();
                    }
                    path = open_groups.last().cloned().unwrap_or_default();
                }
                part => path += part,
            }
        }
        paths.push(path);
    }
    paths.retain(|path| !path.is_empty() && !path.ends_with("::"));
    paths
}

#[test]
fn imports_go_only_downwards() {
    let mut upward_imports = Vec::new();
    for (file, source) in sources("src") {
        if !file.ends_with(".rs") || !file.contains('/') || file == "model/mod.rs" {
            continue;
        }
        let (own_row, own_folder) = layer_of(&file.replace('/', "::")).unwrap_or_else(|| panic!("{file} has no layer"));
        for path in paths_from_the_crate_root(&source) {
            match layer_of(&path) {
                Some((row, folder)) if folder == own_folder || row > own_row => {}
                _ => upward_imports.push(format!("{file} imports {path}")),
            }
        }
    }
    assert!(upward_imports.is_empty(), "{upward_imports:#?}");
}

/// A path through `super` could reach another layer without naming it from the crate's root.
#[test]
fn no_import_leaves_its_folder_through_super() {
    for (file, source) in sources("src") {
        let Some((_, folder)) = layer_of(&file.replace('/', "::")) else { continue };
        let module = file.trim_end_matches(".rs").trim_end_matches("/mod");
        let depth_in_folder = module.split('/').count() - folder.split("::").count();
        let leaving = "super::".repeat(depth_in_folder + 1);
        let without_inline_tests = source.split("mod tests {").next().unwrap();
        assert!(!without_inline_tests.contains(&leaving), "{file} must name other folders from `crate::`");
    }
}

#[test]
fn the_model_does_no_input_or_output() {
    let door = Regex::new(r"\b(fs|env|io|process|thread)::|::now\(").unwrap();
    for (path, text) in sources("src/model") {
        assert!(!door.is_match(&text), "{path}");
    }
}

#[test]
fn no_public_type_name_is_defined_more_than_twice() {
    let definition = Regex::new(r"(?m)^\s*pub(?:\(\w+\))? (?:struct|enum|trait|type) (\w+)").unwrap();
    let mut files_by_name: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (file, source) in sources("src") {
        for found in definition.captures_iter(&source) {
            files_by_name.entry(found[1].to_owned()).or_default().push(file.clone());
        }
    }
    // Each command has these two, in its own file.
    files_by_name.remove("Args").unwrap();
    files_by_name.remove("Action").unwrap();
    files_by_name.retain(|_, files| files.len() > 2);
    assert!(files_by_name.is_empty(), "{files_by_name:#?}");
}

#[test]
fn the_architecture_page_lists_the_folders_in_their_order() {
    let page = include_str!("../../docs/architecture.md");
    let tables = page.split("## The folders").nth(1).unwrap().split("\n## ").next().unwrap();
    let mut row_above_ends_at = 0;
    for row in LAYERS.iter().filter(|row| **row != ["error"]) {
        let mut places = Vec::new();
        for folder in *row {
            let name = format!("`{}/`", folder.replace("::", "/"));
            places.push(tables.find(&name).unwrap_or_else(|| panic!("{name} is not listed")));
        }
        assert!(places.iter().all(|place| *place > row_above_ends_at), "{row:?} is listed too early");
        row_above_ends_at = places.into_iter().max().unwrap();
    }
}

#[test]
fn each_source_file_that_the_architecture_page_names_exists() {
    let source_path = Regex::new(r"`(\w+/[a-z_/]*(?:\.rs|/))`").unwrap();
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    for found in source_path.captures_iter(include_str!("../../docs/architecture.md")) {
        let path = &found[1];
        assert!(root.join("src").join(path).exists() || root.join(path).exists(), "{path}");
    }
}

#[test]
fn every_test_file_is_compiled() {
    for name in sources("tests/cli").iter().filter_map(|(path, _)| path.strip_suffix(".rs")) {
        let listed = name == "main" || name.contains('/') || include_str!("main.rs").contains(&format!("mod {name};"));
        assert!(listed, "{name}.rs is not in main.rs");
    }
}
