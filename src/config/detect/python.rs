//! Python projects. Every command here runs in the workspace's own environment.

use toml::{Table, Value};

use super::{Project, Stack, words};
use crate::{config::parse, error::Result, model::base::files};

pub const NAME: &str = "python";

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
    let declared = ["pyproject.toml", "setup.py", "requirements.txt", "pytest.ini"].iter().any(|f| project.has(f));
    let has_tests = project.paths().any(|path| path.ends_with(".py") && files::is_test(path));
    if !declared && !has_tests {
        return Ok(None);
    }
    let pyproject = project.read("pyproject.toml")?.unwrap_or_default();
    let django = project.has("manage.py") && !project.has("pytest.ini") && !pyproject.contains("pytest");
    let test = if django { "python manage.py test" } else { "python -m pytest" };
    Ok(Some(Stack {
        name: NAME,
        gates: has_tests.then(|| ("test", words(test))).into_iter().collect(),
        setup: setup(project, &parse::toml("the committed pyproject.toml", &pyproject)?)?,
        ignore: &["*.egg-info/", ".mypy_cache/", ".ruff_cache/", ".coverage"],
        guessed: !declared,
    }))
}

fn setup(project: &Project, pyproject: &Table) -> Result<Vec<Vec<String>>> {
    let declared_extras = pyproject.get("project").and_then(|project| project.get("optional-dependencies"));
    let setup_files = [project.read("setup.py")?, project.read("setup.cfg")?].map(Option::unwrap_or_default).concat();
    let is_extra = |name: &&str| match declared_extras {
        Some(extras) => extras.get(name).is_some(),
        // These files are code, so they are only searched. pip passes over an extra that does not exist.
        None => setup_files.contains("extras_require") && setup_files.contains(name),
    };
    let extras: Vec<&str> = TEST_GROUPS.into_iter().filter(is_extra).collect();
    let groups =
        TEST_GROUPS.into_iter().filter_map(|name| Some((name, pyproject.get("dependency-groups")?.get(name)?)));

    if let Some(lock) = project.read("uv.lock")? {
        let mut sync = words("uv sync --frozen");
        sync.extend(extras.iter().map(|extra| format!("--extra={extra}")));
        sync.extend(groups.map(|(name, _)| format!("--group={name}")));
        return Ok(with_pytest(sync, &lock, "uv pip install pytest"));
    }
    if let Some(lock) = project.read("poetry.lock")? {
        let mut install = words("poetry install --no-interaction");
        install.extend(extras.iter().map(|extra| format!("--extras={extra}")));
        return Ok(with_pytest(install, &lock, "python -m pip install pytest"));
    }
    let mut install = words("python -m pip install --quiet pytest");
    let says_how_to_build = !setup_files.is_empty()
        || pyproject.contains_key("build-system")
        || pyproject.get("tool").is_some_and(|tool| tool.get("setuptools").is_some());
    // Left to guess, setuptools refuses scripts that lie side by side. They are found with no install.
    let is_loose = !project.tracks("src")
        && project.paths().filter(|path| path.ends_with(".py") && !path.contains('/')).count() > 1;
    if let Some(metadata) = pyproject.get("project").filter(|_| is_loose && !says_how_to_build) {
        let lists = extras.iter().filter_map(|extra| declared_extras?.get(extra)).chain(metadata.get("dependencies"));
        install.extend(lists.filter_map(Value::as_array).flatten().filter_map(Value::as_str).map(str::to_owned));
    } else if project.has("setup.py") || pyproject.contains_key("project") || pyproject.contains_key("build-system") {
        let target = if extras.is_empty() { ".".into() } else { format!(".[{}]", extras.join(",")) };
        install.extend(["--editable".into(), target]);
    }
    install
        .extend(REQUIREMENTS.iter().filter(|file| project.has(file)).flat_map(|file| ["-r".into(), file.to_string()]));
    // pip reads dependency groups only from 25.1 on, so their entries are passed one by one.
    let entries = groups.filter_map(|(_, group)| group.as_array()).flatten().filter_map(Value::as_str);
    install.extend(entries.filter(|entry| *entry != "pytest").map(str::to_owned));
    Ok(vec![install])
}

fn with_pytest(install: Vec<String>, lock: &str, add_pytest: &str) -> Vec<Vec<String>> {
    [install].into_iter().chain((!lock.contains("name = \"pytest\"")).then(|| words(add_pytest))).collect()
}
