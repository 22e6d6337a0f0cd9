//! Where things are in the user's home.

use std::{
    env,
    path::{Path, PathBuf},
};

use crate::error::{Error, Result};

/// Where the variables that move a folder point when they are not set.
const USUAL_FOLDERS: [(&str, &str); 7] = [
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
    ("CARGO_HOME", ".cargo"),
    ("GOPATH", "go"),
    ("GRADLE_USER_HOME", ".gradle"),
];

pub fn home() -> Option<PathBuf> {
    env::home_dir().filter(|home| home.is_absolute())
}

/// Resolves a path that starts with `~` or `$VARIABLE`. It gives nothing if that stands for no absolute path.
pub fn expand(path: &str) -> Option<PathBuf> {
    let (first, rest) = path.split_once('/').unwrap_or((path, ""));
    let start = match first.strip_prefix('$') {
        Some(variable) => named_by(variable)?,
        None if first == "~" => home()?,
        None if first.is_empty() => PathBuf::from("/"),
        None => return None,
    };
    if rest.is_empty() { Some(start) } else { Some(start.join(rest)) }
}

fn named_by(variable: &str) -> Option<PathBuf> {
    let given = env::var_os(variable).map(PathBuf::from);
    if let Some(path) = given.filter(|path| path.is_absolute()) {
        return Some(path);
    }
    let (_, usual) = USUAL_FOLDERS.iter().find(|(name, _)| *name == variable)?;
    Some(home()?.join(usual))
}

/// The path as a person would write it in a config file. It does not give away their user name.
pub fn abbreviate(path: &Path) -> String {
    let real_home = home().and_then(|home| home.canonicalize().ok());
    for home in home().into_iter().chain(real_home) {
        if let Ok(inside) = path.strip_prefix(home) {
            return format!("~/{}", inside.display());
        }
    }
    path.display().to_string()
}

/// The user's own settings for this tool, which no repository can change.
pub fn own_config_file() -> Option<PathBuf> {
    expand("$XDG_CONFIG_HOME/git-autopilot/config.toml")
}

/// Holds the state directory of each repository.
pub fn state_root() -> Result<PathBuf> {
    required("$XDG_STATE_HOME/git-autopilot")
}

pub fn required(path: &str) -> Result<PathBuf> {
    expand(path).ok_or_else(|| Error::environment("cannot find the home directory").hint("set HOME"))
}
