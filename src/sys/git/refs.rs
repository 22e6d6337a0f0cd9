//! Reading refs, and moving them from the value that the writer expects.

use std::{collections::BTreeMap, fs, path::PathBuf};

use bstr::ByteSlice;

use super::{Move, Objects, Repo, path_from};
use crate::{
    error::{Error, Result},
    model::base::{
        diff::Candidate,
        ids::{CommitId, TreeId, short},
    },
    sys::{failpoint, files, lock::Lock},
};

const OWN_REFS: [&str; 3] = ["refs/va-autopilot/", "refs/notes/va-autopilot", "refs/heads/autopilot/"];

/// Lines of an id and a name, as `ls-remote` and `for-each-ref` print them.
pub fn parse_refs(listing: &str) -> BTreeMap<String, CommitId> {
    let entry =
        |line: &str| line.split_once([' ', '\t']).and_then(|(id, name)| Some((name.to_owned(), id.parse().ok()?)));
    listing.lines().filter_map(entry).collect()
}

impl Repo {
    /// The refs below a prefix that ends in `/`, by the rest of their name.
    pub fn refs(&self, prefix: &str) -> Result<BTreeMap<String, CommitId>> {
        let refs = self.refs_matching(&[prefix])?.into_iter();
        Ok(refs.filter_map(|(name, id)| Some((name.strip_prefix(prefix)?.to_owned(), id))).collect())
    }

    /// The refs that are, or are below, any of these names.
    pub fn refs_matching(&self, names: &[&str]) -> Result<BTreeMap<String, CommitId>> {
        let listing = self.git(["for-each-ref", "--format=%(objectname) %(refname)"]).args(names).text()?;
        Ok(parse_refs(&listing))
    }

    /// The commit that any revision names, as a person may give it.
    pub fn revision(&self, revision: &str) -> Result<Option<CommitId>> {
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
        let lock = self.lock_refs()?;
        self.move_locked_ref(&lock, name, old, new)
    }

    /// Creates, moves and deletes refs, each from the value that it is expected to have.
    pub fn move_refs<'c>(
        &self,
        moves: impl IntoIterator<Item = (String, Option<&'c CommitId>, Option<&'c CommitId>)>,
    ) -> Result<()> {
        let moves = moves.into_iter().filter(|(_, old, new)| old.is_some() || new.is_some());
        let moves: Vec<Move> =
            moves.map(|(name, old, new)| Move { name, old: old.cloned(), new: new.cloned() }).collect();
        if moves.is_empty() { Ok(()) } else { self.move_locked_refs(&self.lock_refs()?, &moves) }
    }

    pub fn lock_refs(&self) -> Result<Lock> {
        Lock::wait(&self.lock_path("refs"))
    }

    /// The one place where a ref is written.
    pub fn move_locked_refs(&self, lock: &Lock, moves: &[Move]) -> Result<()> {
        let command = |Move { name, old, new }: &Move| match (old, new) {
            (None, Some(new)) => format!("create {name} {new}\n"),
            (Some(old), Some(new)) => format!("update {name} {new} {old}\n"),
            (Some(old), None) => format!("delete {name} {old}\n"),
            (None, None) => String::new(),
        };
        self.note_moves(moves)?;
        let update = || {
            let call = self.git(["update-ref", "--no-deref", "-m", "autopilot", "--stdin"]).holding(lock);
            call.input(moves.iter().map(command).collect::<String>()).run()
        };
        failpoint::here();
        let outcome = update().or_else(|error| if self.clear_stale_locks(moves) { update() } else { Err(error) });
        failpoint::here();
        outcome.inspect_err(|_| _ = self.note_moves(&Vec::from_iter(moves.iter().map(Move::reversed))))
    }

    /// Only we write these refs, we hold our own lock, and git has waited for seconds.
    /// So a lock file that is still there was left by a process of ours that was killed.
    fn clear_stale_locks(&self, moves: &[Move]) -> bool {
        let ours = moves.iter().filter(|step| OWN_REFS.iter().any(|prefix| step.name.starts_with(prefix)));
        let is_old = |path: &PathBuf| {
            path.metadata()
                .and_then(|file| file.modified())
                .is_ok_and(|at| at.elapsed().is_ok_and(|age| age.as_secs() >= 2))
        };
        let stale = ours.map(|step| self.common_dir.join(format!("{}.lock", step.name))).filter(is_old);
        stale.filter(|path| fs::remove_file(path).is_ok()).count() > 0
    }

    /// Joins another version into a ref that only grows. `union` gives the tree with all of both.
    pub fn merge_ref(
        &self,
        name: &str,
        theirs: &CommitId,
        union: impl FnOnce(&Objects, &TreeId, &TreeId) -> Result<TreeId>,
    ) -> Result<()> {
        let _hold = self.hold_off_gc()?;
        let lock = self.lock_refs()?;
        let Some(ours) = self.resolve(name)? else { return self.move_locked_ref(&lock, name, None, theirs) };
        let (objects, their_tree) = (self.objects(), self.tree_of(theirs)?);
        let tree = union(&objects, &self.tree_of(&ours)?, &their_tree)?;
        let new = match tree == their_tree && self.is_ancestor(&ours, theirs)? {
            true => theirs.clone(),
            false => objects.write_commit(&tree, &[&ours, theirs], &self.bookkeeper(), "Merge evidence")?,
        };
        self.move_locked_ref(&lock, name, Some(&ours), &new)
    }

    fn move_locked_ref(&self, lock: &Lock, name: &str, old: Option<&CommitId>, new: &CommitId) -> Result<()> {
        self.move_locked_refs(lock, &[Move { name: name.into(), old: old.cloned(), new: Some(new.clone()) }])
    }

    /// Commits a new tree on a ref that has many writers. `change` runs under the lock.
    pub fn grow_ref(
        &self,
        name: &str,
        message: &str,
        change: impl FnOnce(&Objects, Option<&TreeId>) -> Result<TreeId>,
    ) -> Result<()> {
        let _hold = self.hold_off_gc()?;
        let lock = self.lock_refs()?;
        let objects = self.objects();
        let old = self.resolve(name)?;
        let old_tree = old.as_ref().map(|old| objects.commit(old)).transpose()?.map(|commit| commit.tree);
        let tree = change(&objects, old_tree.as_ref())?;
        if Some(&tree) == old_tree.as_ref() {
            return Ok(());
        }
        let new = objects.write_commit(&tree, &Vec::from_iter(&old), &self.bookkeeper(), message)?;
        self.move_locked_ref(&lock, name, old.as_ref(), &new)
    }

    /// Commits a tree on `base` and keeps it under a ref. The ref's name ends with the commit's id,
    /// so keeping one snapshot never replaces another.
    pub fn keep(&self, ref_prefix: &str, base: &CommitId, tree: &TreeId) -> Result<Candidate> {
        let _hold = self.hold_off_gc()?;
        let commit = self.objects().write_commit(tree, &[base], self.person()?, "Snapshot")?;
        // Reading the change shows that gc has taken none of it since it was made.
        let candidate = self.candidate(base, commit.clone())?;
        let objects = self.objects();
        for change in self.raw_changes(base, &commit)? {
            if change.new_mode.starts_with("100") && !objects.has(&change.new_blob) {
                self.git(["cat-file", "-e", &change.new_blob])
                    .run()
                    .map_err(|error| error.within("an object has gone"))?;
            }
        }
        let name = format!("{ref_prefix}{}", short(&commit));
        if let Err(error) = self.move_ref(&name, None, &commit)
            && self.resolve(&name)?.as_ref() != Some(&commit)
        {
            return Err(error);
        }
        Ok(candidate)
    }

    /// Every checkout of this repository.
    pub fn worktrees(&self) -> Result<Vec<PathBuf>> {
        // A worker's repository has no linked ones, and its git may be too old for `-z`.
        if !self.common_dir.join("worktrees").exists() {
            return Ok(vec![self.checkout().unwrap_or(&self.common_dir).to_owned()]);
        }
        let listing = self.git(["worktree", "list", "--porcelain", "-z"]).bytes()?;
        let paths = super::records(&listing).filter_map(|field| field.strip_prefix(b"worktree "));
        Ok(paths.map(|path| path_from(path).to_owned()).collect())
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
        let git_dirs = files::children(self.common_dir.join("worktrees")).into_iter().chain([self.common_dir.clone()]);
        git_dirs
            .flat_map(|git_dir| ["rebase-merge", "rebase-apply"].map(|kind| git_dir.join(kind).join("head-name")))
            .any(|path| fs::read_to_string(path).is_ok_and(|name| name.trim() == format!("refs/heads/{branch}")))
    }
}
