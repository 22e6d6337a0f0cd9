//! Puts what has been learned into a prompt.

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
        campaign::{event::Event, job::Job, state::Campaign},
        evidence::knowledge::rule::Ageing,
    },
    runner::context::StepContext,
    sys::{clock, git::Repo},
};

/// Returns the lessons for a planner's or an implementer's prompt, and records their ids.
pub fn lessons(ctx: &StepContext, campaign: &Campaign, job: Job) -> Result<Vec<String>> {
    let observer = ctx.runtime.observer;
    let topic = topic_of(campaign, &job);
    let memory = match super::read_with_signers_of(ctx.runtime.repo, campaign.trusted_base()) {
        Ok(memory) => memory,
        // A record that any clone can push must not be able to stop every campaign.
        Err(error) => {
            observer.notice(&format!("{job} goes without pitfalls and rules: {error}"));
            Memory::default()
        }
    };
    let ageing = Ageing { now: clock::now(), half_life_days: campaign.policy.half_life_days };

    let withheld = unaccepted(&memory, &topic, ageing).len();
    if withheld > 0 {
        let what = count(withheld, "fetched lesson");
        observer.notice(&format!("{job} goes without {what}: see `git autopilot pitfall accept`"));
    }

    let mut ids = Vec::new();
    let mut texts = Vec::new();
    for found in memory.accepted.choose(&topic, ageing) {
        if found.decision == Decision::Included {
            ids.push(found.id);
            texts.push(found.text);
        }
    }
    if !ids.is_empty() {
        (ctx.record)(Event::Reminded { job, lessons: ids })?;
    }
    Ok(texts)
}

/// Returns the job's task, or else the open milestone, or else the campaign's goal.
fn topic_of<'c>(campaign: &'c Campaign, job: &Job) -> Topic<'c> {
    if let Some(id) = job.task() {
        return Topic::task(campaign.id(), &campaign.tasks[id].spec);
    }
    if let Some(plan) = campaign.plan.as_deref()
        && let Some((milestone, _)) = campaign.open_milestone()
    {
        return Topic { text: milestone.objective.clone(), paths: plan.scope_of(milestone), own: None };
    }
    Topic { text: campaign.origin.goal.clone(), paths: &[], own: None }
}

/// Returns the entries that a prompt would get if someone had accepted them.
fn unaccepted(memory: &Memory, topic: &Topic, ageing: Ageing) -> Vec<LessonId> {
    if memory.waiting.is_empty() {
        return Vec::new();
    }
    let included_now = included_ids(memory.accepted.choose(topic, ageing));
    let mut ids = included_ids(memory.with_waiting().choose(topic, ageing));
    ids.retain(|id| !included_now.contains(id));
    ids
}

fn included_ids(matches: Vec<Match>) -> Vec<LessonId> {
    matches.into_iter().filter(|found| found.decision == Decision::Included).map(|found| found.id).collect()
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

/// Explains what a prompt on this topic would be told. With a campaign, its signers and its frozen half-life apply.
pub fn explain(
    repo: &Repo,
    campaign: Option<&Campaign>,
    topic: &Topic,
    half_life_days: Option<NonZeroU32>,
) -> Result<Explanation> {
    let memory = match campaign {
        Some(campaign) => super::read_with_signers_of(repo, campaign.trusted_base())?,
        None => super::read(repo)?,
    };
    let half_life_days = match campaign {
        Some(campaign) => campaign.policy.half_life_days,
        None => half_life_days,
    };
    let ageing = Ageing { now: clock::now(), half_life_days };

    let known = &memory.accepted;
    let open_pitfalls = known.pitfalls.values().filter(|pitfall| pitfall.is_open()).count();
    Ok(Explanation {
        considered: open_pitfalls + known.rules.len(),
        max_bytes: MAX_BYTES,
        matches: known.choose(topic, ageing),
        unaccepted: unaccepted(&memory, topic, ageing),
    })
}
