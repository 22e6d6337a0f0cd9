//! The work behind each `Job`. A job sees the campaign as it was at its start, and answers with events.

mod briefing;
mod gates;
pub mod implement;
mod land;
mod plan;
mod review;
mod scan;
mod seal;

use crate::{
    agent::Assignment,
    model::{
        campaign::{
            event::{Event, Job},
            state::Campaign,
            task::{Task, Work},
        },
        terms::role::Role,
    },
    runner::context::{StepContext, StepError},
    store::attempt_prefix,
};

/// Events that were pushed before a halt are recorded all the same.
pub fn run(ctx: &StepContext, campaign: &Campaign, job: &Job, events: &mut Vec<Event>) -> Result<(), StepError> {
    let on_offer = |id| {
        let task: &Task = &campaign.tasks[id];
        TaskWork { campaign, task, work: task.work.as_ref().expect("this job is scheduled only for work on offer") }
    };
    let event = match job {
        Job::Baseline => return gates::baseline(ctx, campaign, events),
        Job::Implement(id) => return implement::run(ctx, campaign, &campaign.tasks[id], events),
        Job::Gate(id) => return gates::on_work(ctx, &on_offer(id), events),
        Job::Scan => scan::run(ctx, campaign)?,
        Job::Plan => return plan::run(ctx, campaign, events),
        Job::Assess => return review::assess(ctx, campaign, events),
        Job::Bundle => return seal::milestone(ctx.runtime.repo, campaign, events),
        Job::Critique => plan::critique(ctx, campaign)?,
        Job::Review(id) => return review::task(ctx, &on_offer(id), events),
        Job::Audit => return review::audit(ctx, campaign, events),
        Job::Replay(id) => land::replay(ctx.runtime.repo, &on_offer(id))?,
        Job::Land(id) => land::land(ctx, &on_offer(id))?,
    };
    events.push(event);
    Ok(())
}

/// A task's work, on its way to landing.
struct TaskWork<'a> {
    campaign: &'a Campaign,
    task: &'a Task,
    work: &'a Work,
}

impl TaskWork<'_> {
    fn ref_prefix(&self) -> String {
        attempt_prefix(self.campaign.id(), &self.task.spec.id, self.task.attempt_count())
    }
}

fn assignment<'a>(role: Role, campaign: &'a Campaign, task: Option<&'a Task>, attempt: u32) -> Assignment<'a> {
    Assignment { role, campaign: Some(campaign.id()), task: task.map(|task| &task.spec.id), attempt }
}
