//! Says how each event changes a campaign. A campaign's state is the result of applying its whole log in order.

mod answers;
mod examples;
mod extending;
mod finding_dispute;
mod jobs;
mod planning;
mod refresh;
mod replanning;
mod requests;
pub(super) mod rewind;
mod work;

use std::collections::BTreeMap;

use super::{
    blocker::Blocker,
    event::{Event, Merge, Origin, Owner, Step},
    extension::Extension,
    gate_history::GateHistory,
    grants::Grants,
    rewind::Rewinds,
    state::{Campaign, CampaignState, Planning},
    task::{Task, Work},
    tasks::Tasks,
};
use crate::model::{
    base::{digest::Sealed, ids::TaskId},
    terms::{policy::Policy, spend::Spend},
};

/// Says why an event cannot follow the state before it. In a stored log, such an event is corruption.
pub type Illegal = String;

/// Returns the state of a campaign that has just been opened.
pub fn open(origin: Origin, policy: Sealed<Policy>) -> Campaign {
    Campaign {
        updated_at: origin.opened_at,
        owner: Owner { clone: origin.opened_in.clone(), epoch: 1 },
        origin,
        state: CampaignState::Planning,
        blocker: None,
        step: 0,
        policy_digest: policy.sha256,
        plan_digest: None,
        planning: Planning::default(),
        order: Vec::new(),
        dropped: Vec::new(),
        rewinds: Rewinds::default(),
        running: Vec::new(),
        launches: Vec::new(),
        holds: BTreeMap::new(),
        warned: Vec::new(),
        recounted: Vec::new(),
        whole: None,
        tip_gates: Vec::new(),
        unaffected_gates: Vec::new(),
        gate_history: GateHistory::default(),
        red_on_base: BTreeMap::new(),
        probe: None,
        waivers_sought_on: None,
        withdrawn_fix_tasks: Vec::new(),
        audits: Vec::new(),
        goal_checks: Vec::new(),
        goal_check_is_current: false,
        waivers: Vec::new(),
        grants: Grants::default(),
        refusals: Vec::new(),
        spend: Spend::default(),
        handled_requests: Vec::new(),
        merge: None,
        scan: None,
        extension: None,
        intents: Vec::new(),
        steered_scope: Vec::new(),
        needs_new_audit: false,
        decisions: Vec::new(),
        followed: Vec::new(),
        follow_up_rounds: 0,
        suggestions: Vec::new(),
        study: None,
        milestones: BTreeMap::new(),
        policy: policy.content,
        plan: None,
        tasks: Tasks::default(),
        findings: BTreeMap::new(),
        approvals: BTreeMap::new(),
    }
}

/// Applies a whole step. If there is no campaign yet, the step must open one.
pub fn apply_step(before: Option<Campaign>, step: &Step) -> Result<Campaign, Illegal> {
    apply_step_watched(before, step, |_, _| {})
}

/// Applies a whole step, and shows `watch` each event together with the state before it.
pub fn apply_step_watched(
    before: Option<Campaign>,
    step: &Step,
    mut watch: impl FnMut(&Campaign, &Event),
) -> Result<Campaign, Illegal> {
    let mut events = step.events.iter();
    let mut campaign = match before {
        Some(campaign) => campaign,
        None => match events.next() {
            Some(Event::Opened { origin, policy }) => open(origin.clone(), (**policy).clone()),
            _ => return Err("the log does not start by opening a campaign".into()),
        },
    };
    if step.step != campaign.step + 1 {
        return Err(format!("step {} follows step {}", step.step, campaign.step));
    }

    for event in events {
        watch(&campaign, event);
        apply(&mut campaign, event)?;
    }
    stamp(&mut campaign, step);
    Ok(campaign)
}

/// Records a step's number and times. Its events must have been applied already.
pub fn stamp(campaign: &mut Campaign, step: &Step) {
    campaign.step = step.step;
    campaign.updated_at = step.at;
    campaign.spend.runtime_ms = step.runtime_ms;
}

/// Changes a campaign as one event says.
pub fn apply(campaign: &mut Campaign, event: &Event) -> Result<(), Illegal> {
    match event {
        // The campaign as a whole.
        Event::Opened { .. } => return Err("the campaign is opened twice".into()),
        Event::PolicyChanged { policy } => change_policy(campaign, policy),
        Event::Requested { request } => requests::grant(campaign, request),
        Event::Warned { gauge } => campaign.warned.push(gauge.resource),
        Event::Paused { blocker } if campaign.running.is_empty() => pause(campaign, blocker.clone()),
        Event::Paused { blocker } => stop_starting_jobs(campaign, blocker.clone()),
        Event::Ready => campaign.state = CampaignState::Ready,
        Event::Accepted { merge, .. } => accept(campaign, merge)?,

        // The plan.
        Event::Scanned { scan } => campaign.scan = Some(scan.clone()),
        Event::ApprovedInAdvance { by } => planning::approve_in_advance(campaign, by)?,
        Event::PlanProposed { plan, author } => planning::propose(campaign, plan, *author)?,
        Event::PlanRefused { problems } => planning::refuse(campaign, problems),
        Event::PlanCritiqued { answer } => planning::critique(campaign, answer),
        Event::CriticSkipped { reason } => planning::skip_critic(campaign, reason),
        Event::AmendmentRecorded { reason } => planning::record_amendment(campaign, reason)?,

        // Tasks that are added after approval.
        Event::MilestoneOpened { milestone } => extending::open_milestone(campaign, milestone)?,
        Event::MilestoneAccepted { milestone, acceptance } => {
            extending::accept_milestone(campaign, milestone, acceptance)?;
        }
        Event::ExtensionOpened { cause, items } => extending::open_extension(campaign, *cause, items),
        Event::Drafted { draft } => extending::record_draft(campaign, draft)?,
        Event::Extended { revised } => extending::close_extension(campaign, revised.as_deref())?,
        Event::NotReplanned { task, reason } => replanning::give_up(campaign, task, reason),
        Event::Suggested { findings, suggestions } => {
            campaign.followed.extend_from_slice(findings);
            extending::add_suggestions(campaign, suggestions);
        }
        Event::FixTaskAdded { task, findings, reasons } => extending::add_fix_task(campaign, task, findings, reasons)?,
        Event::FixTaskWithdrawn { task } => campaign.withdraw_fix_task(task)?,
        Event::AddedTaskEdited { task } => extending::edit_added_task(campaign, task)?,

        // The driver, its jobs and their agents.
        Event::Resumed => jobs::resume(campaign),
        Event::TookOver { owner } => jobs::take_over(campaign, owner)?,
        Event::Started { job } => jobs::start(campaign, job)?,
        Event::Ended { job } => jobs::end(campaign, job)?,
        Event::Faulted { job, fault } => jobs::record_fault(campaign, job, fault)?,
        Event::Launched { launch } => campaign.launches.push(launch.clone()),
        Event::AgentRan { run } => jobs::record_agent_run(campaign, run),
        Event::HeldOff { profile, hold } => {
            campaign.holds.insert(profile.clone(), hold.clone());
        }
        Event::HoldsLifted => campaign.holds.clear(),

        // A task and its work.
        Event::Attempted { task, attempt, candidate } => work::record_attempt(campaign, task, attempt, candidate)?,
        Event::Salvaged { task, candidate } => work::salvage(campaign, task, candidate)?,
        Event::LeftBehind { task } => work::leave_behind(campaign, task)?,
        Event::LockfilesJoined { task, paths, candidate } => work::join_lockfiles(campaign, task, paths, candidate)?,
        Event::Inspected { task, flags } => work::record_flags(campaign, task, flags)?,
        Event::GatesRan { task: Some(task), results } => work_mut(campaign, task)?.gates = results.clone(),
        Event::GatesRan { task: None, results } => campaign.record_results_on_the_tip(results),
        Event::Reviewed { review } => work::record_review(campaign, review)?,
        Event::FindingDisputed { task, dispute } => task_mut(campaign, task)?.disputes.push(dispute.clone()),
        Event::FindingSettled { task, ruling } => finding_dispute::record_ruling(campaign, task, ruling)?,
        Event::Replayed { task, candidate } => work::replay(campaign, task, candidate)?,
        Event::ReviewedCommitLost { task } => work_mut(campaign, task)?.replayed_from.clear(),
        Event::Conflicted { task, paths } => work_mut(campaign, task)?.conflicts = paths.clone(),
        Event::ConflictedWithoutMarkers { task, conflicts } => {
            task_mut(campaign, task)?.note_unmarked_conflicts(conflicts);
        }
        Event::Landed { task, landing, gates, whole, since_baseline, deviations } => {
            work::land(campaign, task, landing)?;
            task_mut(campaign, task)?.deviations = deviations.clone();
            campaign.rewinds.flags_taken_back.remove(&landing.diff_hash);
            campaign.whole = Some(whole.clone());
            campaign.goal_check_is_current = false;
            campaign.record_results_of_a_landing(gates);
            if let Some(progress) = campaign.open_progress() {
                progress.note_landing(since_baseline.clone());
            }
        }
        Event::LeaveGiven { task, .. } => {
            let task = task_mut(campaign, task)?;
            task.requests_for_leave.push(task.attempt_count());
            task.unpark();
        }
        Event::Rewound { rewind } => rewind::rewind(campaign, rewind)?,
        Event::ScopeGranted { task, paths } => {
            let task = task_mut(campaign, task)?;
            task.spec.scope.extend_from_slice(paths);
            task.unpark();
        }
        Event::Parked { task, blocker } => task_mut(campaign, task)?.park(blocker.clone()),
        Event::Unparked { task } => task_mut(campaign, task)?.unpark(),

        // What is learnt about the gates.
        Event::RedOnBase { gates } => campaign.red_on_base = gates.clone(),
        Event::Probed { probe } => campaign.probe = Some(probe.clone()),
        Event::WaiversCarried { tree, waivers } => {
            campaign.waivers_sought_on = Some(tree.clone());
            campaign.waivers.extend_from_slice(waivers);
        }
        Event::GateClashed { gate } => {
            campaign.gate_history.clashing.insert(gate.clone());
        }
        Event::GateWasFlaky { gate, tests, passed_on } => {
            campaign.gate_history.note_flakiness(gate, tests, passed_on.as_ref());
        }
        Event::GateFailed { failure } => campaign.gate_history.note_failure(failure),

        // A task's examples.
        Event::ExamplesWritten { task, exam } => examples::add(campaign, task, exam)?,
        Event::ExamplesLost { task } => task_mut(campaign, task)?.forget_examples(),
        Event::ExamplesRan { task, runs } => examples::record_runs(campaign, task, runs)?,
        Event::ExampleDisputed { task, dispute } => examples::record_dispute(campaign, task, dispute)?,
        Event::ExamplesSettled { task, rulings } => examples::record_rulings(campaign, task, rulings)?,
        Event::ExamplesPublished { task, examination } => examples::publish(campaign, task, examination)?,

        // These are only for the reader of the log.
        Event::PlanRecalled | Event::Reminded { .. } => {}
    }
    Ok(())
}

fn task_mut<'a>(campaign: &'a mut Campaign, id: &TaskId) -> Result<&'a mut Task, Illegal> {
    campaign.tasks.get_mut(id).ok_or_else(|| format!("there is no task `{id}`"))
}

fn work_mut<'a>(campaign: &'a mut Campaign, id: &TaskId) -> Result<&'a mut Work, Illegal> {
    task_mut(campaign, id)?.work.as_mut().ok_or_else(|| format!("task `{id}` has no work on offer"))
}

fn change_policy(campaign: &mut Campaign, policy: &Sealed<Policy>) {
    // A gate that passes once it has more time, or more access, was not flaky.
    if policy.content.gates != campaign.policy.gates || policy.content.workspace != campaign.policy.workspace {
        campaign.gate_history.failures.retain(|failure| failure.has_passed_since);
        campaign.probe = None;
        campaign.unaffected_gates.clear();
    }
    // A person reads the new budget when they approve it, so it replaces what they had granted.
    if policy.content.budget != campaign.policy.budget {
        campaign.grants = Grants::default();
    }
    campaign.policy = policy.content.clone();
    campaign.policy_digest = policy.sha256.clone();
    campaign.forget_failures_on_the_tip();
    campaign.holds.clear();
    campaign.warned.clear();
    campaign.planning.approved_in_advance_by = None;
    forget_what_depends_on_the_terms(campaign);
    recheck_approval(campaign);
}

/// An open extension is drafted afresh, and the integrity checks run again, since both depend on the terms.
fn forget_what_depends_on_the_terms(campaign: &mut Campaign) {
    if let Some(extension) = &mut campaign.extension {
        *extension = Extension::new(extension.cause, extension.items.clone());
    }
    for task in campaign.tasks.iter_mut() {
        if let Some(work) = &mut task.work {
            work.flags = None;
        }
    }
}

/// Makes the state say whether the present terms are approved. While a driver runs, the scheduler does that.
fn recheck_approval(campaign: &mut Campaign) {
    if campaign.state.is_active() || campaign.terms().is_none() {
        return;
    }
    if campaign.approval().is_some() {
        campaign.state = CampaignState::Approved;
        campaign.blocker = None;
    } else {
        pause(campaign, Blocker::Approval);
    }
}

/// Keeps further jobs from starting while the running ones end. An earlier blocker stays.
fn stop_starting_jobs(campaign: &mut Campaign, blocker: Blocker) {
    if campaign.blocker.is_none() {
        campaign.blocker = Some(blocker);
    }
}

fn pause(campaign: &mut Campaign, blocker: Blocker) {
    campaign.state = match blocker {
        Blocker::Approval => CampaignState::AwaitingApproval,
        Blocker::Stopped | Blocker::RunLimitReached { .. } => CampaignState::Stopped,
        _ => CampaignState::Blocked,
    };
    campaign.blocker = Some(blocker);
}

fn accept(campaign: &mut Campaign, merge: &Merge) -> Result<(), Illegal> {
    let is_a_part = merge.partial.is_some() && campaign.state.is_unfinished() && campaign.running.is_empty();
    if campaign.state != CampaignState::Ready && !is_a_part {
        return Err("the campaign is accepted before it is ready".into());
    }
    if is_a_part {
        campaign.blocker = None;
    }
    campaign.state = CampaignState::Accepted;
    campaign.merge = Some(merge.clone());
    Ok(())
}
