//! Taking landed tasks back. Dropping a task and sending one back both rewind the campaign to before that task.
//! A refresh rewinds it to before all of them, and gives it a new base.
//!
//! A person's request only leaves a mark. Once no job runs, a rewind takes out every landing from that task on.
//! The tasks that stay get their commits back as finished work, and land again in the usual way.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    refreshing::Refreshes,
    state::Campaign,
    task::{Task, Work},
};
use crate::model::{
    base::{
        diff::{Candidate, Diff},
        ids::{CommitId, DiffHash, TaskId, TreeId},
        refs::HEADS,
    },
    evidence::{approval::Person, attestation::Landing, flag::Flag},
    terms::new_base::NewBase,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rewinds {
    /// The requests that have not been carried out, oldest first. Each gets a rewind of its own.
    pub wanted: Vec<TakeBack>,
    /// The tasks that are to land again, in the order in which they had landed.
    pub queue: Vec<TaskId>,
    /// The tips that the campaign has moved back from, oldest first.
    pub former_tips: Vec<FormerTip>,
    /// The flags that needed a yes on each change that was taken back, so that `verify` goes on asking for one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub flags_taken_back: BTreeMap<DiffHash, Vec<Flag>>,
    #[serde(default, skip_serializing_if = "Refreshes::is_empty")]
    pub refreshes: Refreshes,
}

/// What a person wants done with a task, or with all of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum TakeBack {
    /// It leaves the campaign, with all that depends on it.
    Drop { task: TaskId, by: Person, reason: Option<String> },
    /// It stays, and its work is judged afresh.
    SendBack { task: TaskId },
    /// All tasks stay, and land again on a new base.
    Refresh { onto: NewBase },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FormerTip {
    pub commit: CommitId,
    /// The owner's epoch when the campaign moved back from it.
    pub epoch: u32,
}

/// A rewind that has been worked out in git.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rewind {
    pub dropped: Vec<TaskId>,
    /// The work of the tasks that are to land again, in their order.
    pub returned: Vec<ReturnedWork>,
    /// All that stays landed, as one change to the base.
    pub whole: Option<Candidate>,
    /// All that stays landed in the open milestone, unless its baseline is taken out too.
    pub since_baseline: Option<Diff>,
    /// The new base, if it is a refresh.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub onto: Option<CommitId>,
    /// The change that was last audited, on the new base. It is absent if that conflicts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audited_tree: Option<TreeId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReturnedWork {
    pub task: TaskId,
    /// The commit that it had landed as.
    pub candidate: Candidate,
    /// The files that gates or hooks had added to it.
    pub joined: Vec<String>,
    /// Whether the new base has its change already.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_the_base: bool,
}

/// What the next rewind has to do, as far as the state alone can tell.
pub struct RewindPlan<'c> {
    pub dropped: Vec<TaskId>,
    /// The landings of the tasks that are to land again, in their order.
    pub returned: Vec<(&'c TaskId, &'c Landing)>,
    /// The new tip. There is none if no task stays landed.
    pub tip: Option<&'c CommitId>,
    /// The open milestone's baseline, if that stays on the branch.
    pub baseline: Option<&'c CommitId>,
    pub new_base: Option<&'c NewBase>,
}

impl Rewinds {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Rewind {
    pub fn takes_back(&self, id: &TaskId) -> bool {
        self.dropped.contains(id) || self.returned.iter().any(|work| work.task == *id)
    }
}

impl TakeBack {
    pub fn task(&self) -> Option<&TaskId> {
        match self {
            Self::Drop { task, .. } | Self::SendBack { task } => Some(task),
            Self::Refresh { .. } => None,
        }
    }

    pub fn new_base(&self) -> Option<&NewBase> {
        match self {
            Self::Refresh { onto } => Some(onto),
            Self::Drop { .. } | Self::SendBack { .. } => None,
        }
    }
}

impl Campaign {
    /// Plans the rewind for the oldest request that waits.
    pub fn next_rewind(&self) -> Option<RewindPlan<'_>> {
        let request = self.rewinds.wanted.first()?;
        let dropped = match request {
            TakeBack::Drop { task, .. } => self.with_dependants([task]),
            TakeBack::SendBack { .. } | TakeBack::Refresh { .. } => Vec::new(),
        };
        let new_base = request.new_base();

        let mut staying = self.all_landings_in_order();
        let mut returned = staying.split_off(first_to_take_out(&staying, request, &dropped));
        let mut baseline = self.open_milestone().map(|(_, progress)| &progress.baseline.commit);
        let is_the_baseline = |landing: &Landing| landing.makes_a_commit() && Some(&landing.commit) == baseline;
        if new_base.is_some() || returned.iter().any(|(_, landing)| is_the_baseline(landing)) {
            baseline = None;
        }

        staying.retain(|(id, _)| !dropped.contains(id));
        returned.retain(|(id, _)| !dropped.contains(id));
        let tip = staying.last().map(|(_, landing)| &landing.commit);
        Some(RewindPlan { dropped, returned, tip, baseline, new_base })
    }

    /// Lists every landing. One that needed no change follows the commit that it was judged on.
    fn all_landings_in_order(&self) -> Vec<(&TaskId, &Landing)> {
        let mut in_order = self.unchanged_landings_at(self.base());
        for (task, landing) in self.landings() {
            in_order.push((&task.spec.id, landing));
            in_order.extend(self.unchanged_landings_at(&landing.commit));
        }
        in_order
    }

    fn unchanged_landings_at(&self, commit: &CommitId) -> Vec<(&TaskId, &Landing)> {
        let mut landings = Vec::new();
        for (task, landing) in self.landed_tasks() {
            if !landing.makes_a_commit() && landing.commit == *commit {
                landings.push((&task.spec.id, landing));
            }
        }
        landings
    }

    /// Reports whether a person has asked for a task to be taken back, and the rewind is still to come.
    pub fn is_being_taken_back(&self, id: &TaskId) -> bool {
        self.rewinds.wanted.iter().any(|request| request.task() == Some(id))
    }

    /// Reports whether work is built on a commit that a rewind has taken out.
    pub(super) fn has_lost_its_base(&self, work: &Work) -> bool {
        let base = &work.candidate.base;
        if self.rewinds.former_tips.is_empty() || base == self.base() {
            return false;
        }
        !self.landed_tasks().any(|(_, landing)| landing.commit == *base)
    }

    /// Gives the tasks that are to land again, in their order.
    pub(super) fn tasks_to_land_again(&self) -> impl Iterator<Item = &Task> {
        self.rewinds.queue.iter().filter_map(|id| self.tasks.get(id))
    }

    /// Returns the name of the ref that keeps the campaign's present commits.
    ///
    /// Other clones take a ref that moves backwards for rewritten history. So each rewind leaves the old ref where it
    /// is, which also keeps the old commits, and goes on under a new name. The epoch keeps two clones' names apart.
    pub fn head_ref(&self) -> String {
        self.head_ref_after(&self.rewinds.former_tips)
    }

    /// Returns the refs that rewinds have left behind, each with its commit.
    pub fn former_heads(&self) -> Vec<(String, &CommitId)> {
        let former_tips = &self.rewinds.former_tips;
        let mut heads = Vec::new();
        for (position, former) in former_tips.iter().enumerate() {
            heads.push((self.head_ref_after(&former_tips[..position]), &former.commit));
        }
        heads
    }

    fn head_ref_after(&self, former_tips: &[FormerTip]) -> String {
        match former_tips.last() {
            Some(last) => format!("{HEADS}{}.rewind-{}-{}", self.id(), last.epoch, former_tips.len()),
            None => format!("{HEADS}{}", self.id()),
        }
    }
}

/// Returns the position from which landings are taken out. It is the end if none is.
fn first_to_take_out(landings: &[(&TaskId, &Landing)], request: &TakeBack, dropped: &[TaskId]) -> usize {
    let position = match request {
        // Nothing is built on a task that needed no change, so dropping it disturbs no other.
        TakeBack::Drop { .. } => {
            landings.iter().position(|(id, landing)| landing.makes_a_commit() && dropped.contains(id))
        }
        // The tasks that needed no change on one commit share it as their parent, and may depend on each other.
        TakeBack::SendBack { task } => match landings.iter().find(|(id, _)| *id == task) {
            Some((_, sent)) if sent.makes_a_commit() => landings.iter().position(|(id, _)| *id == task),
            Some((_, sent)) => landings.iter().position(|(_, landing)| landing.parent == sent.parent),
            None => None,
        },
        TakeBack::Refresh { .. } => Some(0),
    };
    position.unwrap_or(landings.len())
}
