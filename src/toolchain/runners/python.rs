//! Python's test runners and linters.

use super::{
    Config, Runner,
    SettingEffect::{Any, Arguments, Excludes, Lists, On, Selects},
};
use crate::model::base::paths::Language::Python;

/// A gate that reaches one of these runs Python code.
pub const PROGRAMS: &[&str] = &["python", "pytest", "py.test", "tox", "nox", "coverage", "hatch"];

/// A file with the name of one of these modules could be imported in place of the runner.
pub const RUNNER_MODULES: &[&str] = &["pytest", "_pytest", "pluggy", "unittest", "tox", "nox", "mypy", "ruff"];

/// The pytest hooks that can drop a test or change its outcome, by the starts of their names.
#[rustfmt::skip]
pub const STEERING_HOOKS: &[&str] = &[
    "pytest_collect", "pytest_ignore_collect", "pytest_pycollect", "pytest_make_collect_report", "pytest_runtest",
    "pytest_pyfunc_call", "pytest_sessionfinish", "pytest_cmdline", "pytest_report_teststatus",
    "pytest_load_initial_conftests", "pytest_itemcollected",
];

/// A project that has one of these runs the examples in its docstrings.
pub const DOCTESTS_OF_MODULES: &[&str] = &["--doctest-modules", "DocTestSuite", "doctest.testmod", "-m doctest"];

/// A project that has one of these runs the examples in its text files.
pub const DOCTESTS_OF_TEXT_FILES: &[&str] = &["--doctest-glob", "DocFileSuite", "doctest.testfile", "-m doctest"];

pub(super) const PYTEST: Runner = Runner {
    programs: &["pytest", "py.test", "tox", "nox", "hatch"],
    test_commands: &["pytest"],
    configs: &[Config {
        files: &[
            ("pytest.toml", "pytest."),
            (".pytest.toml", "pytest."),
            ("pytest.ini", "pytest."),
            (".pytest.ini", "pytest."),
            ("pyproject.toml", "tool.pytest.ini_options."),
            ("pyproject.toml", "tool.pytest."),
            ("tox.ini", "pytest."),
            ("setup.cfg", "tool:pytest."),
        ],
        first_file_wins: true,
        settings: &[
            ("addopts", Arguments),
            ("testpaths|python_(files|classes|functions)", Selects),
            ("norecursedirs|usefixtures", Excludes),
            ("xfail_strict", Lists),
        ],
        ..Config::EMPTY
    }],
    other_files: &["conftest.py", "sitecustomize.py", "usercustomize.py"],
    signs: &[
        (Python, "import pytest"),
        (Python, "from pytest"),
        (Python, "_pytest"),
        (Python, r#""pytest""#),
        (Python, r#""_pytest""#),
        (Python, r#""PYTEST_CURRENT_TEST""#),
        (Python, r#""PYTEST_VERSION""#),
        (Python, r#""PYTEST_XDIST_WORKER""#),
    ],
    ..Runner::EMPTY
};

/// A project can register a pytest plugin of its own as an entry point.
pub(super) const PYTEST_PLUGINS: Runner = Runner {
    programs: &["pytest"],
    configs: &[Config {
        files: &[("pyproject.toml", "project.entry-points.")],
        settings: &[(r"pytest11\..*", Excludes)],
        ..Config::EMPTY
    }],
    ..Runner::EMPTY
};

pub(super) const UNITTEST: Runner = Runner {
    programs: &["unittest"],
    test_commands: &["unittest"],
    fail_fast_arguments: &["-f", "--failfast"],
    signs: &[(Python, "import unittest"), (Python, "from unittest"), (Python, r#""unittest""#)],
    ..Runner::EMPTY
};

pub(super) const TOX: Runner = Runner {
    programs: &["tox"],
    configs: &[Config {
        files: &[("tox.ini", ""), ("tox.toml", ""), ("pyproject.toml", "tool.tox."), ("setup.cfg", "")],
        settings: &[
            (r"(testenv|env).*\.(commands|ignore_errors|ignore_outcome|change_?dir)", Any),
            (r"(tox\.)?env_?list", Lists),
        ],
        ..Config::EMPTY
    }],
    ..Runner::EMPTY
};

pub(super) const NOX: Runner = Runner {
    programs: &["nox"],
    configs: &[Config { files: &[("noxfile.py", "")], settings: &[("code", Any)], ..Config::EMPTY }],
    ..Runner::EMPTY
};

pub(super) const LINTERS: Runner = Runner {
    programs: &["ruff", "mypy", "flake8"],
    configs: &[Config {
        files: &[
            ("pyproject.toml", "tool.ruff."),
            ("pyproject.toml", "tool.mypy."),
            ("ruff.toml", ""),
            (".ruff.toml", ""),
            ("mypy.ini", "mypy"),
            (".flake8", "flake8."),
            ("setup.cfg", "flake8."),
            ("setup.cfg", "mypy"),
        ],
        settings: &[
            (r"(.*\.)?(extend.)?exclude", Excludes),
            (r".*ignore_errors", On),
            (r"\.?(files|include)", Selects),
        ],
        ..Config::EMPTY
    }],
    ..Runner::EMPTY
};
