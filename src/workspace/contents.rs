//! Reading what a process has left in a workspace.

use std::{collections::BTreeSet, path::PathBuf, time::SystemTime};

use bstr::ByteSlice;

use super::{Workspace, WorkspaceUse, environment, submodules};
use crate::{
    error::{Error, Result},
    model::base::{ids::TreeId, scope::Scope},
    sys::{
        files,
        git::{parse_changes, path_from, records},
    },
};

pub(super) struct Snapshot {
    pub tree: TreeId,
    /// Changed files that no tree of this repository can hold, such as those inside a submodule.
    pub left_out: Vec<PathBuf>,
}

impl Workspace<'_> {
    /// The files as a tree, through the user's own filters and ignore rules. `base` is the tree that they began from.
    pub(super) fn snapshot(&self, base: &TreeId) -> Result<Snapshot> {
        let repo = self.pool.repo;
        let mut left_out = self.edits_in_submodules(base)?;
        submodules::unlink(&self.checkout, &self.slot.join("submodules"))?;
        // `git gc` may have taken the tree of the last fill.
        let filled = self.filled().clone().filter(|filled| repo.objects().has(filled));
        let start = filled.as_ref().unwrap_or(base);
        let (tree, changes) = loop {
            let (tree, is_whole) = self.add_all(base)?;
            let changes = if tree == *start { Vec::new() } else { repo.raw_changes(start, &tree)? };
            let has_a_new_pointer = changes.iter().any(|change| change.new_mode == "160000");
            if is_whole && !has_a_new_pointer {
                self.settle(&tree);
                break (tree, changes);
            }
            if !self.dissolve_new_repositories(&changes)? {
                let untracked = self.checkout.git(["ls-files", "-z", "--others", "--exclude-standard"]).bytes()?;
                left_out.extend(records(&untracked).map(|path| path_from(path).to_owned()));
                break (tree, changes);
            }
        };
        let objects = repo.objects();
        let untouched = self.checkout.only_filtered(&objects, changes)?;
        let tree = if untouched.is_empty() { tree } else { objects.revert(&tree, &untouched)? };
        Ok(Snapshot { tree, left_out })
    }

    /// Gives the tree, and whether git could add everything to it.
    fn add_all(&self, base: &TreeId) -> Result<(TreeId, bool)> {
        let add = || {
            let call = || self.checkout.git(["add", "--all", "--ignore-errors"]);
            let output = self.checkout.try_on_files(call)?;
            // Exit status 1 means that something could not be added. A full disk is no fault of the files.
            if !matches!(output.status.code(), Some(0 | 1)) || output.stderr.contains_str("No space left") {
                return Err(call().failure(&output));
            }
            let copied = &self.pool.policy.copy;
            if !copied.is_empty() {
                let forget =
                    self.checkout.git(["rm", "-r", "--cached", "--force", "--quiet", "--ignore-unmatch", "--"]);
                forget.args(copied).env("GIT_LITERAL_PATHSPECS", "1").run()?;
            }
            Ok((self.checkout.git(["write-tree"]).parse()?, output.status.success()))
        };
        add().or_else(|_: Error| {
            // The index may name objects that `git gc` has taken since. The files still have their content.
            files::remove(&self.checkout.index)?;
            self.checkout.git(["read-tree", base]).run()?;
            add()
        })
    }

    /// Whether the files are still as the last fill left them.
    pub fn is_untouched(&self) -> Result<bool> {
        let Some(filled) = self.filled().clone() else { return Ok(false) };
        Ok(self.snapshot(&filled)?.tree == filled)
    }

    /// Tracked files that differ from the tree that the workspace was filled with.
    pub fn modified_paths(&self) -> Result<Vec<String>> {
        let differing = || {
            let listing =
                self.checkout.git(["diff-files", "--raw", "--no-abbrev", "-z", "--ignore-submodules"]).bytes()?;
            parse_changes(&listing).map(|(changes, _)| changes)
        };
        let mut changes = differing()?;
        // So far only sizes and times were compared.
        if !changes.is_empty() {
            self.checkout.git(["update-index", "-q", "--ignore-submodules", "--refresh"]).answer()?;
            changes = differing()?;
            let untouched =
                BTreeSet::from_iter(self.checkout.only_filtered(&self.pool.repo.objects(), changes.clone())?);
            changes.retain(|change| !untouched.contains(change));
        }
        if let Some(tree) = self.filled().as_ref().filter(|_| changes.is_empty() && self.purpose == WorkspaceUse::Gate)
        {
            self.settle(tree);
        }
        Ok(changes.iter().map(|change| change.change().path).collect())
    }

    /// The files that match a pattern and are not in the tree, ignored or not.
    pub fn outputs(&self, pattern: &str) -> Result<Vec<PathBuf>> {
        let listing = self.checkout.git(["ls-files", "-z", "--others", "--", &format!(":(glob){pattern}")]).bytes()?;
        Ok(records(&listing).map(|path| self.directory().join(path_from(path))).collect())
    }

    /// The filled tree with these files as they are now.
    pub fn tree_with(&self, paths: &[String]) -> Result<TreeId> {
        self.checkout.git(["update-index", "--remove", "--"]).args(paths).run()?;
        self.checkout.git(["write-tree"]).parse()
    }

    /// Some of the ignored paths written since `start`, leaving out known build output.
    pub fn ignored_since(&self, start: SystemTime) -> Result<Vec<String>> {
        let listing =
            self.checkout.git(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]);
        let is_new = |path: &&[u8]| {
            let modified = self.directory().join(path_from(path)).symlink_metadata().and_then(|meta| meta.modified());
            modified.is_ok_and(|modified| modified >= start)
        };
        let policy = self.pool.policy;
        let known = policy.ignore.iter().map(|pattern| format!("**/{}", pattern.trim_matches('/')));
        let known = Scope::new(known.chain(policy.copy.clone()).chain([environment::PYTHON_ENV.into()]));
        let listing = listing.bytes()?;
        let paths = records(&listing).filter(is_new).map(|path| path.to_str_lossy().into_owned());
        Ok(paths.filter(|path| !known.contains(path.trim_end_matches('/'))).take(10).collect())
    }
}
