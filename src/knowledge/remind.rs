//! Putting what has been learned into a prompt.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    matcher::{Decision, MAX_BYTES, Match, Topic},
    store::Memory,
};
use crate::{
    error::Result,
    model::{
        base::{ids::LessonId, text::count},
        campaign::{
            event::{Event, Job},
            state::Campaign,
        },
        evidence::knowledge::rule::Ageing,
    },
    runner::context::StepContext,
    sys::{clock, git::Repo},
};

/// The lessons for a planner's or an implementer's prompt. Their ids go on record.
pub fn lessons(ctx: &StepContext, campaign: &Campaign, job: Job) -> Result<Vec<String>> {
    let subject = match (job.task(), campaign.plan.as_deref().zip(campaign.open_milestone())) {
        (Some(id), _) => Topic::task(campaign.id(), &campaign.tasks[id].spec),
        (None, Some((plan, (milestone, _)))) => {
            Topic { text: milestone.objective.clone(), paths: plan.scope_of(milestone), own: None }
        }
        (None, None) => Topic { text: campaign.origin.goal.clone(), paths: &[], own: None },
    };
    // A record that any clone can push must not be able to stop every campaign.
    let memory = super::trusting(ctx.runtime.repo, Some(&campaign.origin.base)).unwrap_or_else(|error| {
        ctx.runtime.observer.notice(&format!("{job} goes without pitfalls and rules: {error}"));
        Memory::default()
    });
    let ageing = Ageing { now: clock::now(), half_life_days: campaign.policy.half_life_days };
    let mut chosen = memory.accepted.choose(&subject, ageing);
    chosen.retain(|found| found.decision == Decision::Included);
    let withheld = unaccepted(&memory, &subject, ageing).len();
    if withheld > 0 {
        let what = count(withheld, "fetched lesson");
        ctx.runtime.observer.notice(&format!("{job} goes without {what}: see `git autopilot pitfall accept`"));
    }
    let (lessons, texts): (Vec<LessonId>, _) = chosen.into_iter().map(|found| (found.id, found.text)).unzip();
    if !lessons.is_empty() {
        (ctx.record)(Event::Reminded { job, lessons })?;
    }
    Ok(texts)
}

/// The entries that a prompt would get, if only someone had accepted them.
fn unaccepted(memory: &Memory, subject: &Topic, ageing: Ageing) -> Vec<LessonId> {
    if memory.waiting.is_empty() {
        return Vec::new();
    }
    let known = memory.accepted.choose(subject, ageing);
    let is_new = |found: &Match| !known.iter().any(|own| own.id == found.id && own.decision == found.decision);
    let all = memory.with_waiting().choose(subject, ageing).into_iter();
    all.filter(|found| found.decision == Decision::Included && is_new(found)).map(|found| found.id).collect()
}

/// What a prompt would be told now, and why.
#[derive(Serialize, JsonSchema)]
pub struct Explanation {
    /// The open pitfalls and the rules that were weighed.
    pub considered: usize,
    pub max_bytes: usize,
    /// The relevant ones, in the order of the prompt.
    pub matches: Vec<Match>,
    /// Relevant entries that were fetched, and wait to be accepted.
    pub unaccepted: Vec<LessonId>,
}

/// With a campaign, its signers and its frozen half-life apply.
pub fn explain(
    repo: &Repo,
    campaign: Option<&Campaign>,
    subject: &Topic,
    half_life_days: Option<NonZeroU32>,
) -> Result<Explanation> {
    let (memory, half_life_days) = match campaign {
        Some(campaign) => (super::trusting(repo, Some(&campaign.origin.base))?, campaign.policy.half_life_days),
        None => (super::read(repo)?, half_life_days),
    };
    let (known, ageing) = (&memory.accepted, Ageing { now: clock::now(), half_life_days });
    Ok(Explanation {
        considered: known.pitfalls.values().filter(|pitfall| pitfall.is_open()).count() + known.rules.len(),
        max_bytes: MAX_BYTES,
        matches: known.choose(subject, ageing),
        unaccepted: unaccepted(&memory, subject, ageing),
    })
}
