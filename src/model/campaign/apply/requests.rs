//! Applies each thing that a person can ask for.

use super::{answers, extending, recheck_approval, refresh, replanning, rewind};
use crate::model::{
    base::ids::{RecordId, TaskId},
    campaign::{
        blocker::Blocker,
        extension::Cause,
        intent::Intent,
        state::{Campaign, CampaignState},
        task::Task,
    },
    evidence::{
        agent_run::AgentRun,
        approval::{Approval, Ask, IntentKind, Request},
        failed_check::FailedCheck,
        waiver::Waiver,
    },
    terms::plan::TaskSpec,
};

pub fn grant(campaign: &mut Campaign, request: &Request) {
    campaign.handled_requests.push(request.id.clone());
    match &request.ask {
        Ask::Approve { covers, method } => approve(campaign, Approval::new(request, covers, *method)),
        Ask::Waive { waived, reason } => waive(campaign, Waiver::new(request, waived, reason)),
        Ask::Refuse { task, findings, what, note } if campaign.state.is_open() => {
            answers::refuse(campaign, task, findings, what, note.as_ref());
        }
        Ask::Retry { task, note } if campaign.state.is_unfinished() => {
            answers::retry(campaign, task.as_ref(), note.as_ref())
        }
        Ask::UpholdExample { task, example, note } if campaign.state.is_unfinished() => {
            answers::uphold_example(campaign, task, example, note.as_deref());
        }
        Ask::RaiseBudget { raise } if campaign.state.is_unfinished() => answers::raise_budget(campaign, *raise),
        Ask::Stop if campaign.state.is_active() => campaign.blocker = Some(Blocker::Stopped),
        Ask::StopTask { task } => stop_task(campaign, task),
        Ask::Drop { task, reason } => rewind::mark_to_drop(campaign, task, &request.by, reason.as_ref()),
        Ask::Refresh { onto } => refresh::mark(campaign, onto),
        Ask::Abandon { .. } if campaign.state.is_open() => {
            campaign.state = CampaignState::Abandoned;
            campaign.blocker = None;
        }
        Ask::Reconcile { task } => reconcile(campaign, task),
        Ask::Steer { kind, text } if campaign.state.is_open() => steer(campaign, request, *kind, text),
        Ask::Correct { points } => add_correction(campaign, campaign.task_to_correct(points)),
        Ask::MendGate { gate, note } => add_correction(campaign, campaign.task_to_make_green(gate, note.as_deref())),
        Ask::MendChecks { checks } => add_task_for_checks(campaign, checks),
        Ask::TestSource { files, note } => add_correction(campaign, campaign.task_to_test(files, note.as_deref())),
        Ask::AcceptRestatement { task } if campaign.state.is_open() => {
            replanning::accept_restatement(campaign, task, &request.by);
            reopen_for_new_work(campaign);
        }
        Ask::RefuseRestatement { task, note } if campaign.state.is_open() => {
            replanning::refuse_restatement(campaign, task, &request.by, note.as_deref());
            reopen_for_new_work(campaign);
        }
        Ask::CountSpend { runs, known } => count_spend(campaign, runs, known),
        // In any other state, these change nothing.
        Ask::Stop | Ask::Abandon { .. } | Ask::Steer { .. } => {}
        Ask::Refuse { .. } | Ask::Retry { .. } | Ask::UpholdExample { .. } | Ask::RaiseBudget { .. } => {}
        Ask::AcceptRestatement { .. } | Ask::RefuseRestatement { .. } => {}
    }
}

/// An approval of other terms than the present ones is kept on record, and grants nothing.
fn approve(campaign: &mut Campaign, approval: Approval) {
    let covers_present_terms = campaign.terms().as_ref() == Some(&approval.covers);
    campaign.planning.approved_in_advance_by = None;
    campaign.approvals.insert(approval.id.clone(), approval);
    if campaign.state.is_unfinished() && covers_present_terms {
        campaign.freeze_protocol();
        for task in campaign.tasks.iter_mut() {
            retry_if_parked(task);
        }
        recheck_approval(campaign);
    }
}

/// New terms may lift what parked a task, so it is judged afresh, and its failed gates and examples run again.
pub fn retry_if_parked(task: &mut Task) {
    // A task whose effects are uncertain waits until a person has reconciled them.
    if matches!(task.parked, None | Some(Blocker::Uncertain { .. })) {
        return;
    }
    task.unpark();
    task.setbacks.clear();
    if let Some(work) = &mut task.work {
        work.gates.retain(|result| result.outcome.is_pass());
        work.flags = None;
    }
    if let Some(exam) = &mut task.exam {
        exam.forget_failed_runs();
    }
}

fn waive(campaign: &mut Campaign, waiver: Waiver) {
    answers::forget_failures_under_old_definitions(campaign, &waiver);
    waiver.update(&mut campaign.findings);
    for exam in campaign.tasks.iter_mut().filter_map(|task| task.exam.as_mut()) {
        exam.record_waiver(&waiver);
    }
    campaign.waivers.push(waiver);

    // Every rejected task goes on. Whatever is still wrong with one parks it again, at no cost.
    for task in campaign.tasks.iter_mut() {
        let is_rejected = task.parked.as_ref().is_some_and(|blocker| !blocker.reasons().is_empty());
        if is_rejected {
            task.unpark();
        }
    }
    answers::lift_the_block(campaign);
}

pub fn stop_task(campaign: &mut Campaign, id: &TaskId) {
    let Some(task) = campaign.tasks.get_mut(id) else { return };
    if !task.is_landed() && task.parked.is_none() {
        task.park(Blocker::Stopped);
    }
}

fn reconcile(campaign: &mut Campaign, id: &TaskId) {
    let Some(task) = campaign.tasks.get_mut(id) else { return };
    if matches!(task.parked, Some(Blocker::Uncertain { .. } | Blocker::Reserved { .. })) {
        task.released = true;
        task.unpark();
    }
}

fn steer(campaign: &mut Campaign, request: &Request, kind: IntentKind, text: &str) {
    // No audit so far has been asked about the new constraint or criterion.
    if matches!(kind, IntentKind::Constraint | IntentKind::Acceptance) {
        campaign.needs_new_audit = true;
    }
    campaign.forget_the_goal_check();
    campaign.intents.push(Intent {
        id: request.id.clone(),
        kind,
        text: text.to_owned(),
        by: request.by.clone(),
        answer: None,
        task: None,
        outcome: None,
    });
    reopen_for_new_work(campaign);
}

fn add_correction(campaign: &mut Campaign, spec: TaskSpec) {
    if !campaign.state.is_open() || campaign.whole.is_none() {
        return;
    }
    extending::add_task(campaign, &spec, Cause::Correction);
    reopen_for_new_work(campaign);
}

fn add_task_for_checks(campaign: &mut Campaign, checks: &[FailedCheck]) {
    let spec = campaign.task_to_mend_checks(checks);
    let id = spec.id.clone();
    add_correction(campaign, spec);
    if let Some(task) = campaign.tasks.get_mut(&id) {
        task.failed_checks = checks.to_vec();
    }
}

pub fn reopen_for_new_work(campaign: &mut Campaign) {
    if matches!(campaign.state, CampaignState::Ready | CampaignState::Blocked) {
        recheck_approval(campaign);
    }
}

/// Adds what a superseded driver spent. The runs in `known` are counted already, so only their usage is added.
fn count_spend(campaign: &mut Campaign, runs: &[AgentRun], known: &[RecordId]) {
    let uncounted: Vec<&AgentRun> = runs.iter().filter(|run| !campaign.recounted.contains(&run.id)).collect();
    for run in uncounted {
        if known.contains(&run.id) {
            campaign.spend.add_usage(run.usage);
        } else {
            campaign.spend.add(run);
        }
        campaign.recounted.push(run.id.clone());
    }
}
