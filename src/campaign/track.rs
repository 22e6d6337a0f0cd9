//! One job on its own thread, and how what happens there reaches the loop.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::mpsc::{self, Sender},
    time::SystemTime,
};

use super::steps;
use crate::{
    error::{Error, Result},
    model::{
        campaign::{
            blocker::Blocker,
            event::{Event, Job},
            state::Campaign,
        },
        evidence::fault::{Fault, FaultKind},
        terms::budget::Resource,
    },
    runner::context::{Runtime, StepError},
    sys::{cancel::Cancel, clock},
};

pub struct TrackMessage {
    pub events: Vec<Event>,
    /// Told once the events are stored.
    pub stored: Option<Sender<()>>,
}

/// Runs a job, and reports its events together with its end.
pub fn run(runtime: &Runtime, campaign: &Campaign, job: Job, cancel: Cancel, reports: &Sender<TrackMessage>) {
    let mut ctx = runtime.step_context(&job.to_string());
    let now = clock::now();
    ctx.holds = campaign.holds.clone().into_iter().filter(|(_, hold)| hold.until > now).collect();
    let unlanded = campaign.tasks.iter().filter(|task| !task.is_landed() && task.parked.is_none()).count();
    ctx.tracks = unlanded.min(campaign.policy.budget.parallel as usize).max(1);
    ctx.cancel = cancel;
    ctx.record = Box::new(move |event| record(event, reports));
    let mut events = Vec::new();
    let last_repacked = runtime.repo.last_repacked();
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| steps::run(&ctx, campaign, &job, &mut events)));
    let internal = |_| Err(StepError::Fault(Fault::new(FaultKind::Environment, format!("internal error in {job}"))));
    events.extend(match outcome.unwrap_or_else(internal) {
        // `git gc --prune=now` may have taken a tree that the job had made for itself. It is scheduled again.
        Err(StepError::Fault(fault)) if is_lost_to_gc(runtime, &fault, last_repacked) => None,
        Err(StepError::Fault(fault)) => Some(Event::Faulted { job: job.clone(), fault }),
        Err(StepError::OutOfTime) => {
            Some(Event::Paused { blocker: Blocker::BudgetSpent { resource: Resource::Deadline } })
        }
        // The scheduler learns what the budget refused, and lets the work that is paid for land first.
        Ok(()) | Err(StepError::Cancelled | StepError::Refused(_) | StepError::OverBudget(_)) => None,
    });
    drop(ctx);
    events.push(Event::Ended { job });
    _ = reports.send(TrackMessage { events, stored: None });
}

fn is_lost_to_gc(runtime: &Runtime, fault: &Fault, last_repacked: Option<SystemTime>) -> bool {
    const SIGNS: [&str; 7] =
        ["bad object", "bad tree", "invalid object", "not a valid object", "unable to read", "cannot read", "has gone"];
    let is_about_an_object =
        fault.kind == FaultKind::Environment && SIGNS.iter().any(|sign| fault.message.contains(sign));
    // A gc that is still at work is waited for.
    is_about_an_object && runtime.repo.hold_off_gc().is_ok() && runtime.repo.last_repacked() != last_repacked
}

/// A launch waits until it is stored. A loop that fails drops its inbox, which ends the wait.
fn record(event: Event, reports: &Sender<TrackMessage>) -> Result<()> {
    let (stored, confirmation) = mpsc::channel();
    let must_wait = matches!(event, Event::Launched { .. });
    _ = reports.send(TrackMessage { events: vec![event], stored: must_wait.then_some(stored) });
    if must_wait { confirmation.recv().map_err(|_| Error::cancelled()) } else { Ok(()) }
}
