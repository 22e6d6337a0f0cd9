//! Makes the commits by which a campaign gets into a branch that it cannot simply move forward.

use super::Target;
use crate::{
    campaign::commit_rules,
    error::Result,
    model::{
        base::{
            ids::{CommitId, DiffHash, RecordId, TreeId},
            text::some_of,
        },
        campaign::{
            event::MergeMethod,
            message::{self, Message},
            task::Task,
        },
        evidence::{
            attestation::Landing,
            flag::{Flag, MAX_FLAGS},
            review::CampaignLink,
        },
    },
    runner::{context::Runtime, policy},
    store::publish,
    sys::cancel::Cancel,
};

/// How a campaign gets into the branch.
pub(super) struct Route {
    pub method: MergeMethod,
    /// The branch's new tip.
    pub commit: CommitId,
    /// The landings of the commits that lead there, unless it is a fast-forward.
    pub landings: Vec<Landing>,
}

/// A reviewed change, to be made again on another parent.
struct ReviewedChange<'a> {
    from: TreeId,
    to: &'a TreeId,
    link: CampaignLink,
    review: RecordId,
    reviewed: DiffHash,
    sandboxed: bool,
    unlocked: Vec<Flag>,
}

impl Target<'_> {
    /// Works out how the campaign gets there, and makes the commits that this needs.
    pub(super) fn prepare(&self, squash: bool) -> Result<Route> {
        let Self { repo, campaign, old, .. } = *self;
        let Some(tip) = self.commit_with_just_the_taken_tasks() else {
            return Ok(self.route_through(MergeMethod::Replay, self.replay()?));
        };
        if repo.is_ancestor(tip, old)? {
            return Ok(self.route_through(MergeMethod::AlreadyThere, Vec::new()));
        }
        // From anywhere else, a fast-forward would bring commits that are no part of the campaign.
        if !squash && repo.is_ancestor(campaign.base(), old)? && repo.is_ancestor(old, tip)? {
            return Ok(Route { method: MergeMethod::FastForward, commit: tip.clone(), landings: Vec::new() });
        }
        let old_tree = repo.tree_of(old)?;
        let at_once = repo.replay(campaign.base_tree(), &repo.tree_of(tip)?, &old_tree)?;
        if at_once.conflicts.is_none() && at_once.tree == old_tree {
            return Ok(self.route_through(MergeMethod::AlreadyThere, Vec::new()));
        }
        if squash {
            return Ok(self.route_through(MergeMethod::Squash, self.squash()?));
        }
        Ok(self.route_through(MergeMethod::Replay, self.replay()?))
    }

    fn route_through(&self, method: MergeMethod, landings: Vec<Landing>) -> Route {
        match landings.last() {
            Some(last) => Route { method, commit: last.commit.clone(), landings },
            None => Route { method: MergeMethod::AlreadyThere, commit: self.old.clone(), landings },
        }
    }

    /// Returns the landings with a commit that go into the branch, oldest first.
    fn taken_landings(&self) -> Vec<(&Task, &Landing)> {
        let mut landings = self.campaign.landings();
        landings.retain(|(task, _)| self.takes(task));
        landings
    }

    /// There is no such commit if a task that is left out landed before one that is taken.
    fn commit_with_just_the_taken_tasks(&self) -> Option<&CommitId> {
        let mut commit = self.campaign.base();
        for (_, landing) in self.taken_landings() {
            if landing.parent != *commit {
                return None;
            }
            commit = &landing.commit;
        }
        Some(commit)
    }

    /// Keeps the reviewed commit of each task whose diff came out differently, where this clone has it.
    pub(super) fn keep_reviewed_commits(&self, landings: &[Landing]) -> Result<()> {
        for landing in landings.iter().filter(|landing| landing.diff_hash != landing.reviewed_diff_hash) {
            let mut judgements = self.campaign.tasks.iter().flat_map(|task| &task.judgements);
            if let Some(judgement) = judgements.find(|judgement| judgement.review == landing.review)
                && self.repo.objects().has(&judgement.head)
            {
                publish::keep_reviewed_commit(self.repo, self.campaign, judgement)?;
            }
        }
        Ok(())
    }

    fn squash(&self) -> Result<Vec<Landing>> {
        let campaign = self.campaign;
        let audit = self.judge_whole(campaign.tip_tree(), &campaign.tip_gates)?;
        let landings = campaign.landings();
        let unlocked = landings.iter().flat_map(|(_, landing)| landing.unlocked.clone());
        let change = ReviewedChange {
            from: campaign.base_tree().clone(),
            to: campaign.tip_tree(),
            link: campaign.link(None).expect("an accepted change has its approval"),
            review: audit.review,
            reviewed: audit.diff_hash,
            sandboxed: landings.iter().all(|(_, landing)| landing.sandboxed),
            unlocked: unlocked.take(MAX_FLAGS).collect(),
        };
        let squashed = self.commit_on(self.old, change, |change, diff, tree| {
            self.worded(&Message::for_squash(campaign, &change.link, diff, &change.review), tree)
        })?;
        Ok(squashed.into_iter().collect())
    }

    /// Passes a message through the user's `commit-msg` hook, which may need the campaign's setup.
    fn worded(&self, message: &Message, tree: &TreeId) -> Result<String> {
        if self.repo.hook("commit-msg")?.is_some() {
            (self.before_running)(self.campaign)?;
        }
        let policy = policy::revealed(&self.campaign.policy);
        Cancel::on_signals(|cancel| {
            let trusted_tree = self.repo.tree_of(self.campaign.trusted_base())?;
            let runtime = Runtime::new(self.repo, &policy, &trusted_tree, None, cancel, self.observer)?;
            Ok(commit_rules::message_for(&runtime.step_context("hook"), self.campaign, message, self.old, tree)?)
        })
    }

    fn replay(&self) -> Result<Vec<Landing>> {
        let mut made: Vec<Landing> = Vec::new();
        for (_, landing) in self.taken_landings() {
            let parent = match made.last() {
                Some(last) => &last.commit,
                None => self.old,
            };
            if *parent == landing.parent {
                made.push(landing.clone());
                continue;
            }

            let change = ReviewedChange {
                from: self.repo.tree_of(&landing.parent)?,
                to: &landing.tree,
                link: landing.campaign.clone(),
                review: landing.review.clone(),
                reviewed: landing.reviewed_diff_hash.clone(),
                sandboxed: landing.sandboxed,
                unlocked: landing.unlocked.clone(),
            };
            // Its message has passed the hook already.
            let earlier = self.repo.objects().commit(&landing.commit)?.message;
            made.extend(self.commit_on(parent, change, |_, diff, _| Ok(message::with_diff(&earlier, diff)))?);
        }
        Ok(made)
    }

    /// Commits the change on another parent. It makes no commit if the parent has the change already.
    fn commit_on(
        &self,
        parent: &CommitId,
        change: ReviewedChange,
        write_message: impl Fn(&ReviewedChange, &DiffHash, &TreeId) -> Result<String>,
    ) -> Result<Option<Landing>> {
        let replay = self.repo.replay(&change.from, change.to, &self.repo.tree_of(parent)?)?;
        if let Some(paths) = replay.conflicts {
            return Err(self.refusal(format!("the campaign conflicts with {} in {}", self.branch, some_of(&paths, 8))));
        }
        let diff = self.repo.diff(parent, &replay.tree)?;
        if diff.files == 0 {
            return Ok(None);
        }
        let message = write_message(&change, &diff.hash, &replay.tree)?;
        Ok(Some(Landing {
            campaign: change.link,
            commit: self.repo.commit(&replay.tree, parent, &message)?,
            parent: parent.clone(),
            tree: replay.tree,
            diff_hash: diff.hash,
            review: change.review,
            reviewed_diff_hash: change.reviewed,
            sandboxed: change.sandboxed,
            unlocked: change.unlocked,
            protocol: None,
        }))
    }
}
