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
    runner::context::{Bench, Halt},
    store::attempt_prefix,
};

/// Events that were pushed before a halt are recorded all the same.
pub fn run(bench: &Bench, campaign: &Campaign, job: &Job, events: &mut Vec<Event>) -> Result<(), Halt> {
    let on_offer = |id| {
        let task: &Task = &campaign.tasks[id];
        Offer { campaign, task, work: task.work.as_ref().expect("this job is scheduled only for work on offer") }
    };
    let event = match job {
        Job::Baseline => return gates::baseline(bench, campaign, events),
        Job::Implement(id) => return implement::run(bench, campaign, &campaign.tasks[id], events),
        Job::Gate(id) => return gates::on_work(bench, &on_offer(id), events),
        Job::Scan => scan::run(bench, campaign)?,
        Job::Plan => return plan::run(bench, campaign, events),
        Job::Assess => return review::assess(bench, campaign, events),
        Job::Bundle => return seal::milestone(bench.shop.repo, campaign, events),
        Job::Critique => plan::critique(bench, campaign)?,
        Job::Review(id) => return review::task(bench, &on_offer(id), events),
        Job::Audit => return review::audit(bench, campaign, events),
        Job::Replay(id) => land::replay(bench.shop.repo, &on_offer(id))?,
        Job::Land(id) => land::land(bench, &on_offer(id))?,
    };
    events.push(event);
    Ok(())
}

/// A task's work, on its way to landing.
struct Offer<'a> {
    campaign: &'a Campaign,
    task: &'a Task,
    work: &'a Work,
}

impl Offer<'_> {
    fn ref_prefix(&self) -> String {
        attempt_prefix(self.campaign.id(), &self.task.spec.id, self.task.attempt_count())
    }
}

fn assignment<'a>(role: Role, campaign: &'a Campaign, task: Option<&'a Task>, attempt: u32) -> Assignment<'a> {
    Assignment { role, campaign: Some(campaign.id()), task: task.map(|task| &task.spec.id), attempt }
}
