//! Reading what a process has left in a workspace.

use std::{collections::BTreeSet, path::PathBuf, time::SystemTime};

use bstr::ByteSlice;

use super::{Use, Workspace, environment, submodules};
use crate::{
    error::Result,
    model::{ids::TreeId, scope::Scope},
    sys::git::{parse_changes, path_from, records},
};

impl Workspace<'_> {
    /// The files as a tree, through the user's own filters and ignore rules.
    pub fn snapshot(&self) -> Result<TreeId> {
        submodules::unlink(&self.checkout, &self.slot.join("submodules"))?;
        // Exit status 1 means that something could not be added, such as an empty nested repository.
        let is_whole = self.checkout.git(["add", "--all", "--ignore-errors"]).answer()?.is_some();
        let copied = &self.pool.policy.copy;
        if !copied.is_empty() {
            let forget = self.checkout.git(["rm", "-r", "--cached", "--force", "--quiet", "--ignore-unmatch", "--"]);
            forget.args(copied).env("GIT_LITERAL_PATHSPECS", "1").run()?;
        }
        let (tree, repo): (TreeId, _) = (self.checkout.git(["write-tree"]).parse()?, self.pool.repo);
        if is_whole {
            self.settle(&tree);
        }
        let Some(filled) = self.filled().clone().filter(|filled| *filled != tree) else { return Ok(tree) };
        let objects = repo.objects();
        match self.checkout.only_filtered(&objects, repo.raw_changes(&filled, &tree)?)? {
            untouched if untouched.is_empty() => Ok(tree),
            untouched => objects.revert(&tree, &untouched),
        }
    }

    /// Whether the files are still as the last fill left them.
    pub fn is_untouched(&self) -> Result<bool> {
        let now = self.snapshot()?;
        Ok(*self.filled() == Some(now))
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
        if let Some(tree) = self.filled().as_ref().filter(|_| changes.is_empty() && self.purpose == Use::Gate) {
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
