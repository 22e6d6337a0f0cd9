//! The work behind each `Job`. A job sees the campaign as it was at its start, and answers with events.

mod base_definitions;
mod briefing;
mod deviations;
mod examples;
mod gates;
pub mod implement;
mod judges_briefing;
mod land;
mod parked_task;
mod plan;
mod review;
mod rewind;
mod scan;
mod seal;
mod second_judge;
mod unmarked_conflicts;
mod work_so_far;

use crate::{
    agent::Assignment,
    campaign::red_base::carry_over,
    model::{
        base::ids::TaskId,
        campaign::{
            event::Event,
            job::Job,
            state::Campaign,
            task::{Task, Work},
        },
        terms::role::Role,
    },
    probe,
    runner::context::{StepContext, StepError},
    store::attempt_prefix,
};

/// Does one job. The events that it pushes before an error are recorded all the same.
pub fn run(ctx: &StepContext, campaign: &Campaign, job: &Job, events: &mut Vec<Event>) -> Result<(), StepError> {
    match job {
        Job::Baseline => gates::baseline(ctx, campaign, events)?,
        Job::Scan => events.push(scan::run(ctx, campaign)?),
        Job::Plan => plan::run(ctx, campaign, events)?,
        Job::Critique => events.push(plan::critique(ctx, campaign)?),
        Job::Implement(id) => implement::run(ctx, campaign, &campaign.tasks[id], events)?,
        Job::Examine(id) => events.push(examples::examine(ctx, campaign, &campaign.tasks[id])?),
        Job::RunExamples(id) => examples::run(ctx, campaign, &campaign.tasks[id], events)?,
        Job::SettleExamples(id) => events.push(examples::settle(ctx, campaign, &campaign.tasks[id])?),
        Job::Gate(id) => gates::on_work(ctx, &TaskWork::of(campaign, id), events)?,
        Job::Review(id) => review::task(ctx, &TaskWork::of(campaign, id), events)?,
        Job::SettleFindings(id) => second_judge::run(ctx, campaign, &campaign.tasks[id], events)?,
        Job::Replay(id) => events.extend(land::replay(ctx.runtime.repo, &TaskWork::of(campaign, id))?),
        Job::Land(id) => events.extend(land::land(ctx, &TaskWork::of(campaign, id))?),
        Job::Rewind => events.push(rewind::run(ctx.runtime.repo, campaign)?),
        Job::Assess => review::assess(ctx, campaign, events)?,
        Job::Audit => review::audit(ctx, campaign, events)?,
        Job::CheckGoal => review::check_goal(ctx, campaign, events)?,
        Job::Probe => events.push(Event::Probed { probe: probe::changed_source::run(ctx, campaign)? }),
        Job::CarryWaivers => events.push(carry_over::to_the_tip(ctx.runtime.repo, campaign)?),
        Job::Bundle => seal::milestone(ctx.runtime.repo, campaign, events)?,
    }
    Ok(())
}

/// A task's work, on its way to landing.
struct TaskWork<'a> {
    campaign: &'a Campaign,
    task: &'a Task,
    work: &'a Work,
}

impl<'a> TaskWork<'a> {
    fn of(campaign: &'a Campaign, id: &TaskId) -> Self {
        let task = &campaign.tasks[id];
        let work = task.work.as_ref().expect("this job is scheduled only for a task that has work");
        Self { campaign, task, work }
    }

    fn ref_prefix(&self) -> String {
        attempt_prefix(self.campaign.id(), &self.task.spec.id, self.task.attempt_count())
    }
}

fn assignment<'a>(role: Role, campaign: &'a Campaign, task: Option<&'a Task>, attempt: u32) -> Assignment<'a> {
    Assignment { role, campaign: Some(campaign.id()), task: task.map(|task| &task.spec.id), attempt }
}
