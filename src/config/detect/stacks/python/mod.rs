//! Python projects. Every command here runs in the workspace's own environment.

mod install;
mod requirements;

use super::{Nesting, Stack, StackId, lists_member};
use crate::{
    config::detect::{
        layout::Subproject,
        steps::{
            LINT, Refusal, Role, Step, TEST, TYPES,
            arguments::{self, remove_flags, take_values, words},
        },
        tree::{Tree, strings},
    },
    model::{base::paths, terms::gate::command_line},
};

#[rustfmt::skip]
pub const PYTHON: Stack = Stack {
    id: StackId::Python,
    gate_prefix: |_, _| "python",
    title: "Python",
    language: "Python",
    extensions: &["py"],
    manifests: &["pyproject.toml", "setup.py", "requirements.txt", "pytest.ini", "Pipfile", "manage.py"],
    nesting,
    tools: &[
        (Role::Install, &[
            "pip install", "uv pip install", "uv sync", "poetry install", "poetry sync", "pdm install", "pdm sync",
            "pipenv install", "pipenv sync",
        ]),
        (Role::Plumbing, &[
            "pip", "uv venv", "uv pip", "poetry config", "poetry env", "poetry self", "poetry add", "coverage",
        ]),
        (TEST, &["pytest", "unittest", "manage.py test", "django test", "django-admin test", "nose2", "stestr run"]),
        (TYPES, &["mypy", "pyright", "basedpyright", "ty check", "pyrefly check"]),
        (LINT, &[
            "ruff format", "ruff check", "ruff", "flake8", "black", "isort", "pylint", "pycodestyle", "pyflakes",
            "pydocstyle", "codespell", "manage.py check", "lint-imports", "bandit", "vulture", "deptry", "autoflake",
            "tach check", "yamllint", "djlint", "interrogate",
        ]),
        (Role::Generate, &[
            "manage.py compilemessages", "manage.py collectstatic", "pybabel compile", "maturin develop",
        ]),
        (Role::Refused(Refusal::KeepsRunning), &["manage.py runserver", "uvicorn", "gunicorn", "ptw"]),
    ],
    adapt,
    usual_checks,
    install: install::commands,
    ignore: &["*.egg-info/", ".mypy_cache/", ".ruff_cache/", ".coverage"],
    ..Stack::EMPTY
};

/// These report on a run, or cut it short, and most need a plugin.
#[rustfmt::skip]
const PYTEST_OPTIONS_TO_DROP: &[&str] = &[
    "--cov", "--cov-report", "--cov-config", "--cov-fail-under", "--cov-context", "--junitxml", "--junit-xml",
    "--basetemp", "--maxfail", "--html", "--splits", "--group", "--color",
];

fn nesting(tree: &Tree, outer: &str, inner: &str) -> Nesting {
    let pyproject = tree.document(outer, "pyproject.toml");
    let has_an_older_manifest = tree.has_any(inner, &["setup.py", "requirements.txt", "Pipfile"]);
    let is_in_a_package = tree.nearest_with(inner, &["__init__.py"]).is_some_and(|dir| dir.len() > outer.len());
    if lists_member(&strings(&pyproject["tool"]["uv"]["workspace"]["members"]), outer, inner) {
        Nesting::Member
    } else if tree.has(inner, "pyproject.toml") || has_an_older_manifest && !is_in_a_package {
        Nesting::Separate
    } else {
        Nesting::Included
    }
}

fn adapt(_: &Tree, step: &mut Step) {
    match step.name.as_str() {
        "pytest" => {
            take_values(&mut step.words, PYTEST_OPTIONS_TO_DROP);
            remove_flags(&mut step.words, &["-x", "--exitfirst", "--cov-branch", "--cov-append", "--no-cov-on-fail"]);
            step.filters = arguments::values(&step.words, &["-k", "-m"]);
            step.words[0] = "pytest".to_owned();
            step.launcher = words("python -m");
            if step.has_word(&["--codspeed", "--benchmark-only", "--collect-only"]) {
                step.role = Role::Unknown;
            } else if step.has_word(&["--browser", "--headed", "--driver"]) {
                step.role = Role::Refused(Refusal::Browser);
            }
        }
        "unittest" | "django test" => step.launcher = words("python -m"),
        "ruff" => step.name = "ruff check".to_owned(),
        "flake8" if step.has_word(&["--exit-zero"]) => step.role = Role::Plumbing,
        // The workspace's own environment lies in the tree, and flake8 would read it.
        "flake8" if step.selection.is_empty() => arguments::add_flag(&mut step.words, "--extend-exclude=.venv"),
        name if name.starts_with("manage.py") => {
            step.words[0] = step.words[0].trim_start_matches("./").to_owned();
            step.launcher = words("python");
            remove_flags(&mut step.words, &["--failfast"]);
        }
        _ => {}
    }
}

fn usual_checks(tree: &Tree, subproject: &Subproject) -> Vec<String> {
    let dir = &subproject.dir;
    let mut lines = usual_tests(tree, subproject);
    let configures_ruff = tree.has_any(dir, &["ruff.toml", ".ruff.toml"])
        || tree.document(dir, "pyproject.toml")["tool"]["ruff"].is_object();
    if configures_ruff && !lines.is_empty() {
        lines.push("ruff check .".to_owned());
    }
    lines
}

fn usual_tests(tree: &Tree, subproject: &Subproject) -> Vec<String> {
    let dir = &subproject.dir;
    if subproject.test_files.is_empty() {
        return Vec::new();
    }

    let settings = ["pyproject.toml", "setup.cfg", "tox.ini"].map(|file| tree.text(dir, file)).concat();
    let uses_pytest = tree.has_any(dir, &["pytest.ini", "conftest.py"]) || settings.contains("pytest");
    if !uses_pytest && let Some(folder) = django_folder(tree, subproject) {
        return vec![format!("cd {} && python manage.py test", command_line(&[format!("./{folder}")]))];
    }

    // By itself, pytest passes over a file that is just called `tests.py`.
    let mut command = words("python -m pytest");
    let is_collected = |file: &String| paths::name(file).starts_with("test_") || file.ends_with("_test.py");
    if !subproject.test_files.iter().any(is_collected) && !settings.contains("python_files") {
        let by_name = subproject.test_files.iter().filter(|file| matches!(paths::stem(file), "test" | "tests"));
        command.extend(by_name.filter(|file| !file.starts_with('-')).cloned());
    }
    vec![command_line(&command)]
}

/// Returns where `manage.py` is, from the subproject's folder. It may be one level down.
fn django_folder<'s>(tree: &Tree, subproject: &'s Subproject) -> Option<&'s str> {
    let first_folders = subproject.test_files.iter().filter_map(|file| paths::directories(file).next());
    std::iter::once("").chain(first_folders).find(|folder| tree.has(&paths::join(&subproject.dir, folder), "manage.py"))
}
