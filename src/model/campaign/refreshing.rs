//! What a campaign stands on after a refresh, and which of its evidence holds there.
//!
//! A refresh is a rewind of all landings that also changes the base. The approval goes on naming the commit that the
//! campaign was opened on, so it holds for the new base too.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{rewind::TakeBack, state::Campaign, task::Task};
use crate::model::{
    base::{
        diff::Candidate,
        ids::{CampaignId, CommitId, DiffHash, TaskId, TreeId},
    },
    terms::new_base::NewBase,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Refreshes {
    /// The bases that the campaign has been moved onto, oldest first.
    pub bases: Vec<NewBase>,
    /// The tasks that had landed, and whose change a new base turned out to have.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub tasks_in_the_base: BTreeSet<TaskId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replayed_audit: Option<ReplayedAudit>,
}

/// The last audit from before a refresh.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReplayedAudit {
    pub diff_hash: DiffHash,
    /// Its change on the new base, unless that conflicts. The audit holds again once the tip has this tree.
    pub tree: Option<TreeId>,
    /// Whether the check against the goal saw the same change, and the goal has stayed as it was.
    pub goal_check_holds: bool,
}

impl Refreshes {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Campaign {
    fn latest_new_base(&self) -> Option<&NewBase> {
        self.rewinds.refreshes.bases.last()
    }

    pub fn was_refreshed(&self) -> bool {
        self.latest_new_base().is_some()
    }

    /// Returns the commit that the work now stands on. `origin` has the one that the campaign was opened on.
    pub fn base(&self) -> &CommitId {
        match self.latest_new_base() {
            Some(base) => &base.commit,
            None => &self.origin.base,
        }
    }

    pub fn base_tree(&self) -> &TreeId {
        match self.latest_new_base() {
            Some(base) => &base.tree,
            None => &self.origin.base_tree,
        }
    }

    /// Returns the commit whose instructions, hooks and signers count. Another campaign's work may not supply those.
    pub fn trusted_base(&self) -> &CommitId {
        match self.latest_new_base() {
            Some(base) => base.trusted(),
            None => &self.origin.base,
        }
    }

    /// Returns what `trusted_base` has been at any time, oldest first.
    pub fn trusted_bases(&self) -> Vec<&CommitId> {
        let mut bases = vec![&self.origin.base];
        bases.extend(self.rewinds.refreshes.bases.iter().map(NewBase::trusted));
        bases
    }

    /// Reports whether the work still stands on the user's uncommitted work.
    pub fn has_a_dirty_base(&self) -> bool {
        self.origin.dirty_base && *self.trusted_base() == self.origin.base
    }

    /// Returns the campaign whose work is the base.
    pub fn stacked_on(&self) -> Option<&CampaignId> {
        Some(&self.latest_new_base()?.stacked_on.as_ref()?.id)
    }

    /// Returns the commit that the work will stand on once the requests that wait are carried out.
    pub fn coming_base(&self) -> &CommitId {
        match self.rewinds.wanted.iter().rev().find_map(TakeBack::new_base) {
            Some(base) => &base.commit,
            None => self.base(),
        }
    }

    pub fn is_in_the_base(&self, task: &Task) -> bool {
        self.rewinds.refreshes.tasks_in_the_base.contains(&task.spec.id)
    }

    /// Returns the audit from before a refresh, if the tip is exactly its change on the new base.
    fn audit_replayed_on_the_tip(&self) -> Option<&ReplayedAudit> {
        let replayed = self.rewinds.refreshes.replayed_audit.as_ref()?;
        if replayed.tree.as_ref() == Some(self.tip_tree()) { Some(replayed) } else { None }
    }

    /// Returns the audited diffs that became this change by a clean replay.
    pub fn audited_diffs_replayed_as(&self, change: &Candidate) -> &[DiffHash] {
        match self.audit_replayed_on_the_tip() {
            Some(replayed) if change.base == *self.base() && !self.policy.same_diff => {
                std::slice::from_ref(&replayed.diff_hash)
            }
            _ => &[],
        }
    }

    /// Reports whether a review of this diff is a review of all that has landed.
    pub fn is_all_that_has_landed(&self, reviewed: &DiffHash) -> bool {
        let Some(whole) = &self.whole else { return false };
        whole.diff.hash == *reviewed || self.audited_diffs_replayed_as(whole).contains(reviewed)
    }

    pub(super) fn has_a_replayed_goal_check(&self) -> bool {
        let Some(replayed) = self.audit_replayed_on_the_tip() else { return false };
        // Nothing had to change in the commit that was checked, which says nothing about another.
        replayed.goal_check_holds && self.is_all_that_has_landed(&replayed.diff_hash) && !self.has_changed_nothing()
    }

    /// Makes the check against the goal run again, since the goal is another one now.
    pub(super) fn forget_the_goal_check(&mut self) {
        self.goal_check_is_current = false;
        if let Some(replayed) = &mut self.rewinds.refreshes.replayed_audit {
            replayed.goal_check_holds = false;
        }
    }
}
