//! The repository's worktrees, and the branches that they are using.

use std::{fs, path::PathBuf};

use bstr::ByteSlice;

use super::{Repo, path_from, records};
use crate::{error::Result, sys::files};

impl Repo {
    /// Lists every checkout of this repository.
    pub fn worktrees(&self) -> Result<Vec<PathBuf>> {
        // A worker's repository has no linked ones, and its git may be too old for `-z`.
        if !self.common_dir.join("worktrees").exists() {
            return Ok(vec![self.checkout().unwrap_or(&self.common_dir).to_owned()]);
        }
        let listing = self.git(["worktree", "list", "--porcelain", "-z"]).bytes()?;
        Ok(records(&listing).filter_map(worktree_path).collect())
    }

    /// Returns the worktree that has a branch checked out.
    pub fn worktree_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        let listing = self.git(["worktree", "list", "--porcelain", "-z"]).bytes()?;
        let branch_field = format!("branch refs/heads/{branch}");
        for worktree in listing.split_str("\0\0") {
            if records(worktree).any(|field| field == branch_field.as_bytes()) {
                return Ok(records(worktree).next().and_then(worktree_path));
            }
        }
        Ok(None)
    }

    /// Reports whether a rebase of the branch is under way in any worktree. It would overwrite a move of the branch.
    pub fn is_rebasing(&self, branch: &str) -> bool {
        let full_name = format!("refs/heads/{branch}");
        let mut git_dirs = files::children(self.common_dir.join("worktrees"));
        git_dirs.push(self.common_dir.clone());
        for git_dir in git_dirs {
            for state_folder in ["rebase-merge", "rebase-apply"] {
                let rebased_branch = fs::read_to_string(git_dir.join(state_folder).join("head-name"));
                if rebased_branch.is_ok_and(|name| name.trim() == full_name) {
                    return true;
                }
            }
        }
        false
    }
}

/// Reads the field that starts each entry of `git worktree list --porcelain`.
fn worktree_path(field: &[u8]) -> Option<PathBuf> {
    let path = field.strip_prefix(b"worktree ")?;
    Some(path_from(path).to_owned())
}
