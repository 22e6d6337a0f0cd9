//! npm, pnpm and yarn projects.

use serde_json::Value;

use super::{Project, Stack, words};
use crate::error::{Error, Result};

/// What `npm init` puts in the test script.
const PLACEHOLDER: &str = "no test specified";

pub fn detect(project: &Project) -> Result<Option<Stack>> {
    let Some(text) = project.read("package.json")? else { return Ok(None) };
    let package: Value = serde_json::from_str(&text).map_err(|cause| {
        Error::usage(format!("the committed package.json is not valid JSON: {cause}")).hint("correct and commit it")
    })?;
    let declared = package["packageManager"].as_str().unwrap_or_default();
    let needs_install = ["dependencies", "devDependencies", "optionalDependencies", "workspaces"]
        .iter()
        .any(|key| !package[key].is_null() && package[key].as_object().is_none_or(|listed| !listed.is_empty()));
    let (manager, install) = if project.has("pnpm-lock.yaml") {
        ("pnpm", Some("install --frozen-lockfile"))
    } else if project.has("yarn.lock") {
        let modern = project.has(".yarnrc.yml") || (declared.starts_with("yarn@") && !declared.starts_with("yarn@1."));
        ("yarn", Some(if modern { "install --immutable" } else { "install --frozen-lockfile" }))
    } else if project.has("package-lock.json") || project.has("npm-shrinkwrap.json") {
        ("npm", Some("ci --no-audit --no-fund"))
    } else if let Some(manager) = ["pnpm", "yarn"].into_iter().find(|manager| declared.starts_with(manager)) {
        (manager, needs_install.then_some("install"))
    } else {
        ("npm", needs_install.then_some("install --no-package-lock --no-audit --no-fund"))
    };

    let has_script =
        |name: &&str| package["scripts"][name].as_str().is_some_and(|script| !script.contains(PLACEHOLDER));
    let mut scripts: Vec<&str> = ["test", "lint", "typecheck"].into_iter().filter(has_script).collect();
    if !scripts.contains(&"test") {
        scripts.extend(Some("build").filter(has_script));
    }
    Ok(Some(Stack {
        name: manager,
        gates: scripts.into_iter().map(|script| (script, words(&format!("{manager} run {script}")))).collect(),
        setup: install.into_iter().map(|install| words(&format!("{manager} {install}"))).collect(),
        ..Stack::default()
    }))
}
