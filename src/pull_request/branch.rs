//! Pushes a campaign's branch. A head that holds any work of a person's is never replaced.

use super::{Publisher, target::TargetBranch};
use crate::{
    error::{Cause, Error, Result},
    model::{
        base::ids::{CommitId, short},
        campaign::state::Campaign,
    },
    store::pull_requests::{self, PullRequestRecord, Push},
    sys::{git::Update, private_text},
};

/// What the remote's branch is, next to what we last pushed.
pub(super) enum RemoteBranch {
    Missing,
    /// It is at a tip of the campaign's, old or new.
    OnlyOurs(CommitId),
    /// The forge's "Update branch" has merged the target in, or rebased our commits onto it. That is nobody's work.
    Updated(CommitId),
    /// People have added commits to ours.
    AddedTo(CommitId),
    /// Someone has replaced or removed commits of ours.
    Rewritten(CommitId),
}

impl RemoteBranch {
    pub fn head(&self) -> Option<&CommitId> {
        match self {
            Self::Missing => None,
            Self::OnlyOurs(head) | Self::Updated(head) | Self::AddedTo(head) | Self::Rewritten(head) => Some(head),
        }
    }

    pub fn has_work_by_people(&self) -> bool {
        matches!(self, Self::AddedTo(_) | Self::Rewritten(_))
    }
}

impl Publisher<'_> {
    pub(super) fn fetch_own_branch(&self, campaign: &Campaign) -> Result<Option<CommitId>> {
        self.fetch_branch(&self.forge.location().push_remote, &campaign.branch())
    }

    pub(super) fn remote_branch(&self, campaign: &Campaign, target: &TargetBranch) -> Result<RemoteBranch> {
        let Some(head) = self.fetch_own_branch(campaign)? else { return Ok(RemoteBranch::Missing) };
        let record = self.settle_unfinished_push(campaign, &head)?;
        if head == *campaign.tip() {
            return Ok(RemoteBranch::OnlyOurs(head));
        }
        match &record.pushed {
            Some(push) if push.tip == head => Ok(RemoteBranch::OnlyOurs(head)),
            Some(push) if self.is_only_an_update(&head, &push.tip, target)? => Ok(RemoteBranch::Updated(head)),
            Some(push) if self.repo.is_ancestor(&push.head, &head)? => Ok(RemoteBranch::AddedTo(head)),
            Some(_) => Ok(RemoteBranch::Rewritten(head)),
            // The person, or another clone, has pushed the branch before.
            None if self.repo.is_ancestor(&head, campaign.tip())? => Ok(RemoteBranch::OnlyOurs(head)),
            None if self.repo.is_ancestor(campaign.tip(), &head)? => Ok(RemoteBranch::AddedTo(head)),
            None => Ok(RemoteBranch::Rewritten(head)),
        }
    }

    /// Reports whether a head has just our commits, word for word, and the files that git gives by merging the target.
    fn is_only_an_update(&self, head: &CommitId, our_tip: &CommitId, target: &TargetBranch) -> Result<bool> {
        let Some(merge_base) = self.repo.git(["merge-base", head, &target.tip]).answer()? else { return Ok(false) };
        let merged_in: CommitId = merge_base.parse().map_err(Error::environment)?;
        if self.repo.is_ancestor(&merged_in, our_tip)? {
            return Ok(false);
        }
        let messages_of = |tip: &CommitId| {
            self.repo
                .git(["rev-list", "--no-merges", "--no-commit-header", "--format=%B", tip, "--not", &target.tip])
                .text()
        };
        let has_the_same_files = self.repo.clean_merge(our_tip, &merged_in)? == Some(self.repo.tree_of(head)?);
        Ok(has_the_same_files && messages_of(head)? == messages_of(our_tip)?)
    }

    /// Counts a push that a kill cut short as made, if the remote has it.
    fn settle_unfinished_push(&self, campaign: &Campaign, head: &CommitId) -> Result<PullRequestRecord> {
        let record = pull_requests::read(self.repo, campaign.id())?;
        let Some(push) = &record.pushing else { return Ok(record) };
        let mut has_arrived = self.repo.objects().has(&push.head) && self.repo.is_ancestor(&push.head, head)?;
        // A push that takes commits back leaves a head which the old one has too.
        if has_arrived
            && let Some(earlier) = &record.pushed
            && self.repo.is_ancestor(&push.head, &earlier.head)?
        {
            has_arrived = !self.repo.is_ancestor(&earlier.head, head)?;
        }
        if has_arrived {
            self.record_arrival(campaign, push.clone())?;
        }
        pull_requests::read(self.repo, campaign.id())
    }

    fn record_arrival(&self, campaign: &Campaign, push: Push) -> Result<()> {
        pull_requests::update(self.repo, campaign.id(), |record| {
            record.pushed = Some(push);
            record.pushing = None;
        })
    }

    /// Brings the campaign's tip to the remote's branch, and returns the head that the branch then has.
    pub(super) fn push_branch(&self, campaign: &Campaign, target: &TargetBranch) -> Result<CommitId> {
        let tip = campaign.tip();
        let remote_branch = self.remote_branch(campaign, target)?;
        let last_push = pull_requests::read(self.repo, campaign.id())?.pushed;
        let has_news = last_push.is_none_or(|push| push.tip != *tip);

        let new_head = match &remote_branch {
            RemoteBranch::Missing | RemoteBranch::OnlyOurs(_) => tip.clone(),
            RemoteBranch::Updated(head) | RemoteBranch::AddedTo(head) | RemoteBranch::Rewritten(head) if !has_news => {
                return Ok(head.clone());
            }
            RemoteBranch::Updated(head) => self.joined(campaign, head, target)?.unwrap_or(tip.clone()),
            RemoteBranch::AddedTo(head) => {
                self.joined(campaign, head, target)?.map_err(|obstacle| cannot_join(campaign, head, obstacle))?
            }
            RemoteBranch::Rewritten(head) if self.repo.is_ancestor(tip, head)? => {
                self.joined(campaign, head, target)?.map_err(|obstacle| cannot_join(campaign, head, obstacle))?
            }
            RemoteBranch::Rewritten(head) => return Err(cannot_join(campaign, head, "has rewritten the branch")),
        };
        let push = Push { tip: tip.clone(), head: new_head.clone() };
        if remote_branch.head() != Some(&new_head) {
            pull_requests::update(self.repo, campaign.id(), |record| record.pushing = Some(push.clone()))?;
            let name = format!("refs/heads/{}", campaign.branch());
            self.send(campaign, Update { name, old: remote_branch.head().cloned(), new: new_head.clone() })?;
        }
        self.record_arrival(campaign, push)?;
        Ok(new_head)
    }

    /// Returns a commit with both the campaign's tip and what people have pushed, or what they did that prevents it.
    fn joined(
        &self,
        campaign: &Campaign,
        theirs: &CommitId,
        target: &TargetBranch,
    ) -> Result<Result<CommitId, &'static str>> {
        let tip = campaign.tip();
        // A merge would keep work that has been dropped, refused or refreshed since.
        if self.has_former_work(campaign, theirs, target)? {
            return Ok(Err("has built on commits that the campaign has taken back since"));
        }
        if self.repo.is_ancestor(tip, theirs)? {
            return Ok(Ok(theirs.clone()));
        }
        let Some(tree) = self.repo.clean_merge(theirs, tip)? else {
            return Ok(Err("has pushed commits that conflict with the new work"));
        };
        let message = format!("Merge the new work of {}\n", campaign.id());
        Ok(Ok(self.repo.commit_with_parents(&tree, &[theirs, tip], &message)?))
    }

    /// Reports whether a head has commits of this campaign that its tip lacks.
    fn has_former_work(&self, campaign: &Campaign, head: &CommitId, target: &TargetBranch) -> Result<bool> {
        let objects = self.repo.objects();
        let listing = self.repo.git(["rev-list", head, "--not", campaign.tip(), &target.tip]).text()?;
        for commit in listing.lines().filter_map(|line| line.parse().ok()) {
            if objects.commit(&commit)?.trailers("Autopilot-Campaign").any(|id| id == &**campaign.id()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn send(&self, campaign: &Campaign, update: Update) -> Result<()> {
        let remote = self.remote(&self.forge.location().push_remote)?;
        let again = format!("run `git autopilot pr --campaign {}` again", campaign.id());
        if let Some(output) = remote.refusal_of_the_hook(&update).map_err(Error::while_reaching_out)? {
            let message = format!("your pre-push hook refused the branch: {}", private_text::conceal(&output)?);
            return Err(Error::needs_person(message).hint(format!("mend what it objects to, and {again}")));
        }
        let Some(refusal) = remote.push(&[update], false).map_err(Error::while_reaching_out)? else { return Ok(()) };
        let message = format!("cannot push to {}: {}", remote.name(), refusal.words);
        // The branch has moved since we looked at it, so the next try takes that into account.
        let has_lost_a_race = refusal.words.contains("stale info");
        if refusal.has_ref_verdicts && !has_lost_a_race {
            return Err(Error::needs_person(message).hint(format!("check the forge's rules for branches, and {again}")));
        }
        Err(Error::new(Cause::Unreachable, message).hint(format!("check your access to it, and {again}")))
    }
}

fn cannot_join(campaign: &Campaign, head: &CommitId, what_they_did: &str) -> Error {
    let message = format!("someone {what_they_did}, at {}, so the new work was not pushed", short(head));
    Error::needs_person(message).hint(format!(
        "put their commits on top of your local {} and push that; or delete the remote branch, and run \
         `git autopilot pr --campaign {}`",
        campaign.branch(),
        campaign.id()
    ))
}
