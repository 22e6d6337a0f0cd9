//! Works out which commits a person means by a range, a branch or the staged change.

use super::Repo;
use crate::{
    error::{Cause, Error, Result},
    model::{
        base::{
            diff::Candidate,
            ids::{CommitId, short},
        },
        terms::gate::command_line,
    },
};

/// The commits that `tip` has and `base` lacks.
#[derive(Clone)]
pub struct Range {
    pub base: CommitId,
    pub tip: CommitId,
    /// The local branch that the tip was named by.
    pub branch: Option<String>,
}

/// The command that gives a shallow clone its whole history.
pub const DEEPEN: [&str; 5] = ["git", "fetch", "--unshallow", "origin", "+refs/heads/*:refs/remotes/origin/*"];

/// The subject of the commit that stands for what is staged.
pub const STAGED_SUBJECT: &str = "Staged change";

impl Repo {
    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    /// Returns the commit that a revision names. In a shallow clone, a missing commit may only be unfetched,
    /// so the error's cause is then `TooShallow`.
    pub fn commit_named(&self, revision: &str) -> Result<CommitId> {
        self.commit_or_hint(revision, "give a commit or a branch")
    }

    fn commit_or_hint(&self, revision: &str, hint: &str) -> Result<CommitId> {
        if let Some(commit) = self.revision(revision)? {
            return Ok(commit);
        }
        if self.is_shallow() {
            return Err(too_shallow(&format!("{revision} is not in it")));
        }
        if revision == "HEAD" {
            return Err(Error::usage("this branch has no commits yet").hint("make a first commit"));
        }
        Err(Error::usage(format!("{revision:?} names no commit")).hint(hint))
    }

    /// Reads a range as a person gives it.
    ///
    /// `A..B` is as in git. A branch, by default the current one, means what it adds to the main branch or to its
    /// upstream, or else its last commit. Any other revision means that one commit.
    pub fn range(&self, text: Option<&str>) -> Result<Range> {
        if let Some((base_name, tip_name)) = text.and_then(split_range) {
            return self.range_between(base_name, tip_name);
        }
        let name = text.unwrap_or("HEAD");
        let tip = self.commit_or_hint(name, "give a commit, a branch, or BASE..TIP")?;
        let branch = self.branch_named(name)?;

        let means_a_branch = text.is_none() || branch.as_deref() == text;
        if means_a_branch && let Some(base) = self.trunk_behind(name, &tip)? {
            return Ok(Range { base, tip, branch });
        }
        Ok(Range { base: self.first_parent_of(&tip)?, tip, branch })
    }

    fn range_between(&self, base_name: &str, tip_name: &str) -> Result<Range> {
        let tip = self.commit_named(tip_name)?;
        let branch = self.branch_named(tip_name)?;
        let base = self.commit_named(base_name)?;
        if base != tip && self.is_ancestor(&tip, &base).unwrap_or(false) {
            let message = format!("the range is empty, since its base {} already holds its tip", short(&base));
            return Err(Error::usage(message).hint("give the older end first, as in main..HEAD"));
        }
        Ok(Range { base, tip, branch })
    }

    /// Returns the local branch that a name stands for, if any.
    fn branch_named(&self, name: &str) -> Result<Option<String>> {
        if name == "HEAD" {
            return self.current_branch();
        }
        if self.branch_tip(name)?.is_some() { Ok(Some(name.to_owned())) } else { Ok(None) }
    }

    fn first_parent_of(&self, commit: &CommitId) -> Result<CommitId> {
        match self.objects().commit(commit)?.parents.first() {
            // A shallow clone may lack the parent.
            Some(parent) => self.commit_named(parent),
            None => Err(Error::usage("the first commit has nothing to be compared with").hint("name a later one")),
        }
    }

    /// Reports whether the current branch has commits that the main branch, or else its upstream, lacks.
    pub fn is_ahead(&self) -> Result<bool> {
        Ok(self.trunk_behind("HEAD", &self.commit_named("HEAD")?)?.is_some())
    }

    /// Returns the local or remote tip of the main branch that `tip` is the fewest commits ahead of.
    /// The branch's upstream counts only if `tip` is ahead of none of those.
    fn trunk_behind(&self, branch: &str, tip: &CommitId) -> Result<Option<CommitId>> {
        let upstream = self.git(["for-each-ref", "--format=%(upstream)", &format!("refs/heads/{branch}")]).text()?;
        let names = ["refs/heads/main", "refs/heads/master", "origin/HEAD", "origin/main", "origin/master", &upstream];

        let mut nearest_trunk = None;
        let mut fewest_ahead = usize::MAX;
        for name in names {
            let Some(trunk) = self.resolve(name)? else { continue };
            if name.is_empty() || (name == upstream && nearest_trunk.is_some()) {
                continue;
            }
            let ahead = self.first_parents(&trunk, tip)?.len();
            if 0 < ahead && ahead < fewest_ahead {
                fewest_ahead = ahead;
                nearest_trunk = Some(trunk);
            }
        }
        Ok(nearest_trunk)
    }

    /// Lists the commits that `tip` has and `base` lacks, along first parents and oldest first.
    pub fn first_parents(&self, base: &CommitId, tip: &CommitId) -> Result<Vec<CommitId>> {
        self.first_parents_outside(std::slice::from_ref(base), tip)
    }

    /// Returns the commits on the first-parent line of `tip` that none of the bases has, oldest first.
    pub fn first_parents_outside(&self, bases: &[CommitId], tip: &CommitId) -> Result<Vec<CommitId>> {
        let exclusions = bases.iter().map(|base| format!("^{base}"));
        let listing = self.git(["rev-list", "--first-parent", "--reverse", tip]).args(exclusions).text()?;
        listing.lines().map(|id| id.parse().map_err(Error::environment)).collect()
    }

    /// Returns the newest commits that `commit` shares with the others. Only criss-cross merges give more than one.
    pub fn meeting_points(&self, commit: &CommitId, others: &[CommitId]) -> Result<Vec<CommitId>> {
        let others = others.iter().map(ToString::to_string);
        let listing = self.git(["merge-base", "--all", commit]).args(others).answer()?.unwrap_or_default();
        listing.lines().map(|id| id.parse().map_err(Error::environment)).collect()
    }

    /// Returns the range as one change, from where its ends last met.
    pub fn change_in(&self, range: &Range) -> Result<Candidate> {
        let fork_point = self.fork_point(range)?;
        self.candidate(&fork_point, range.tip.clone())
    }

    fn fork_point(&self, range: &Range) -> Result<CommitId> {
        let merge_base = self.git(["merge-base", &range.base, &range.tip]).answer()?;
        if let Some(commit) = merge_base.and_then(|id| id.parse().ok()) {
            return Ok(commit);
        }
        // At the edge of a shallow clone, git hides the parents that the commit itself still names.
        if self.objects().commit(&range.tip).is_ok_and(|tip| tip.parents.contains(&range.base)) {
            return Ok(range.base.clone());
        }
        if self.is_shallow() {
            return Err(too_shallow("the two ends of the range do not meet in it"));
        }
        Err(Error::usage("the two ends of the range share no history").hint("give another base"))
    }

    /// Writes what `git commit` would commit now as a commit that no ref holds, and returns the range of that commit.
    pub fn staged(&self) -> Result<Range> {
        let base = self.commit_named("HEAD")?;
        let tip = self.objects().write_commit(&self.index_tree(false)?, &[&base], self.person()?, STAGED_SUBJECT)?;
        Ok(Range { base, tip, branch: self.current_branch()? })
    }
}

/// Splits `A..B` or `A...B` into its ends.
fn split_range(text: &str) -> Option<(&str, &str)> {
    let (base, tip) = text.split_once("...").or_else(|| text.split_once(".."))?;
    Some((head_if_empty(base), head_if_empty(tip)))
}

fn head_if_empty(revision: &str) -> &str {
    if revision.is_empty() { "HEAD" } else { revision }
}

pub fn too_shallow(why: &str) -> Error {
    let deepen = command_line(&DEEPEN.map(String::from));
    Error::new(Cause::TooShallow, format!("the clone is too shallow: {why}")).hint(format!("run `{deepen}`"))
}
