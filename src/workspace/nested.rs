//! Repositories inside a workspace. A new one is taken as files. Edits inside a submodule fit in no snapshot.

use std::{
    fs,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;

use super::{Workspace, submodules};
use crate::{
    error::Result,
    model::base::{diff::RawChange, ids::TreeId},
    sys::{
        files,
        git::{Git, TreeEntry, path_from, records},
    },
};

const SUBMODULE_MODE: &str = "160000";

impl Workspace<'_> {
    /// Removes the `.git` of each repository that is no submodule, and says whether there was any.
    /// Git would record such a folder as a pointer to a commit that nobody else has, or not at all.
    pub(super) fn dissolve_new_repositories(&self, changes: &[RawChange]) -> Result<bool> {
        let declared = submodules::declared_paths(&self.checkout)?;
        let mut folders: Vec<PathBuf> = Vec::new();
        for change in
            changes.iter().filter(|change| change.new_mode == SUBMODULE_MODE && change.old_mode != SUBMODULE_MODE)
        {
            if !declared.iter().any(|path| path.as_bytes() == change.path) {
                let path = path_from(&change.path);
                self.checkout.git(["update-index", "--force-remove", "--"]).args([path]).run()?;
                folders.push(path.to_owned());
            }
        }
        // Git lists a repository as a folder, and everything else as files.
        let untracked = self.checkout.git(["ls-files", "-z", "--others", "--exclude-standard"]).bytes()?;
        folders.extend(records(&untracked).filter(|path| path.ends_with(b"/")).map(|path| path_from(path).to_owned()));
        let mut found_any = false;
        for folder in folders {
            files::refuse_links(self.directory(), &folder)?;
            let git_dir = self.directory().join(folder).join(".git");
            found_any |= git_dir.symlink_metadata().is_ok();
            files::remove(&git_dir)?;
        }
        Ok(found_any)
    }

    /// The files in submodules that differ from the commit at which the submodule stands.
    pub(super) fn edits_in_submodules(&self, base: &TreeId) -> Result<Vec<PathBuf>> {
        if !self.directory().join(".gitmodules").is_file() {
            return Ok(Vec::new());
        }
        let mut folders = submodules::filled(&self.slot.join("submodules"));
        let root = self.directory().canonicalize().unwrap_or_default();
        let declared = submodules::declared_paths(&self.checkout)?;
        let pointers =
            self.pool.repo.entries(base)?.into_iter().filter(TreeEntry::is_submodule).map(|entry| entry.path);
        let pointers: Vec<String> = pointers.collect();
        let mut edited = Vec::new();
        for path in &declared {
            let folder = root.join(path);
            if folders.contains(&folder) || !folder.canonicalize().is_ok_and(|real| real == folder) {
                continue;
            }
            if folder.join(".git").exists() {
                folders.push(folder);
            } else if pointers.contains(path) {
                // It was left empty, and git passes over whatever is put there.
                edited.extend(files::children(&folder));
            }
        }
        for folder in folders {
            edited.extend(self.edits_in(&folder)?.into_iter().map(|path| folder.join(path)));
        }
        Ok(edited.iter().filter_map(|path| path.strip_prefix(&root).ok()).map(Path::to_owned).collect())
    }

    /// Its `.git` is the agent's to edit, so only its objects are used, under our git directory and an index of ours.
    fn edits_in(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let git_dir = own_git_dir(folder);
        let Some(head) = submodules::head_of(&git_dir) else { return Ok(Vec::new()) };
        let index = self.slot.join("submodule-index");
        files::remove(&index)?;
        let git = |arguments: &[&str]| {
            let excludes = format!("core.excludesFile={}", self.checkout.excludes.display());
            Git::new(&self.checkout.git_dir, Some(folder))
                .settings(&[&excludes, "core.sparseCheckout=false", "core.splitIndex=false"])
                .env("GIT_INDEX_FILE", &index)
                .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", git_dir.join("objects"))
                .args(arguments)
        };
        git(&["read-tree", &head]).run()?;
        git(&["update-index", "-q", "--ignore-submodules", "--refresh"]).answer()?;
        let changed = git(&["diff-files", "-z", "--name-only", "--ignore-submodules"]).bytes()?;
        let added = git(&["ls-files", "-z", "--others", "--exclude-standard"]).bytes()?;
        Ok(records(&changed).chain(records(&added)).map(|path| path_from(path).to_owned()).collect())
    }
}

/// `git submodule add` leaves a file that says where the directory is.
fn own_git_dir(folder: &Path) -> PathBuf {
    let dot_git = folder.join(".git");
    let pointer = if dot_git.is_file() { fs::read(&dot_git).unwrap_or_default() } else { Vec::new() };
    match pointer.strip_prefix(b"gitdir: ") {
        Some(path) => folder.join(path_from(path.trim())),
        None => dot_git,
    }
}
