//! Pushes a campaign's branch. Only a head that we pushed ourselves, with nobody else's commit in it, is ever replaced.

use super::Publisher;
use crate::{
    error::{Cause, Error, Result},
    model::{
        base::ids::{CommitId, short},
        campaign::state::Campaign,
    },
    store::pull_requests::{self, PullRequestRecord, Push},
    sys::git::Update,
};

/// What the remote's branch is, next to what we last pushed.
pub(super) enum RemoteBranch {
    Missing,
    /// It is at a tip of the campaign's, old or new.
    OnlyOurs(CommitId),
    /// People have added commits to ours.
    AddedTo(CommitId),
    /// Someone has replaced or removed commits of ours.
    Rewritten(CommitId),
}

impl RemoteBranch {
    pub fn head(&self) -> Option<&CommitId> {
        match self {
            Self::Missing => None,
            Self::OnlyOurs(head) | Self::AddedTo(head) | Self::Rewritten(head) => Some(head),
        }
    }
}

impl Publisher<'_> {
    pub(super) fn remote_branch(&self, campaign: &Campaign) -> Result<RemoteBranch> {
        let Some(head) = self.fetch_branch(&self.forge.location().push_remote, &campaign.branch())? else {
            return Ok(RemoteBranch::Missing);
        };
        let record = self.settle_unfinished_push(campaign, &head)?;
        if head == *campaign.tip() {
            return Ok(RemoteBranch::OnlyOurs(head));
        }
        match &record.pushed {
            Some(push) if push.tip == head => Ok(RemoteBranch::OnlyOurs(head)),
            Some(push) if self.repo.is_ancestor(&push.head, &head)? => Ok(RemoteBranch::AddedTo(head)),
            Some(_) => Ok(RemoteBranch::Rewritten(head)),
            // The person, or another clone, has pushed the branch before.
            None if self.repo.is_ancestor(&head, campaign.tip())? => Ok(RemoteBranch::OnlyOurs(head)),
            None if self.repo.is_ancestor(campaign.tip(), &head)? => Ok(RemoteBranch::AddedTo(head)),
            None => Ok(RemoteBranch::Rewritten(head)),
        }
    }

    /// Counts a push that a kill cut short as made, if the remote has it.
    fn settle_unfinished_push(&self, campaign: &Campaign, head: &CommitId) -> Result<PullRequestRecord> {
        let record = pull_requests::read(self.repo, campaign.id())?;
        let Some(push) = &record.pushing else { return Ok(record) };
        let has_arrived = self.repo.objects().has(&push.head) && self.repo.is_ancestor(&push.head, head)?;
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
    pub(super) fn push_branch(&self, campaign: &Campaign) -> Result<CommitId> {
        let tip = campaign.tip();
        let remote_branch = self.remote_branch(campaign)?;
        let last_push = pull_requests::read(self.repo, campaign.id())?.pushed;
        let has_news = last_push.is_none_or(|push| push.tip != *tip);

        let new_head = match &remote_branch {
            RemoteBranch::Missing | RemoteBranch::OnlyOurs(_) => tip.clone(),
            RemoteBranch::AddedTo(head) | RemoteBranch::Rewritten(head) if !has_news => return Ok(head.clone()),
            RemoteBranch::AddedTo(head) => self.joined(campaign, head)?,
            RemoteBranch::Rewritten(head) if self.repo.is_ancestor(tip, head)? => head.clone(),
            RemoteBranch::Rewritten(head) => return Err(cannot_join(campaign, head, "has rewritten the branch")),
        };
        let push = Push { tip: tip.clone(), head: new_head.clone() };
        if remote_branch.head() != Some(&new_head) {
            pull_requests::update(self.repo, campaign.id(), |record| record.pushing = Some(push.clone()))?;
            let name = format!("refs/heads/{}", campaign.branch());
            self.send(Update { name, old: remote_branch.head().cloned(), new: new_head.clone() })?;
        }
        self.record_arrival(campaign, push)?;
        Ok(new_head)
    }

    /// Returns a commit that has both the campaign's tip and what people have pushed.
    fn joined(&self, campaign: &Campaign, theirs: &CommitId) -> Result<CommitId> {
        let tip = campaign.tip();
        if self.repo.is_ancestor(tip, theirs)? {
            return Ok(theirs.clone());
        }
        // A merge would keep work that the campaign has taken back since.
        if self.has_dropped_pushed_work(campaign, theirs)? {
            return Err(cannot_join(campaign, theirs, "has built on a task that was dropped since"));
        }
        let Some(tree) = self.repo.clean_merge(theirs, tip)? else {
            return Err(cannot_join(campaign, theirs, "has pushed commits that conflict with the new work"));
        };
        self.repo.commit_with_parents(&tree, &[theirs, tip], &format!("Merge the new work of {}\n", campaign.id()))
    }

    fn has_dropped_pushed_work(&self, campaign: &Campaign, theirs: &CommitId) -> Result<bool> {
        let objects = self.repo.objects();
        for commit in self.commits_beyond(theirs, &[campaign.tip()])? {
            let commit = objects.commit(&commit)?;
            let is_ours = commit.trailers("Autopilot-Campaign").any(|id| id == &**campaign.id());
            let mut tasks = commit.trailers("Autopilot-Task");
            if is_ours && tasks.any(|task| campaign.dropped.iter().any(|dropped| *dropped.id == *task)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Lists the commits of `head`, merges aside, that none of `known` has.
    pub(super) fn commits_beyond(&self, head: &CommitId, known: &[&CommitId]) -> Result<Vec<CommitId>> {
        let listing = self.repo.git(["rev-list", "--no-merges", head, "--not"]).args(known.iter().map(|id| &***id));
        Ok(listing.text()?.lines().filter_map(|line| line.parse().ok()).collect())
    }

    fn send(&self, update: Update) -> Result<()> {
        let remote = self.remote(&self.forge.location().push_remote)?;
        if let Some(output) = remote.refusal_of_the_hook(&update).map_err(Error::while_reaching_out)? {
            return Err(Error::needs_person(format!("your pre-push hook refused the branch: {output}"))
                .hint("mend what it objects to, and run `git autopilot pr` again"));
        }
        let Some(refusal) = remote.push(&[update], false).map_err(Error::while_reaching_out)? else { return Ok(()) };
        let message = format!("cannot push to {}: {}", remote.name(), refusal.words);
        // The branch has moved since we looked at it, so the next try takes that into account.
        let has_lost_a_race = refusal.words.contains("stale info");
        if refusal.has_ref_verdicts && !has_lost_a_race {
            return Err(Error::needs_person(message).hint("check the forge's rules for branches named autopilot/*"));
        }
        Err(Error::new(Cause::Unreachable, message).hint("check your access to it, and run `git autopilot pr` again"))
    }
}

fn cannot_join(campaign: &Campaign, head: &CommitId, what_they_did: &str) -> Error {
    let branch = campaign.branch();
    Error::needs_person(format!("someone {what_they_did}, at {}, so the new work was not pushed", short(head))).hint(
        format!("merge your local {branch} into the remote one and push that, or delete the remote one and run `git autopilot pr`"),
    )
}
