//! The branch that a campaign is for, together with what was last fetched of its upstream.

use crate::{
    error::Result,
    model::{base::ids::CommitId, campaign::state::Campaign},
    sys::git::Repo,
};

const REMOTES: &str = "refs/remotes/";

#[derive(Clone)]
pub struct BranchTip {
    /// The short name, such as `main` or `origin/main`.
    pub name: String,
    pub commit: CommitId,
}

pub struct TargetBranch {
    pub local: BranchTip,
    pub upstream: Option<BranchTip>,
}

impl TargetBranch {
    /// There is none if the campaign was opened on a detached HEAD, or its branch is gone.
    pub fn of_campaign(repo: &Repo, campaign: &Campaign) -> Result<Option<Self>> {
        match &campaign.origin.target {
            Some(name) => Self::named(repo, name),
            None => Ok(None),
        }
    }

    pub fn named(repo: &Repo, name: &str) -> Result<Option<Self>> {
        let Some(commit) = repo.branch_tip(name)? else { return Ok(None) };
        let local = BranchTip { name: name.to_owned(), commit };
        Ok(Some(Self { local, upstream: upstream_of(repo, name)? }))
    }

    /// Gives the local tip, and then the upstream's if that is another commit.
    pub fn tips(&self) -> impl Iterator<Item = &BranchTip> {
        let upstream = self.upstream.iter().filter(|upstream| upstream.commit != self.local.commit);
        [&self.local].into_iter().chain(upstream)
    }

    /// Reports whether the branch or its upstream has a commit.
    pub fn has(&self, repo: &Repo, commit: &CommitId) -> Result<bool> {
        for tip in self.tips() {
            if repo.is_ancestor(commit, &tip.commit)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the tip to refresh onto. It is the upstream's if the branch has merely not been pulled.
    pub fn newest(&self, repo: &Repo) -> Result<&BranchTip> {
        if let Some(upstream) = &self.upstream
            && upstream.commit != self.local.commit
            && repo.is_ancestor(&self.local.commit, &upstream.commit)?
        {
            return Ok(upstream);
        }
        Ok(&self.local)
    }

    /// Returns the commit that `accept` puts the work on. If a refresh took the campaign ahead to the upstream, the
    /// branch follows it there, since the work may fit nowhere else.
    pub fn commit_to_build_on<'a>(&'a self, repo: &Repo, campaign: &'a Campaign) -> Result<&'a CommitId> {
        let base = campaign.trusted_base();
        if campaign.was_refreshed()
            && let Some(upstream) = &self.upstream
            && repo.is_ancestor(&self.local.commit, base)?
            && repo.is_ancestor(base, &upstream.commit)?
        {
            return Ok(base);
        }
        Ok(&self.local.commit)
    }
}

/// A branch that tracks nothing goes by the branch of its name on the usual remote.
fn upstream_of(repo: &Repo, branch: &str) -> Result<Option<BranchTip>> {
    let mut full_name = repo.git(["for-each-ref", "--format=%(upstream)", &format!("refs/heads/{branch}")]).text()?;
    if full_name.is_empty()
        && let Some(remote) = repo.evidence_remote()?
    {
        full_name = format!("{REMOTES}{remote}/{branch}");
    }
    let Some(name) = full_name.strip_prefix(REMOTES) else { return Ok(None) };
    let Some(commit) = repo.resolve(&full_name)? else { return Ok(None) };
    Ok(Some(BranchTip { name: name.to_owned(), commit }))
}
