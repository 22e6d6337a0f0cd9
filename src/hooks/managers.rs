//! Tools that own a repository's hooks. They would overwrite ours, or be broken by it.

use std::fs;

use crate::{error::Result, sys::git::Repo};

const LEFTHOOK: &str = include_str!("../../hooks/lefthook.yml");
const PRE_COMMIT: &str = include_str!("../../hooks/pre-commit-config.yaml");
const LINES: &str = include_str!("../../hooks/lines.txt");

/// The manager's name, and the snippet for it.
pub fn detect(repo: &Repo, flag: &str) -> Result<Option<(String, String)>> {
    let hooks_path = repo.config(&["core.hooksPath"])?;
    let has = |name: &str| repo.checkout().is_ok_and(|checkout| checkout.join(name).exists());
    let hook_says = |words: &str| {
        fs::read_to_string(repo.common_dir.join("hooks/pre-commit")).is_ok_and(|text| text.contains(words))
    };
    let lefthook_configs = ["lefthook", ".lefthook", ".config/lefthook"]
        .into_iter()
        .flat_map(|stem| ["yml", "yaml", "toml", "json"].map(|extension| format!("{stem}.{extension}")));
    let lines_in = |directory: &str| LINES.replace("@DIRECTORY@", directory);
    let (manager, snippet) = if has(".husky") || hooks_path.as_ref().is_some_and(|path| path.contains(".husky")) {
        ("husky".into(), lines_in(".husky"))
    } else if lefthook_configs.into_iter().any(|name| has(&name)) || hook_says("lefthook") {
        ("lefthook".into(), LEFTHOOK.into())
    } else if has(".pre-commit-config.yaml") || hook_says("pre-commit.com") {
        ("pre-commit".into(), PRE_COMMIT.into())
    } else if let Some(path) = hooks_path {
        (format!("core.hooksPath ({path})"), lines_in(&path))
    } else if repo.common_dir.join("hooks").is_symlink() {
        ("a linked hooks directory".into(), lines_in(&repo.common_dir.join("hooks").display().to_string()))
    } else {
        return Ok(None);
    };
    let with_flag = ["pre-commit", "pre-push"]
        .iter()
        .fold(snippet, |text, hook| text.replace(&format!("run {hook}"), &format!("run {hook}{flag}")));
    Ok(Some((manager, with_flag)))
}
