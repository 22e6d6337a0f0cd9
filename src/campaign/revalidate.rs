//! Reading a campaign's saved reviews again, with no model call.

use super::steps;
use crate::{
    error::{Error, Result},
    model::{
        campaign::{
            blocker::Blocker,
            event::{Event, Job},
            state::Campaign,
            task::Task,
        },
        evidence::fault::FaultKind,
    },
    runner::{
        Observer,
        context::{Runtime, StepError},
        policy,
    },
    store::{fetched, log::Log},
    sys::cancel::Cancel,
};

/// The reviews that a campaign lacks because a reply could not be read.
pub fn unread(campaign: &Campaign) -> Vec<Job> {
    let is_unread =
        |blocker: &Option<Blocker>| matches!(blocker, Some(Blocker::Fault { fault }) if fault.kind == FaultKind::Reply);
    let tasks = campaign.ordered_tasks().filter(|task| is_unread(&task.parked) && task.work.is_some());
    let audit = is_unread(&campaign.blocker) && campaign.whole.is_some() && campaign.tasks.iter().all(Task::is_landed);
    tasks.map(|task| Job::Review(task.spec.id.clone())).chain(audit.then_some(Job::Audit)).collect()
}

/// The fault that each one first gave stays in the log.
pub fn campaign(mut log: Log, observer: &dyn Observer) -> Result<Campaign> {
    let campaign = log.campaign().clone();
    if campaign.approval().is_none() {
        return Err(Error::usage("the plan or the policy has changed since those replies were given")
            .hint("run `git autopilot approve`"));
    }
    let mut events = Vec::new();
    let outcome = Cancel::on_signals(|cancel| {
        if fetched::is_fetched(log.repo(), &campaign)? {
            return Err(Error::usage("another clone has this campaign, and its saved replies").hint("run this there"));
        }
        let policy = policy::in_full(&campaign.policy)?;
        let runtime = Runtime::new(log.repo(), &policy, &campaign.origin.base_tree, None, cancel, observer)?;
        let mut ctx = runtime.step_context("revalidate");
        ctx.use_saved_replies = true;
        let outcomes: Vec<Result<(), StepError>> =
            unread(&campaign).iter().map(|job| steps::run(&ctx, &campaign, job, &mut events)).collect();
        Ok(outcomes.into_iter().collect::<Result<(), StepError>>()?)
    });
    let onward = (!events.is_empty()).then_some(Event::Paused { blocker: Blocker::Stopped });
    events.into_iter().chain(onward).try_for_each(|event| log.record(event))?;
    log.flush()?.iter().for_each(|event| observer.event(event));
    outcome.map(|()| log.campaign().clone())
}
