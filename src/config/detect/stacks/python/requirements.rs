//! Gathers what the declared install commands of a Python project ask for, whichever installer they use.

use crate::{
    config::detect::{
        steps::{Step, arguments},
        tree::{Tree, relative_path},
    },
    model::base::paths,
};

/// These run or report on CI's commands. The gates do without them.
#[rustfmt::skip]
const CI_TOOLS: &[&str] = &[
    "pip", "uv", "poetry", "pdm", "pipenv", "hatch", "nox", "tox", "virtualenv", "pre-commit", "prek", "codecov",
    "coveralls", "twine", "build", "wheel",
];

#[rustfmt::skip]
const PIP_OPTIONS_WITH_VALUES: &[&str] = &[
    "-r", "--requirement", "-c", "--constraint", "--group", "-i", "--index-url", "--extra-index-url", "-f",
    "--find-links", "--python", "-p", "--upgrade-strategy", "--only-binary", "--no-binary", "--progress-bar", "--extra",
    "--resolution", "--cache-dir", "--timeout",
];

#[derive(Default)]
pub struct Requirements {
    pub installs_project: bool,
    /// Whether Poetry is told to install the dependencies alone.
    pub leaves_out_project: bool,
    pub extras: Vec<String>,
    pub has_all_extras: bool,
    pub groups: Vec<String>,
    pub has_all_groups: bool,
    /// Whether `uv sync` is among them, which adds the `dev` group unasked.
    pub has_default_group: bool,
    /// Paths from the project's folder.
    pub files: Vec<String>,
    pub packages: Vec<String>,
}

impl Requirements {
    pub fn of(tree: &Tree, dir: &str, installs: &[&Step]) -> Self {
        let mut requirements = Self::default();
        for install in installs {
            requirements.add_options(&install.words);
            if install.has_word(&["pip"]) {
                requirements.add_pip_operands(tree, dir, install);
            } else {
                requirements.installs_project = true;
            }
        }
        let mut of_poetry = installs.iter().filter(|install| install.words[0] == "poetry").peekable();
        requirements.leaves_out_project =
            of_poetry.peek().is_some() && of_poetry.all(|install| install.has_word(&["--no-root"]));
        requirements
    }

    fn add_options(&mut self, words: &[String]) {
        self.has_all_extras |= arguments::has(words, &["--all-extras"]);
        self.has_default_group |= arguments::after(words, "uv sync").is_some();
        self.has_all_groups |= arguments::has(words, &["--all-groups"]);
        add_new(&mut self.extras, arguments::listed_values(words, &["--extra", "--extras", "-E"]));
        add_new(&mut self.groups, arguments::listed_values(words, &["--group", "--only-group", "-G"]));
        if words[0] == "poetry" {
            add_new(&mut self.groups, arguments::listed_values(words, &["--with", "--only"]));
        }
    }

    fn add_pip_operands(&mut self, tree: &Tree, dir: &str, install: &Step) {
        let from_the_project = |path: &str| relative_path(dir, &paths::join(&install.dir, path));
        let mut files = arguments::values(&install.words, &["-r", "--requirement"]);
        files.extend(install.words.iter().filter_map(|word| word.strip_prefix("-r")).map(str::to_owned));
        files.retain(|file| file.ends_with(".txt") || file.ends_with(".in") || file.ends_with(".lock"));
        files.retain(|file| tree.has(&install.dir, file));
        add_new(&mut self.files, files.iter().map(|file| from_the_project(file)));

        let operands = arguments::operands(&install.words, PIP_OPTIONS_WITH_VALUES);
        for operand in operands.into_iter().skip_while(|word| word != "install").skip(1) {
            let (target, extras) = operand.split_once('[').unwrap_or((&operand, ""));
            let is_a_path = target.starts_with('.') || target.contains('/');
            if is_a_path && from_the_project(target) == "." {
                self.installs_project = true;
                add_new(&mut self.extras, extras.split([',', ']', ' ']).map(str::to_owned));
            } else if is_a_path && tree.has_any(&paths::join(&install.dir, target), &["pyproject.toml", "setup.py"]) {
                let folder = from_the_project(target);
                add_new(&mut self.packages, [format!("--editable=./{folder}{}", &operand[target.len()..])]);
            } else if !is_a_path && !operand.contains('@') && !is_ci_tool(&operand) && !self.has_package(&operand) {
                add_new(&mut self.packages, [operand]);
            }
        }
    }

    /// Whether some version of the package is asked for.
    pub fn has_package(&self, requirement: &str) -> bool {
        self.packages.iter().any(|own| package_name(own) == package_name(requirement))
    }
}

fn package_name(requirement: &str) -> &str {
    requirement.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).next().unwrap_or_default()
}

fn is_ci_tool(requirement: &str) -> bool {
    let name = package_name(requirement);
    CI_TOOLS.contains(&name) || name.starts_with("tox-") || name.starts_with("nox-")
}

/// Adds the items that are not there yet, and are literal.
pub fn add_new(list: &mut Vec<String>, items: impl IntoIterator<Item = String>) {
    for item in items {
        if !item.is_empty() && !item.contains('$') && !list.contains(&item) {
            list.push(item);
        }
    }
}
