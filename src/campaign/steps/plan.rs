//! The planner and its critic, for the plan and for each later addition to it.

use serde::Serialize;
use serde_json::{Value, json};

use super::{assignment, briefing, parked_task, work_so_far};
use crate::{
    agent::{dialect, reply, saved::Replies, verdict},
    config::prompts,
    error::Result,
    instructions::AskedAbout,
    knowledge::remind,
    model::{
        base::{digest::Sealed, ids::Digest, refs::KNOWLEDGE},
        campaign::{
            event::{Author, Event},
            extension::{Cause, Draft, Extension},
            job::Job,
            state::Campaign,
        },
        terms::{charter::Milestone, criterion::Criterion, plan::Plan, policy::REPLANNING_TEMPLATE, role::Role},
    },
    runner::context::{StepContext, StepError},
    workspace::Workspace,
};

const PLAN_CRITERIA: [&str; 4] = [
    "Each task's criteria can be checked, and would show that it is done",
    "Each scope covers the files that its task must change, and no more than it needs",
    "The dependencies are right, and the gates can pass after every task, but for failures that may stay",
    "Every effect outside the repository, every break, and every change to an interface, to security or to a research claim, is declared",
];

const MAX_PROBLEMS: usize = 20;

/// Runs the planner once, and records its proposal or the reasons for refusing it.
pub fn run(ctx: &StepContext, campaign: &Campaign, events: &mut Vec<Event>) -> Result<(), StepError> {
    let (proposal, mut problems) = match open_extension(campaign) {
        Some(extension) => {
            let draft = draft_extension(ctx, campaign, extension)?;
            let problems = campaign.draft_problems(extension, &draft);
            (Event::Drafted { draft }, problems)
        }
        None => {
            let mut plan = propose_plan(ctx, campaign, events)?.for_goal(&campaign.origin.goal);
            let mut problems = Vec::new();
            if let Some(draft) = &campaign.origin.draft {
                problems.extend(plan.complete(draft));
            }
            problems.extend(plan.problems(&campaign.policy.gates));
            (Event::PlanProposed { plan: Sealed::new(plan), author: Author::Planner }, problems)
        }
    };

    if problems.is_empty() {
        events.push(proposal);
    } else {
        problems.truncate(MAX_PROBLEMS);
        events.push(Event::PlanRefused { problems });
    }
    Ok(())
}

/// Returns the addition that is being planned after approval, unless it is the plan itself that is unsettled.
fn open_extension(campaign: &Campaign) -> Option<&Extension> {
    if campaign.terms().is_some() { campaign.extension.as_ref() } else { None }
}

/// Returns the milestone whose tasks an extension is to supply, if that is its cause.
fn milestone_of<'c>(campaign: &'c Campaign, extension: &Extension) -> Option<&'c Milestone> {
    let (milestone, _) = campaign.open_milestone()?;
    if extension.cause == Cause::Milestone { Some(milestone) } else { None }
}

fn propose_plan(ctx: &StepContext, campaign: &Campaign, events: &mut Vec<Event>) -> Result<Plan, StepError> {
    let planning = &campaign.planning;
    let saved = saved_plans(ctx, campaign)?;
    if planning.rounds == 0
        && !campaign.policy.overrides.replan
        && let Some(plan) = latest_plan(&saved)
    {
        events.push(Event::PlanRecalled);
        return Ok(plan);
    }

    let (unfinished_tasks, other_findings) = briefing::leftovers(ctx.runtime.repo, campaign)?;
    let stage_context = json!({
        "stage": "plan",
        "constraints": [],
        "envelope": campaign.policy.envelope.as_ref().map(indented_json),
        "gaps": gaps(campaign),
        "unfinished_tasks": unfinished_tasks,
        "other_findings": other_findings,
        "draft": campaign.origin.draft,
        "draft_text": draft_text(campaign),
        "objections": planning.objections,
        "previous_plan": campaign.plan.as_deref().map(indented_json),
    });
    let assignment = assignment(Role::Planner, campaign, None, planning.rounds + 1);
    let question = ctx.question(assignment, AskedAbout::Project, planner_context(ctx, campaign, stage_context)?)?;
    let answer = ctx.ask_for_json(&workspace_at_tip(ctx, campaign)?, question, reply::plan)?;
    saved.add(&answer.run, &json!(answer.value).to_string(), None)?;
    Ok(answer.value)
}

/// The prompt has the goal already, and a task file's may be long.
fn draft_text(campaign: &Campaign) -> Option<String> {
    let mut draft = campaign.origin.draft.clone()?;
    if draft.goal == campaign.origin.goal {
        draft.goal.clear();
    }
    Some(indented_json(&draft))
}

/// Returns the plans that this planner has made for this goal, with HEAD, the status and the diff as they are now.
fn saved_plans(ctx: &StepContext, campaign: &Campaign) -> Result<Replies> {
    let repo = ctx.runtime.repo;
    let policy = &campaign.policy;
    let inputs = json!([
        campaign.origin.goal,
        campaign.base_tree(),
        repo.resolve("HEAD")?,
        repo.uncommitted_paths()?,
        gaps(campaign),
        campaign.origin.draft,
        repo.resolve(KNOWLEDGE)?
    ]);
    let rules = json!([prompts::digest(&policy.prompts), policy.gates, policy.envelope, policy.environments]);
    let diff = repo.git(["diff", "--binary", "--no-ext-diff", "--no-textconv", "HEAD"]).bytes().unwrap_or_default();
    let key = Digest::of_fields([inputs.to_string().into_bytes(), rules.to_string().into_bytes(), diff]);
    Ok(Replies::to(&ctx.runtime.pool.state_dir, ctx.agent(Role::Planner)?, &key))
}

/// Returns the newest saved plan, if it can still be read.
fn latest_plan(saved: &Replies) -> Option<Plan> {
    let latest = saved.all().ok()?.pop()?;
    let json = reply::last_json(&latest.text).ok()?;
    reply::plan(&json).ok()
}

fn draft_extension(ctx: &StepContext, campaign: &Campaign, extension: &Extension) -> Result<Draft, StepError> {
    let milestone = milestone_of(campaign, extension);
    let mut points = None;
    if let Some(milestone) = milestone
        && let Some(plan) = campaign.plan.as_deref()
    {
        if let Some(draft) = dialect::fixed_draft(ctx.agent(Role::Planner)?, plan, milestone) {
            return Ok(draft);
        }
        points = Some(plan.criteria_of(milestone));
    }

    let parked = campaign.task_being_replanned();
    let cause_of_the_tasks = match parked {
        Some(task) => task.cause_of_its_parts(),
        None => extension.cause,
    };
    let later_milestones: Value = campaign.milestones_to_come().iter().map(|later| later.subject()).collect();
    let known_tasks: Value = campaign.ordered_tasks().map(work_so_far::summarize).collect();
    let stage_context = json!({
        "stage": extension.cause,
        "constraints": campaign.constraints(),
        "milestone": milestone,
        "points": points,
        "later": later_milestones,
        "items": extension.items,
        "parked": parked.map(|task| parked_task::context(campaign, task)),
        "steering": briefing::steering(campaign),
        "steering_items": briefing::steering_items(campaign),
        "mandate": campaign.mandate_for(cause_of_the_tasks),
        "may_revise": campaign.may_revise(extension.cause),
        "known_tasks": known_tasks,
        "so_far": work_so_far::context(campaign, extension),
        "objections": extension.objections,
        "previous_plan": extension.draft.as_ref().map(indented_json),
    });
    let assignment = assignment(Role::Planner, campaign, None, extension.rounds + 1);
    let template = if parked.is_some() { REPLANNING_TEMPLATE } else { "extension.md" };
    let question =
        ctx.question_from(template, assignment, AskedAbout::Project, planner_context(ctx, campaign, stage_context)?)?;
    let read = if parked.is_some() { reply::replanning } else { reply::draft };
    Ok(ctx.ask_for_json(&workspace_at_tip(ctx, campaign)?, question, read)?.value)
}

/// Returns what every planner is told, followed by the fields of `stage_context`.
fn planner_context(ctx: &StepContext, campaign: &Campaign, stage_context: Value) -> Result<Value> {
    let environments: Vec<&String> = campaign.policy.environments.keys().collect();
    let mut context = json!({
        "goal": campaign.origin.goal,
        "budget": campaign.policy.budget,
        "environments": environments,
        "repository": briefing::repository(ctx.runtime.repo, campaign)?,
        "baseline": campaign.tip_gates,
        "known_failures": campaign.tests_that_still_fail(),
        "lessons": remind::lessons(ctx, campaign, Job::Plan)?,
    });
    if let Value::Object(fields) = stage_context {
        for (key, value) in fields {
            context[key] = value;
        }
    }
    Ok(context)
}

/// Asks the critic about the plan, or about the addition that is being planned.
pub fn critique(ctx: &StepContext, campaign: &Campaign) -> Result<Event, StepError> {
    let extension = open_extension(campaign);
    let (plan, round, constraints) = match extension {
        Some(extension) => (json!(extension.draft), extension.rounds, campaign.constraints()),
        None => (json!(campaign.plan), campaign.planning.rounds, Vec::new()),
    };
    let Aim { criterion, brief } = aim_of(campaign, extension);
    let criteria = Criterion::numbered([criterion].into_iter().chain(PLAN_CRITERIA));

    let context = json!({
        "goal": campaign.origin.goal,
        "constraints": constraints,
        "brief": brief,
        "brief_is_steering": extension.is_some_and(|extension| extension.cause == Cause::Steering),
        "steering_items": briefing::steering_items(campaign),
        "so_far": extension.map(|extension| work_so_far::context(campaign, extension)),
        "plan_text": indented_json(&plan),
        "plan": plan,
        "baseline": campaign.tip_gates,
        "known_failures": campaign.tests_that_still_fail(),
        "criteria": criteria,
        "open_findings": [],
    });
    let question = ctx.question(assignment(Role::Critic, campaign, None, round), AskedAbout::Project, context)?;
    let workspace = workspace_at_tip(ctx, campaign)?;
    let answer = ctx.ask_for_json(&workspace, question, |reply| verdict::answer(reply, &criteria, &[]))?.value;
    Ok(Event::PlanCritiqued { answer })
}

/// The purpose that the critic holds a plan against.
struct Aim {
    /// The first criterion of the critique.
    criterion: &'static str,
    /// The points that this criterion refers to.
    brief: Vec<String>,
}

fn aim_of(campaign: &Campaign, extension: Option<&Extension>) -> Aim {
    let Some(extension) = extension else {
        if campaign.scan.is_some() {
            return Aim {
                criterion: "Each gap in the brief is closed by a task, or set aside by a decision with a sound reason",
                brief: gaps(campaign),
            };
        }
        return Aim { criterion: "The tasks together achieve the goal, and nothing beyond it", brief: Vec::new() };
    };
    if let Some(milestone) = milestone_of(campaign, extension) {
        let mut brief = vec![milestone.objective.clone()];
        brief.extend_from_slice(&milestone.acceptance);
        return Aim {
            criterion: "The tasks together achieve the milestone in the brief, and nothing beyond it",
            brief,
        };
    }
    if let Some(parked) = campaign.task_being_replanned() {
        return Aim {
            criterion: "The tasks mend what made the parked task in the brief fail, do nothing beyond the goal, and \
                        drop or weaken no criterion of it that could be met",
            brief: parked_task::brief(campaign, parked),
        };
    }
    Aim {
        criterion: "The answer to each item in the brief is true of the code, and the tasks do what it says",
        brief: extension.items.iter().map(|item| format!("{}: {}", item.id, item.text)).collect(),
    }
}

/// Returns the gaps that the campaign's scan found.
fn gaps(campaign: &Campaign) -> Vec<String> {
    let Some(scan) = &campaign.scan else { return Vec::new() };
    scan.gaps.iter().map(|gap| gap.issue.text()).collect()
}

fn indented_json(value: &impl Serialize) -> String {
    format!("{:#}", json!(value))
}

/// Returns a workspace for reading that holds the campaign's newest commit.
pub(super) fn workspace_at_tip<'c>(ctx: &'c StepContext, campaign: &Campaign) -> Result<Workspace<'c>> {
    let (workspace, _) = ctx.reading_workspace(campaign.tip(), campaign.tip_tree())?;
    Ok(workspace)
}
