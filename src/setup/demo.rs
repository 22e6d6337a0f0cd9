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

/// The demo must not depend on who runs it, nor wait for a passphrase.
const GIT_SETTINGS: [(&str, &str); 4] = [
    ("user.name", "Autopilot demo"),
    ("user.email", "demo@example.invalid"),
    ("commit.gpgSign", "false"),
    ("core.autocrlf", "false"),
];

pub fn create(directory: Option<&Path>) -> Result<PathBuf> {
    let root = match directory {
        Some(path) if !files::is_vacant(path) => {
            return Err(Error::usage(format!("{} exists and is not an empty directory", path.display()))
                .hint("name a new directory, or none to use a temporary one"));
        }
        Some(path) => fs::create_dir_all(path).and_then(|()| path.canonicalize()),
        None => tempfile::Builder::new().prefix("autopilot-demo-").tempdir().map(tempfile::TempDir::keep),
    };
    let root = root.context("cannot create the demo's directory")?;
    Git::outside(&root).args(["init", "--quiet", "--template=", "--initial-branch=main"]).run()?;
    let git = |arguments: &[&str]| Git::new(&root.join(".git"), Some(&root)).args(arguments).run();
    GIT_SETTINGS.iter().try_for_each(|(key, value)| git(&["config", key, value]))?;
    let config = config()?;
    PROJECT.into_iter().chain([(FILE, &*config)]).try_for_each(|(path, text)| files::write(&root.join(path), text))?;
    git(&["add", "--all", "--force"])?;
    git(&["commit", "--quiet", "--message=Say hello"])?;
    Ok(root)
}

/// Every role is named, so that the user's own config cannot bring in a real agent.
fn config() -> Result<String> {
    let program = files::this_program()?;
    let command = toml::Value::from(vec![program.to_string_lossy().into_owned(), ARGUMENT.into()]);
    let roles: String =
        Role::CAMPAIGN.iter().chain([&Role::Escalation]).map(|role| format!("{role} = \"scripted\"\n")).collect();
    Ok(format!(
        "[profiles.scripted]\nkind = \"command\"\ncommand = {command}\n\n[roles]\n{roles}\n\
         [[gates]]\nname = \"test\"\ncommand = [\"/bin/sh\", \"test.sh\"]\n\n\
         [workspace]\nsetup = []\ncopy = []\npython_env = false\n\n\
         [review]\ndepth = \"single\"\nself_review = \"flag\"\n\n[run]\nnotify = []\nsync = false\n\n\
         [budget]\nattempts = 3\nagent_timeout = \"1m\"\nidle_timeout = \"1m\"\nruntime = \"10m\"\n"
    ))
}
