//! Chooses the branch that a pull request goes into, and checks that it would bring only the campaign's work.

use super::Publisher;
use crate::{
    error::{Error, Result},
    forge::{ForgeResult, PullRequest, PullState},
    model::{base::ids::CommitId, campaign::state::Campaign},
    store::{campaigns, pull_requests},
};

/// A branch of the forge's repository, as it is there now.
pub struct TargetBranch {
    pub name: String,
    pub tip: CommitId,
}

impl Publisher<'_> {
    pub fn check_login(&self) -> ForgeResult<()> {
        // No campaign has this branch, and the call needs the same rights as the first real one.
        self.forge.find_pull("autopilot/none")?;
        Ok(())
    }

    /// Fails unless work that starts from this commit of a local branch could become a pull request.
    pub fn check_starting_point(&self, local_branch: Option<&str>, start: &CommitId) -> ForgeResult<()> {
        let target = self.fetch_target(&self.remote_name_of(local_branch)?)?;
        if !self.repo.is_ancestor(start, &target.tip)? {
            return Err(self.unpublished_base(&target).into());
        }
        Ok(())
    }

    /// Returns the target of a campaign that has no pull request yet. One that is stacked on another goes to that
    /// one's branch.
    pub(super) fn first_target(&self, campaign: &Campaign, wanted: Option<&str>) -> Result<TargetBranch> {
        if let Some(name) = wanted {
            return self.fetch_target(name);
        }
        let target = self.fetch_target(&self.remote_name_of(campaign.origin.target.as_deref())?)?;
        if self.repo.is_ancestor(campaign.base(), &target.tip)? {
            return Ok(target);
        }
        let Some(lower) = self.campaign_below(campaign)? else { return Ok(target) };
        let location = self.forge.location();
        if location.remote != location.push_remote {
            return Err(Error::needs_person(format!("it is stacked on {}, and a fork cannot stack", lower.id()))
                .hint("once that one is merged, run `git autopilot refresh` and then `git autopilot pr`"));
        }
        if pull_requests::read(self.repo, lower.id())?.opened.is_none() {
            return Err(Error::needs_person(format!("it is stacked on {}, which has no pull request", lower.id()))
                .hint(format!("run `git autopilot pr --campaign {}` first", lower.id())));
        }
        self.fetch_target(&lower.branch())
    }

    /// Returns the target of an open pull request. That is the forge's word, unless the campaign has been stacked
    /// since, or the one below it has been merged.
    pub(super) fn present_target(&self, campaign: &Campaign, pull: &PullRequest) -> Result<TargetBranch> {
        let name = &pull.content.target;
        match self.campaign_below(campaign)? {
            Some(lower) if lower.branch() != *name => self.first_target(campaign, None),
            None if name.starts_with("autopilot/") => self.first_target(campaign, None),
            _ => self.fetch_target(name),
        }
    }

    /// A push of the branch would publish every commit below it, so all of those must be on the target already.
    pub(super) fn refuse_unpublished_base(&self, campaign: &Campaign, target: &TargetBranch) -> Result<()> {
        if self.repo.is_ancestor(campaign.base(), &target.tip)? {
            return Ok(());
        }
        if campaign.has_a_dirty_base() {
            return Err(Error::needs_person(
                "the campaign is built on your uncommitted work, which a push would publish",
            )
            .hint("commit and push that work, and run `git autopilot refresh`"));
        }
        Err(self.unpublished_base(target))
    }

    fn unpublished_base(&self, target: &TargetBranch) -> Error {
        let branch = format!("{}/{}", self.forge.location().remote, target.name);
        Error::needs_person(format!(
            "the work is built on commits that {branch} lacks, and a pull request would bring them"
        ))
        .hint("push those commits first; if they have been squashed since, pull and run `git autopilot refresh`")
    }

    fn fetch_target(&self, name: &str) -> Result<TargetBranch> {
        let remote = &self.forge.location().remote;
        match self.fetch_branch(remote, name)? {
            Some(tip) => Ok(TargetBranch { name: name.to_owned(), tip }),
            None => {
                Err(Error::needs_person(format!("{remote} has no branch `{name}` for the pull request to go into"))
                    .hint(
                        "push that branch; for work that is finished, `git autopilot pr --into BRANCH` names another",
                    ))
            }
        }
    }

    /// Returns the name that a local branch has on the forge.
    fn remote_name_of(&self, local_branch: Option<&str>) -> Result<String> {
        let Some(branch) = local_branch else {
            return Err(Error::usage("the work does not start from a branch, so its pull request has no target")
                .hint("start from a branch; for work that is finished, `git autopilot pr --into BRANCH` names one"));
        };
        let upstream_remote = self.repo.config(&[&format!("branch.{branch}.remote")])?;
        if upstream_remote.as_ref() == Some(&self.forge.location().remote)
            && let Some(upstream) = self.repo.config(&[&format!("branch.{branch}.merge")])?
        {
            return Ok(upstream.trim_start_matches("refs/heads/").to_owned());
        }
        Ok(branch.to_owned())
    }

    /// Returns the open campaign that this one is stacked on.
    fn campaign_below(&self, campaign: &Campaign) -> Result<Option<Campaign>> {
        let Some(id) = campaign.stacked_on() else { return Ok(None) };
        let lower = campaigns::latest(self.repo, id)?;
        // The forge may have merged it, and nobody here has looked since.
        let is_merged = self.find(&lower)?.is_some_and(|pull| pull.state == PullState::Merged);
        Ok(if lower.state.is_open() && !is_merged { Some(lower) } else { None })
    }
}
