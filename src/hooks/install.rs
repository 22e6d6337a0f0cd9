//! Installing and removing the git hooks, without losing those that the user had.

use std::{
    fs, io,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::Serialize;

use super::managers;
use crate::{
    error::{Context, Error, Result},
    sys::{files, git::Repo},
};

const HOOKS: [&str; 2] = ["pre-commit", "pre-push"];
const SHIM: &str = include_str!("../../hooks/shim.sh");
const MARKER: &str = "# Written by `git autopilot hooks install`";

/// The user's earlier hooks are saved here. It is beside `hooks`, so that their relative links keep their meaning.
const SAVED_HOOKS: &str = "hooks.before-autopilot";

#[derive(Default, Serialize, JsonSchema)]
pub struct HookChanges {
    pub installed: Vec<String>,
    /// Hooks that were there before, and now run first.
    pub chained: Vec<String>,
    pub removed: Vec<String>,
    pub restored: Vec<String>,
    /// What manages hooks here, if something does. Nothing is written then.
    pub manager: Option<String>,
    /// What to give that manager.
    pub snippet: Option<String>,
}

/// Where a hook lives, and where the user's earlier one is saved.
struct HookPaths {
    active: PathBuf,
    saved: PathBuf,
}

impl HookPaths {
    fn of(repo: &Repo, hook: &str) -> Self {
        Self { active: repo.common_dir.join("hooks").join(hook), saved: repo.common_dir.join(SAVED_HOOKS).join(hook) }
    }

    fn holds_another_hook(&self) -> bool {
        exists(&self.active) && !is_ours(&self.active)
    }
}

/// Returns where the user's own hook of this name is, since ours may have moved it aside.
pub fn users_own(repo: &Repo, hooks_dir: &Path, hook: &str) -> PathBuf {
    let file = hooks_dir.join(hook);
    if is_ours(&file) { HookPaths::of(repo, hook).saved } else { file }
}

/// Returns the paths of our hooks that are installed.
pub fn installed(repo: &Repo) -> Vec<PathBuf> {
    HOOKS.iter().map(|hook| HookPaths::of(repo, hook).active).filter(|path| is_ours(path)).collect()
}

pub fn install(repo: &Repo, warn_only: bool) -> Result<HookChanges> {
    let flag = if warn_only { " --warn-only" } else { "" };
    if let Some(manager) = managers::detect(repo)? {
        let snippet = manager.snippet_with(flag);
        return Ok(HookChanges { manager: Some(manager.name), snippet: Some(snippet), ..HookChanges::default() });
    }
    for hook in HOOKS {
        refuse_to_overwrite_a_saved_hook(&HookPaths::of(repo, hook))?;
    }

    let mut changes = HookChanges::default();
    for hook in HOOKS {
        let paths = HookPaths::of(repo, hook);
        let new_file = paths.active.with_extension("autopilot-new");
        files::write(&new_file, SHIM.replace("@HOOK@", hook).replace("@FLAGS@", flag))?;
        put_in_place(&new_file, &paths).context(format!("cannot install {}", paths.active.display()))?;
        changes.installed.push(hook.into());
        if exists(&paths.saved) {
            changes.chained.push(hook.into());
        }
    }
    Ok(changes)
}

fn refuse_to_overwrite_a_saved_hook(paths: &HookPaths) -> Result<()> {
    if !paths.holds_another_hook() || !exists(&paths.saved) {
        return Ok(());
    }
    let problem =
        format!("{} has replaced our hook, and {} is still saved", paths.active.display(), paths.saved.display());
    Err(Error::usage(problem).hint("join the two, or remove one, then install again"))
}

fn put_in_place(new_file: &Path, paths: &HookPaths) -> io::Result<()> {
    fs::set_permissions(new_file, fs::Permissions::from_mode(0o755))?;
    if paths.holds_another_hook() {
        save_the_users_hook(paths)?;
    }
    fs::rename(new_file, &paths.active)
}

/// The hook's neighbours are linked in beside it, since it may look for helpers there.
fn save_the_users_hook(paths: &HookPaths) -> io::Result<()> {
    let hooks_dir = paths.active.parent().expect("a hook has a directory");
    let saved_dir = paths.saved.parent().expect("a saved hook has a directory");
    fs::create_dir_all(saved_dir)?;
    for entry in fs::read_dir(hooks_dir)?.flatten() {
        let name = entry.file_name();
        let is_helper = !HOOKS.iter().any(|hook| name == **hook) && !name.to_string_lossy().ends_with(".autopilot-new");
        if is_helper && !exists(&saved_dir.join(&name)) {
            symlink(Path::new("../hooks").join(&name), saved_dir.join(&name))?;
        }
    }
    fs::rename(&paths.active, &paths.saved)
}

pub fn uninstall(repo: &Repo) -> Result<HookChanges> {
    let mut changes = HookChanges::default();
    for hook in HOOKS {
        let HookPaths { active, saved } = HookPaths::of(repo, hook);
        if is_ours(&active) {
            files::remove(&active)?;
            changes.removed.push(hook.into());
        }
        if exists(&saved) && !exists(&active) {
            fs::rename(&saved, &active).context(format!("cannot restore {}", active.display()))?;
            changes.restored.push(hook.into());
        }
    }
    let saved_dir = repo.common_dir.join(SAVED_HOOKS);
    remove_links_to_helpers(&saved_dir)?;
    // It stays if it still holds a hook whose place something else has taken.
    _ = fs::remove_dir(saved_dir);
    Ok(changes)
}

fn remove_links_to_helpers(saved_dir: &Path) -> Result<()> {
    let Ok(entries) = fs::read_dir(saved_dir) else { return Ok(()) };
    for entry in entries.flatten() {
        let helper = Path::new("../hooks").join(entry.file_name());
        if fs::read_link(entry.path()).is_ok_and(|target| target == helper) {
            files::remove(&entry.path())?;
        }
    }
    Ok(())
}

/// A link to nothing counts too.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn is_ours(path: &Path) -> bool {
    !path.is_symlink() && fs::read_to_string(path).is_ok_and(|text| text.contains(MARKER))
}
