//! Applies the events that take work from an attempt to its landing.

use super::{Illegal, refresh, task_mut, work_mut};
use crate::model::{
    base::{diff::Candidate, ids::TaskId},
    campaign::{
        blocker::Blocker,
        state::Campaign,
        task::{Attempt, Blocked, Task, TaskState, Work},
    },
    evidence::{
        attestation::Landing,
        finding::FindingStatus,
        flag::{self, Flag},
        review::Review,
    },
    terms::protocol::Protocol,
};

/// Notes why a task's work failed, if it did. Call this before other work takes its place.
fn note_setback<'a>(campaign: &'a mut Campaign, id: &TaskId) -> Result<&'a mut Task, Illegal> {
    let setback = campaign.tasks.get(id).and_then(|task| campaign.setback(task));
    let task = task_mut(campaign, id)?;
    task.setbacks.extend(setback);
    Ok(task)
}

pub fn record_attempt(
    campaign: &mut Campaign,
    id: &TaskId,
    attempt: &Attempt,
    candidate: &Candidate,
) -> Result<(), Illegal> {
    campaign.note_results(&candidate.diff);
    refresh::note_new_work(campaign, id);
    let task = note_setback(campaign, id)?;
    task.attempts.push(attempt.clone());

    let is_finished = attempt.report.blocked.is_none();
    task.work = Some(Work::new(candidate.clone(), is_finished));
    if let Some(Blocked { reason, needs_scope, resume_when }) = attempt.report.blocked.clone() {
        task.park(Blocker::Declined { reason, needs_scope, resume_when });
    }
    Ok(())
}

/// Keeps the unfinished work of an implementer that was cut short.
pub fn salvage(campaign: &mut Campaign, id: &TaskId, candidate: &Candidate) -> Result<(), Illegal> {
    campaign.note_results(&candidate.diff);
    let task = note_setback(campaign, id)?;
    task.work = Some(Work::new(candidate.clone(), false));
    Ok(())
}

/// Drops work that stayed in another clone. Finished work that had not failed gives its attempt back.
pub fn leave_behind(campaign: &mut Campaign, id: &TaskId) -> Result<(), Illegal> {
    let had_failed = campaign.tasks.get(id).and_then(|task| campaign.setback(task)).is_some();
    let task = note_setback(campaign, id)?;
    let was_finished = task.work.as_ref().is_some_and(|work| work.finished);
    task.work = None;
    task.unmarked_conflicts.clear();
    if was_finished && !had_failed {
        task.attempts.pop();
    }
    Ok(())
}

/// The diff with the lockfiles is a new one, so no earlier review carries over to it.
pub fn join_lockfiles(
    campaign: &mut Campaign,
    id: &TaskId,
    paths: &[String],
    candidate: &Candidate,
) -> Result<(), Illegal> {
    let work = work_mut(campaign, id)?;
    let mut joined = work.joined.clone();
    joined.extend_from_slice(paths);
    *work = Work { joined, ..Work::new(candidate.clone(), true) };
    Ok(())
}

pub fn record_flags(campaign: &mut Campaign, id: &TaskId, flags: &[Flag]) -> Result<(), Illegal> {
    work_mut(campaign, id)?.flags = Some(flags.to_vec());
    renew_flag_findings(campaign, id);
    Ok(())
}

/// Closes the findings of a task's earlier flags, and opens one for each flag that stands against its present work.
fn renew_flag_findings(campaign: &mut Campaign, id: &TaskId) {
    let task = &campaign.tasks[id];
    let Some(work) = &task.work else { return };
    let standing = flag::findings(campaign.inspected(task, work).standing_flags(), &work.candidate.diff.hash, Some(id));

    for finding in campaign.findings.values_mut() {
        if finding.is_flag() && finding.task.as_ref() == Some(id) && finding.is_open() {
            finding.status = FindingStatus::Fixed;
        }
    }
    for finding in standing {
        campaign.findings.insert(finding.id.clone(), finding);
    }
}

pub fn record_review(campaign: &mut Campaign, review: &Review) -> Result<(), Illegal> {
    match review.task() {
        Some(id) => task_mut(campaign, id)?.add_judgement(review.judgement()),
        None => record_audit(campaign, review),
    }
    review.update(&mut campaign.findings);
    Ok(())
}

/// Records a review of the open milestone or, if none is open, of the whole change.
fn record_audit(campaign: &mut Campaign, review: &Review) {
    campaign.audits.push(review.judgement());
    if campaign.is_a_goal_check(review) {
        campaign.record_goal_check(&review.id);
        return;
    }
    let counts = review.degraded().is_empty() || campaign.policy.review.allow_degraded;
    if !counts {
        return;
    }

    if let Some(progress) = campaign.open_progress() {
        progress.note_review(review);
    } else if campaign.intents.iter().all(|intent| intent.answer.is_some()) {
        campaign.needs_new_audit = false;
    }
}

/// Moves work onto the tip. Its tree is new, so the gates and the integrity checks run again.
pub fn replay(campaign: &mut Campaign, id: &TaskId, candidate: &Candidate) -> Result<(), Illegal> {
    let had_a_change = work_mut(campaign, id)?.candidate.diff.files > 0;
    if had_a_change && candidate.diff.files == 0 && campaign.was_refreshed() && campaign.rewinds.queue.contains(id) {
        campaign.rewinds.refreshes.tasks_in_the_base.insert(id.clone());
    }

    let work = work_mut(campaign, id)?;
    work.replayed_from.push(work.candidate.diff.hash.clone());
    work.candidate = candidate.clone();
    work.gates.clear();
    work.flags = None;
    Ok(())
}

/// Marks a task as landed, provided that it lands its own work, on the tip, under the present approval.
pub fn land(campaign: &mut Campaign, id: &TaskId, landing: &Landing) -> Result<(), Illegal> {
    if landing.protocol != campaign.protocol().map(Protocol::hash) {
        return Err(format!("task `{id}` lands with another protocol than the frozen one"));
    }
    if campaign.link(Some(id)).as_ref() != Some(&landing.campaign) {
        return Err(format!("task `{id}` lands without an approval that holds"));
    }
    if landing.parent != *campaign.tip() || landing.tree != work_mut(campaign, id)?.candidate.tree {
        return Err(format!("task `{id}` lands something other than its work on the tip"));
    }

    // Examples that the policy has turned off since are never published, so they cannot come back into force.
    let is_examined = campaign.is_examined(&campaign.tasks[id]);
    let task = task_mut(campaign, id)?;
    if !is_examined {
        task.forget_examples();
    }
    task.state = TaskState::Landed;
    task.landing = Some(landing.clone());
    task.work = None;
    task.unmarked_conflicts.clear();
    task.parked = None;
    task.setbacks.clear();
    campaign.rewinds.queue.retain(|queued| queued != id);
    Ok(())
}
