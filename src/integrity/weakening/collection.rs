//! Whether a runner finds a file at all: by its name, its directory, or in Rust a `mod` declaration.

use super::earlier;
use crate::integrity::{
    change::{Content, TreeChange},
    hit::{Hit, HitKind},
    paths::{self, Language},
    suite::{Marks, SourceFile, Suite},
    syntax::lex,
};

const BY_NAME: &str = "a file name that the runner does not collect";
const BY_DIRECTORY: &str = "a directory that the runner passes over";
const UNDECLARED: &str = "a file that no `mod` declares";

pub fn is_about_place(mark: &str) -> bool {
    [BY_NAME, BY_DIRECTORY, UNDECLARED].contains(&mark)
}

/// What a file's place does to its tests. Only a file that comes or goes can differ in that.
pub fn marks(path: &str, language: Language, change: &TreeChange, read: &dyn Fn(&str) -> Content) -> Marks {
    let stem = paths::stem(path);
    let is_named = match language {
        Language::Rust => return declaration_marks(path, change, read),
        Language::JavaScript => paths::has_test_name(path) || path.contains("__tests__/"),
        Language::Java => paths::has_test_name(path) || stem.starts_with("Test") || stem.ends_with("TestCase"),
        Language::Python | Language::Go => paths::has_test_name(path),
    };
    let is_passed_over = |part: &str| match language {
        _ if part.starts_with('.') || part == "node_modules" => true,
        Language::Go => part.starts_with('_') || matches!(part, "testdata" | "vendor"),
        Language::Python => matches!(part, "build" | "dist" | "venv"),
        Language::Java => part == "resources",
        _ => false,
    };
    let reasons = [(!is_named, BY_NAME), (paths::directories(path).any(is_passed_over), BY_DIRECTORY)];
    reasons.into_iter().filter(|(applies, _)| *applies).map(|(_, reason)| reason.to_owned()).collect()
}

fn declaration_marks(path: &str, change: &TreeChange, read: &dyn Fn(&str) -> Content) -> Marks {
    let module = path.strip_suffix("/mod.rs").or_else(|| path.strip_suffix(".rs")).unwrap_or(path);
    let (name, directory) = (paths::name(module), paths::directory(module));
    let is_target = matches!(paths::name(directory), "tests" | "bin" | "examples" | "benches")
        && !directory.ends_with("src/tests")
        && !path.ends_with("/mod.rs");
    if is_target || matches!(name, "lib" | "main") {
        return Marks::new();
    }
    let mut parents = ["mod.rs", "lib.rs", "main.rs"].map(|file| paths::join(directory, file)).to_vec();
    parents.push(format!("{directory}.rs"));
    let stays = change.edit(path).is_some_and(|edit| edit.old.is_some() && edit.new.is_some());
    if !stays {
        let siblings =
            change.edits().iter().map(|edit| &edit.path).filter(|other| paths::directory(other) == directory);
        parents.extend(siblings.filter(|other| other.ends_with(".rs")).take(100).cloned());
    }
    for parent in parents {
        let content = read(&parent);
        let text = content.text();
        if text.contains("automod") || text.contains(&format!("{}\"", paths::name(path))) {
            return Marks::new();
        }
        if text.contains(&format!("mod {name};")) {
            let tokens = lex(text, Language::Rust);
            let modules = Suite::read(&parent, text, &tokens, Language::Rust).modules;
            if let Some(module) = modules.into_iter().find(|module| module.name == name) {
                return module.marks;
            }
        }
    }
    [UNDECLARED.to_owned()].into()
}

/// A `mod` that goes, or gains a condition, takes the tests of an unchanged file with it.
pub fn unhooked_modules(change: &TreeChange, old: &[SourceFile], new: &[SourceFile]) -> Vec<Hit> {
    let mut hits = Vec::new();
    for (before, after) in new.iter().filter_map(|source| Some((earlier(old, source)?, source))) {
        for module in &before.suite.modules {
            let same_name = || after.suite.modules.iter().filter(|other| other.name == module.name);
            if same_name().any(|other| other.marks.is_subset(&module.marks)) {
                continue;
            }
            let directories = [paths::directory(before.path), before.path.trim_end_matches(".rs")];
            let files = directories.map(|d| [".rs", "/mod.rs"].map(|end| paths::join(d, &(module.name.clone() + end))));
            let holds_tests = |file: &&String| {
                let content = change.before(file);
                change.edit(file).is_none()
                    && (content.text().contains("test]") || module.name == "tests" && content != Content::Absent)
            };
            let Some(file) = files.as_flattened().iter().find(holds_tests) else { continue };
            hits.push(
                match same_name().find_map(|other| Some((other.line, other.marks.difference(&module.marks).next()?))) {
                    Some((line, mark)) => {
                        let message = format!("The tests in {file} may no longer run, because of {mark}.");
                        Hit::new(HitKind::TestSkipped, after.path, line, message)
                    }
                    None => {
                        let message = format!("Without `mod {};`, the tests in {file} are not compiled.", module.name);
                        Hit::new(HitKind::TestHidden, before.path, module.line, message)
                    }
                },
            );
        }
    }
    hits
}
