//! The planner and its critic, for the plan and for each later addition to it.

use serde_json::{Value, json};

use super::{assignment, briefing};
use crate::{
    agent::{reply, saved::Replies, verdict},
    config::prompts,
    error::Result,
    knowledge::remind,
    model::{
        base::{digest::Sealed, ids::Digest, refs::KNOWLEDGE},
        campaign::{
            event::{Author, Event, Job},
            extension::{Cause, Draft, Extension},
            state::Campaign,
        },
        terms::{criterion::Criterion, plan::Plan, profile::Dialect, role::Role},
    },
    runner::{
        context::{StepContext, StepError},
        question::Reply,
    },
    workspace::Workspace,
};

const PLAN_CRITERIA: [&str; 4] = [
    "Each task's criteria can be checked, and would show that it is done",
    "Each scope covers the files that its task must change, and no more than it needs",
    "The dependencies are right, and the gates can pass after every task",
    "Every effect outside the repository, and every change to an interface, to security or to a research claim, is declared",
];

const MAX_PROBLEMS: usize = 20;

/// What is being planned after approval, unless it is the plan itself that is unsettled.
fn extension(campaign: &Campaign) -> Option<&Extension> {
    campaign.terms().and(campaign.extension.as_ref())
}

pub fn run(ctx: &StepContext, campaign: &Campaign, events: &mut Vec<Event>) -> Result<(), StepError> {
    let (mut problems, event) = match extension(campaign) {
        Some(extension) => extend(ctx, campaign, extension)?,
        None => {
            let mut plan = propose(ctx, campaign, events)?.for_goal(&campaign.origin.goal);
            let dropped = campaign.origin.draft.as_ref().map(|draft| plan.complete(draft)).unwrap_or_default();
            (
                [dropped, plan.problems(&campaign.policy.gates)].concat(),
                Event::PlanProposed { plan: Sealed::new(plan), author: Author::Planner },
            )
        }
    };
    problems.truncate(MAX_PROBLEMS);
    events.push(if problems.is_empty() { event } else { Event::PlanRefused { problems } });
    Ok(())
}

fn context(ctx: &StepContext, campaign: &Campaign) -> Result<Value> {
    Ok(json!({
        "goal": campaign.origin.goal,
        "budget": campaign.policy.budget,
        "environments": Vec::from_iter(campaign.policy.environments.keys()),
        "repository": briefing::repository(ctx.runtime.repo, campaign)?,
        "baseline": campaign.tip_gates,
        "lessons": remind::lessons(ctx, campaign, Job::Plan)?,
    }))
}

fn with(mut context: Value, more: Value) -> Value {
    more.as_object().into_iter().flatten().for_each(|(key, value)| context[key] = value.clone());
    context
}

fn propose(ctx: &StepContext, campaign: &Campaign, events: &mut Vec<Event>) -> Result<Plan, StepError> {
    let (planning, saved) = (&campaign.planning, saved_plans(ctx, campaign)?);
    let latest = saved
        .all()
        .ok()
        .and_then(|mut all| all.pop())
        .filter(|_| planning.rounds == 0 && !campaign.policy.overrides.replan);
    if let Some(plan) = latest.and_then(|latest| reply::plan(&reply::last_json(&latest.text).ok()?).ok()) {
        events.push(Event::PlanRecalled);
        return Ok(plan);
    }
    let (unfinished_tasks, other_findings) = briefing::leftovers(ctx.runtime.repo, campaign)?;
    let own = json!({
        "stage": "plan",
        "constraints": [],
        "envelope": campaign.policy.envelope.as_ref().map(|envelope| format!("{:#}", json!(envelope))),
        "gaps": gaps(campaign),
        "unfinished_tasks": unfinished_tasks,
        "other_findings": other_findings,
        "draft": campaign.origin.draft,
        "draft_text": format!("{:#}", json!(campaign.origin.draft)),
        "objections": planning.objections,
        "previous_plan": campaign.plan.as_deref().map(|plan| format!("{:#}", json!(plan))),
    });
    let assignment = assignment(Role::Planner, campaign, None, planning.rounds + 1);
    let question = ctx.question(assignment, with(context(ctx, campaign)?, own))?;
    let Reply { value: plan, run, .. } = ctx.ask_for_json(&at_the_tip(ctx, campaign)?, question, reply::plan)?;
    saved.add(&run, &json!(plan).to_string(), None)?;
    Ok(plan)
}

/// The plans that this planner has made for this goal, with HEAD, the status and the diff as they are now.
fn saved_plans(ctx: &StepContext, campaign: &Campaign) -> Result<Replies> {
    let (repo, policy) = (ctx.runtime.repo, &campaign.policy);
    let asked = json!([
        campaign.origin.goal,
        campaign.origin.base_tree,
        repo.resolve("HEAD")?,
        repo.uncommitted_paths()?,
        gaps(campaign),
        campaign.origin.draft,
        repo.resolve(KNOWLEDGE)?
    ]);
    let rules = json!([prompts::digest(&policy.prompts), policy.gates, policy.envelope, policy.environments]);
    let diff = repo.git(["diff", "--binary", "--no-ext-diff", "--no-textconv", "HEAD"]).bytes().unwrap_or_default();
    let key = Digest::of_fields([asked.to_string().into_bytes(), rules.to_string().into_bytes(), diff]);
    Ok(Replies::to(&ctx.runtime.pool.state_dir, ctx.agent(Role::Planner)?, &key))
}

fn gaps(campaign: &Campaign) -> Vec<String> {
    campaign.scan.iter().flat_map(|scan| &scan.gaps).map(|gap| gap.issue.text()).collect()
}

fn extend(ctx: &StepContext, campaign: &Campaign, extension: &Extension) -> Result<(Vec<String>, Event), StepError> {
    let milestone = campaign.open_milestone().map(|(open, _)| open).filter(|_| extension.cause == Cause::Milestone);
    // dev-autopilot's wrappers do not plan: there, a milestone is one job.
    if let Some((plan, milestone)) = campaign.plan.as_deref().zip(milestone)
        && ctx.agent(Role::Planner)?.profile.dialect == Some(Dialect::DevAutopilot)
    {
        let draft = Draft { tasks: vec![plan.as_one_task(milestone)], ..Draft::default() };
        return Ok((campaign.draft_problems(extension, &draft), Event::Drafted { draft }));
    }
    let own = json!({
        "stage": extension.cause,
        "constraints": campaign.constraints(),
        "milestone": milestone,
        "points": campaign.plan.as_deref().zip(milestone).map(|(plan, milestone)| plan.criteria_of(milestone)),
        "later": campaign.milestones_to_come().iter().map(|later| later.subject()).collect::<Value>(),
        "items": extension.items,
        "steering": briefing::steering(campaign),
        "mandate": campaign.approved_scope_for(extension.cause),
        "may_revise": campaign.may_revise(extension.cause),
        "known_tasks": campaign.ordered_tasks().map(|task| format!("{} ({}): {}", task.spec.id, task.state, task.spec.subject())).collect::<Value>(),
        "objections": extension.objections,
        "previous_plan": extension.draft.as_ref().map(|draft| format!("{:#}", json!(draft))),
    });
    let assignment = assignment(Role::Planner, campaign, None, extension.rounds + 1);
    let question = ctx.question_from("extension.md", assignment, with(context(ctx, campaign)?, own))?;
    let draft = ctx.ask_for_json(&at_the_tip(ctx, campaign)?, question, reply::draft)?.value;
    Ok((campaign.draft_problems(extension, &draft), Event::Drafted { draft }))
}

pub fn critique(ctx: &StepContext, campaign: &Campaign) -> Result<Event, StepError> {
    let (aim, brief, plan, round) = match (extension(campaign), campaign.open_milestone()) {
        (Some(open), Some((milestone, _))) if open.cause == Cause::Milestone => {
            let brief = [&milestone.objective].into_iter().chain(&milestone.acceptance).cloned().collect();
            (
                "The tasks together achieve the milestone in the brief, and nothing beyond it",
                brief,
                json!(open.draft),
                open.rounds,
            )
        }
        (Some(open), _) => {
            let brief = open.items.iter().map(|item| format!("{}: {}", item.id, item.text)).collect();
            (
                "The answer to each item in the brief is true of the code, and the tasks do what it says",
                brief,
                json!(open.draft),
                open.rounds,
            )
        }
        (None, _) if campaign.scan.is_some() => {
            let aim = "Each gap in the brief is closed by a task, or set aside by a decision with a sound reason";
            (aim, gaps(campaign), json!(campaign.plan), campaign.planning.rounds)
        }
        (None, _) => (
            "The tasks together achieve the goal, and nothing beyond it",
            Vec::new(),
            json!(campaign.plan),
            campaign.planning.rounds,
        ),
    };
    let criteria = Criterion::numbered([aim].into_iter().chain(PLAN_CRITERIA));
    let context = json!({
        "goal": campaign.origin.goal,
        "constraints": extension(campaign).map(|_| campaign.constraints()).unwrap_or_default(),
        "brief": brief,
        "plan_text": format!("{plan:#}"),
        "plan": plan,
        "baseline": campaign.tip_gates,
        "criteria": criteria,
        "open_findings": [],
    });
    let question = ctx.question(assignment(Role::Critic, campaign, None, round), context)?;
    let read = |reply: &_| verdict::answer(reply, &criteria, &[]);
    Ok(Event::PlanCritiqued { answer: ctx.ask_for_json(&at_the_tip(ctx, campaign)?, question, read)?.value })
}

pub(super) fn at_the_tip<'b>(ctx: &'b StepContext, campaign: &Campaign) -> Result<Workspace<'b>> {
    let (workspace, _) = ctx.reading_workspace(campaign.tip(), campaign.tip_tree())?;
    Ok(workspace)
}
