//! Reading refs, and moving them from the value that the writer expects.

use std::{collections::BTreeMap, fs, time::Duration};

use super::{Move, Objects, Repo};
use crate::{
    error::{Error, Result},
    model::base::{
        diff::Candidate,
        file_mode,
        ids::{CommitId, TreeId, short},
    },
    sys::{failpoint, files, lock::Lock},
};

const OWN_REFS: [&str; 3] = ["refs/va-autopilot/", "refs/notes/va-autopilot", "refs/heads/autopilot/"];

const STALE_LOCK_AGE: Duration = Duration::from_secs(2);

/// Reads lines of an id and a name, as `ls-remote` and `for-each-ref` print them.
pub fn parse_refs(listing: &str) -> BTreeMap<String, CommitId> {
    let mut refs = BTreeMap::new();
    for line in listing.lines() {
        if let Some((id, name)) = line.split_once([' ', '\t'])
            && let Ok(id) = id.parse()
        {
            refs.insert(name.to_owned(), id);
        }
    }
    refs
}

impl Repo {
    /// Returns the refs below a prefix that ends in `/`, by the rest of their name.
    pub fn refs(&self, prefix: &str) -> Result<BTreeMap<String, CommitId>> {
        let mut refs = BTreeMap::new();
        for (full_name, id) in self.refs_matching(&[prefix])? {
            if let Some(name) = full_name.strip_prefix(prefix) {
                refs.insert(name.to_owned(), id);
            }
        }
        Ok(refs)
    }

    /// Returns the refs that are, or are below, any of these names.
    pub fn refs_matching(&self, names: &[&str]) -> Result<BTreeMap<String, CommitId>> {
        let listing = self.git(["for-each-ref", "--format=%(objectname) %(refname)"]).args(names).text()?;
        Ok(parse_refs(&listing))
    }

    /// Returns the commit that a revision names, in any form that a person may give it.
    pub fn revision(&self, revision: &str) -> Result<Option<CommitId>> {
        let as_commit = format!("{revision}^{{commit}}");
        match self.git(["rev-parse", "--verify", "--quiet", "--end-of-options", &as_commit]).answer()? {
            Some(id) => Ok(Some(id.parse().map_err(Error::environment)?)),
            None => Ok(None),
        }
    }

    /// Returns the tip of a branch. The name is taken as it is, and never as a revision such as `main~1`.
    pub fn branch_tip(&self, branch: &str) -> Result<Option<CommitId>> {
        Ok(self.refs("refs/heads/")?.remove(branch))
    }

    pub fn current_branch(&self) -> Result<Option<String>> {
        let Some(full_name) = self.git(["symbolic-ref", "--quiet", "HEAD"]).answer()? else { return Ok(None) };
        Ok(full_name.strip_prefix("refs/heads/").map(str::to_owned))
    }

    /// Moves a ref, and fails unless it is at `old`. `None` means that the ref does not exist yet.
    pub fn move_ref(&self, name: &str, old: Option<&CommitId>, new: &CommitId) -> Result<()> {
        let lock = self.lock_refs()?;
        self.move_locked_ref(&lock, name, old, new)
    }

    /// Creates, moves and deletes refs, each from the value that it is expected to have.
    pub fn move_refs<'c>(
        &self,
        moves: impl IntoIterator<Item = (String, Option<&'c CommitId>, Option<&'c CommitId>)>,
    ) -> Result<()> {
        let moves: Vec<Move> = moves
            .into_iter()
            .filter(|(_, old, new)| old.is_some() || new.is_some())
            .map(|(name, old, new)| Move { name, old: old.cloned(), new: new.cloned() })
            .collect();
        if moves.is_empty() {
            return Ok(());
        }
        let lock = self.lock_refs()?;
        self.move_locked_refs(&lock, &moves)
    }

    pub fn lock_refs(&self) -> Result<Lock> {
        Lock::wait(&self.lock_path("refs"))
    }

    fn move_locked_ref(&self, lock: &Lock, name: &str, old: Option<&CommitId>, new: &CommitId) -> Result<()> {
        self.move_locked_refs(lock, &[Move { name: name.into(), old: old.cloned(), new: Some(new.clone()) }])
    }

    /// Lists the moves in the journal, and makes them. Every write of a ref goes through here.
    pub fn move_locked_refs(&self, lock: &Lock, moves: &[Move]) -> Result<()> {
        self.note_moves(moves)?;

        failpoint::here();
        let mut outcome = self.run_update_ref(lock, moves);
        if outcome.is_err() && self.clear_stale_locks(moves) {
            outcome = self.run_update_ref(lock, moves);
        }
        failpoint::here();

        if outcome.is_err() {
            let reversed: Vec<Move> = moves.iter().map(Move::reversed).collect();
            _ = self.note_moves(&reversed);
        }
        outcome
    }

    fn run_update_ref(&self, lock: &Lock, moves: &[Move]) -> Result<()> {
        let commands: String = moves.iter().map(update_ref_command).collect();
        self.git(["update-ref", "--no-deref", "-m", "autopilot", "--stdin"]).holding(lock).input(commands).run()
    }

    /// Removes git's old lock files on our own refs, and reports whether there were any.
    ///
    /// Only we write these refs, we hold our own lock, and git has waited for seconds.
    /// So a lock file that is still there was left by a process of ours that was killed.
    fn clear_stale_locks(&self, moves: &[Move]) -> bool {
        let mut cleared_any = false;
        for Move { name, .. } in moves {
            if !OWN_REFS.iter().any(|prefix| name.starts_with(prefix)) {
                continue;
            }
            let lock_file = self.common_dir.join(format!("{name}.lock"));
            let is_stale = files::age(&lock_file).is_some_and(|age| age >= STALE_LOCK_AGE);
            if is_stale && fs::remove_file(&lock_file).is_ok() {
                cleared_any = true;
            }
        }
        cleared_any
    }

    /// Joins another version into a ref that only grows. `union` returns the tree with all of both versions.
    pub fn merge_ref(
        &self,
        name: &str,
        theirs: &CommitId,
        union: impl FnOnce(&Objects, &TreeId, &TreeId) -> Result<TreeId>,
    ) -> Result<()> {
        let _hold = self.hold_off_gc()?;
        let lock = self.lock_refs()?;
        let Some(ours) = self.resolve(name)? else {
            return self.move_locked_ref(&lock, name, None, theirs);
        };

        let objects = self.objects();
        let their_tree = self.tree_of(theirs)?;
        let our_tree = self.tree_of(&ours)?;
        let tree = union(&objects, &our_tree, &their_tree)?;

        let can_fast_forward = tree == their_tree && self.is_ancestor(&ours, theirs)?;
        let new = if can_fast_forward {
            theirs.clone()
        } else {
            objects.write_commit(&tree, &[&ours, theirs], &self.record_author(), "Merge evidence")?
        };
        self.move_locked_ref(&lock, name, Some(&ours), &new)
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
        let old_tree = match &old {
            Some(old) => Some(objects.commit(old)?.tree),
            None => None,
        };

        let tree = change(&objects, old_tree.as_ref())?;
        if Some(&tree) == old_tree.as_ref() {
            return Ok(());
        }
        let parents: Vec<&CommitId> = old.iter().collect();
        let new = objects.write_commit(&tree, &parents, &self.record_author(), message)?;
        self.move_locked_ref(&lock, name, old.as_ref(), &new)
    }

    /// Commits a tree on `base` and keeps it under a ref. The ref's name ends with the commit's id,
    /// so keeping one snapshot never replaces another.
    pub fn keep(&self, ref_prefix: &str, base: &CommitId, tree: &TreeId) -> Result<Candidate> {
        let _hold = self.hold_off_gc()?;
        let commit = self.objects().write_commit(tree, &[base], self.person()?, "Snapshot")?;
        // Reading the change shows that gc has taken none of it since it was made.
        let candidate = self.candidate(base, commit.clone())?;
        self.check_changed_files_exist(base, &commit)?;

        // The very same snapshot may have been kept already.
        let name = format!("{ref_prefix}{}", short(&commit));
        if let Err(error) = self.move_ref(&name, None, &commit)
            && self.resolve(&name)?.as_ref() != Some(&commit)
        {
            return Err(error);
        }
        Ok(candidate)
    }

    fn check_changed_files_exist(&self, base: &CommitId, commit: &CommitId) -> Result<()> {
        let objects = self.objects();
        for change in self.raw_changes(base, commit)? {
            let is_file = file_mode::is_file(&change.new_mode);
            if is_file && !objects.has(&change.new_blob) {
                let found_by_git = self.git(["cat-file", "-e", &change.new_blob]).run();
                found_by_git.map_err(|error| error.within("an object has gone"))?;
            }
        }
        Ok(())
    }
}

/// Formats a move as a line for `git update-ref --stdin`.
fn update_ref_command(Move { name, old, new }: &Move) -> String {
    match (old, new) {
        (None, Some(new)) => format!("create {name} {new}\n"),
        (Some(old), Some(new)) => format!("update {name} {new} {old}\n"),
        (Some(old), None) => format!("delete {name} {old}\n"),
        (None, None) => String::new(),
    }
}
