//! Finds the projects and languages that have source, and no gate to test it.

use std::collections::BTreeMap;

use super::MAX_NAMES_IN_A_SENTENCE;
use crate::{
    config::detect::{
        candidates::CheckCandidate,
        layout::{Layout, is_helper_folder, is_side_folder},
        stacks::{self, StackId},
        steps::{Reader, Step, TEST},
        tree::is_inside,
    },
    model::base::{
        files, paths,
        text::{count, some_of},
    },
};

/// Fewer files than this are taken for settings or helper scripts, unless they are most of the source.
const MIN_SOURCE_FILES: usize = 5;

/// Languages that no stack builds, by their extensions.
#[rustfmt::skip]
const OTHER_LANGUAGES: &[(&str, &str)] = &[
    ("ex", "Elixir"), ("erl", "Erlang"), ("swift", "Swift"), ("dart", "Dart"), ("scala", "Scala"), ("hs", "Haskell"),
    ("zig", "Zig"), ("ml", "OCaml"), ("clj", "Clojure"), ("lua", "Lua"), ("pm", "Perl"), ("jl", "Julia"), ("R", "R"),
];

pub fn doubts(reader: &Reader, tests: &[&CheckCandidate]) -> Vec<String> {
    let layout = reader.layout;
    let source = SourceFiles::count(reader);
    let test_steps: Vec<&Step> =
        tests.iter().flat_map(|test| test.step.checks()).filter(|step| step.role == TEST).collect();

    let mut without_tests = Vec::new();
    let mut without_gate = Vec::new();
    for (index, subproject) in layout.subprojects.iter().enumerate() {
        if subproject.is_guessed || !source.is_real(source.by_subproject.get(&index).copied().unwrap_or_default()) {
            continue;
        }
        let is_tested = test_steps.iter().any(|step| tests_subproject(layout, step, index));
        // These pass with no test at all, and keep their tests in files of their own.
        let passes_when_empty = matches!(subproject.stack, StackId::Go | StackId::Maven | StackId::Gradle);
        let twins = layout.at(&subproject.dir).iter().map(|twin| &layout.subprojects[*twin]);
        let has_test_files = twins
            .filter(|twin| twin.stack.entry().language == subproject.stack.entry().language)
            .any(|twin| !twin.test_files.is_empty());
        if !has_test_files && (!is_tested || passes_when_empty) {
            without_tests.push(subproject.description());
        } else if !is_tested {
            without_gate.push(subproject.description());
        }
    }

    let mut doubts = Vec::new();
    if !without_tests.is_empty() {
        doubts.push(format!("No tests were found for {}.", some_of(&without_tests, MAX_NAMES_IN_A_SENTENCE)));
    }
    if !without_gate.is_empty() {
        doubts.push(format!("No gate runs the tests of {}.", some_of(&without_gate, MAX_NAMES_IN_A_SENTENCE)));
    }
    if test_steps.iter().all(|step| step.stack.is_some()) {
        for (language, files) in &source.unowned_by_language {
            if source.is_real(*files) && files * 5 >= source.total {
                doubts.push(format!("No gate tests the {} of {language}.", count(*files, "file")));
            }
        }
    }
    doubts
}

/// Whether a test runs in the subproject, over its whole workspace, or by a script that may test anything there.
fn tests_subproject(layout: &Layout, test: &Step, index: usize) -> bool {
    let subproject = &layout.subprojects[index];
    let Some(stack) = test.stack else { return test.dir == subproject.dir };
    let Some(owner) = layout.owner(&test.dir, stack).map(|owner| &layout.subprojects[owner]) else { return false };
    let is_same_language = stack.entry().language == subproject.stack.entry().language;
    // The top of a workspace has little but settings of its own.
    let is_for_a_member = owner.is_member() && owner.root == subproject.dir;
    is_same_language && (owner.dir == subproject.dir || owner.dir == subproject.root || is_for_a_member)
        || subproject.stack.is_native() && is_inside(&subproject.dir, &owner.dir) && stack == StackId::Python
}

/// The numbers of source files that are the project's own, and no tests.
#[derive(Default)]
struct SourceFiles {
    total: usize,
    by_subproject: BTreeMap<usize, usize>,
    unowned_by_language: BTreeMap<&'static str, usize>,
}

impl SourceFiles {
    fn count(reader: &Reader) -> Self {
        let mut source = Self::default();
        for path in reader.tree.project.files() {
            let extension = paths::extension(path);
            let stack_language = stacks::of_source_file(path).map(|stack| stack.entry().language);
            let other_language = OTHER_LANGUAGES.iter().find(|(known, _)| *known == extension).map(|(_, name)| *name);
            let Some(language) = stack_language.or(other_language) else { continue };
            let dir = paths::directory(path);
            let is_an_asset = paths::directories(path).any(|name| name == "assets") || is_helper_folder(dir);
            if is_side_folder(dir) || is_an_asset || path.contains(".config.") || files::is_test(path) {
                continue;
            }

            source.total += 1;
            let of_its_language = stacks::TABLE.iter().filter(|stack| stack.language == language);
            match of_its_language.filter_map(|stack| reader.layout.owner(dir, stack.id)).max() {
                Some(owner) if !reader.layout.subprojects[owner].is_guessed => {
                    *source.by_subproject.entry(owner).or_default() += 1;
                }
                _ => *source.unowned_by_language.entry(language).or_default() += 1,
            }
        }
        source
    }

    fn is_real(&self, files: usize) -> bool {
        files >= MIN_SOURCE_FILES || files > 0 && files * 5 >= self.total
    }
}
