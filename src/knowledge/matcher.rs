//! Choosing what a prompt is told. It takes two passes over the entries, so it is linear in their number.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::words::{self, Words};
use crate::model::{
    base::{
        files,
        ids::{CampaignId, LessonId, TaskId},
        scope::{self, Scope},
        text::{clip, display_as_json, one_line, some_of},
    },
    evidence::knowledge::{
        Knowledge,
        pitfall::Pitfall,
        rule::{Ageing, Origin, Rule, RuleState},
    },
    terms::plan::TaskSpec,
};

/// The most that pitfalls and rules add to one prompt.
pub const MAX_BYTES: usize = 6000;
const MAX_LESSON_CHARS: usize = 900;

/// What each sign of relevance is worth. An entry needs 1.
const SAME_FILE: f64 = 0.8;
const IN_ITS_DIRECTORY: f64 = 0.5;
const NEIGHBOUR: f64 = 0.25;
/// A word that is in two or more of an entry's parts is what the entry is about.
const KEY_WORD: f64 = 0.6;
const WORD: f64 = 0.35;

/// Two texts of this many words each give a shared word its full worth. Longer ones share more by chance.
const USUAL_WORDS: f64 = 14.0;

/// A word that more entries than this have, and over a fifth of them all, says less about each.
const FEW_ENTRIES: usize = 5;

/// The work that a prompt is about.
pub struct Topic<'a> {
    pub text: String,
    pub paths: &'a [String],
    /// A task hears of its own failures already.
    pub own: Option<(&'a CampaignId, &'a TaskId)>,
}

impl<'a> Topic<'a> {
    pub fn task(campaign: &'a CampaignId, spec: &'a TaskSpec) -> Self {
        let texts = spec.title.iter().chain([&spec.objective]).chain(&spec.acceptance);
        Self {
            text: texts.cloned().collect::<Vec<_>>().join("\n"),
            paths: &spec.scope,
            own: Some((campaign, &spec.id)),
        }
    }
}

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
    /// As a prompt has it.
    pub text: String,
}

struct Reader<'a> {
    subject: &'a Topic<'a>,
    words: Words,
    length: f64,
    scope: Scope,
    /// How many entries have each of the subject's words.
    spread: HashMap<String, usize>,
    entries: usize,
}

fn directory(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

/// Files that work of every kind touches.
fn is_hub(path: &str) -> bool {
    let stem = path.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or_default().to_lowercase();
    files::is_setup_input(path)
        || matches!(&*stem, "readme" | "changelog" | "mod" | "lib" | "main" | "index" | "__init__")
}

/// A path counts by its last plain name. Its directories count as nearness.
fn words_of<'t>(texts: impl IntoIterator<Item = &'t String>, paths: &[String]) -> Words {
    let name = |path: &String| scope::fixed_part(path).rsplit('/').next()?.split('.').next().map(str::to_owned);
    let names = paths.iter().filter(|path| !is_hub(path)).filter_map(name).collect::<Vec<_>>().join(" ");
    let mut texts: Vec<&str> = texts.into_iter().map(String::as_str).collect();
    texts.push(&names);
    words::of(texts)
}

impl Reader<'_> {
    /// A scope as wide as `src/**` says nothing of what a task is about.
    fn nearness(&self, path: &str) -> f64 {
        let is_narrow = |directory: &str| directory.contains('/');
        let holds = |outer: &str, inner: &str| {
            is_narrow(scope::fixed_part(outer)) && scope::is_within(scope::fixed_part(inner), scope::fixed_part(outer))
        };
        let to = |own: &String| match own {
            _ if own == path && scope::fixed_part(path) == path => SAME_FILE,
            _ if holds(own, path) || holds(path, own) => IN_ITS_DIRECTORY,
            _ if is_narrow(directory(path)) && directory(path) == directory(own) => NEIGHBOUR,
            _ => 0.0,
        };
        match path {
            _ if is_hub(path) => 0.0,
            _ if path.contains('/') && self.subject.text.contains(path) => SAME_FILE,
            _ => self.scope.named().map(to).fold(0.0, f64::max),
        }
    }

    fn weigh(&self, id: &LessonId, words: &Words, paths: &[String]) -> Match {
        let shared: Vec<String> = words.keys().filter(|word| self.words.contains_key(*word)).cloned().collect();
        let worth = |word: &String| {
            let is_common = self.spread[word] > FEW_ENTRIES.max(self.entries / 5);
            (if words[word] > 1 { KEY_WORD } else { WORD }) * if is_common { 0.75 } else { 1.0 }
        };
        let brevity = (USUAL_WORDS / (words::length(words) * self.length).sqrt().max(1.0)).clamp(0.4, 1.5);
        let nearest = paths.iter().map(|path| self.nearness(path)).fold(0.0, f64::max);
        let score = nearest + shared.iter().map(worth).sum::<f64>() * brevity.sqrt();
        let paths = paths.iter().filter(|path| self.nearness(path) > 0.0).cloned().collect();
        Match { id: id.clone(), decision: Decision::Included, score, paths, words: shared, text: String::new() }
    }

    /// Paths and topics that a person chose are meant as they stand. A curated rule with neither binds all work.
    fn weigh_rule(&self, rule: &Rule, words: &Words, paths: &[String]) -> Match {
        let (wording, mut found) = (&rule.wording, self.weigh(&rule.id, words, paths));
        let is_reached = |path: &&String| {
            let start = scope::fixed_part(path);
            self.subject.paths.iter().any(|own| may_meet(own, path))
                || start.contains('/') && self.subject.text.contains(start)
        };
        let reached: Vec<String> = wording.paths.iter().filter(is_reached).cloned().collect();
        let is_raised = |topic: &&String| words::mentions(&self.subject.text, &self.words, topic);
        let raised: Vec<String> = wording.topics.iter().filter(is_raised).cloned().collect();
        let is_general = wording.origin == Origin::Curated && wording.paths.is_empty() && wording.topics.is_empty();
        if is_general || !reached.is_empty() || !raised.is_empty() {
            (found.score, found.paths, found.words) = (found.score + 1.0, reached, raised);
        }
        found
    }
}

/// A plain file is in a pattern or it is not. Two patterns that start alike are taken to meet.
fn may_meet(ours: &str, theirs: &str) -> bool {
    let is_file =
        |path: &str| scope::fixed_part(path) == path && path.rsplit('/').next().is_some_and(|n| n.contains('.'));
    scope::overlap(&[ours.into()], &[theirs.into()])
        && (!is_file(ours) || Scope::new([theirs]).contains(ours))
        && (!is_file(theirs) || Scope::new([ours]).contains(theirs))
}

fn lesson(id: &LessonId, text: &str, paths: &[String]) -> String {
    let place = if paths.is_empty() { String::new() } else { format!(" ({})", one_line(&some_of(paths, 3))) };
    clip(&format!("[{id}]{place} {text}"), MAX_LESSON_CHARS)
}

impl Knowledge {
    /// Every entry that is relevant: rules first, then pitfalls, each with the best match first.
    pub fn choose(&self, subject: &Topic, ageing: Ageing) -> Vec<Match> {
        let told = |pitfall: &'_ Pitfall| {
            let account = &pitfall.account;
            [account.attempted.clone(), account.hypothesis.clone(), account.missing_context.clone()]
        };
        let open = self.pitfalls.values().filter(|pitfall| pitfall.is_open());
        let pitfalls: Vec<_> =
            open.map(|pitfall| (pitfall, words_of(&told(pitfall), &pitfall.account.paths))).collect();
        // A learned rule is about whatever its pitfall was about.
        let about = |rule: &Rule| {
            let pitfall = rule.wording.pitfall().and_then(|fingerprint| self.pitfalls.get(fingerprint));
            let texts: Vec<String> =
                pitfall.into_iter().flat_map(told).chain([rule.wording.statement.clone()]).collect();
            let paths = pitfall.map(|pitfall| pitfall.account.paths.clone()).unwrap_or_default();
            (words_of(&texts, &paths), paths)
        };
        let rules: Vec<_> = self.rules.values().map(|rule| (rule, about(rule))).collect();

        let words = words_of([&subject.text], subject.paths);
        let mut spread = HashMap::new();
        let all_words = pitfalls.iter().map(|(_, words)| words).chain(rules.iter().map(|(_, (words, _))| words));
        for word in all_words.flat_map(Words::keys).filter(|word| words.contains_key(*word)) {
            *spread.entry(word.clone()).or_default() += 1;
        }
        let (scope, entries) = (Scope::new(subject.paths), pitfalls.len() + rules.len());
        let reader = Reader { subject, length: words::length(&words), words, scope, spread, entries };

        let weighed = rules.iter().map(|(rule, (words, paths))| (*rule, reader.weigh_rule(rule, words, paths)));
        let relevant: Vec<(&Rule, Match)> = weighed.filter(|(_, found)| found.score >= 1.0).collect();
        let binds = |rule: &Rule| {
            rule.state(ageing) == RuleState::Active && relevant.iter().any(|(other, _)| other.id == rule.id)
        };
        let decide = |(rule, found): &(&Rule, Match)| Match {
            decision: match rule.state(ageing) {
                RuleState::Active if self.rivals(rule).any(binds) => Decision::Quarantined,
                RuleState::Active => Decision::Included,
                RuleState::Probation => Decision::Probation,
                RuleState::Faded => Decision::Faded,
                RuleState::Retired => Decision::Retired,
            },
            score: found.score * rule.confidence(ageing),
            text: lesson(&rule.id, &format!("Rule: {}", one_line(&rule.wording.statement)), &rule.wording.paths),
            ..found.clone()
        };
        let mut chosen = best_first(relevant.iter().map(decide).collect());

        let consider = |(pitfall, words): &(&Pitfall, Words)| {
            let found = Some(reader.weigh(&pitfall.id, words, &pitfall.account.paths)).filter(|m| m.score >= 1.0)?;
            let is_own = subject.own.is_some_and(|(campaign, task)| pitfall.befell(campaign, task));
            Some(Match {
                decision: if is_own { Decision::Own } else { Decision::Included },
                score: found.score + (pitfall.sources.len() as f64).ln() / 10.0,
                text: lesson(&pitfall.id, &pitfall.account.text(), &pitfall.account.paths),
                ..found
            })
        };
        chosen.extend(best_first(pitfalls.iter().filter_map(consider).collect()));
        cap(&mut chosen);
        chosen
    }
}

fn best_first(mut matches: Vec<Match>) -> Vec<Match> {
    matches.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| a.id.cmp(&b.id)));
    matches
}

/// Each lesson is followed by a blank line.
fn cap(matches: &mut [Match]) {
    let mut room = MAX_BYTES;
    for found in matches.iter_mut().filter(|found| found.decision == Decision::Included) {
        match room.checked_sub(found.text.len() + 2) {
            Some(left) => room = left,
            None => found.decision = Decision::OverTheCap,
        }
    }
}
