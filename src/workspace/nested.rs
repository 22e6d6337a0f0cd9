//! Repositories inside a workspace. A new one is taken as files. Edits inside a submodule fit in no snapshot.

use std::{
    fs,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;

use super::{
    Workspace, slot,
    submodules::{self},
};
use crate::{
    error::Result,
    model::base::{diff::RawChange, file_mode, ids::TreeId},
    sys::{
        files,
        git::{Git, path_from, records},
    },
};

impl Workspace<'_> {
    /// Removes the `.git` of each repository that is no submodule, and reports whether there was any.
    ///
    /// Git would record such a folder as a pointer to a commit that nobody else has, or not at all.
    pub(super) fn dissolve_new_repositories(&self, changes: &[RawChange]) -> Result<bool> {
        let declared = submodules::declared_paths(&self.checkout)?;
        let mut folders: Vec<PathBuf> = Vec::new();
        for change in changes {
            let is_new_pointer = change.new_mode == file_mode::SUBMODULE && change.old_mode != file_mode::SUBMODULE;
            if is_new_pointer && !declared.iter().any(|path| path.as_bytes() == change.path) {
                let path = path_from(&change.path);
                self.checkout.git(["update-index", "--force-remove", "--"]).args([path]).run()?;
                folders.push(path.to_owned());
            }
        }
        for path in records(&self.checkout.list_untracked()?) {
            // Git lists a repository as a folder, and everything else as files.
            if path.ends_with(b"/") {
                folders.push(path_from(path).to_owned());
            }
        }

        let mut found_any = false;
        for folder in folders {
            files::refuse_links(self.directory(), &folder)?;
            let git_dir = self.directory().join(folder).join(".git");
            if git_dir.symlink_metadata().is_ok() {
                found_any = true;
            }
            files::remove(&git_dir)?;
        }
        Ok(found_any)
    }

    /// Returns the files in submodules that differ from the commit at which the submodule stands.
    pub(super) fn edits_in_submodules(&self, base: &TreeId) -> Result<Vec<PathBuf>> {
        if !self.checkout.has_gitmodules() {
            return Ok(Vec::new());
        }
        let mut repositories = submodules::filled(&self.slot.join(slot::SUBMODULES));
        let root = self.directory().canonicalize().unwrap_or_default();
        let declared = submodules::declared_paths(&self.checkout)?;
        let mut pointers = self.pool.repo.entries(base)?;
        pointers.retain(|entry| entry.is_submodule());

        let mut edited = Vec::new();
        for path in &declared {
            let folder = root.join(path);
            if repositories.contains(&folder) || !submodules::exists_without_links(&folder) {
                continue;
            }
            if folder.join(".git").exists() {
                repositories.push(folder);
            } else if pointers.iter().any(|pointer| pointer.path == *path) {
                // It was left empty, and git passes over whatever is put there.
                edited.extend(files::children(&folder));
            }
        }
        for folder in repositories {
            for path in self.edits_in_submodule(&folder)? {
                edited.push(folder.join(path));
            }
        }
        Ok(edited.iter().filter_map(|path| path.strip_prefix(&root).ok()).map(Path::to_owned).collect())
    }

    /// Returns the changed and the added files in one submodule, as paths from its folder.
    fn edits_in_submodule(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let Some(head) = submodules::head_of(&own_git_dir(folder)) else { return Ok(Vec::new()) };
        files::remove(&self.slot.join(slot::SUBMODULE_INDEX))?;

        self.git_in_submodule(folder).args(["read-tree", &head]).run()?;
        self.git_in_submodule(folder).args(["update-index", "-q", "--ignore-submodules", "--refresh"]).answer()?;
        let changed =
            self.git_in_submodule(folder).args(["diff-files", "-z", "--name-only", "--ignore-submodules"]).bytes()?;
        let added = self.git_in_submodule(folder).args(["ls-files", "-z", "--others", "--exclude-standard"]).bytes()?;
        Ok(records(&changed).chain(records(&added)).map(|path| path_from(path).to_owned()).collect())
    }

    /// A submodule's `.git` is the agent's to edit, so only its objects are used, under our git directory and index.
    fn git_in_submodule(&self, folder: &Path) -> Git {
        let excludes = format!("core.excludesFile={}", self.checkout.excludes.display());
        Git::new(&self.checkout.git_dir, Some(folder))
            .settings(&[&excludes, "core.sparseCheckout=false", "core.splitIndex=false"])
            .env("GIT_INDEX_FILE", self.slot.join(slot::SUBMODULE_INDEX))
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", own_git_dir(folder).join("objects"))
    }
}

/// Returns a repository's git directory. After `git submodule add`, its `.git` is a file that says where that is.
fn own_git_dir(folder: &Path) -> PathBuf {
    let dot_git = folder.join(".git");
    if dot_git.is_file()
        && let Ok(content) = fs::read(&dot_git)
        && let Some(path) = content.strip_prefix(b"gitdir: ")
    {
        return folder.join(path_from(path.trim()));
    }
    dot_git
}
