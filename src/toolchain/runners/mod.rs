//! The table of test runners and linters: how each is started, and which files it reads.
//!
//! To teach the program a runner, add a `Runner` to the file of its language and to `RUNNERS`. The reader of
//! its output goes in `toolchain/output`.

pub mod go;
pub mod jvm;
pub mod node;
pub mod python;
pub mod rust;

use super::{make::Tool, shell};
use crate::model::base::paths::{self, Language};

pub const RUNNERS: &[Runner] = &[
    rust::CARGO,
    rust::NEXTEST,
    python::PYTEST,
    python::PYTEST_PLUGINS,
    python::UNITTEST,
    python::TOX,
    python::NOX,
    python::LINTERS,
    go::GO,
    node::NODE,
    node::JEST,
    node::VITEST,
    node::MOCHA,
    node::AVA,
    node::ESLINT,
    node::TYPESCRIPT,
    jvm::MAVEN,
    jvm::GRADLE,
    jvm::JUNIT,
];

/// The starts of arguments that change how results are shown or how fast they come, or that only tighten.
/// They are those of pytest and of Maven, whose configs can hold arguments.
#[rustfmt::skip]
pub const HARMLESS_ARGUMENTS: &[&str] = &[
    "-v", "-q", "-r", "-s", "-l", "-n", "-B", "-T", "-X", "-W", "--verbose", "--quiet", "--cov", "--tb", "--color",
    "--durations", "--strict", "--junit", "--showlocals", "--capture", "--import-mode", "--doctest", "--dist",
    "--timeout", "--batch-mode", "--no-transfer-progress", "--add-", "--errors", "--show-version",
];

/// All that is known about one test runner or linter.
pub struct Runner {
    /// Its configs apply if a gate reaches one of these programs. The first is its own name.
    pub programs: &'static [&'static str],
    /// A gate whose command has one of these words is taken to run tests, even if it prints no count.
    pub test_commands: &'static [&'static str],
    pub configs: &'static [Config],
    /// The names of further files that steer it, and that are not lists of settings.
    pub other_files: &'static [&'static str],
    /// A regular expression for the start of the line by which it says that the tests did not compile.
    pub not_built: Option<&'static str>,
    /// The arguments that stop it at its first failure, if its output does not show that.
    pub fail_fast_arguments: &'static [&'static str],
    /// A pattern for the JUnit reports that it writes unasked.
    pub junit_reports: Option<&'static str>,
    /// Code by which a program can tell that this runner started it, or can reach into it.
    pub signs: &'static [(Language, &'static str)],
}

impl Runner {
    const EMPTY: Self = Self {
        programs: &[],
        test_commands: &[],
        configs: &[],
        other_files: &[],
        not_built: None,
        fail_fast_arguments: &[],
        junit_reports: None,
        signs: &[],
    };
}

/// Files that hold the same settings of a runner.
pub struct Config {
    /// File names, where `*` is any extension. Each comes with the key that the settings are under.
    pub files: &'static [(&'static str, &'static str)],
    /// The runner reads only the first file that has settings.
    pub first_file_wins: bool,
    /// The files count in any directory, and not just where a gate runs.
    pub applies_in_any_directory: bool,
    /// The settings that decide what runs, as regular expressions for whole keys.
    pub settings: &'static [(&'static str, SettingEffect)],
}

impl Config {
    const EMPTY: Self = Self { files: &[], first_file_wins: false, applies_in_any_directory: false, settings: &[] };
}

/// Says which changes to a setting can keep a test from running or from failing.
#[derive(Clone, Copy, PartialEq)]
pub enum SettingEffect {
    /// Any change can.
    Any,
    /// An item is lost, or the setting appears and replaces the default.
    Selects,
    /// An item is lost.
    Lists,
    /// An item is gained.
    Excludes,
    /// It becomes anything but false.
    On,
    /// It becomes anything but true.
    Off,
    /// A command-line argument changes, other than a harmless one.
    Arguments,
}

/// Whether a file of this name can hold recipes, scripts or settings that decide what a gate runs.
pub fn is_config(path: &str) -> bool {
    let name = paths::name(path);
    if paths::extension(path) == "mk" || [Tool::Make, Tool::Just].iter().any(|tool| tool.file_names().contains(&name)) {
        return true;
    }
    for runner in RUNNERS {
        let mut config_files = runner.configs.iter().flat_map(|config| config.files);
        if runner.other_files.contains(&name) || config_files.any(|(file, _)| is_named(path, file)) {
            return true;
        }
    }
    false
}

fn is_named(path: &str, file: &str) -> bool {
    match file.strip_suffix('*') {
        Some(stem) => paths::name(path).starts_with(stem),
        None => path == file || path.ends_with(&format!("/{file}")),
    }
}

/// Whether a command line names a program that runs tests.
pub fn names_a_test_runner(line: &str) -> bool {
    let words = shell::mentioned_words(line);
    let mut test_commands = RUNNERS.iter().flat_map(|runner| runner.test_commands);
    test_commands.any(|command| words.iter().any(|word| word == command))
}

/// Whether a command line tells a test runner to stop at its first failure, where the output would not show it.
pub fn asks_to_fail_fast(line: &str) -> bool {
    let words = shell::mentioned_words(line);
    for runner in RUNNERS {
        let is_named = words.iter().any(|word| runner.test_commands.contains(&word.as_str()));
        if is_named && words.iter().any(|word| runner.fail_fast_arguments.contains(&word.as_str())) {
            return true;
        }
    }
    false
}

/// Returns the pattern for the JUnit reports that a command line leaves, if its runner writes any unasked.
pub fn usual_junit_reports(line: &str) -> Option<&'static str> {
    for runner in RUNNERS {
        if runner.junit_reports.is_some() && runner.programs.iter().any(|program| line.contains(program)) {
            return runner.junit_reports;
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::{asks_to_fail_fast, is_config};

    #[test]
    fn an_argument_asks_to_fail_fast_only_beside_its_runner() {
        for line in
            ["python3 -m unittest -f", "go test -failfast ./...", "npm test -- --bail", "./gradlew test --fail-fast"]
        {
            assert!(asks_to_fail_fast(line), "{line}");
        }
        for line in ["python3 -m unittest -b", "mvn -f sub/pom.xml test"] {
            assert!(!asks_to_fail_fast(line), "{line}");
        }
    }

    #[test]
    fn files_that_can_define_a_gate_are_known_by_name() {
        for path in ["Makefile", "build/vars.mk", "web/jest.config.ts", ".cargo/config.toml", "tests/conftest.py"] {
            assert!(is_config(path), "{path}");
        }
        for path in ["README.md", "src/config.toml", "my-package.json"] {
            assert!(!is_config(path), "{path}");
        }
    }
}
