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
    runner::context::{Bench, Halt},
    sys::threads::each_at_once,
};

pub fn run(bench: &Bench, campaign: &Campaign) -> Result<Event, Halt> {
    let (goal, repository) = (&campaign.origin.goal, briefing::repository(bench.shop.repo, campaign)?);
    let context = json!({ "stage": "dimensions", "goal": goal, "constraints": [], "repository": repository, "most": MAX_DIMENSIONS });
    let question = bench.question_from("dimensions.md", assignment(Role::Planner, campaign, None, 1), context)?;
    let dimensions = bench.consult(&at_the_tip(bench, campaign)?, question, reply::dimensions)?.value;

    let criteria = Criterion::numbered(["Along this dimension, the repository meets the goal"]);
    let examine = |dimension: &Dimension| {
        let context = json!({ "stage": "scan", "goal": goal, "constraints": [], "dimension": dimension, "criteria": criteria, "open_findings": [] });
        let question = bench.question_from("scanner.md", assignment(Role::Auditor, campaign, None, 1), context)?;
        let answer =
            bench.consult(&at_the_tip(bench, campaign)?, question, |reply| verdict::answer(reply, &criteria, &[]))?;
        Ok((dimension.clone(), answer.value.findings))
    };
    let found = each_at_once(&dimensions, examine).into_iter().collect::<Result<_, Halt>>()?;
    Ok(Event::Scanned { scan: Scan::merge(found) })
}
