//! Keeps the person's logins to forges from agents and gates. With one, they could push, approve and merge.

use std::{env, path::Path};

use crate::sys::{
    files, places,
    process::Environment,
    redact::MIN_SECRET_BYTES,
    sandbox::{Access, SandboxRules},
};

/// The variables from which gh, glab, tea and this tool take a token.
const TOKEN_VARIABLES: &[&str] = &[
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITLAB_TOKEN",
    "GITLAB_ACCESS_TOKEN",
    "OAUTH_TOKEN",
    "CI_JOB_TOKEN",
    "GITEA_TOKEN",
    "GITEA_SERVER_TOKEN",
    "FORGEJO_TOKEN",
];

/// Through these, git asks an editor or the desktop for a login.
const ASKING_VARIABLES: &[&str] = &["GIT_ASKPASS", "SSH_ASKPASS", "VSCODE_GIT_IPC_HANDLE"];

/// A program's usual folder is listed even where a variable has moved it, since an earlier login may be left there.
const FOLDERS: &[&str] = &[
    "$GH_CONFIG_DIR",
    "$XDG_CONFIG_HOME/gh",
    "~/.config/gh",
    "~/snap/gh",
    "$GLAB_CONFIG_DIR",
    "$XDG_CONFIG_HOME/glab-cli",
    "~/.config/glab-cli",
    "~/Library/Application Support/glab-cli",
    "~/snap/glab",
    "$XDG_CONFIG_HOME/hub",
    "$XDG_CONFIG_HOME/tea",
    "~/.tea",
    "~/Library/Application Support/tea",
    "$XDG_DATA_HOME/forgejo-cli",
];

pub(super) fn is_a_token_variable(name: &str) -> bool {
    TOKEN_VARIABLES.contains(&name)
}

/// Returns the changes that remove every token, and every way to ask for one.
pub fn without_variables() -> Environment {
    let names = TOKEN_VARIABLES.iter().chain(ASKING_VARIABLES);
    names.filter(|name| env::var_os(name).is_some()).map(|name| ((*name).to_owned(), None)).collect()
}

/// Reports whether a value repeats a token, as GitLab's `CI_REPOSITORY_URL` does.
pub(super) fn is_repeated_in(value: &str) -> bool {
    let mut tokens = TOKEN_VARIABLES.iter().filter_map(|name| env::var(name).ok());
    tokens.any(|token| token.len() >= MIN_SECRET_BYTES && value.contains(&token))
}

/// `git_dir` may hold glab's settings for one repository.
pub(super) fn hide(rules: &mut SandboxRules, git_dir: &Path) {
    for folder in FOLDERS.iter().copied().filter_map(places::expand) {
        rules.set(folder, Access::Hidden);
    }
    rules.set(git_dir.join("glab-cli"), Access::Hidden);
}

pub(super) fn is_in_a_folder(path: &Path) -> bool {
    let path = files::resolve_links(path);
    FOLDERS.iter().copied().filter_map(places::expand).any(|folder| path.starts_with(files::resolve_links(&folder)))
}
