//! The scheduler: what to do next, from the state alone.

use super::{
    blocker::Blocker,
    closing,
    event::{Event, Job},
    extension::{Cause, Extension},
    hold::available,
    state::Campaign,
    task::{Task, TaskState},
};
use crate::model::{
    base::{digest::Sealed, ids::TaskId, scope::overlap},
    evidence::accept::Reason,
    terms::{
        budget::{Clock, Gauge, Resource},
        gate::{Gate, Stage},
        policy::Depth,
        role::Role,
        severity::Severity,
    },
};

/// The events that the driver should record now. It runs the job of each `Started`.
/// With none, and the campaign still active, it waits: for a job, or for a hold to end.
pub fn next(campaign: &Campaign, clock: Clock) -> Vec<Event> {
    if !campaign.state.is_active() {
        return Vec::new();
    }
    let gauges = campaign.gauges(clock);
    if let Some(gauge) = gauges.iter().find(|gauge| gauge.is_low() && !campaign.warned.contains(&gauge.resource)) {
        return vec![Event::Warned { gauge: *gauge }];
    }
    let wanted = match &campaign.blocker {
        Some(blocker) => Err(blocker.clone()),
        None => wanted(campaign).and_then(|events| permitted(campaign, clock, &gauges, events)),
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
        .filter(|gate| {
            campaign.fixers(gate).next().is_none() && !campaign.is_promised(gate) && !campaign.tolerates_red(gate)
        })
        .map(|g| g.name.clone())
        .collect();
    if !unowned.is_empty() {
        return Err(Blocker::RedBase { gates: unowned });
    }
    if campaign.approval().is_none() {
        return Err(Blocker::Approval);
    }
    if let Some(extension) = &campaign.extension {
        return extending(campaign, extension).map(|event| vec![event]);
    }
    let items = campaign.unhandled_intent();
    if !items.is_empty() {
        let is_quiet = campaign.running.is_empty();
        return Ok(Vec::from_iter(is_quiet.then_some(Event::ExtensionOpened { cause: Cause::Steering, items })));
    }
    if campaign.tasks.iter().all(Task::is_landed) {
        return closing::next(campaign).map(|event| vec![event]);
    }
    let mut declined = campaign.ordered_tasks().filter(|task| matches!(task.parked, Some(Blocker::Declined { .. })));
    if let Some((task, paths)) = declined.find_map(|task| Some((task.spec.id.clone(), campaign.paths_to_grant(task)?)))
    {
        return Ok(vec![Event::ScopeGranted { task, paths }]);
    }
    let events = tracks(campaign);
    if events.is_empty() {
        let parked = campaign.ordered_tasks().filter(|task| task.parked.is_some());
        return Err(Blocker::TasksParked { tasks: parked.map(|task| task.spec.id.clone()).collect() });
    }
    Ok(events)
}

/// Drops the launches that a budget or a hold forbids. Work that is already paid for may still land.
fn permitted(campaign: &Campaign, clock: Clock, gauges: &[Gauge], events: Vec<Event>) -> Result<Vec<Event>, Blocker> {
    let budget = &campaign.policy.budget;
    let (mut allowed, mut blocker, mut waits) = (Vec::new(), None, false);
    let mut begun = 0;
    for event in events {
        let job = match &event {
            Event::Started { job } if job.runs_an_agent() => job,
            _ => {
                allowed.push(event);
                continue;
            }
        };
        let is_new_task = job.task().is_some_and(|id| !campaign.tasks[id].has_started());
        let forbids = |gauge: &&Gauge| match gauge.resource {
            Resource::Tasks => is_new_task && gauge.used + f64::from(begun) >= gauge.limit,
            Resource::Failures => matches!(job, Job::Implement(_)) && gauge.is_spent(),
            Resource::Deadline => !budget.leaves_time(clock.now, budget.agent_timeout),
            Resource::CostUsd | Resource::Tokens | Resource::Runtime => gauge.is_spent(),
            Resource::Attempts => false,
        };
        let agents = roles(campaign, job).into_iter().filter_map(|role| campaign.policy.agent(role));
        let hold =
            agents.filter_map(|agent| available(agent, &campaign.holds, clock.now).err()).max_by_key(|hold| hold.until);
        let unaffordable = roles(campaign, job).into_iter().find_map(|role| clock.unaffordable.for_role(role));
        match (gauges.iter().find(forbids).map(|gauge| gauge.resource).or(unaffordable), hold) {
            (Some(resource), _) => blocker = Some(Blocker::BudgetSpent { resource }),
            (None, Some(hold)) if !budget.leaves_time(hold.until, budget.agent_timeout) => {
                blocker = Some(Blocker::BudgetSpent { resource: Resource::Deadline });
            }
            (None, Some(hold)) if hold.until > clock.now.after(budget.max_wait.0) => {
                blocker = Some(Blocker::Fault { fault: hold.fault.clone() });
            }
            (None, Some(_)) => waits = true,
            (None, None) => {
                begun += u32::from(is_new_task);
                allowed.push(event);
            }
        }
    }
    blocker.filter(|_| allowed.is_empty() && !waits).map_or(Ok(allowed), Err)
}

/// The parts that a job needs played.
pub fn roles(campaign: &Campaign, job: &Job) -> Vec<Role> {
    let can_escalate = campaign.policy.agents.contains_key(&Role::Escalation);
    match job {
        Job::Plan => vec![Role::Planner],
        Job::Critique => vec![Role::Critic],
        Job::Implement(id) if can_escalate && campaign.is_stuck(&campaign.tasks[id]) => vec![Role::Escalation],
        Job::Implement(_) => vec![Role::Implementer],
        Job::Scan => vec![Role::Planner, Role::Auditor],
        Job::Review(id) if campaign.policy.depth_for(&campaign.tasks[id].spec) == Depth::Panel => Role::PANEL.into(),
        Job::Audit | Job::Assess if campaign.policy.review.depth == Depth::Panel => Role::PANEL.into(),
        Job::Review(_) | Job::Assess => vec![Role::Reviewer],
        Job::Audit => vec![Role::Auditor],
        Job::Baseline | Job::Gate(_) | Job::Replay(_) | Job::Land(_) | Job::Bundle => Vec::new(),
    }
}

fn planning(campaign: &Campaign) -> Result<Job, Blocker> {
    let planning = &campaign.planning;
    if campaign.plan.is_some() && planning.objections.is_empty() {
        Ok(Job::Critique)
    } else if campaign.policy.overrides.scan && campaign.scan.is_none() {
        Ok(Job::Scan)
    } else if campaign.scan.as_ref().is_some_and(|scan| scan.gaps.is_empty()) {
        Err(Blocker::NoGaps)
    } else if planning.rounds < campaign.policy.budget.plan_rounds {
        Ok(Job::Plan)
    } else {
        Err(Blocker::PlanRejected { rounds: planning.rounds, objections: planning.objections.clone() })
    }
}

fn extending(campaign: &Campaign, extension: &Extension) -> Result<Event, Blocker> {
    let Extension { cause, rounds, objections, .. } = extension;
    match extension.draft.as_ref().filter(|_| objections.is_empty()) {
        Some(draft) if extension.critic_passed || draft.tasks.is_empty() => {
            Ok(Event::Extended { revised: campaign.revised_by(*cause, draft).map(Sealed::new).map(Box::new) })
        }
        Some(_) => Ok(Event::Started { job: Job::Critique }),
        None if *rounds < campaign.policy.budget.plan_rounds => Ok(Event::Started { job: Job::Plan }),
        // Finished work is not held up for the sake of more.
        None if *cause == Cause::FollowUp => Ok(Event::Extended { revised: None }),
        None => Err(Blocker::PlanRejected { rounds: *rounds, objections: objections.clone() }),
    }
}

fn tracks(campaign: &Campaign) -> Vec<Event> {
    let landed = |id: &TaskId| campaign.tasks.get(id).is_some_and(Task::is_landed);
    let (running, mut idle): (Vec<&Task>, Vec<&Task>) = campaign
        .ordered_tasks()
        .filter(|task| !task.is_landed() && task.parked.is_none() && task.spec.depends_on.iter().all(landed))
        .partition(|task| task.state != TaskState::Pending);
    idle.sort_by_key(|task| task.spec.priority.unwrap_or(Severity::P2));
    let mut steps: Vec<(&Task, Event)> = idle.into_iter().map(|task| (task, step(campaign, task))).collect();
    // Work in hand goes on. A task that has failed is deferred behind those that have not been tried.
    let implements = |event: &Event| matches!(event, Event::Started { job: Job::Implement(_) });
    steps.sort_by_key(|(task, event)| if implements(event) { 1 + task.attempt_count() } else { 0 });

    let parallel = campaign.policy.budget.parallel as usize;
    // Landing has a track of its own, so that the queue for it keeps no agent waiting.
    let takes_a_track = |job: &Job| (parallel == 1 || !holds_the_tip(campaign, job)) && !runs_elsewhere(campaign, job);
    let mut busy = campaign.running.iter().filter(|job| takes_a_track(job)).count();
    let mut claimed: Vec<&Task> =
        running.into_iter().chain(steps.iter().map(|(task, _)| *task).filter(|task| task.work.is_some())).collect();
    let mut chosen = Vec::new();
    for (task, event) in steps {
        if matches!(&event, Event::Started { job } if takes_a_track(job)) {
            let collides = |other: &&Task| overlap(&task.spec.scope, &other.spec.scope);
            if busy >= parallel || task.work.is_none() && claimed.iter().any(collides) {
                continue;
            }
            busy += 1;
            claimed.push(task);
        }
        chosen.push(event);
    }
    let (mut queue, mut events): (Vec<Event>, Vec<Event>) =
        chosen.into_iter().partition(|event| matches!(event, Event::Started { job } if holds_the_tip(campaign, job)));
    // One task at a time goes from replay to landing, so that the tip cannot move under its gates.
    if !campaign.running.iter().any(|job| holds_the_tip(campaign, job)) {
        queue.sort_by_key(|event| matches!(event, Event::Started { job: Job::Replay(_) }));
        events.extend(queue.into_iter().next());
    }
    events
}

/// Whether a job spends its time waiting for another machine.
fn runs_elsewhere(campaign: &Campaign, job: &Job) -> bool {
    matches!(job, Job::Gate(id) if campaign.gates_of(&campaign.tasks[id]).any(|gate| gate.runs_on.is_some()))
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
    let effects: Vec<_> = task.spec.effects.iter().filter(|it| it.is_reserved(&campaign.policy)).cloned().collect();
    if !effects.is_empty() && !task.released {
        Event::Parked { task: id, blocker: Blocker::Reserved { effects } }
    } else if attempts >= campaign.policy.budget.attempts {
        Event::Parked { task: id, blocker: Blocker::AttemptsSpent { attempts, reasons } }
    } else if rounds >= campaign.policy.review.rounds {
        Event::Parked { task: id, blocker: Blocker::ReviewRoundsSpent { rounds, reasons } }
    } else if campaign.repeats(task) >= 2 {
        Event::Parked { task: id, blocker: Blocker::Stalled { reasons } }
    } else {
        start(Job::Implement(id))
    }
}
