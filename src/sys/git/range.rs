//! What a person means by a range of commits, or by the staged change.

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

pub const DEEPEN: [&str; 5] = ["git", "fetch", "--unshallow", "origin", "+refs/heads/*:refs/remotes/origin/*"];

/// The subject of the commit that stands for what is staged.
pub const STAGED_SUBJECT: &str = "Staged change";

impl Repo {
    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    /// In a shallow clone, a commit that is not there may only be unfetched. That error's kind is `Negative`.
    pub fn commit_named(&self, revision: &str) -> Result<CommitId> {
        self.revision(revision)?.ok_or_else(|| match self.is_shallow() {
            true => too_shallow(&format!("{revision} is not in it")),
            false if revision == "HEAD" => Error::usage("this branch has no commits yet").hint("make a first commit"),
            false => {
                Error::usage(format!("{revision:?} names no commit")).hint("give a commit, a branch, or BASE..TIP")
            }
        })
    }

    /// `A..B` as in git. A branch, by default the current one, means what it adds to the main branch or
    /// to its upstream, or else its last commit. Any other revision means that one commit.
    pub fn range(&self, text: Option<&str>) -> Result<Range> {
        fn or_head(end: &str) -> &str {
            if end.is_empty() { "HEAD" } else { end }
        }
        let ends = text.and_then(|text| text.split_once("...").or_else(|| text.split_once("..")));
        let name = ends.map_or(text.unwrap_or("HEAD"), |(_, tip)| or_head(tip));
        let tip = self.commit_named(name)?;
        let branch = match name {
            "HEAD" => self.current_branch()?,
            _ => self.branch_tip(name)?.map(|_| name.to_owned()),
        };
        let base = match ends {
            Some((base, _)) => Some(self.commit_named(or_head(base))?),
            None if text.is_none() || branch.as_deref() == text => self.trunk_behind(name, &tip)?,
            None => None,
        };
        if let Some(base) = base
            .as_ref()
            .filter(|base| ends.is_some() && **base != tip && self.is_ancestor(&tip, base).unwrap_or(false))
        {
            return Err(Error::usage(format!(
                "the range is empty, since its base {} already holds its tip",
                short(base)
            ))
            .hint("give the older end first, as in main..HEAD"));
        }
        let parent = || match self.objects().commit(&tip)?.parents.first() {
            Some(parent) => self.commit_named(parent),
            None => Err(Error::usage("the first commit has nothing to be compared with").hint("name a later one")),
        };
        Ok(Range { base: base.map_or_else(parent, Ok)?, tip, branch })
    }

    /// Whether the current branch has commits that the main branch, or else its upstream, lacks.
    pub fn is_ahead(&self) -> Result<bool> {
        Ok(self.trunk_behind("HEAD", &self.commit_named("HEAD")?)?.is_some())
    }

    /// Of the main branch's local and remote tips, the one that leaves the fewest commits.
    fn trunk_behind(&self, name: &str, tip: &CommitId) -> Result<Option<CommitId>> {
        let upstream = self.git(["for-each-ref", "--format=%(upstream)", &format!("refs/heads/{name}")]).text()?;
        let mut best: Option<(usize, CommitId)> = None;
        for trunk in ["refs/heads/main", "refs/heads/master", "origin/HEAD", "origin/main", "origin/master", &upstream]
        {
            let Some(trunk) =
                self.resolve(trunk)?.filter(|_| !trunk.is_empty() && (trunk != upstream || best.is_none()))
            else {
                continue;
            };
            let ahead = self.first_parents(&trunk, tip)?.len();
            if ahead > 0 && best.as_ref().is_none_or(|(fewest, _)| ahead < *fewest) {
                best = Some((ahead, trunk));
            }
        }
        Ok(best.map(|(_, trunk)| trunk))
    }

    /// Oldest first.
    pub fn first_parents(&self, base: &CommitId, tip: &CommitId) -> Result<Vec<CommitId>> {
        let listing = self.git(["rev-list", "--first-parent", "--reverse", tip, &format!("^{base}")]).text()?;
        listing.lines().map(|id| id.parse().map_err(Error::environment)).collect()
    }

    /// The range as one change, from where its ends last met.
    pub fn change_in(&self, range: &Range) -> Result<Candidate> {
        let met = self.git(["merge-base", &range.base, &range.tip]).answer()?.and_then(|id| id.parse().ok());
        let is_child = || self.objects().commit(&range.tip).is_ok_and(|tip| tip.parents.contains(&range.base));
        let fork = met.or_else(|| is_child().then(|| range.base.clone())).ok_or_else(|| match self.is_shallow() {
            true => too_shallow("the two ends of the range do not meet in it"),
            false => Error::usage("the two ends of the range share no history").hint("give another base"),
        })?;
        self.candidate(&fork, range.tip.clone())
    }

    /// What `git commit` would commit now, as a commit that no ref holds.
    pub fn staged(&self) -> Result<Range> {
        let base = self.commit_named("HEAD")?;
        let tip = self.objects().write_commit(&self.index_tree(false)?, &[&base], self.person()?, STAGED_SUBJECT)?;
        Ok(Range { base, tip, branch: self.current_branch()? })
    }
}

pub fn too_shallow(why: &str) -> Error {
    let deepen = command_line(&DEEPEN.map(String::from));
    Error::new(Cause::TooShallow, format!("the clone is too shallow: {why}")).hint(format!("run `{deepen}`"))
}
