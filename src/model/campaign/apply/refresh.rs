//! Applies a request to refresh, and the parts of its rewind that other rewinds lack.

use super::{requests, rewind};
use crate::model::{
    base::ids::{TaskId, TreeId},
    campaign::{job::Job, refreshing::ReplayedAudit, rewind::TakeBack, state::Campaign},
    terms::new_base::NewBase,
};

/// Marks the campaign to be moved onto a new base. That takes the place of any refresh that has not begun.
pub fn mark(campaign: &mut Campaign, onto: &NewBase) {
    if !campaign.state.is_open() {
        return;
    }
    let under_way = usize::from(campaign.running.contains(&Job::Rewind));
    let wanted = &mut campaign.rewinds.wanted;
    let mut waiting = wanted.split_off(under_way.min(wanted.len()));
    waiting.retain(|request| request.new_base().is_none());
    wanted.append(&mut waiting);

    if *campaign.coming_base() != onto.commit {
        campaign.rewinds.wanted.push(TakeBack::Refresh { onto: onto.clone() });
        requests::reopen_for_new_work(campaign);
    }
}

/// Notes the tree on which the last audit will hold again. Call this while the tip is still the old one.
pub fn note_replayed_audit(campaign: &mut Campaign, tree: Option<&TreeId>) {
    let mut replayed = None;
    if let Some(audit) = campaign.last_audit() {
        // The refresh before this one may not have got as far as landing all tasks again.
        let earlier = campaign.rewinds.refreshes.replayed_audit.as_ref();
        let held_before =
            earlier.is_some_and(|earlier| earlier.goal_check_holds && earlier.diff_hash == audit.diff_hash);
        let holds_now = campaign.current_goal_check().is_some_and(|check| check.diff_hash == audit.diff_hash);
        replayed = Some(ReplayedAudit {
            diff_hash: audit.diff_hash.clone(),
            tree: tree.cloned(),
            goal_check_holds: held_before || holds_now,
        });
    }
    campaign.rewinds.refreshes.replayed_audit = replayed;
}

pub fn change_base(campaign: &mut Campaign, onto: &NewBase) {
    campaign.rewinds.refreshes.bases.push(onto.clone());
    campaign.red_on_base.clear();

    // A conflict with the old tip may be none with the new one. But an implementer's own work may hold the markers.
    for task in campaign.tasks.iter_mut() {
        let last_snapshot = task.attempts.last().map(|attempt| &attempt.commit);
        if let Some(work) = &mut task.work
            && Some(&work.candidate.commit) != last_snapshot
        {
            work.conflicts.clear();
        }
    }
}

/// A task that had passed is not to blame for what the new base breaks, so it gets all its attempts to mend that.
pub fn renew_attempts(campaign: &mut Campaign) {
    for id in &campaign.rewinds.queue {
        if let Some(task) = campaign.tasks.get_mut(id) {
            task.renew_attempts();
        }
    }
}

/// Notes that an implementer has changed a task's work, which a refresh may have taken back.
pub fn note_new_work(campaign: &mut Campaign, id: &TaskId) {
    campaign.rewinds.refreshes.tasks_in_the_base.remove(id);
    rewind::note_reworked_milestone(campaign, id);
}
