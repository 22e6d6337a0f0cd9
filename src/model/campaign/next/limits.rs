//! Keeps an agent from starting when a budget or a hold forbids it.

use super::roles;
use crate::model::{
    campaign::{blocker::Blocker, event::Event, hold::available, job::Job, state::Campaign},
    terms::{
        budget::{Clock, Gauge, Resource},
        role::Role,
    },
};

/// Whether a job's agents may start.
enum Permission {
    Granted,
    /// A hold stands in the way, and ends soon enough to wait for.
    Wait,
    Refused(Blocker),
}

/// Drops the agent jobs that may not start. Other events stay, so work that is already paid for can still land.
/// A refusal blocks the campaign only if nothing else can happen and there is nothing to wait for.
pub fn permitted(
    campaign: &Campaign,
    clock: Clock,
    gauges: &[Gauge],
    wanted: Vec<Event>,
) -> Result<Vec<Event>, Blocker> {
    let mut allowed = Vec::new();
    let mut last_refusal = None;
    let mut is_waiting = false;
    let mut new_tasks = 0;
    for event in wanted {
        let job = match &event {
            Event::Started { job } if job.runs_an_agent() => job,
            _ => {
                allowed.push(event);
                continue;
            }
        };
        match permission(campaign, clock, gauges, job, new_tasks) {
            Permission::Granted => {
                if begins_a_task(campaign, job) {
                    new_tasks += 1;
                }
                allowed.push(event);
            }
            Permission::Wait => is_waiting = true,
            Permission::Refused(blocker) => last_refusal = Some(blocker),
        }
    }

    match last_refusal {
        Some(blocker) if allowed.is_empty() && !is_waiting => Err(blocker),
        _ => Ok(allowed),
    }
}

/// `new_tasks` counts the tasks that begin in this same round, since the gauges do not include them yet.
fn permission(campaign: &Campaign, clock: Clock, gauges: &[Gauge], job: &Job, new_tasks: u32) -> Permission {
    let budget = campaign.budget();
    for gauge in gauges {
        let forbids_the_job = match gauge.resource {
            Resource::Tasks => begins_a_task(campaign, job) && gauge.used + f64::from(new_tasks) >= gauge.limit,
            Resource::Failures => matches!(job, Job::Implement(_)) && gauge.is_spent(),
            Resource::Deadline => !budget.leaves_time(clock.now, budget.agent_timeout),
            Resource::CostUsd | Resource::Tokens | Resource::Runtime => gauge.is_spent(),
            // This limit parks one task, and does not stop the campaign.
            Resource::Attempts => false,
        };
        if forbids_the_job {
            return Permission::Refused(Blocker::BudgetSpent { resource: gauge.resource });
        }
    }

    let roles = roles(campaign, job);
    for role in &roles {
        if let Some(resource) = clock.unaffordable.for_role(*role) {
            return Permission::Refused(Blocker::BudgetSpent { resource });
        }
    }
    permission_under_holds(campaign, clock, &roles)
}

/// A job needs the agents of all its roles, so the hold that ends last decides.
fn permission_under_holds(campaign: &Campaign, clock: Clock, roles: &[Role]) -> Permission {
    let agents = roles.iter().filter_map(|role| campaign.policy.agent(*role));
    let holds = agents.filter_map(|agent| available(agent, &campaign.holds, clock.now).err());
    let Some(hold) = holds.max_by_key(|hold| hold.until) else {
        return Permission::Granted;
    };

    let budget = campaign.budget();
    if !budget.leaves_time(hold.until, budget.agent_timeout) {
        return Permission::Refused(Blocker::BudgetSpent { resource: Resource::Deadline });
    }
    if hold.until > clock.now.after(budget.max_wait.0) {
        return Permission::Refused(Blocker::Fault { fault: hold.fault.clone() });
    }
    Permission::Wait
}

fn begins_a_task(campaign: &Campaign, job: &Job) -> bool {
    job.task().is_some_and(|id| !campaign.tasks[id].has_started())
}
