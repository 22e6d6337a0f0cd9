//! Finds the gates and setup of Python projects. Every command here runs in the workspace's own environment.

use toml::{Table, Value};

use super::{Project, Stack, words};
use crate::{config::parse, error::Result, model::base::files};

pub const NAME: &str = "python";

/// The usual names of the extras and dependency groups that tests need.
const TEST_GROUPS: [&str; 4] = ["test", "tests", "testing", "dev"];

const REQUIREMENTS: [&str; 9] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements_dev.txt",
    "requirements-test.txt",
    "dev-requirements.txt",
    "test-requirements.txt",
    "requirements/test.txt",
    "requirements/tests.txt",
    "tests/requirements.txt",
];

pub fn detect(project: &Project) -> Result<Option<Stack>> {
    let has_manifest = project.has_any(&["pyproject.toml", "setup.py", "requirements.txt", "pytest.ini"]);
    let has_tests = project.paths().any(|path| path.ends_with(".py") && files::is_test(path));
    if !has_manifest && !has_tests {
        return Ok(None);
    }

    let pyproject = project.read("pyproject.toml")?.unwrap_or_default();
    let mut gates = Vec::new();
    if has_tests {
        let uses_pytest = project.has("pytest.ini") || pyproject.contains("pytest");
        let uses_django_runner = project.has("manage.py") && !uses_pytest;
        let command = if uses_django_runner { "python manage.py test" } else { "python -m pytest" };
        gates.push(("test", words(command)));
    }

    let manifests = Manifests {
        pyproject: parse::toml("the committed pyproject.toml", &pyproject)?,
        setup_files: project.read("setup.py")?.unwrap_or_default() + &project.read("setup.cfg")?.unwrap_or_default(),
    };
    Ok(Some(Stack {
        name: NAME,
        gates,
        setup: setup(project, &manifests)?,
        ignore: &["*.egg-info/", ".mypy_cache/", ".ruff_cache/", ".coverage"],
        is_guessed: !has_manifest,
    }))
}

/// The files that say what a project depends on. One that is missing is empty.
struct Manifests {
    pyproject: Table,
    /// The text of `setup.py` and `setup.cfg`.
    setup_files: String,
}

impl Manifests {
    fn declared_extras(&self) -> Option<&Value> {
        self.pyproject.get("project")?.get("optional-dependencies")
    }

    fn test_extras(&self) -> Vec<&'static str> {
        TEST_GROUPS.into_iter().filter(|name| self.has_extra(name)).collect()
    }

    fn has_extra(&self, name: &str) -> bool {
        match self.declared_extras() {
            Some(extras) => extras.get(name).is_some(),
            // These files are code, so they are only searched. pip passes over an extra that does not exist.
            None => self.setup_files.contains("extras_require") && self.setup_files.contains(name),
        }
    }

    fn dependency_group(&self, name: &str) -> Option<&Value> {
        self.pyproject.get("dependency-groups")?.get(name)
    }

    fn says_how_to_build(&self) -> bool {
        !self.setup_files.is_empty()
            || self.pyproject.contains_key("build-system")
            || self.pyproject.get("tool").is_some_and(|tool| tool.get("setuptools").is_some())
    }
}

fn setup(project: &Project, manifests: &Manifests) -> Result<Vec<Vec<String>>> {
    if let Some(lockfile) = project.read("uv.lock")? {
        let mut sync = words("uv sync --frozen");
        for extra in manifests.test_extras() {
            sync.push(format!("--extra={extra}"));
        }
        for group in TEST_GROUPS.into_iter().filter(|name| manifests.dependency_group(name).is_some()) {
            sync.push(format!("--group={group}"));
        }
        return Ok(with_pytest(sync, &lockfile, "uv pip install pytest"));
    }

    if let Some(lockfile) = project.read("poetry.lock")? {
        let mut install = words("poetry install --no-interaction");
        for extra in manifests.test_extras() {
            install.push(format!("--extras={extra}"));
        }
        return Ok(with_pytest(install, &lockfile, "python -m pip install pytest"));
    }

    Ok(vec![pip_install(project, manifests)])
}

/// Returns the install step, and a step that adds pytest if the lockfile lacks it.
fn with_pytest(install: Vec<String>, lockfile: &str, add_pytest: &str) -> Vec<Vec<String>> {
    let mut steps = vec![install];
    if !lockfile.contains("name = \"pytest\"") {
        steps.push(words(add_pytest));
    }
    steps
}

fn pip_install(project: &Project, manifests: &Manifests) -> Vec<String> {
    let mut install = words("python -m pip install --quiet pytest");
    let pyproject = &manifests.pyproject;
    let extras = manifests.test_extras();

    // Left to guess, setuptools refuses scripts that lie side by side. They are found with no install.
    if let Some(metadata) = pyproject.get("project")
        && is_loose_scripts(project)
        && !manifests.says_how_to_build()
    {
        for extra in &extras {
            install.extend(strings_in(manifests.declared_extras().and_then(|declared| declared.get(extra))));
        }
        install.extend(strings_in(metadata.get("dependencies")));
    } else if project.has("setup.py") || pyproject.contains_key("project") || pyproject.contains_key("build-system") {
        let target = if extras.is_empty() { ".".into() } else { format!(".[{}]", extras.join(",")) };
        install.extend(["--editable".into(), target]);
    }

    for file in REQUIREMENTS.into_iter().filter(|file| project.has(file)) {
        install.extend(["-r".into(), file.to_owned()]);
    }

    // pip reads dependency groups only from 25.1 on, so their entries are passed one by one.
    for group in TEST_GROUPS {
        let requirements = strings_in(manifests.dependency_group(group));
        install.extend(requirements.into_iter().filter(|requirement| requirement != "pytest"));
    }
    install
}

fn is_loose_scripts(project: &Project) -> bool {
    let scripts_at_top = project.paths().filter(|path| path.ends_with(".py") && !path.contains('/'));
    !project.tracks("src") && scripts_at_top.count() > 1
}

/// Returns the strings of a list. A value that is missing, or is no list, has none.
fn strings_in(list: Option<&Value>) -> Vec<String> {
    let Some(Value::Array(items)) = list else { return Vec::new() };
    items.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}
