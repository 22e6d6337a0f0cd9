//! A track: one job on its own thread, and the messages that it sends to the driver.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::mpsc::{self, Sender},
    time::SystemTime,
};

use super::steps;
use crate::{
    error::{Error, Result},
    model::{
        campaign::{blocker::Blocker, event::Event, job::Job, state::Campaign},
        evidence::fault::{Fault, FaultKind},
        terms::budget::Resource,
    },
    runner::context::{Runtime, StepError},
    sys::{cancel::Cancel, clock},
};

/// Git's messages hold one of these when an object is missing.
const SIGNS_OF_A_MISSING_OBJECT: [&str; 7] =
    ["bad object", "bad tree", "invalid object", "not a valid object", "unable to read", "cannot read", "has gone"];

/// Events that a track asks the driver to record.
pub struct TrackMessage {
    pub events: Vec<Event>,
    /// The driver sends on this once the events are stored.
    pub stored: Option<Sender<()>>,
}

/// Runs a job, and reports its events together with its end.
pub fn run(runtime: &Runtime, campaign: &Campaign, job: Job, cancel: Cancel, to_driver: &Sender<TrackMessage>) {
    let mut ctx = runtime.step_context(&job.to_string());
    let now = clock::now();
    ctx.holds = campaign.holds.clone();
    ctx.holds.retain(|_, hold| hold.until > now);
    for (gate, tests) in campaign.tests_that_still_fail() {
        ctx.known_failures.insert(gate.clone(), tests);
    }
    ctx.tracks = most_tracks_at_once(campaign);
    ctx.cancel = cancel;
    ctx.record = Box::new(move |event| send_event(event, to_driver));

    let mut events = Vec::new();
    let repacked_before = runtime.repo.last_repacked();
    let outcome = match panic::catch_unwind(AssertUnwindSafe(|| steps::run(&ctx, campaign, &job, &mut events))) {
        Ok(outcome) => outcome,
        Err(_) => Err(StepError::Fault(Fault::new(FaultKind::Environment, format!("internal error in {job}")))),
    };
    match outcome {
        // `git gc --prune=now` may have taken a tree that the job had made for itself. The job is scheduled again.
        Err(StepError::Fault(fault)) if is_caused_by_gc(runtime, &fault, repacked_before) => {}
        Err(StepError::Fault(fault)) => events.push(Event::Faulted { job: job.clone(), fault }),
        Err(StepError::OutOfTime) => {
            events.push(Event::Paused { blocker: Blocker::BudgetSpent { resource: Resource::Deadline } });
        }
        // The scheduler learns what the budget refused, and lets the work that is paid for land first.
        Err(StepError::OverBudget(_)) => {}
        Ok(()) | Err(StepError::Cancelled | StepError::Refused(_)) => {}
    }

    drop(ctx);
    events.push(Event::Ended { job });
    _ = to_driver.send(TrackMessage { events, stored: None });
}

fn most_tracks_at_once(campaign: &Campaign) -> usize {
    let tasks_to_do = campaign.tasks.iter().filter(|task| !task.is_landed() && task.parked.is_none()).count();
    tasks_to_do.min(campaign.policy.budget.parallel as usize).max(1)
}

fn is_caused_by_gc(runtime: &Runtime, fault: &Fault, repacked_before: Option<SystemTime>) -> bool {
    let is_about_an_object = fault.kind == FaultKind::Environment
        && SIGNS_OF_A_MISSING_OBJECT.iter().any(|sign| fault.message.contains(sign));
    if !is_about_an_object {
        return false;
    }
    // Taking the hold waits for a gc that is still at work.
    runtime.repo.hold_off_gc().is_ok() && runtime.repo.last_repacked() != repacked_before
}

/// Sends an event to the driver. For a launch, it waits until the event is stored, so that no agent runs unrecorded.
fn send_event(event: Event, to_driver: &Sender<TrackMessage>) -> Result<()> {
    if !matches!(event, Event::Launched { .. }) {
        _ = to_driver.send(TrackMessage { events: vec![event], stored: None });
        return Ok(());
    }
    let (stored, confirmation) = mpsc::channel();
    _ = to_driver.send(TrackMessage { events: vec![event], stored: Some(stored) });
    // A driver that fails drops its inbox, which ends the wait.
    confirmation.recv().map_err(|_| Error::cancelled())
}
