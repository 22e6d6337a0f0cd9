//! Makes the demo's repository. The campaign in it is an ordinary one.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{
    agent::demo::{ARGUMENT, PROJECT},
    config::FILE,
    error::{Context, Error, Result},
    model::terms::role::Role,
    sys::{files, git::Git},
};

/// These settings keep the demo from depending on who runs it, and from waiting for a passphrase.
const GIT_SETTINGS: [(&str, &str); 4] = [
    ("user.name", "Autopilot demo"),
    ("user.email", "demo@example.invalid"),
    ("commit.gpgSign", "false"),
    ("core.autocrlf", "false"),
];

/// Creates the repository in the given directory or else in a temporary one, and returns its path.
pub fn create(directory: Option<&Path>) -> Result<PathBuf> {
    let root = create_directory(directory)?;
    Git::outside(&root).args(["init", "--quiet", "--template=", "--initial-branch=main"]).run()?;
    for (key, value) in GIT_SETTINGS {
        run_git(&root, &["config", key, value])?;
    }

    let config = config()?;
    for (path, text) in PROJECT {
        files::write(&root.join(path), text)?;
    }
    files::write(&root.join(FILE), &config)?;
    run_git(&root, &["add", "--all", "--force"])?;
    run_git(&root, &["commit", "--quiet", "--message=Say hello"])?;
    Ok(root)
}

fn create_directory(directory: Option<&Path>) -> Result<PathBuf> {
    let created = match directory {
        Some(path) if !files::is_vacant(path) => {
            return Err(Error::usage(format!("{} exists and is not an empty directory", path.display()))
                .hint("name a new directory, or none to use a temporary one"));
        }
        Some(path) => fs::create_dir_all(path).and_then(|()| path.canonicalize()),
        None => tempfile::Builder::new().prefix("autopilot-demo-").tempdir().map(tempfile::TempDir::keep),
    };
    created.context("cannot create the demo's directory")
}

fn run_git(root: &Path, arguments: &[&str]) -> Result<()> {
    Git::new(&root.join(".git"), Some(root)).args(arguments).run()
}

/// Returns the demo's config. It names every role, so that the user's own config cannot bring in a real agent.
fn config() -> Result<String> {
    let program = files::this_program()?;
    let command = toml::Value::from(vec![program.to_string_lossy().into_owned(), ARGUMENT.into()]);
    let roles: String =
        Role::CAMPAIGN.iter().chain([&Role::Escalation]).map(|role| format!("{role} = \"scripted\"\n")).collect();
    Ok(format!(
        r#"[profiles.scripted]
kind = "command"
command = {command}

[roles]
{roles}
[[gates]]
name = "test"
command = ["/bin/sh", "test.sh"]

[workspace]
setup = []
copy = []
python_env = false

[review]
depth = "single"
self_review = "flag"

[run]
notify = []
sync = false

[budget]
attempts = 4
agent_timeout = "1m"
idle_timeout = "1m"
runtime = "10m"
"#
    ))
}
