//! Rules about the source tree itself.

use std::path::Path;

use crate::support::files;

/// Each layer may import only from those after it.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["dashboard", "mcp"],
    &["view"],
    &["engine"],
    &["report", "verify"],
    &["remote"],
    &["agent", "bundle", "config", "docstore", "gate", "hooks", "import", "integrity", "store"],
    &["workspace"],
    &["sys"],
    &["model"],
    &["error"],
];

fn sources(directory: &str) -> Vec<(String, String)> {
    let found = files(&Path::new(env!("CARGO_MANIFEST_DIR")).join(directory));
    found.into_iter().map(|(path, bytes)| (path, String::from_utf8(bytes).unwrap())).collect()
}

#[test]
fn imports_go_only_downwards() {
    let depth = |module: &str| LAYERS.iter().position(|layer| layer.contains(&module));
    let import = regex::Regex::new(r"(?s)use crate::\{(.*?)\};|crate::(\w+)").unwrap();
    let nested = regex::Regex::new(r"::(\w+|\{[^{}]*\})").unwrap();
    for (path, text) in sources("src") {
        let Some((own, _)) = path.split_once('/') else { continue };
        for found in import.captures_iter(&text) {
            let mut list = found.iter().skip(1).flatten().next().unwrap().as_str().to_owned();
            while nested.is_match(&list) {
                list = nested.replace_all(&list, "").into_owned();
            }
            for used in list.split(',').map(str::trim).filter(|used| !used.is_empty() && *used != own) {
                assert!(depth(own).is_some() && depth(used) > depth(own), "{path} imports {used}");
            }
        }
    }
}

#[test]
fn the_model_does_no_input_or_output() {
    let door = regex::Regex::new(r"\b(fs|env|io|process|thread)::|::now\(").unwrap();
    for (path, text) in sources("src/model") {
        assert!(!door.is_match(&text), "{path}");
    }
}

#[test]
fn every_test_file_is_compiled() {
    for name in sources("tests/cli").iter().filter_map(|(path, _)| path.strip_suffix(".rs")) {
        let listed = name == "main" || name.contains('/') || include_str!("main.rs").contains(&format!("mod {name};"));
        assert!(listed, "{name}.rs is not in main.rs");
    }
}
