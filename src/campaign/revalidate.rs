//! Reading a campaign's saved reviews again, with no model call.

use super::steps;
use crate::{
    error::{Error, Result},
    model::{
        campaign::{blocker::Blocker, event::Event, job::Job, next::closing_review_due, state::Campaign, task::Task},
        evidence::fault::FaultKind,
    },
    runner::{
        Observer,
        context::{Runtime, StepError},
        policy,
    },
    store::{fetched, log::Log},
    sys::{cancel::Cancel, git::Repo},
};

/// Returns the reviews that a campaign lacks because a reply could not be read.
pub fn unread(campaign: &Campaign) -> Vec<Job> {
    let mut jobs = Vec::new();
    for task in campaign.ordered_tasks() {
        if is_unreadable_reply(task.parked.as_ref()) && task.work.is_some() {
            jobs.push(Job::Review(task.spec.id.clone()));
        }
    }
    let all_has_landed = campaign.whole.is_some() && campaign.tasks.iter().all(Task::is_landed);
    if is_unreadable_reply(campaign.blocker.as_ref()) && all_has_landed {
        jobs.extend(closing_review_due(campaign));
    }
    jobs
}

fn is_unreadable_reply(blocker: Option<&Blocker>) -> bool {
    matches!(blocker, Some(Blocker::Fault { fault }) if fault.kind == FaultKind::Reply)
}

/// Reads the saved replies of the unread reviews again. The fault that each first gave stays in the log.
pub fn campaign(mut log: Log, observer: &dyn Observer) -> Result<Campaign> {
    let campaign = log.campaign().clone();
    if campaign.approval().is_none() {
        return Err(Error::usage("the plan or the policy has changed since those replies were given")
            .hint("run `git autopilot approve`"));
    }

    let mut events = Vec::new();
    let outcome = Cancel::on_signals(|cancel| read_again(log.repo(), &campaign, cancel, observer, &mut events));

    // The reviews that could be read are stored, even if another could not.
    if !events.is_empty() {
        events.push(Event::Paused { blocker: Blocker::Stopped });
    }
    log.record_all(events)?;
    for event in log.flush()? {
        observer.event(&event);
    }
    outcome?;
    Ok(log.campaign().clone())
}

/// Tries every unread review, and returns the first error.
fn read_again(
    repo: &Repo,
    campaign: &Campaign,
    cancel: &Cancel,
    observer: &dyn Observer,
    events: &mut Vec<Event>,
) -> Result<()> {
    if fetched::is_fetched(repo, campaign)? {
        return Err(Error::usage("another clone has this campaign, and its saved replies").hint("run this there"));
    }
    let policy = policy::in_full(&campaign.policy)?;
    let trusted_tree = repo.tree_of(campaign.trusted_base())?;
    let runtime = Runtime::new(repo, &policy, &trusted_tree, None, cancel, observer)?;
    let mut ctx = runtime.step_context("revalidate");
    ctx.use_saved_replies = true;

    let mut first_error: Option<StepError> = None;
    for job in unread(campaign) {
        if let Err(error) = steps::run(&ctx, campaign, &job, events) {
            first_error.get_or_insert(error);
        }
    }
    match first_error {
        Some(error) => Err(error.into()),
        None => Ok(()),
    }
}
