//! Finds the gates and setup of npm, pnpm and yarn projects.

use serde_json::Value;

use super::{Project, Stack, words};
use crate::error::{Error, Result};

/// `npm init` puts these words in the test script.
const PLACEHOLDER: &str = "no test specified";

const LOCKFILES: [&str; 4] = ["pnpm-lock.yaml", "yarn.lock", "package-lock.json", "npm-shrinkwrap.json"];

pub fn detect(project: &Project) -> Result<Option<Stack>> {
    let Some(text) = project.read("package.json")? else { return Ok(None) };
    let package: Value = serde_json::from_str(&text).map_err(|cause| {
        Error::usage(format!("the committed package.json is not valid JSON: {cause}")).hint("correct and commit it")
    })?;

    let mut scripts = vec!["test", "lint", "typecheck"];
    if !has_script(&package, "test") {
        scripts.push("build");
    }
    scripts.retain(|script| has_script(&package, script));

    let (manager, install_arguments) = package_manager(project, &package);
    let mut stack = Stack { name: manager, ..Stack::default() };
    for script in scripts {
        stack.gates.push((script, words(&format!("{manager} run {script}"))));
    }
    if project.has_any(&LOCKFILES) || has_dependencies(&package) {
        stack.setup.push(words(&format!("{manager} {install_arguments}")));
    }
    Ok(Some(stack))
}

fn has_script(package: &Value, name: &str) -> bool {
    package["scripts"][name].as_str().is_some_and(|script| !script.contains(PLACEHOLDER))
}

fn has_dependencies(package: &Value) -> bool {
    let lists = ["dependencies", "devDependencies", "optionalDependencies", "workspaces"];
    lists.iter().any(|list| match &package[list] {
        Value::Null => false,
        Value::Object(entries) => !entries.is_empty(),
        _ => true,
    })
}

/// Returns the project's package manager, and the arguments that make it install the dependencies.
fn package_manager(project: &Project, package: &Value) -> (&'static str, &'static str) {
    let declared = package["packageManager"].as_str().unwrap_or_default();
    if project.has("pnpm-lock.yaml") {
        ("pnpm", "install --frozen-lockfile")
    } else if project.has("yarn.lock") {
        let declares_modern_yarn = declared.starts_with("yarn@") && !declared.starts_with("yarn@1.");
        if project.has(".yarnrc.yml") || declares_modern_yarn {
            ("yarn", "install --immutable")
        } else {
            ("yarn", "install --frozen-lockfile")
        }
    } else if project.has_any(&["package-lock.json", "npm-shrinkwrap.json"]) {
        ("npm", "ci --no-audit --no-fund")
    } else if declared.starts_with("pnpm") {
        ("pnpm", "install")
    } else if declared.starts_with("yarn") {
        ("yarn", "install")
    } else {
        ("npm", "install --no-package-lock --no-audit --no-fund")
    }
}
