//! Takes a broad goal apart: the planner names the dimensions, and an auditor examines each, alone.

use serde_json::json;

use super::{assignment, briefing, plan::at_the_tip};
use crate::{
    agent::{reply, verdict},
    model::{
        campaign::{event::Event, state::Campaign},
        evidence::scan::{Dimension, MAX_DIMENSIONS, Scan},
        terms::{criterion::Criterion, role::Role},
    },
    runner::context::{StepContext, StepError},
    sys::threads::each_at_once,
};

pub fn run(ctx: &StepContext, campaign: &Campaign) -> Result<Event, StepError> {
    let (goal, repository) = (&campaign.origin.goal, briefing::repository(ctx.runtime.repo, campaign)?);
    let context = json!({ "stage": "dimensions", "goal": goal, "constraints": [], "repository": repository, "most": MAX_DIMENSIONS });
    let question = ctx.question_from("dimensions.md", assignment(Role::Planner, campaign, None, 1), context)?;
    let dimensions = ctx.ask_for_json(&at_the_tip(ctx, campaign)?, question, reply::dimensions)?.value;

    let criteria = Criterion::numbered(["Along this dimension, the repository meets the goal"]);
    let examine = |dimension: &Dimension| {
        let context = json!({ "stage": "scan", "goal": goal, "constraints": [], "dimension": dimension, "criteria": criteria, "open_findings": [] });
        let question = ctx.question_from("scanner.md", assignment(Role::Auditor, campaign, None, 1), context)?;
        let answer =
            ctx.ask_for_json(&at_the_tip(ctx, campaign)?, question, |reply| verdict::answer(reply, &criteria, &[]))?;
        Ok((dimension.clone(), answer.value.findings))
    };
    let found = each_at_once(&dimensions, examine).into_iter().collect::<Result<_, StepError>>()?;
    Ok(Event::Scanned { scan: Scan::merge(found) })
}
