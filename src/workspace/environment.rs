//! The variables that keep a process in its workspace and away from the user's checkout.

use std::{
    env,
    path::{Path, PathBuf},
};

use super::{Pool, WorkspaceUse};
use crate::sys::process::Environment;

pub const PYTHON_ENV: &str = ".venv";

/// Returns the variables to set or remove for the process that the workspace at `directory` is for.
pub fn for_main_process(pool: &Pool, directory: &Path, purpose: WorkspaceUse) -> Environment {
    match purpose {
        WorkspaceUse::Implement | WorkspaceUse::Gate => for_project(pool, directory, purpose),
        WorkspaceUse::Read | WorkspaceUse::Judge | WorkspaceUse::Examine => apart_from_project(directory),
    }
}

/// Returns the variables to set or remove for a gate, a setup command or a context command.
pub fn for_command(pool: &Pool, directory: &Path, purpose: WorkspaceUse) -> Environment {
    if purpose == WorkspaceUse::Read { apart_from_project(directory) } else { for_project(pool, directory, purpose) }
}

fn without_stale_builds(directory: &Path) -> Environment {
    let mut changes = Environment::new();
    // Bytecode is trusted by size and whole seconds, so it could stand in for a file that has changed.
    changes.insert("PYTHONDONTWRITEBYTECODE".into(), Some("1".into()));
    // Cargo goes by modification times, so a shared target directory could serve another tree's build.
    let is_cargo_project = directory.join("Cargo.toml").exists();
    let target_dir = if is_cargo_project { Some(directory.join("target").into()) } else { None };
    changes.insert("CARGO_TARGET_DIR".into(), target_dir);
    changes
}

/// Returns the variables of a program that must load nothing from the workspace.
///
/// A relative entry of a search path leads into the workspace. A judge written in Python would import the tree's
/// `sitecustomize` through it, and any judge would run what the change has installed.
fn apart_from_project(directory: &Path) -> Environment {
    let mut changes = without_stale_builds(directory);
    for variable in ["PATH", "PYTHONPATH", "NODE_PATH"] {
        let mut outside = inherited_paths(variable);
        outside.retain(|path| path.is_absolute());
        changes.insert(variable.into(), env::join_paths(outside).ok().filter(|list| !list.is_empty()));
    }
    changes
}

/// Returns the variables under which the project's own code runs.
fn for_project(pool: &Pool, directory: &Path, purpose: WorkspaceUse) -> Environment {
    let mut changes = without_stale_builds(directory);
    if pool.policy.python_env {
        activate_python_env(&mut changes, &directory.join(PYTHON_ENV));
    }
    let python_path = python_path(pool, directory);
    if !python_path.is_empty() {
        changes.insert("PYTHONPATH".into(), env::join_paths(python_path).ok());
    }
    if purpose != WorkspaceUse::Implement {
        // Test runners then neither watch for changes nor write missing snapshots.
        changes.insert("CI".into(), Some("true".into()));
    }
    changes
}

fn activate_python_env(changes: &mut Environment, python_env: &Path) {
    let mut path = vec![python_env.join("bin")];
    path.extend(inherited_paths("PATH"));
    changes.insert("PATH".into(), env::join_paths(path).ok());
    changes.insert("VIRTUAL_ENV".into(), Some(python_env.into()));
    changes.insert("UV_PROJECT_ENVIRONMENT".into(), Some(python_env.into()));
    changes.insert("PYTHONHOME".into(), None);
}

/// Returns the workspace's own sources, and then the user's PYTHONPATH with the workspace in place of their checkout.
fn python_path(pool: &Pool, directory: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    // If a command runs under the user's Python after all, these come before their editable install.
    let is_package = directory.join("pyproject.toml").exists() || directory.join("setup.py").exists();
    if is_package {
        folders.extend([directory.join("src"), directory.to_owned()]);
        folders.retain(|folder| folder.is_dir());
    }
    for folder in inherited_paths("PYTHONPATH") {
        if let Ok(checkout) = pool.repo.checkout()
            && let Ok(inside) = folder.strip_prefix(checkout)
        {
            folders.push(directory.join(inside));
        } else {
            folders.push(folder);
        }
    }
    folders
}

fn inherited_paths(variable: &str) -> Vec<PathBuf> {
    match env::var_os(variable) {
        Some(list) => env::split_paths(&list).collect(),
        None => Vec::new(),
    }
}
