//! Writes the commands that install a Python project, and the tools that its gates run.

use std::rc::Rc;

use serde_json::Value;

use super::requirements::{Requirements, add_new};
use crate::{
    config::detect::{
        layout::Subproject,
        stacks::{CommandWords, Needs},
        steps::arguments::words,
        tree::{Tree, items, members, strings},
    },
    model::base::paths,
};

/// The usual names of the extras and dependency groups that tests need.
const TEST_GROUPS: [&str; 4] = ["test", "tests", "testing", "dev"];

const REQUIREMENTS: [&str; 11] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements_dev.txt",
    "requirements-test.txt",
    "dev-requirements.txt",
    "test-requirements.txt",
    "requirements/test.txt",
    "requirements/tests.txt",
    "tests/requirements.txt",
    "requirements_test.txt",
    "requirements/local.txt",
];

/// The checks whose program comes with Python or with the project.
const BUILT_IN_PROGRAMS: &[&str] = &["unittest", "manage.py", "django", "django-admin"];

/// Bounds dependency groups that include each other.
const MAX_GROUP_DEPTH: usize = 4;

const PIP_INSTALL: &str = "python -m pip install --quiet";

pub fn commands(tree: &Tree, subproject: &Subproject, needs: &Needs) -> Vec<CommandWords> {
    let dir = &subproject.dir;
    let project = PythonProject {
        tree,
        dir,
        pyproject: tree.document(dir, "pyproject.toml"),
        setup_files: tree.text(dir, "setup.py") + &tree.text(dir, "setup.cfg"),
    };
    let mut wanted =
        Requirements::of(tree, dir, &[needs.installs_for_tests.as_slice(), &needs.other_installs].concat());
    let declared_files = wanted.files.clone();
    let for_tests = Requirements::of(tree, dir, &needs.installs_for_tests);
    let names_a_source = for_tests.installs_project || !for_tests.files.is_empty();
    let names_test_tools = !for_tests.extras.is_empty() || !for_tests.groups.is_empty() || !for_tests.files.is_empty();
    if !names_test_tools {
        project.add_usual_groups(&mut wanted);
    }
    if !names_a_source {
        project.add_usual_sources(&mut wanted);
    }

    let Some((lockfile, install)) = project.locked_install(&wanted, needs.has_members) else {
        let mut packages = with_tools(&wanted, needs, "");
        packages.retain(|package| package != "pytest");
        return followed_by(project.pip_install(&wanted), PIP_INSTALL, packages);
    };

    let mut additions = with_tools(&wanted, needs, &tree.text(dir, lockfile));
    for file in declared_files {
        additions.extend(["-r".to_owned(), file]);
    }
    followed_by(install, if lockfile == "uv.lock" { "uv pip install" } else { "python -m pip install" }, additions)
}

/// Returns the packages that are asked for, and each tool of the gates that neither they nor the lockfile have.
fn with_tools(wanted: &Requirements, needs: &Needs, lockfile: &str) -> Vec<String> {
    let mut tools = words("pytest");
    for check in needs.checks.iter().filter(|check| !check.is_known_by_script_name && !check.name.ends_with(".py")) {
        let program = check.name.split(' ').next().unwrap_or_default();
        add_new(&mut tools, [program.replace("lint-imports", "import-linter")]);
    }
    tools.retain(|tool| !BUILT_IN_PROGRAMS.contains(&tool.as_str()) && !wanted.has_package(tool));
    tools.retain(|tool| !lockfile.contains(&format!("name = \"{tool}\"")));
    [wanted.packages.clone(), tools].concat()
}

/// The additions get a command of their own, since their pinned versions may clash with the project's.
fn followed_by(install: CommandWords, start: &str, additions: Vec<String>) -> Vec<CommandWords> {
    if additions.is_empty() { vec![install] } else { vec![install, [words(start), additions].concat()] }
}

/// The files that say what a project depends on. One that is missing is empty.
struct PythonProject<'a> {
    tree: &'a Tree<'a>,
    dir: &'a str,
    pyproject: Rc<Value>,
    /// The text of `setup.py` and `setup.cfg`.
    setup_files: String,
}

impl PythonProject<'_> {
    fn declared_extras(&self) -> &Value {
        &self.pyproject["project"]["optional-dependencies"]
    }

    fn has_extra(&self, name: &str) -> bool {
        if self.declared_extras().is_object() {
            return !self.declared_extras()[name].is_null();
        }
        // These files are code, so they are only searched. pip passes over an extra that does not exist.
        self.setup_files.contains("extras_require") && self.setup_files.contains(name)
    }

    fn add_usual_groups(&self, wanted: &mut Requirements) {
        for name in TEST_GROUPS {
            if self.has_extra(name) {
                add_new(&mut wanted.extras, [name.to_owned()]);
            }
            if !self.pyproject["dependency-groups"][name].is_null() {
                add_new(&mut wanted.groups, [name.to_owned()]);
            }
        }
    }

    fn add_usual_sources(&self, wanted: &mut Requirements) {
        wanted.installs_project = true;
        let usual_files = REQUIREMENTS.into_iter().filter(|file| self.tree.has(self.dir, file)).map(str::to_owned);
        let declared_files = std::mem::replace(&mut wanted.files, usual_files.collect());
        add_new(&mut wanted.files, declared_files);
    }

    /// Returns the project's lockfile and the command that installs from it.
    fn locked_install(&self, wanted: &Requirements, has_members: bool) -> Option<(&'static str, CommandWords)> {
        let is_poetry_project = self.pyproject["tool"]["poetry"]["dependencies"].is_object();
        let lockfile = self.tree.first_of(self.dir, &["uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock"]);
        let (lockfile, start, extra_option, group_option) = match lockfile {
            Some("uv.lock") => ("uv.lock", "uv sync --frozen", "--extra", "--group"),
            Some("pdm.lock") => ("pdm.lock", "pdm install --frozen-lockfile", "--group", "--group"),
            Some("Pipfile.lock") if wanted.files.is_empty() => {
                return Some(("Pipfile.lock", words("pipenv sync --dev")));
            }
            None if wanted.files.is_empty() && self.tree.has(self.dir, "Pipfile") => {
                return Some(("Pipfile.lock", words("pipenv install --dev --skip-lock")));
            }
            Some("poetry.lock") => ("poetry.lock", "poetry install --no-interaction", "--extras", "--with"),
            None if is_poetry_project => ("poetry.lock", "poetry install --no-interaction", "--extras", "--with"),
            _ => return None,
        };

        let mut install = words(start);
        if lockfile == "poetry.lock" && wanted.leaves_out_project {
            install.push("--no-root".to_owned());
        }
        if has_members {
            install.push("--all-packages".to_owned());
        }
        if wanted.has_all_extras {
            install.push("--all-extras".to_owned());
        } else {
            install.extend(wanted.extras.iter().map(|extra| format!("{extra_option}={extra}")));
        }
        if wanted.has_all_groups {
            install.push("--all-groups".to_owned());
        } else {
            let is_declared = |group: &&String| {
                has_members
                    || !self.pyproject["dependency-groups"][group.as_str()].is_null() && lockfile != "poetry.lock"
                    || !self.pyproject["tool"]["poetry"]["group"][group.as_str()].is_null()
                    || lockfile == "pdm.lock"
            };
            install.extend(wanted.groups.iter().filter(is_declared).map(|group| format!("{group_option}={group}")));
        }
        Some((lockfile, install))
    }

    fn pip_install(&self, wanted: &Requirements) -> CommandWords {
        let mut install = words(&format!("{PIP_INSTALL} pytest"));
        let mut extras = wanted.extras.clone();
        if wanted.has_all_extras {
            add_new(&mut extras, members(self.declared_extras()).map(|(name, _)| name.clone()));
        }
        if wanted.installs_project {
            install.extend(self.arguments_for_the_project(&extras));
        }
        for file in &wanted.files {
            install.extend(["-r".to_owned(), file.clone()]);
        }

        // pip reads dependency groups only from 25.1 on, so their entries are passed one by one.
        let mut groups = wanted.groups.clone();
        if wanted.has_default_group {
            add_new(&mut groups, words("dev"));
        }
        if wanted.has_all_groups {
            add_new(&mut groups, members(&self.pyproject["dependency-groups"]).map(|(name, _)| name.clone()));
        }
        for group in &groups {
            add_new(&mut install, self.entries_of_group(group, 0));
        }
        install
    }

    fn arguments_for_the_project(&self, extras: &[String]) -> Vec<String> {
        let has_metadata = self.pyproject["project"].is_object();
        // Left to guess, setuptools refuses scripts that lie side by side. They are found with no install.
        if has_metadata && self.is_loose_scripts() && !self.says_how_to_build() {
            let of_extras = extras.iter().flat_map(|extra| strings(&self.declared_extras()[extra]));
            return of_extras.chain(strings(&self.pyproject["project"]["dependencies"])).collect();
        }
        if !has_metadata && !self.tree.has(self.dir, "setup.py") && self.pyproject["build-system"].is_null() {
            return Vec::new();
        }
        let target = if extras.is_empty() { ".".to_owned() } else { format!(".[{}]", extras.join(",")) };
        vec!["--editable".to_owned(), target]
    }

    fn entries_of_group(&self, name: &str, depth: usize) -> Vec<String> {
        let mut entries = Vec::new();
        for entry in items(&self.pyproject["dependency-groups"][name]) {
            match entry["include-group"].as_str() {
                Some(included) if depth < MAX_GROUP_DEPTH => {
                    add_new(&mut entries, self.entries_of_group(included, depth + 1));
                }
                _ => entries.extend(entry.as_str().map(str::to_owned)),
            }
        }
        entries
    }

    fn says_how_to_build(&self) -> bool {
        !self.setup_files.is_empty()
            || !self.pyproject["build-system"].is_null()
            || !self.pyproject["tool"]["setuptools"].is_null()
    }

    fn is_loose_scripts(&self) -> bool {
        let scripts = self.tree.names_in(self.dir).into_iter().filter(|name| paths::extension(name) == "py");
        !self.tree.tracks(self.dir, "src") && scripts.count() > 1
    }
}
