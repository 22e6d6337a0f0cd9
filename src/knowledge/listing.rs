//! Pitfalls and rules as people are shown them.

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroU32,
};

use schemars::JsonSchema;
use serde::Serialize;

use super::{matcher::Topic, store::Memory};
use crate::{
    error::Result,
    model::{
        base::ids::{self, Digest, LessonId},
        campaign::event::Event,
        evidence::knowledge::{
            Knowledge,
            pitfall::Pitfall,
            rule::{Ageing, Rule, RuleState},
        },
    },
    store::campaigns,
    sys::{clock, git::Repo},
};

const MAX_SUPPORT: usize = 5;

#[derive(Serialize, JsonSchema)]
pub struct Pitfalls {
    /// The latest first.
    pub pitfalls: Vec<PitfallLine>,
    /// Fetched operations, on pitfalls and rules alike, that wait to be accepted.
    pub waiting: usize,
    /// Records that are damaged or in a newer format.
    pub unreadable: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct PitfallLine {
    #[serde(flatten)]
    pub pitfall: Pitfall,
    /// False when all of it was fetched and nobody has vouched for it. It then reaches no prompt.
    pub accepted: bool,
    /// The rules that were learned from it.
    pub rules: Vec<LessonId>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Rules")]
pub struct RuleList {
    /// The latest first.
    pub rules: Vec<RuleLine>,
    pub waiting: usize,
    pub unreadable: usize,
}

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

/// Every pitfall, open or not.
pub fn pitfalls(repo: &Repo) -> Result<Pitfalls> {
    let memory = super::read(repo)?;
    let all = memory.with_waiting();
    let mut learned: BTreeMap<&Digest, Vec<LessonId>> = BTreeMap::new();
    for rule in all.rules.values() {
        rule.wording.pitfall().into_iter().for_each(|from| learned.entry(from).or_default().push(rule.id.clone()));
    }
    let line = |pitfall: &Pitfall| {
        let accepted = memory.accepted.pitfalls.get(&pitfall.fingerprint);
        let rules = learned.remove(&pitfall.fingerprint).unwrap_or_default();
        PitfallLine { pitfall: accepted.unwrap_or(pitfall).clone(), accepted: accepted.is_some(), rules }
    };
    let mut pitfalls: Vec<PitfallLine> = all.pitfalls.values().map(line).collect();
    pitfalls.sort_by_key(|line| std::cmp::Reverse(line.pitfall.last_seen));
    Ok(Pitfalls { pitfalls, waiting: memory.waiting.len(), unreadable: memory.unreadable })
}

/// Every rule, in any state.
pub fn rules(repo: &Repo, half_life_days: Option<NonZeroU32>) -> Result<RuleList> {
    let (memory, ageing) = (super::read(repo)?, Ageing { now: clock::now(), half_life_days });
    let (all, mut support) = (memory.with_waiting(), support(repo, &memory, ageing)?);
    let line = |rule: &Rule| {
        let accepted = memory.accepted.rules.get(&rule.fingerprint);
        let (known, rule) = accepted.map_or((&all, rule), |rule| (&memory.accepted, rule));
        RuleLine {
            state: rule.state(ageing),
            confidence: rule.confidence(ageing),
            accepted: accepted.is_some(),
            conflicts_with: known.rivals(rule).map(|rival| rival.id.clone()).collect(),
            support: support.remove(&rule.id).unwrap_or_default(),
            rule: rule.clone(),
        }
    };
    let mut rules: Vec<RuleLine> = all.rules.values().map(line).collect();
    rules.sort_by_key(|line| std::cmp::Reverse(line.rule.stated_at));
    Ok(RuleList { rules, waiting: memory.waiting.len(), unreadable: memory.unreadable })
}

impl Pitfalls {
    pub fn only_open(mut self) -> Self {
        self.pitfalls.retain(|line| line.pitfall.is_open());
        self
    }

    pub fn named(self, id: &str) -> Result<PitfallLine> {
        let ids: Vec<LessonId> = self.pitfalls.iter().map(|line| line.pitfall.id.clone()).collect();
        ids::find(ids.iter().map(|id| &**id).zip(self.pitfalls), id, "pitfall")
    }
}

impl RuleList {
    pub fn named(self, id: &str) -> Result<RuleLine> {
        let ids: Vec<LessonId> = self.rules.iter().map(|line| line.rule.id.clone()).collect();
        ids::find(ids.iter().map(|id| &**id).zip(self.rules), id, "rule")
    }
}

/// A rule has support while its pitfall stays resolved, from each task that landed clear of that pitfall:
/// either after being warned of it, or after the rule was learned and on work that the rule bears on.
fn support(repo: &Repo, memory: &Memory, ageing: Ageing) -> Result<BTreeMap<LessonId, Vec<String>>> {
    let known: &Knowledge = &memory.accepted;
    let on_probation = known.rules.values().filter(|rule| rule.state(ageing) == RuleState::Probation);
    let with_pitfall = on_probation.filter_map(|rule| Some((rule, known.pitfalls.get(rule.wording.pitfall()?)?)));
    let candidates: Vec<(&Rule, &Pitfall)> = with_pitfall.filter(|(_, pitfall)| !pitfall.is_open()).collect();
    let mut support: BTreeMap<LessonId, Vec<String>> = BTreeMap::new();
    let Some(since) = candidates.iter().map(|(_, pitfall)| pitfall.first_seen).min() else { return Ok(support) };
    let only_candidates = known.only(candidates.iter().flat_map(|(rule, p)| [&rule.fingerprint, &p.fingerprint]));
    for recent in campaigns::all(repo)?.0.iter().filter(|campaign| campaign.updated_at >= since) {
        let (id, mut warned) = (recent.id(), BTreeSet::new());
        for step in campaigns::history(repo, id).map(|history| history.steps).unwrap_or_default() {
            for event in step.events {
                let task = match event {
                    Event::Reminded { job, lessons } => {
                        warned.extend(lessons.into_iter().map(|lesson| (job.task().cloned(), lesson)));
                        continue;
                    }
                    Event::Landed { task, .. } => task,
                    _ => continue,
                };
                let Some(landed) = recent.tasks.get(&task) else { continue };
                let relevant = only_candidates.choose(&Topic::task(id, &landed.spec), ageing);
                for (rule, pitfall) in candidates.iter().filter(|(_, pitfall)| !pitfall.befell(id, &task)) {
                    let why = if warned.contains(&(Some(task.clone()), pitfall.id.clone())) {
                        "was warned of the pitfall"
                    } else if step.at > rule.stated_at && relevant.iter().any(|found| found.id == rule.id) {
                        "came after the rule"
                    } else {
                        continue;
                    };
                    let lines = support.entry(rule.id.clone()).or_default();
                    lines.push(format!("task {task} of {id} {why}, and landed clear of it"));
                    lines.truncate(MAX_SUPPORT);
                }
            }
        }
    }
    Ok(support)
}
