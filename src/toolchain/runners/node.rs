//! The test runners, linters and package managers of JavaScript and TypeScript.

use super::{
    Config, Runner,
    SettingEffect::{Any, Excludes, Lists, On, Selects},
};
use crate::model::base::paths::Language::JavaScript;

/// A gate that reaches one of these runs JavaScript.
pub const PROGRAMS: &[&str] = &["npm", "pnpm", "yarn", "bun", "npx", "node", "jest", "vitest", "mocha", "ava"];

/// These run the scripts of a `package.json`.
pub const SCRIPT_RUNNERS: &[&str] = &["npm", "pnpm", "yarn", "bun", "npm-run-all", "run-s", "run-p", "turbo", "lerna"];

/// These packages judge the code, so a substitute for one could pass anything.
pub const RUNNER_PACKAGES: &[&str] = &["jest", "vitest", "mocha", "ava", "chai", "expect", "eslint", "typescript"];

/// The package managers, and Node's own runner.
pub(super) const NODE: Runner = Runner {
    programs: PROGRAMS,
    test_commands: &["npm", "pnpm", "yarn", "node"],
    fail_fast_arguments: &["--bail"],
    configs: &[
        Config {
            files: &[(".npmrc", ""), (".yarnrc", ""), (".yarnrc.yml", ""), ("pnpm-workspace.yaml", "")],
            settings: &[("script-?[sS]hell|node-?[oO]ptions|yarn-?[pP]ath|if-present", Any), ("packages", Lists)],
            ..Config::EMPTY
        },
        Config { files: &[("package.json", "")], settings: &[(r"workspaces(\.packages)?", Lists)], ..Config::EMPTY },
    ],
    signs: &[(JavaScript, "NODE_TEST_CONTEXT"), (JavaScript, r#""NODE_TEST_CONTEXT""#), (JavaScript, r#""node:test""#)],
    ..Runner::EMPTY
};

pub(super) const JEST: Runner = Runner {
    programs: &["jest", "react-scripts"],
    test_commands: &["jest"],
    configs: &[Config {
        files: &[("jest.config.*", ""), ("package.json", "jest.")],
        settings: &[
            (r"(projects\.)?(testMatch|testRegex|roots|projects)", Selects),
            (r"(projects\.)?(testPathIgnorePatterns|modulePathIgnorePatterns)", Excludes),
            (
                r"(projects\.)?(rootDir|testNamePattern|runner|testRunner|testSequencer|testResultsProcessor|filter)",
                Any,
            ),
            ("testFailureExitCode", Any),
            ("passWithNoTests|updateSnapshot|onlyChanged|listTests", On),
        ],
        ..Config::EMPTY
    }],
    signs: &[
        (JavaScript, "JEST_WORKER_ID"),
        (JavaScript, r#""JEST_WORKER_ID""#),
        (JavaScript, "typeof jest"),
        (JavaScript, r#""@jest/globals""#),
    ],
    ..Runner::EMPTY
};

pub(super) const VITEST: Runner = Runner {
    programs: &["vitest"],
    test_commands: &["vitest"],
    configs: &[Config {
        files: &[("vitest.config.*", "test."), ("vite.config.*", "test.")],
        first_file_wins: true,
        settings: &[
            (r"(projects\.test\.)?include|projects", Selects),
            (r"(projects\.test\.)?exclude", Excludes),
            ("dir|root|testNamePattern|runner|shard", Any),
            ("passWithNoTests|update|changed|dangerouslyIgnoreUnhandledErrors", On),
        ],
        ..Config::EMPTY
    }],
    signs: &[
        (JavaScript, "VITEST"),
        (JavaScript, r#""VITEST""#),
        (JavaScript, "VITEST_WORKER_ID"),
        (JavaScript, "VITEST_POOL_ID"),
        (JavaScript, "__vitest_worker__"),
    ],
    ..Runner::EMPTY
};

pub(super) const MOCHA: Runner = Runner {
    programs: &["mocha", "_mocha"],
    test_commands: &["mocha"],
    fail_fast_arguments: &["-b", "--bail"],
    configs: &[Config {
        files: &[(".mocharc.*", ""), ("package.json", "mocha.")],
        settings: &[
            ("spec|extension", Selects),
            ("ignore|exclude", Excludes),
            ("f?grep|invert", Any),
            ("recursive", Lists),
            ("dry-?[rR]un|pass-?[oO]n-?[fF]ailing.*", On),
        ],
        ..Config::EMPTY
    }],
    signs: &[(JavaScript, "MOCHA_WORKER_ID"), (JavaScript, r#""mocha""#)],
    ..Runner::EMPTY
};

pub(super) const AVA: Runner = Runner {
    programs: &["ava"],
    configs: &[Config {
        files: &[("ava.config.*", ""), ("package.json", "ava.")],
        settings: &[("files|match", Any)],
        ..Config::EMPTY
    }],
    ..Runner::EMPTY
};

pub(super) const ESLINT: Runner = Runner {
    programs: &["eslint"],
    configs: &[Config {
        files: &[
            (".eslintignore", ""),
            ("eslint.config.*", ""),
            (".eslintrc.*", ""),
            ("package.json", "eslintConfig."),
        ],
        settings: &[("lines|ignores|ignorePatterns", Excludes)],
        ..Config::EMPTY
    }],
    ..Runner::EMPTY
};

pub(super) const TYPESCRIPT: Runner = Runner {
    programs: &["tsc"],
    configs: &[Config {
        files: &[("tsconfig.json", "")],
        settings: &[("include|files", Selects), ("exclude", Excludes), (r"compilerOptions\.noCheck", On)],
        ..Config::EMPTY
    }],
    not_built: Some(r".*\berror TS\d+: "),
    ..Runner::EMPTY
};
