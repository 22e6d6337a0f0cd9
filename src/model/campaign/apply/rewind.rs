//! Applies a person's request to take a task back, and the rewind that carries it out.

use super::{Illegal, refresh, replanning, requests, task_mut};
use crate::model::{
    base::{
        diff::{Candidate, Diff},
        ids::{FindingId, TaskId},
    },
    campaign::{
        blocker::Blocker,
        dropping::DroppedTask,
        extension::Extension,
        milestone::Baseline,
        rewind::{FormerTip, ReturnedWork, Rewind, TakeBack},
        state::Campaign,
        task::{TaskState, Work},
    },
    evidence::{approval::Person, finding::FindingStatus},
    terms::new_base::NewBase,
};

/// Marks a task to be dropped. A request that cannot be met changes nothing.
pub fn mark_to_drop(campaign: &mut Campaign, id: &TaskId, by: &Person, reason: Option<&String>) {
    let Ok(going) = campaign.tasks_dropped_with(id) else { return };
    // The driver cancels the jobs of a stopped task.
    for id in &going {
        requests::stop_task(campaign, id);
    }
    campaign.rewinds.wanted.push(TakeBack::Drop { task: id.clone(), by: by.clone(), reason: reason.cloned() });
    requests::reopen_for_new_work(campaign);
}

/// Marks a landed task to be taken off the branch and judged afresh. The tasks that landed later wait behind it.
pub fn send_back(campaign: &mut Campaign, id: &TaskId) {
    let Some(task) = campaign.tasks.get(id) else { return };
    // The rewind for an earlier request may have taken it off the branch already.
    let has_landed_before = task.is_landed() || campaign.rewinds.queue.contains(id);
    if !campaign.state.is_open() || !has_landed_before || campaign.is_being_taken_back(id) {
        return;
    }
    campaign.rewinds.wanted.push(TakeBack::SendBack { task: id.clone() });
    requests::reopen_for_new_work(campaign);
}

/// Carries out the oldest request that waits.
pub fn rewind(campaign: &mut Campaign, rewind: &Rewind) -> Result<(), Illegal> {
    check_against_the_request(campaign, rewind)?;
    let request = campaign.rewinds.wanted.remove(0);
    let new_base = request.new_base();
    move_tip_back(campaign, rewind, new_base);
    for id in rewind.dropped.iter().chain(rewind.returned.iter().map(|work| &work.task)) {
        note_flags_that_are_undone(campaign, id);
        // A refresh changes a task's work only if that has to go back to its implementer.
        if new_base.is_none() {
            note_reworked_milestone(campaign, id);
        }
    }

    for work in &rewind.returned {
        unland(campaign, work)?;
    }
    // Those that an earlier rewind left waiting had landed after these.
    let returned_ids = rewind.returned.iter().map(|work| work.task.clone());
    campaign.rewinds.queue.splice(0..0, returned_ids);

    match request {
        TakeBack::Drop { task: named, by, reason } => {
            for id in &rewind.dropped {
                list_as_dropped(campaign, id, &named, &by, reason.as_ref());
                settle_findings_of_dropped_task(campaign, id);
                replanning::ask_again_without(campaign, id);
            }
            remove_tasks(campaign, &rewind.dropped);
        }
        TakeBack::SendBack { task } => judge_afresh(campaign, &task),
        TakeBack::Refresh { .. } => refresh::renew_attempts(campaign),
    }

    retry_work_that_lost_its_base(campaign);
    // A draft may build on what is gone.
    if let Some(extension) = &mut campaign.extension {
        *extension = Extension::new(extension.cause, extension.items.clone());
    }
    Ok(())
}

fn check_against_the_request(campaign: &Campaign, rewind: &Rewind) -> Result<(), Illegal> {
    let plan = campaign.next_rewind().ok_or("the campaign is rewound, and nobody asked for that")?;
    let planned_work = plan.returned.iter().map(|(id, landing)| (*id, &landing.commit));
    let given_work = rewind.returned.iter().map(|work| (&work.task, &work.candidate.commit));
    let given_tip = rewind.whole.as_ref().map(|whole| &whole.commit);
    if plan.dropped != rewind.dropped || plan.tip != given_tip || !planned_work.eq(given_work) {
        return Err("a rewind takes back other tasks than were asked for".into());
    }
    if plan.new_base.map(|base| &base.commit) != rewind.onto.as_ref() {
        return Err("a rewind goes onto another base than was asked for".into());
    }
    Ok(())
}

fn move_tip_back(campaign: &mut Campaign, rewind: &Rewind, new_base: Option<&NewBase>) {
    let former_tip = campaign.tip().clone();
    if let Some(onto) = new_base {
        refresh::note_replayed_audit(campaign, rewind.audited_tree.as_ref());
        refresh::change_base(campaign, onto);
    }
    campaign.whole = rewind.whole.clone();
    let tip = Baseline { commit: campaign.tip().clone(), tree: campaign.tip_tree().clone(), gates: Vec::new() };
    if tip.commit == former_tip && new_base.is_none() {
        return;
    }

    campaign.rewinds.former_tips.push(FormerTip { commit: former_tip, epoch: campaign.owner.epoch });
    campaign.tip_gates.clear();
    campaign.unaffected_gates.clear();
    campaign.goal_check_is_current = false;
    if let Some(progress) = campaign.open_progress() {
        if rewind.since_baseline.is_none() {
            progress.baseline = tip;
        }
        progress.note_landing(rewind.since_baseline.clone());
    }
}

/// Keeps what has to outlast a landing that is about to be undone.
fn note_flags_that_are_undone(campaign: &mut Campaign, id: &TaskId) {
    let Some(task) = campaign.tasks.get(id) else { return };
    let Some(landing) = &task.landing else { return };
    let flags = task.flags_that_need_a_yes();
    if !flags.is_empty() {
        campaign.rewinds.flags_taken_back.insert(landing.diff_hash.clone(), flags);
    }
}

/// Notes that the acceptance of a task's milestone is of other code than will have landed.
pub(super) fn note_reworked_milestone(campaign: &mut Campaign, id: &TaskId) {
    let Some(task) = campaign.tasks.get(id) else { return };
    if task.landing.is_none() && !campaign.rewinds.queue.contains(id) {
        return;
    }
    if let Some(progress) = task.milestone.as_ref().and_then(|milestone| campaign.milestones.get_mut(milestone)) {
        progress.is_reworked = progress.accepted.is_some();
    }
}

/// Undoes all that a landing did to a task. Its commit becomes finished work, which has a review and nothing else.
fn unland(campaign: &mut Campaign, returned: &ReturnedWork) -> Result<(), Illegal> {
    let mut candidate = returned.candidate.clone();
    if returned.is_in_the_base {
        campaign.rewinds.refreshes.tasks_in_the_base.insert(returned.task.clone());
        let base = campaign.base().clone();
        candidate =
            Candidate { commit: base.clone(), base, tree: campaign.base_tree().clone(), diff: Diff::new(Vec::new()) };
    }

    let task = task_mut(campaign, &returned.task)?;
    let landing = task.landing.take().ok_or("a task is taken back that has not landed")?;
    let mut work = Work::new(candidate, true);
    work.joined = returned.joined.clone();
    if landing.reviewed_diff_hash != landing.diff_hash {
        work.replayed_from.push(landing.reviewed_diff_hash);
    }

    task.state = TaskState::Pending;
    task.work = Some(work);
    task.examples_filed_on = None;
    task.deviations.clear();
    Ok(())
}

/// Its examples were published when it landed, so its next implementer needs new ones.
fn judge_afresh(campaign: &mut Campaign, id: &TaskId) {
    let Some(task) = campaign.tasks.get_mut(id) else { return };
    task.forget_examples();
    if let Some(work) = &mut task.work {
        work.gates.clear();
        work.flags = None;
    }
}

fn list_as_dropped(campaign: &mut Campaign, id: &TaskId, named: &TaskId, by: &Person, reason: Option<&String>) {
    let task = &campaign.tasks[id];
    let mut dropped = DroppedTask {
        id: id.clone(),
        title: task.spec.subject(),
        by: by.clone(),
        reason: None,
        because_of: None,
        added: task.added,
        milestone: task.milestone.clone(),
    };
    if id == named {
        dropped.reason = reason.cloned();
    } else {
        dropped.because_of = Some(named.clone());
    }
    campaign.dropped.push(dropped);
}

/// What stood against a task's own work goes with it. What it was given to mend goes back to the campaign, unmended.
fn settle_findings_of_dropped_task(campaign: &mut Campaign, id: &TaskId) {
    let mut given_to_mend: Vec<FindingId> = Vec::new();
    for finding in campaign.findings.values().filter(|finding| finding.task.as_ref() == Some(id)) {
        if campaign.is_from_an_audit(finding) || campaign.followed.contains(&finding.id) {
            given_to_mend.push(finding.id.clone());
        }
    }

    for finding in campaign.findings.values_mut().filter(|finding| given_to_mend.contains(&finding.id)) {
        finding.task = None;
        if finding.status == FindingStatus::Fixed {
            finding.status = FindingStatus::Open;
            finding.resolution = None;
        }
    }
    campaign.findings.retain(|_, finding| finding.task.as_ref() != Some(id) || !finding.is_open());
}

fn remove_tasks(campaign: &mut Campaign, dropped: &[TaskId]) {
    campaign.tasks.retain(|id| !dropped.contains(id));
    campaign.order.retain(|id| !dropped.contains(id));
    campaign.rewinds.queue.retain(|id| !dropped.contains(id));
    // The goal is a smaller one now, unless only a fix task has gone.
    if !dropped.iter().all(TaskId::is_reserved) {
        campaign.forget_the_goal_check();
    }
}

/// What was taken out may be why such work was rejected. If it is still wrong after its replay, it is parked again.
fn retry_work_that_lost_its_base(campaign: &mut Campaign) {
    let mut to_retry = Vec::new();
    for task in campaign.tasks.iter() {
        let was_rejected = task.parked.as_ref().map(Blocker::reasons).is_some_and(|reasons| !reasons.is_empty());
        if was_rejected && task.work.as_ref().is_some_and(|work| campaign.has_lost_its_base(work)) {
            to_retry.push(task.spec.id.clone());
        }
    }
    for id in &to_retry {
        if let Some(task) = campaign.tasks.get_mut(id) {
            task.unpark();
        }
    }
}
