//! Reading refs, and moving them from the value that the writer expects.

use std::{collections::BTreeMap, fs, path::PathBuf};

use bstr::ByteSlice;

use super::{Objects, Repo, path_from};
use crate::{
    error::{Error, Result},
    model::{
        diff::Candidate,
        ids::{CommitId, TreeId, short},
    },
    sys::lock::Lock,
};

impl Repo {
    /// The refs below a prefix that ends in `/`, by the rest of their name.
    pub fn refs(&self, prefix: &str) -> Result<BTreeMap<String, CommitId>> {
        let listing = self.git(["for-each-ref", "--format=%(objectname) %(refname)", prefix]).text()?;
        let entry = |line: &str| {
            let (id, name) = line.split_once(' ')?;
            Some((name.strip_prefix(prefix)?.to_owned(), id.parse().ok()?))
        };
        Ok(listing.lines().filter_map(entry).collect())
    }

    /// The commit that a ref or any other revision names.
    pub fn resolve(&self, revision: &str) -> Result<Option<CommitId>> {
        let id = self.git(["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")]);
        id.answer()?.map(|id| id.parse().map_err(Error::environment)).transpose()
    }

    /// Takes the name as it is, never as a revision such as `main~1`.
    pub fn branch_tip(&self, branch: &str) -> Result<Option<CommitId>> {
        Ok(self.refs("refs/heads/")?.remove(branch))
    }

    pub fn current_branch(&self) -> Result<Option<String>> {
        let name = self.git(["symbolic-ref", "--quiet", "HEAD"]).answer()?;
        Ok(name.and_then(|name| name.strip_prefix("refs/heads/").map(str::to_owned)))
    }

    /// Fails unless the ref is at `old`, where `None` means that it does not exist.
    pub fn move_ref(&self, name: &str, old: Option<&CommitId>, new: &CommitId) -> Result<()> {
        let _lock = Lock::wait(&self.lock_path("refs"))?;
        self.move_locked_ref(name, old, new)
    }

    fn move_locked_ref(&self, name: &str, old: Option<&CommitId>, new: &CommitId) -> Result<()> {
        self.git(["update-ref", "--no-deref", "-m", "autopilot", name, new, old.map_or("", |old| old)]).run()
    }

    /// Commits a new tree on a ref that has many writers. `change` runs under the lock.
    pub fn grow_ref(
        &self,
        name: &str,
        message: &str,
        change: impl FnOnce(&Objects, Option<&TreeId>) -> Result<TreeId>,
    ) -> Result<()> {
        let _lock = Lock::wait(&self.lock_path("refs"))?;
        let objects = self.objects();
        let old = self.resolve(name)?;
        let old_tree = old.as_ref().map(|old| objects.commit(old)).transpose()?.map(|commit| commit.tree);
        let tree = change(&objects, old_tree.as_ref())?;
        if Some(&tree) == old_tree.as_ref() {
            return Ok(());
        }
        let new = objects.write_commit(&tree, &Vec::from_iter(&old), self.person()?, message)?;
        self.move_locked_ref(name, old.as_ref(), &new)
    }

    /// Commits a tree on `base` and keeps it under a ref. The ref's name ends with the commit's id,
    /// so keeping one snapshot never replaces another.
    pub fn keep(&self, ref_prefix: &str, base: &CommitId, tree: &TreeId) -> Result<Candidate> {
        let commit = self.objects().write_commit(tree, &[base], self.person()?, "Snapshot")?;
        let name = format!("{ref_prefix}{}", short(&commit));
        if let Err(error) = self.move_ref(&name, None, &commit)
            && self.resolve(&name)?.as_ref() != Some(&commit)
        {
            return Err(error);
        }
        self.candidate(base, commit)
    }

    /// The worktree that has a branch checked out.
    pub fn worktree_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        let listing = self.git(["worktree", "list", "--porcelain", "-z"]).bytes()?;
        let wanted = format!("branch refs/heads/{branch}");
        let mut worktrees = listing.split_str("\0\0").map(|worktree| super::records(worktree).collect::<Vec<_>>());
        let found = worktrees.find(|fields| fields.contains(&wanted.as_bytes()));
        Ok(found.and_then(|fields| Some(path_from(fields.first()?.strip_prefix(b"worktree ")?).to_owned())))
    }

    /// Whether a rebase of the branch is under way in any worktree. It would overwrite a move.
    pub fn is_rebasing(&self, branch: &str) -> bool {
        let linked = fs::read_dir(self.common_dir.join("worktrees")).into_iter().flatten().flatten();
        let git_dirs = linked.map(|entry| entry.path()).chain([self.common_dir.clone()]);
        git_dirs
            .flat_map(|git_dir| ["rebase-merge", "rebase-apply"].map(|kind| git_dir.join(kind).join("head-name")))
            .any(|path| fs::read_to_string(path).is_ok_and(|name| name.trim() == format!("refs/heads/{branch}")))
    }
}
