//! The variables that keep a process in its workspace and away from the user's checkout.

use std::{
    env,
    path::{Path, PathBuf},
};

use super::{Pool, WorkspaceUse};
use crate::sys::process::Environment;

pub const PYTHON_ENV: &str = ".venv";

pub fn of(pool: &Pool, directory: &Path, purpose: WorkspaceUse) -> Environment {
    let mut changes = Environment::new();
    let mut set = |name: &str, value: Option<std::ffi::OsString>| changes.insert(name.to_owned(), value);
    let inherited =
        |name| env::var_os(name).map(|list| env::split_paths(&list).collect::<Vec<_>>()).unwrap_or_default();
    let has = |name: &str| directory.join(name).exists();

    // Bytecode is trusted by size and whole seconds, so it could stand in for a file that has changed.
    set("PYTHONDONTWRITEBYTECODE", Some("1".into()));
    // Cargo goes by modification times, so a shared target directory could serve another tree's build.
    set("CARGO_TARGET_DIR", has("Cargo.toml").then(|| directory.join("target").into()));
    if purpose == WorkspaceUse::Read {
        // A judge written in Python would import the tree under review, starting with its `sitecustomize`.
        let outside: Vec<PathBuf> = inherited("PYTHONPATH").into_iter().filter(|path| path.is_absolute()).collect();
        set("PYTHONPATH", env::join_paths(outside).ok().filter(|list| !list.is_empty()));
        return changes;
    }
    if pool.policy.python_env {
        let own = directory.join(PYTHON_ENV);
        set("PATH", env::join_paths([own.join("bin")].into_iter().chain(inherited("PATH"))).ok());
        set("VIRTUAL_ENV", Some(own.clone().into()));
        set("UV_PROJECT_ENVIRONMENT", Some(own.into()));
        set("PYTHONHOME", None);
    }
    // If a command runs under the user's Python after all, this comes before their editable install.
    let is_package = has("pyproject.toml") || has("setup.py");
    let own_sources =
        [directory.join("src"), directory.to_owned()].into_iter().filter(|path| is_package && path.is_dir());
    let moved = |path: PathBuf| match pool.repo.checkout().ok().and_then(|checkout| path.strip_prefix(checkout).ok()) {
        Some(inside) => directory.join(inside),
        None => path,
    };
    let python_path: Vec<PathBuf> = own_sources.chain(inherited("PYTHONPATH").into_iter().map(moved)).collect();
    if !python_path.is_empty() {
        set("PYTHONPATH", env::join_paths(python_path).ok());
    }
    if purpose == WorkspaceUse::Gate {
        // Test runners then neither watch for changes nor write missing snapshots.
        set("CI", Some("true".into()));
    }
    changes
}
