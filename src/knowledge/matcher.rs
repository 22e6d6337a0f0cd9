//! Chooses the pitfalls and rules for a prompt. It takes two passes over them, so it is linear in their number.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::relevance::{Entry, Relevance, Scorer};
use crate::model::{
    base::{
        ids::{CampaignId, LessonId, TaskId},
        text::{clip, display_as_json, one_line, some_of},
    },
    evidence::knowledge::{
        Knowledge,
        pitfall::Pitfall,
        rule::{Ageing, Rule, RuleState},
    },
    terms::plan::TaskSpec,
};

/// The most that pitfalls and rules add to one prompt.
pub const MAX_BYTES: usize = 6000;
const MAX_LESSON_CHARS: usize = 900;

/// The work that a prompt is about.
pub struct Topic<'a> {
    pub text: String,
    pub paths: &'a [String],
    /// The task that does the work. Its own pitfalls are left out, since it is told of its failures anyway.
    pub own: Option<(&'a CampaignId, &'a TaskId)>,
}

impl<'a> Topic<'a> {
    pub fn task(campaign: &'a CampaignId, spec: &'a TaskSpec) -> Self {
        let mut texts = Vec::from_iter(spec.title.clone());
        texts.push(spec.objective.clone());
        texts.extend_from_slice(&spec.acceptance);
        Self { text: texts.join("\n"), paths: &spec.scope, own: Some((campaign, &spec.id)) }
    }
}

// Says whether a relevant entry goes into the prompt, and if not, why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Included,
    /// Better matches have filled the prompt's share.
    OverTheCap,
    /// It is in conflict with another relevant rule.
    Quarantined,
    Probation,
    Faded,
    Retired,
    /// The task's own failure.
    Own,
}
display_as_json!(Decision);

/// A relevant entry, and what becomes of it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Match {
    pub id: LessonId,
    pub decision: Decision,
    pub score: f64,
    /// Its paths that the work comes near.
    pub paths: Vec<String>,
    /// The stems, or the topics, that it shares with the work.
    pub words: Vec<String>,
    // This is the entry, worded for a prompt.
    /// As a prompt has it.
    pub text: String,
}

impl Knowledge {
    /// Returns every entry that is relevant: rules first, then pitfalls, each with the best match first.
    pub fn choose(&self, topic: &Topic, ageing: Ageing) -> Vec<Match> {
        let mut pitfalls = Vec::new();
        for pitfall in self.pitfalls.values().filter(|pitfall| pitfall.is_open()) {
            pitfalls.push((pitfall, Entry::of_pitfall(pitfall)));
        }
        let mut rules = Vec::new();
        for rule in self.rules.values() {
            let learned_from = rule.wording.pitfall().and_then(|fingerprint| self.pitfalls.get(fingerprint));
            rules.push((rule, Entry::of_rule(rule, learned_from)));
        }
        let pitfall_entries = pitfalls.iter().map(|(_, entry)| entry);
        let rule_entries = rules.iter().map(|(_, entry)| entry);
        let scorer = Scorer::new(topic, pitfall_entries.chain(rule_entries));

        let mut matches = best_first(self.matching_rules(&scorer, &rules, ageing));
        matches.extend(best_first(matching_pitfalls(&scorer, &pitfalls, topic)));
        leave_out_what_does_not_fit(&mut matches);
        matches
    }

    fn matching_rules(&self, scorer: &Scorer, rules: &[(&Rule, Entry)], ageing: Ageing) -> Vec<Match> {
        let mut relevant = Vec::new();
        let mut relevant_and_active = BTreeSet::new();
        for (rule, entry) in rules {
            let relevance = scorer.score_rule(rule, entry);
            if !relevance.is_enough() {
                continue;
            }
            if rule.state(ageing) == RuleState::Active {
                relevant_and_active.insert(&rule.id);
            }
            relevant.push((rule, relevance));
        }

        let mut matches = Vec::new();
        for (rule, Relevance { score, paths, words }) in relevant {
            let has_a_rival_here = self.rivals(rule).any(|rival| relevant_and_active.contains(&rival.id));
            let decision = match rule.state(ageing) {
                RuleState::Active if has_a_rival_here => Decision::Quarantined,
                RuleState::Active => Decision::Included,
                RuleState::Probation => Decision::Probation,
                RuleState::Faded => Decision::Faded,
                RuleState::Retired => Decision::Retired,
            };
            let statement = format!("Rule: {}", one_line(&rule.wording.statement));
            let text = text_for_prompt(&rule.id, &statement, &rule.wording.paths);
            let score = score * rule.confidence(ageing);
            matches.push(Match { id: rule.id.clone(), decision, score, paths, words, text });
        }
        matches
    }
}

fn matching_pitfalls(scorer: &Scorer, pitfalls: &[(&Pitfall, Entry)], topic: &Topic) -> Vec<Match> {
    let mut matches = Vec::new();
    for (pitfall, entry) in pitfalls {
        let relevance = scorer.score(entry);
        if !relevance.is_enough() {
            continue;
        }
        let is_own = topic.own.is_some_and(|(campaign, task)| pitfall.befell(campaign, task));
        let bonus_for_repeats = (pitfall.sources.len() as f64).ln() / 10.0;
        matches.push(Match {
            id: pitfall.id.clone(),
            decision: if is_own { Decision::Own } else { Decision::Included },
            score: relevance.score + bonus_for_repeats,
            paths: relevance.paths,
            words: relevance.words,
            text: text_for_prompt(&pitfall.id, &pitfall.account.text(), &pitfall.account.paths),
        });
    }
    matches
}

fn text_for_prompt(id: &LessonId, text: &str, paths: &[String]) -> String {
    let place = if paths.is_empty() { String::new() } else { format!(" ({})", one_line(&some_of(paths, 3))) };
    clip(&format!("[{id}]{place} {text}"), MAX_LESSON_CHARS)
}

fn best_first(mut matches: Vec<Match>) -> Vec<Match> {
    matches.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| a.id.cmp(&b.id)));
    matches
}

fn leave_out_what_does_not_fit(matches: &mut [Match]) {
    let mut room = MAX_BYTES;
    for found in matches.iter_mut().filter(|found| found.decision == Decision::Included) {
        // Each lesson is followed by a blank line.
        let size = found.text.len() + "\n\n".len();
        if size <= room {
            room -= size;
        } else {
            found.decision = Decision::OverTheCap;
        }
    }
}
