//! Lists pitfalls and rules for people, with those that wait to be accepted.

use std::{cmp::Reverse, collections::BTreeMap, num::NonZeroU32};

use schemars::JsonSchema;
use serde::Serialize;

use super::support;
use crate::{
    error::Result,
    model::{
        base::ids::{self, Digest, LessonId},
        evidence::knowledge::{
            pitfall::Pitfall,
            rule::{Ageing, Rule, RuleState},
        },
    },
    sys::{clock, git::Repo},
};

// The output of `pitfall list`.
#[derive(Serialize, JsonSchema)]
pub struct Pitfalls {
    /// The latest first.
    pub pitfalls: Vec<PitfallLine>,
    /// Fetched operations, on pitfalls and rules alike, that wait to be accepted.
    pub waiting: usize,
    /// Records that are damaged or in a newer format.
    pub unreadable: usize,
}

// One pitfall, as it is listed or shown.
#[derive(Serialize, JsonSchema)]
pub struct PitfallLine {
    #[serde(flatten)]
    pub pitfall: Pitfall,
    /// False when all of it was fetched and nobody has vouched for it. It then reaches no prompt.
    pub accepted: bool,
    /// The rules that were learned from it.
    pub rules: Vec<LessonId>,
}

// The output of `rule list`.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Rules")]
pub struct RuleList {
    /// The latest first.
    pub rules: Vec<RuleLine>,
    pub waiting: usize,
    pub unreadable: usize,
}

// One rule, as it is listed or shown.
#[derive(Serialize, JsonSchema)]
pub struct RuleLine {
    #[serde(flatten)]
    pub rule: Rule,
    pub state: RuleState,
    pub confidence: f64,
    pub accepted: bool,
    pub conflicts_with: Vec<LessonId>,
    /// For a rule on probation, what the logs hold in favour of promoting it.
    pub support: Vec<String>,
}

/// Lists every pitfall, open or not.
pub fn pitfalls(repo: &Repo) -> Result<Pitfalls> {
    let memory = super::read(repo)?;
    let all = memory.with_waiting();
    let mut rules_learned_from: BTreeMap<&Digest, Vec<LessonId>> = BTreeMap::new();
    for rule in all.rules.values() {
        if let Some(pitfall) = rule.wording.pitfall() {
            rules_learned_from.entry(pitfall).or_default().push(rule.id.clone());
        }
    }

    let mut pitfalls = Vec::new();
    for pitfall in all.pitfalls.values() {
        // An accepted pitfall is shown without the changes to it that still wait.
        let accepted = memory.accepted.pitfalls.get(&pitfall.fingerprint);
        pitfalls.push(PitfallLine {
            pitfall: accepted.unwrap_or(pitfall).clone(),
            accepted: accepted.is_some(),
            rules: rules_learned_from.remove(&pitfall.fingerprint).unwrap_or_default(),
        });
    }
    pitfalls.sort_by_key(|line| Reverse(line.pitfall.last_seen));
    Ok(Pitfalls { pitfalls, waiting: memory.waiting.len(), unreadable: memory.unreadable })
}

/// Lists every rule, in any state.
pub fn rules(repo: &Repo, half_life_days: Option<NonZeroU32>) -> Result<RuleList> {
    let memory = super::read(repo)?;
    let all = memory.with_waiting();
    let ageing = Ageing { now: clock::now(), half_life_days };
    let mut support = support::in_the_logs(repo, &memory.accepted, ageing)?;

    let mut rules = Vec::new();
    for rule in all.rules.values() {
        // An accepted rule is shown without the changes to it that still wait.
        let accepted = memory.accepted.rules.get(&rule.fingerprint);
        let rule = accepted.unwrap_or(rule);
        let known = if accepted.is_some() { &memory.accepted } else { &all };
        rules.push(RuleLine {
            rule: rule.clone(),
            state: rule.state(ageing),
            confidence: rule.confidence(ageing),
            accepted: accepted.is_some(),
            conflicts_with: known.rivals(rule).map(|rival| rival.id.clone()).collect(),
            support: support.remove(&rule.id).unwrap_or_default(),
        });
    }
    rules.sort_by_key(|line| Reverse(line.rule.stated_at));
    Ok(RuleList { rules, waiting: memory.waiting.len(), unreadable: memory.unreadable })
}

impl Pitfalls {
    pub fn only_open(mut self) -> Self {
        self.pitfalls.retain(|line| line.pitfall.is_open());
        self
    }

    /// Returns the one pitfall whose id starts with `id`.
    pub fn named(self, id: &str) -> Result<PitfallLine> {
        let ids: Vec<LessonId> = self.pitfalls.iter().map(|line| line.pitfall.id.clone()).collect();
        ids::find(ids.iter().map(|id| &**id).zip(self.pitfalls), id, "pitfall")
    }
}

impl RuleList {
    /// Returns the one rule whose id starts with `id`.
    pub fn named(self, id: &str) -> Result<RuleLine> {
        let ids: Vec<LessonId> = self.rules.iter().map(|line| line.rule.id.clone()).collect();
        ids::find(ids.iter().map(|id| &**id).zip(self.rules), id, "rule")
    }
}
