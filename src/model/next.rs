//! The scheduler: what to do next, from the state alone.

use std::time::Duration;

use super::{
    accept::Reason,
    blocker::Blocker,
    campaign::Campaign,
    event::{Event, Job},
    gate::{Gate, Stage},
    ids::TaskId,
    plan::{TaskKind, TaskSpec},
    scope::overlap,
    task::{Task, TaskState},
};

/// The events that the driver should record now. It runs the job of each `Started`.
/// `runtime` is how long drivers have worked on the campaign.
pub fn next(campaign: &Campaign, runtime: Duration) -> Vec<Event> {
    if !campaign.state.is_active() {
        return Vec::new();
    }
    let wanted = match &campaign.blocker {
        Some(blocker) => Err(blocker.clone()),
        None => wanted(campaign).and_then(|events| within_budget(campaign, runtime, events)),
    };
    match wanted {
        Ok(events) => events,
        Err(blocker) if campaign.running.is_empty() => vec![Event::Paused { blocker }],
        Err(_) => Vec::new(),
    }
}

fn wanted(campaign: &Campaign) -> Result<Vec<Event>, Blocker> {
    let start = |job| Ok(vec![Event::Started { job }]);
    if campaign.running.iter().any(|job| job.task().is_none()) {
        return Ok(Vec::new());
    }
    if campaign.tip_gates_due().any(|gate| campaign.tip_result(gate).is_none()) {
        return start(Job::Baseline);
    }
    if campaign.terms().is_none() {
        return planning(campaign).and_then(start);
    }
    let is_red = |gate: &&Gate| gate.required && campaign.tip_result(gate).is_some_and(|r| !r.outcome.is_pass());
    // A final gate that the work has turned red gets a fix task.
    let unowned: Vec<_> = campaign
        .tip_gates_due()
        .filter(is_red)
        .filter(|gate| gate.stage == Stage::Fast || campaign.whole.is_none())
        .filter(|gate| campaign.fixers(gate).next().is_none() && !campaign.tolerates_red(gate))
        .map(|g| g.name.clone())
        .collect();
    if !unowned.is_empty() {
        return Err(Blocker::RedBase { gates: unowned });
    }
    if campaign.approval().is_none() {
        return Err(Blocker::Approval);
    }
    if campaign.tasks.values().all(Task::is_landed) {
        return finish(campaign).map(|event| vec![event]);
    }
    let events = tracks(campaign);
    if events.is_empty() {
        let parked = campaign.ordered_tasks().filter(|task| task.parked.is_some());
        return Err(Blocker::TasksParked { tasks: parked.map(|task| task.spec.id.clone()).collect() });
    }
    Ok(events)
}

/// Drops the launches that a spent budget forbids. Work that is already paid for may still land.
fn within_budget(campaign: &Campaign, runtime: Duration, mut events: Vec<Event>) -> Result<Vec<Event>, Blocker> {
    let budget = &campaign.policy.budget;
    let blocker = if runtime >= budget.runtime.0 {
        Blocker::RuntimeSpent
    } else if campaign.spend.usage.cost_usd.is_some_and(|cost| cost >= budget.cost_usd) {
        Blocker::CostSpent
    } else {
        return Ok(events);
    };
    events.retain(|event| !matches!(event, Event::Started { job } if job.runs_an_agent()));
    if events.is_empty() { Err(blocker) } else { Ok(events) }
}

fn planning(campaign: &Campaign) -> Result<Job, Blocker> {
    let planning = &campaign.planning;
    if campaign.plan.is_some() && planning.objections.is_empty() {
        Ok(Job::Critique)
    } else if planning.rounds < campaign.policy.budget.plan_rounds {
        Ok(Job::Plan)
    } else {
        Err(Blocker::PlanRejected { rounds: planning.rounds, objections: planning.objections.clone() })
    }
}

fn tracks(campaign: &Campaign) -> Vec<Event> {
    let is_running = |task: &Task| task.state != TaskState::Pending;
    let landed = |id: &TaskId| campaign.tasks.get(id).is_some_and(Task::is_landed);
    let (mut active, fresh): (Vec<&Task>, Vec<&Task>) = campaign
        .ordered_tasks()
        .filter(|task| !task.is_landed() && task.parked.is_none() && task.spec.depends_on.iter().all(landed))
        .partition(|task| is_running(task) || task.work.is_some());
    let parallel = campaign.policy.budget.parallel as usize;
    active.sort_by_key(|task| !is_running(task));
    active.truncate(parallel.max(campaign.running.len()));
    for task in fresh {
        if active.len() < parallel && !active.iter().any(|other| overlap(&task.spec.scope, &other.spec.scope)) {
            active.push(task);
        }
    }

    let idle = active.iter().filter(|task| !is_running(task));
    let (mut queue, mut events): (Vec<Event>, Vec<Event>) = idle
        .map(|task| step(campaign, task))
        .partition(|event| matches!(event, Event::Started { job } if holds_the_tip(campaign, job)));
    // One task at a time goes from replay to landing, so that the tip cannot move under its gates.
    if !campaign.running.iter().any(|job| holds_the_tip(campaign, job)) {
        queue.sort_by_key(|event| matches!(event, Event::Started { job: Job::Replay(_) }));
        events.extend(queue.into_iter().next());
    }
    events
}

fn holds_the_tip(campaign: &Campaign, job: &Job) -> bool {
    let replayed = |id| campaign.tasks[id].work.as_ref().is_some_and(|work| !work.replayed_from.is_empty());
    match job {
        Job::Replay(_) | Job::Land(_) => true,
        Job::Gate(id) => replayed(id),
        _ => false,
    }
}

/// A task's pipeline is driven by acceptance: gather what is missing, or correct what is wrong.
fn step(campaign: &Campaign, task: &Task) -> Event {
    let id = task.spec.id.clone();
    let start = |job| Event::Started { job };
    if let Some(work) = task.work.as_ref().filter(|work| work.finished) {
        match campaign.judge_work(task, work) {
            Ok(_) if work.candidate.base == *campaign.tip() => return start(Job::Land(id)),
            Ok(_) => return start(Job::Replay(id)),
            Err(reasons) if reasons.iter().all(Reason::is_missing_evidence) => {
                let ungated =
                    reasons.iter().any(|reason| matches!(reason, Reason::GateMissing { .. } | Reason::NotInspected));
                return start(if ungated { Job::Gate(id) } else { Job::Review(id) });
            }
            Err(_) => {}
        }
    }
    let (attempts, rounds, reasons) = (task.attempt_count(), task.rejecting_reviews(), campaign.rejections(task));
    if attempts >= campaign.policy.budget.attempts {
        Event::Parked { task: id, blocker: Blocker::AttemptsSpent { attempts, reasons } }
    } else if rounds >= campaign.policy.review.rounds {
        Event::Parked { task: id, blocker: Blocker::ReviewRoundsSpent { rounds, reasons } }
    } else {
        start(Job::Implement(id))
    }
}

fn finish(campaign: &Campaign) -> Result<Event, Blocker> {
    let Err(mut reasons) = campaign.judge_whole(campaign.tip_tree(), &campaign.tip_gates) else {
        return Ok(Event::Ready);
    };
    reasons.retain(|reason| !reason.wants_a_review());
    if reasons.is_empty() {
        return Ok(Event::Started { job: Job::Audit });
    }
    let round = campaign.order.iter().filter(|id| id.starts_with(TaskId::AUDIT_FIX_PREFIX)).count() + 1;
    let fixable = |reason: &Reason| {
        matches!(reason, Reason::OpenFinding { .. } | Reason::ReviewObjects { .. } | Reason::GateFailed { .. })
    };
    if round >= campaign.policy.budget.audit_rounds as usize || !reasons.iter().all(fixable) {
        return Err(Blocker::AuditRejected { reasons });
    }
    let (mut findings, mut acceptance, mut fixes) = (Vec::new(), Vec::new(), Vec::new());
    for reason in reasons {
        match reason {
            Reason::OpenFinding { id, headline } => {
                acceptance.push(format!("Finding {id} is settled ({headline})"));
                findings.push(id);
            }
            Reason::GateFailed { gate, .. } => {
                acceptance.push(format!("The cause of the failure of gate `{gate}` is mended"));
                fixes.push(gate);
            }
            other => acceptance.push(format!("This no longer holds: {other}")),
        }
    }
    // It may touch what the approved tasks could, and nothing more.
    let (scope, may_change_tests) =
        campaign.plan.as_ref().map(|plan| (plan.whole_scope(), plan.changeable_tests())).unwrap_or_default();
    let spec = TaskSpec::new(TaskId::audit_fix(round), "Fix what the final checks found".into(), acceptance, scope);
    Ok(Event::FixTaskAdded { task: TaskSpec { kind: Some(TaskKind::Fix), fixes, may_change_tests, ..spec }, findings })
}
