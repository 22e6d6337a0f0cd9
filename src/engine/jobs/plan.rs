//! The planner and its critic.

use serde_json::json;

use super::{assignment, briefing};
use crate::{
    agent::{reply, verdict},
    engine::bench::{Bench, Halt},
    error::Result,
    model::{
        campaign::Campaign,
        digest::Sealed,
        event::{Author, Event},
        review::Criterion,
        role::Role,
    },
    workspace::{Use, Workspace},
};

const PLAN_CRITERIA: [&str; 4] = [
    "The tasks together achieve the goal, and nothing beyond it",
    "Each task's criteria can be checked, and would show that it is done",
    "Each scope covers the files that its task must change, and no more than it needs",
    "The dependencies are right, and the gates can pass after every task",
];

const MAX_PROBLEMS: usize = 20;

pub fn propose(bench: &Bench, campaign: &Campaign) -> Result<Event, Halt> {
    let (repo, planning) = (bench.shop.repo, &campaign.planning);
    let (unfinished_tasks, other_findings) = briefing::leftovers(repo, campaign)?;
    let context = json!({
        "goal": campaign.origin.goal,
        "constraints": [],
        "budget": campaign.policy.budget,
        "repository": briefing::repository(repo, campaign)?,
        "baseline": campaign.tip_gates,
        "unfinished_tasks": unfinished_tasks,
        "other_findings": other_findings,
        "objections": planning.objections,
        "previous_plan": campaign.plan.as_ref().map(|plan| format!("{:#}", json!(plan))),
    });
    let question = bench.question(assignment(Role::Planner, campaign, None, planning.rounds + 1), context)?;
    let plan =
        bench.consult(&at_the_tip(bench, campaign)?, question, reply::plan)?.value.for_goal(&campaign.origin.goal);
    let mut problems = plan.problems(&campaign.policy.gates);
    problems.truncate(MAX_PROBLEMS);
    Ok(match problems.is_empty() {
        true => Event::PlanProposed { plan: Sealed::new(plan), author: Author::Planner },
        false => Event::PlanRefused { problems },
    })
}

pub fn critique(bench: &Bench, campaign: &Campaign) -> Result<Event, Halt> {
    let criteria = Criterion::numbered(PLAN_CRITERIA);
    let context = json!({
        "goal": campaign.origin.goal,
        "constraints": [],
        "plan": campaign.plan,
        "plan_text": format!("{:#}", json!(campaign.plan)),
        "baseline": campaign.tip_gates,
        "criteria": criteria,
        "open_findings": [],
    });
    let question = bench.question(assignment(Role::Critic, campaign, None, campaign.planning.rounds), context)?;
    let read = |reply: &_| verdict::answer(reply, &criteria, &[]);
    Ok(Event::PlanCritiqued { answer: bench.consult(&at_the_tip(bench, campaign)?, question, read)?.value })
}

fn at_the_tip<'b>(bench: &'b Bench, campaign: &Campaign) -> Result<Workspace<'b>> {
    let workspace = bench.workspace(Use::Read)?;
    workspace.fill(campaign.tip(), campaign.tip_tree())?;
    Ok(workspace)
}
