//! Installing and removing the git hooks. What they check is in `engine::guard`.

pub mod checks;
mod managers;
pub mod text;

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    error::{Context, Error, Result},
    sys::{files, git::Repo},
};

const HOOKS: [&str; 2] = ["pre-commit", "pre-push"];
const SHIM: &str = include_str!("../../hooks/shim.sh");
const MARKER: &str = "# Written by `git autopilot hooks install`";

/// Beside `hooks`, so that an earlier hook keeps its name, and its relative links keep their meaning.
const EARLIER: &str = "hooks.before-autopilot";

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

fn paths(repo: &Repo, hook: &str) -> (PathBuf, PathBuf) {
    (repo.common_dir.join("hooks").join(hook), repo.common_dir.join(EARLIER).join(hook))
}

/// Where the user's own hook of this name is, which ours may have moved aside.
pub fn users_own(repo: &Repo, hooks_dir: &Path, hook: &str) -> PathBuf {
    let file = hooks_dir.join(hook);
    if is_ours(&file) { repo.common_dir.join(EARLIER).join(hook) } else { file }
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn is_ours(path: &Path) -> bool {
    !path.is_symlink() && fs::read_to_string(path).is_ok_and(|text| text.contains(MARKER))
}

pub fn installed(repo: &Repo) -> Vec<PathBuf> {
    HOOKS.iter().map(|hook| paths(repo, hook).0).filter(|path| is_ours(path)).collect()
}

pub fn install(repo: &Repo, warn_only: bool) -> Result<HookChanges> {
    let flag = if warn_only { " --warn-only" } else { "" };
    if let Some((manager, snippet)) = managers::detect(repo, flag)? {
        return Ok(HookChanges { manager: Some(manager), snippet: Some(snippet), ..HookChanges::default() });
    }
    let is_foreign = |hook: &&str| exists(&paths(repo, hook).0) && !is_ours(&paths(repo, hook).0);
    if let Some(hook) = HOOKS.into_iter().filter(is_foreign).find(|hook| exists(&paths(repo, hook).1)) {
        let (current, earlier) = paths(repo, hook);
        return Err(Error::usage(format!(
            "{} has replaced our hook, and {} is still saved",
            current.display(),
            earlier.display()
        ))
        .hint("join the two, or remove one, then install again"));
    }
    let mut changes = HookChanges::default();
    for hook in HOOKS {
        let (path, earlier) = paths(repo, hook);
        let staged = path.with_extension("autopilot-new");
        files::write(&staged, SHIM.replace("@HOOK@", hook).replace("@FLAGS@", flag))?;
        let put_in_place = || {
            fs::set_permissions(&staged, fs::Permissions::from_mode(0o755))?;
            if is_foreign(&hook) {
                set_aside(&path, &earlier)?;
            }
            fs::rename(&staged, &path)
        };
        put_in_place().context(format!("cannot install {}", path.display()))?;
        changes.installed.push(hook.into());
        changes.chained.extend(exists(&earlier).then(|| hook.into()));
    }
    Ok(changes)
}

/// The hook's neighbours are linked in beside it, since it may look for helpers there.
fn set_aside(hook: &Path, earlier: &Path) -> std::io::Result<()> {
    let (from, to) = (hook.parent().expect("a hook has a directory"), earlier.parent().expect("as has its copy"));
    fs::create_dir_all(to)?;
    for name in fs::read_dir(from)?.flatten().map(|entry| entry.file_name()) {
        let is_helper = !HOOKS.iter().any(|hook| name == **hook) && !name.to_string_lossy().ends_with(".autopilot-new");
        if is_helper && !exists(&to.join(&name)) {
            symlink(Path::new("../hooks").join(&name), to.join(&name))?;
        }
    }
    fs::rename(hook, earlier)
}

pub fn uninstall(repo: &Repo) -> Result<HookChanges> {
    let mut changes = HookChanges::default();
    for hook in HOOKS {
        let (path, earlier) = paths(repo, hook);
        if is_ours(&path) {
            files::remove(&path)?;
            changes.removed.push(hook.into());
        }
        if exists(&earlier) && !exists(&path) {
            fs::rename(&earlier, &path).context(format!("cannot restore {}", path.display()))?;
            changes.restored.push(hook.into());
        }
    }
    let directory = repo.common_dir.join(EARLIER);
    for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
        if fs::read_link(entry.path()).is_ok_and(|target| target == Path::new("../hooks").join(entry.file_name())) {
            files::remove(&entry.path())?;
        }
    }
    // It stays if it still holds a hook whose place something else has taken.
    _ = fs::remove_dir(directory);
    Ok(changes)
}
