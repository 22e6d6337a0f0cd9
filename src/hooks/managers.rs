//! Tools that own a repository's hooks. They would overwrite ours, or be broken by it.

use std::fs;

use crate::{error::Result, sys::git::Repo};

const LEFTHOOK: &str = include_str!("../../hooks/lefthook.yml");
const PRE_COMMIT: &str = include_str!("../../hooks/pre-commit-config.yaml");
const LINES: &str = include_str!("../../hooks/lines.txt");

pub struct Manager {
    pub name: String,
    /// What the user gives the manager, so that it runs our hooks.
    snippet: String,
}

impl Manager {
    fn new(name: impl Into<String>, snippet: impl Into<String>) -> Self {
        Self { name: name.into(), snippet: snippet.into() }
    }

    /// Makes a manager whose hooks are plain scripts in a directory.
    fn of_scripts(name: impl Into<String>, directory: &str) -> Self {
        Self::new(name, LINES.replace("@DIRECTORY@", directory))
    }

    pub fn snippet_with(&self, flag: &str) -> String {
        let mut snippet = self.snippet.clone();
        for command in ["run pre-commit", "run pre-push"] {
            snippet = snippet.replace(command, &format!("{command}{flag}"));
        }
        snippet
    }
}

pub fn detect(repo: &Repo) -> Result<Option<Manager>> {
    let hooks_path = repo.config(&["core.hooksPath"])?;
    if checkout_has(repo, ".husky") || hooks_path.as_ref().is_some_and(|path| path.contains(".husky")) {
        return Ok(Some(Manager::of_scripts("husky", ".husky")));
    }
    if has_lefthook_config(repo) || pre_commit_hook_says(repo, "lefthook") {
        return Ok(Some(Manager::new("lefthook", LEFTHOOK)));
    }
    if checkout_has(repo, ".pre-commit-config.yaml") || pre_commit_hook_says(repo, "pre-commit.com") {
        return Ok(Some(Manager::new("pre-commit", PRE_COMMIT)));
    }
    if let Some(path) = hooks_path {
        return Ok(Some(Manager::of_scripts(format!("core.hooksPath ({path})"), &path)));
    }
    let hooks_dir = repo.common_dir.join("hooks");
    if hooks_dir.is_symlink() {
        return Ok(Some(Manager::of_scripts("a linked hooks directory", &hooks_dir.display().to_string())));
    }
    Ok(None)
}

fn has_lefthook_config(repo: &Repo) -> bool {
    for stem in ["lefthook", ".lefthook", ".config/lefthook"] {
        for extension in ["yml", "yaml", "toml", "json"] {
            if checkout_has(repo, &format!("{stem}.{extension}")) {
                return true;
            }
        }
    }
    false
}

fn checkout_has(repo: &Repo, name: &str) -> bool {
    repo.checkout().is_ok_and(|checkout| checkout.join(name).exists())
}

fn pre_commit_hook_says(repo: &Repo, words: &str) -> bool {
    fs::read_to_string(repo.common_dir.join("hooks/pre-commit")).is_ok_and(|text| text.contains(words))
}
