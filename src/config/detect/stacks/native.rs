//! C and C++ projects that CMake or Meson builds. The gate builds them in a folder of its own, whatever CI's is called.

use std::sync::LazyLock;

use regex::Regex;

use super::{CommandWords, Nesting, Stack, StackId};
use crate::{
    config::detect::{
        layout::{Subproject, is_side_folder},
        steps::{
            BUILD, Role, Step, TEST,
            arguments::{self, words},
        },
        tree::Tree,
    },
    model::{
        base::{paths, text::pattern},
        terms::folder::and_those_above,
    },
};

const CMAKE_LISTS: &str = "CMakeLists.txt";
const MESON_BUILD: &str = "meson.build";

/// Bounds the build files that are searched for tests.
const MAX_BUILD_FILES: usize = 40;

static CMAKE_TESTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?im)^\s*(enable_testing\s*\(|include\s*\(\s*CTest\s*\))"));
static CMAKE_TEST_OPTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?im)^\s*(?:cmake_dependent_)?option\s*\(\s*((?:\w+_)?TEST(?:S|ING)?)\s"));
static MESON_TESTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*test\s*\("));

pub const CMAKE: Stack = Stack {
    id: StackId::CMake,
    gate_prefix: |_, _| "cmake",
    title: "CMake",
    language: "C or C++",
    extensions: &["c", "cc", "cpp", "cxx"],
    manifests: &[CMAKE_LISTS],
    nesting: |_, _, _| Nesting::Included,
    tools: &[
        (TEST, &["ctest"]),
        (Role::Plumbing, &["cmake -E", "cmake --install"]),
        (BUILD, &["cmake --build", "ninja"]),
        (Role::Install, &["cmake"]),
    ],
    adapt: adapt_cmake,
    usual_checks: |tree, subproject| usual(tree, subproject, CMAKE_LISTS, &CMAKE_TESTS, ["ctest", "cmake --build ."]),
    build_before: build_with_cmake,
    tests_compile: true,
    ignore: &["/build-for-gates/"],
    ..Stack::EMPTY
};

pub const MESON: Stack = Stack {
    id: StackId::Meson,
    gate_prefix: |_, _| "meson",
    title: "Meson",
    manifests: &[MESON_BUILD],
    tools: &[(TEST, &["meson test"]), (BUILD, &["meson compile"]), (Role::Install, &["meson"])],
    adapt: adapt_meson,
    usual_checks: |tree, subproject| {
        usual(tree, subproject, MESON_BUILD, &MESON_TESTS, ["meson test", "meson compile"])
    },
    build_before: |_, _, installs| vec![[words("meson setup build-for-gates"), switches(installs)].concat()],
    ..CMAKE
};

/// Returns the line that tests, or the one that only builds if no build file declares a test.
fn usual(
    tree: &Tree,
    subproject: &Subproject,
    file: &str,
    test_pattern: &Regex,
    [test, build]: [&str; 2],
) -> Vec<String> {
    vec![if declares_tests(tree, &subproject.dir, file, test_pattern) { test } else { build }.to_owned()]
}

/// Whether a build file of this name, in or below the folder, matches the pattern of a test.
pub(super) fn declares_tests(tree: &Tree, dir: &str, file: &str, test_pattern: &Regex) -> bool {
    let is_build_file = |path: &&str| paths::name(path) == file && !is_side_folder(paths::directory(path));
    let mut build_files: Vec<&str> = tree.project.paths_below(dir).filter(is_build_file).collect();
    build_files.sort_by_key(|path| (path.matches('/').count(), !path.contains("test")));
    build_files.iter().take(MAX_BUILD_FILES).any(|path| test_pattern.is_match(&tree.text("", path)))
}

/// Moves a step from CI's build folder to the top of the project that it builds.
pub(super) fn move_to_project(tree: &Tree, step: &mut Step, file: &str) -> bool {
    let Some(dir) = and_those_above(&step.dir).into_iter().rfind(|dir| tree.has(dir, file)) else { return false };
    step.dir = dir.to_owned();
    step.selection.clear();
    true
}

fn adapt_cmake(tree: &Tree, step: &mut Step) {
    if step.name == "ninja" && step.has_word(&["test", "check"]) {
        step.role = TEST;
    }
    if step.role == Role::Plumbing {
        return;
    }
    if !move_to_project(tree, step, CMAKE_LISTS) {
        step.role = Role::Unknown;
    } else if step.role == TEST {
        step.name = "ctest".to_owned();
        step.words = words("ctest --test-dir build-for-gates --output-on-failure --no-tests=error");
    } else if step.role == BUILD {
        step.name = "cmake --build".to_owned();
        step.words = words("cmake --build build-for-gates --parallel 4");
    }
}

fn adapt_meson(tree: &Tree, step: &mut Step) {
    if !move_to_project(tree, step, MESON_BUILD) {
        step.role = Role::Unknown;
    } else if step.role == TEST {
        step.words = words("meson test -C build-for-gates --print-errorlogs");
    } else if step.role == BUILD {
        step.words = words("meson compile -C build-for-gates");
    }
}

fn build_with_cmake(tree: &Tree, check: &Step, installs: &[&Step]) -> Vec<CommandWords> {
    let mut configure = [words("cmake -S . -B build-for-gates"), switches(installs)].concat();
    if check.role != TEST {
        return vec![configure];
    }
    for option in CMAKE_TEST_OPTION.captures_iter(&tree.text(&check.dir, CMAKE_LISTS)) {
        let name = &option[1];
        let is_the_plain_suite = name.split('_').count() <= 2
            || ["BUILD_TEST", "ENABLE_TEST", "WITH_TEST", "UNIT_TEST"].iter().any(|words| name.contains(words));
        if is_the_plain_suite && !configure.iter().any(|word| word.starts_with(&format!("-D{name}="))) {
            configure.push(format!("-D{name}=ON"));
        }
    }
    vec![configure, words("cmake --build build-for-gates --parallel 4")]
}

/// Returns the `-D` options of CI's first configure command that turn parts of the project on or off.
fn switches(installs: &[&Step]) -> Vec<String> {
    let Some(configure) = installs.first() else { return Vec::new() };
    let mut definitions = arguments::values(&configure.words, &["-D"]);
    definitions.extend(configure.words.iter().filter_map(|word| word.strip_prefix("-D")).map(str::to_owned));

    let mut switches = Vec::new();
    for definition in definitions {
        let Some((name, value)) = definition.split_once('=') else { continue };
        let is_switch =
            ["on", "off", "true", "false", "1", "0", "enabled", "disabled"].contains(&value.to_lowercase().as_str());
        let name = name.to_lowercase();
        let needs_more_tools =
            ["sanitiz", "asan", "valgrind", "cover", "tidy", "werror"].iter().any(|word| name.contains(word));
        if is_switch && !needs_more_tools {
            switches.push(format!("-D{definition}"));
        }
    }
    switches
}
