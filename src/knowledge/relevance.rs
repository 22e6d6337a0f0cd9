//! Scores how much a pitfall or a rule has to do with a piece of work, by the paths and the words that they share.

use std::collections::HashMap;

use super::{
    matcher::Topic,
    words::{self, Words},
};
use crate::model::{
    base::{
        files,
        scope::{self, Scope},
    },
    evidence::knowledge::{
        pitfall::Pitfall,
        rule::{Origin, Rule},
    },
};

/// An entry is relevant if its score reaches this.
const THRESHOLD: f64 = 1.0;

// The worth of the entry's path that is nearest to the work.
const SAME_FILE: f64 = 0.8;
const IN_ITS_DIRECTORY: f64 = 0.5;
const NEIGHBOUR: f64 = 0.25;

// The worth of each shared word. A key word is one that two or more of the entry's parts have.
const KEY_WORD: f64 = 0.6;
const WORD: f64 = 0.35;

/// Two texts of this many words each give a shared word its full worth. Longer ones share more by chance.
const USUAL_WORDS: f64 = 14.0;

/// A word is common if more entries than this have it, and over a fifth of them all.
const FEW_ENTRIES: usize = 5;

/// A common word says less about each entry, so it keeps only this part of its worth.
const COMMON_WORD_FACTOR: f64 = 0.75;

/// The words and the paths that say what a pitfall or a rule is about.
pub struct Entry<'a> {
    words: Words,
    paths: &'a [String],
}

impl<'a> Entry<'a> {
    pub fn of_pitfall(pitfall: &'a Pitfall) -> Self {
        let paths = &pitfall.account.paths;
        Self { words: words_of(&texts_of(pitfall), paths), paths }
    }

    /// A learned rule is also about whatever its pitfall was about.
    pub fn of_rule(rule: &Rule, learned_from: Option<&'a Pitfall>) -> Self {
        let mut texts = vec![rule.wording.statement.as_str()];
        let mut paths: &[String] = &[];
        if let Some(pitfall) = learned_from {
            texts.extend(texts_of(pitfall));
            paths = &pitfall.account.paths;
        }
        Self { words: words_of(&texts, paths), paths }
    }
}

fn texts_of(pitfall: &Pitfall) -> [&str; 3] {
    let account = &pitfall.account;
    [&account.attempted, &account.hypothesis, &account.missing_context]
}

/// Returns the words of the texts, and those of the paths' names. Directories count as nearness instead.
fn words_of(texts: &[&str], paths: &[String]) -> Words {
    let mut names = Vec::new();
    for path in paths {
        if !is_touched_by_all_work(path) {
            names.push(bare_name(scope::fixed_part(path)));
        }
    }
    let names = names.join(" ");
    words::of(texts.iter().copied().chain([names.as_str()]))
}

/// An entry's score, with the reasons for it.
pub struct Relevance {
    pub score: f64,
    /// The entry's paths that the work comes near.
    pub paths: Vec<String>,
    /// The stems, or the topics, that the entry shares with the work.
    pub words: Vec<String>,
}

impl Relevance {
    pub fn is_enough(&self) -> bool {
        self.score >= THRESHOLD
    }
}

/// Scores entries against one piece of work.
pub struct Scorer<'a> {
    topic: &'a Topic<'a>,
    topic_words: Words,
    topic_length: f64,
    topic_scope: Scope,
    /// The number of entries that have each of the topic's words.
    entries_with_word: HashMap<String, usize>,
    entry_count: usize,
}

impl<'a> Scorer<'a> {
    /// `entries` are all that will be scored, since they decide which words are common.
    pub fn new<'e>(topic: &'a Topic<'a>, entries: impl Iterator<Item = &'e Entry<'e>>) -> Self {
        let topic_words = words_of(&[&topic.text], topic.paths);
        let mut entries_with_word = HashMap::new();
        let mut entry_count = 0;
        for entry in entries {
            entry_count += 1;
            for word in entry.words.keys().filter(|word| topic_words.contains_key(*word)) {
                *entries_with_word.entry(word.clone()).or_default() += 1;
            }
        }
        Self {
            topic,
            topic_length: words::length(&topic_words),
            topic_words,
            topic_scope: Scope::new(topic.paths),
            entries_with_word,
            entry_count,
        }
    }

    pub fn score(&self, entry: &Entry) -> Relevance {
        let mut nearest: f64 = 0.0;
        let mut near_paths = Vec::new();
        for path in entry.paths {
            let nearness = self.nearness(path);
            if nearness > 0.0 {
                nearest = nearest.max(nearness);
                near_paths.push(path.clone());
            }
        }

        let shared: Vec<String> =
            entry.words.keys().filter(|word| self.topic_words.contains_key(*word)).cloned().collect();
        let worth_of_words: f64 = shared.iter().map(|word| self.worth(word, entry)).sum();
        let mean_length = (words::length(&entry.words) * self.topic_length).sqrt().max(1.0);
        let brevity = (USUAL_WORDS / mean_length).clamp(0.4, 1.5);

        Relevance { score: nearest + worth_of_words * brevity.sqrt(), paths: near_paths, words: shared }
    }

    /// Scores a rule. Paths and topics that a person chose are meant as they stand, so any one of them is enough.
    pub fn score_rule(&self, rule: &Rule, entry: &Entry) -> Relevance {
        let wording = &rule.wording;
        let relevance = self.score(entry);

        let mut reached_paths = wording.paths.clone();
        reached_paths.retain(|path| self.reaches(path));
        let mut mentioned_topics = wording.topics.clone();
        mentioned_topics.retain(|topic| words::mentions(&self.topic.text, &self.topic_words, topic));
        let binds_all_work = wording.origin == Origin::Curated && wording.paths.is_empty() && wording.topics.is_empty();

        if !binds_all_work && reached_paths.is_empty() && mentioned_topics.is_empty() {
            return relevance;
        }
        Relevance { score: relevance.score + THRESHOLD, paths: reached_paths, words: mentioned_topics }
    }

    fn worth(&self, shared_word: &str, entry: &Entry) -> f64 {
        let worth = if entry.words[shared_word] > 1 { KEY_WORD } else { WORD };
        let is_common = self.entries_with_word[shared_word] > FEW_ENTRIES.max(self.entry_count / 5);
        if is_common { worth * COMMON_WORD_FACTOR } else { worth }
    }

    /// Returns the worth of one of an entry's paths.
    fn nearness(&self, path: &str) -> f64 {
        if is_touched_by_all_work(path) {
            return 0.0;
        }
        if path.contains('/') && self.topic.text.contains(path) {
            return SAME_FILE;
        }
        self.topic_scope.named().map(|pattern| nearness_between(pattern, path)).fold(0.0, f64::max)
    }

    /// Reports whether the work may change, or mentions, what a rule's pattern covers.
    fn reaches(&self, pattern: &str) -> bool {
        let start = scope::fixed_part(pattern);
        let is_mentioned = start.contains('/') && self.topic.text.contains(start);
        is_mentioned || self.topic.paths.iter().any(|path| may_overlap(path, pattern))
    }
}

fn nearness_between(ours: &str, theirs: &str) -> f64 {
    if ours == theirs && !has_wildcard(theirs) {
        SAME_FILE
    } else if narrowly_contains(ours, theirs) || narrowly_contains(theirs, ours) {
        IN_ITS_DIRECTORY
    } else if is_narrow(directory_of(theirs)) && directory_of(theirs) == directory_of(ours) {
        NEIGHBOUR
    } else {
        0.0
    }
}

fn narrowly_contains(outer: &str, inner: &str) -> bool {
    let outer = scope::fixed_part(outer);
    is_narrow(outer) && scope::is_within(scope::fixed_part(inner), outer)
}

/// A directory at the top, such as `src`, is too wide to say what a task is about.
fn is_narrow(directory: &str) -> bool {
    directory.contains('/')
}

/// A plain file is in a pattern or it is not. Two patterns that start alike are taken to overlap.
fn may_overlap(ours: &str, theirs: &str) -> bool {
    if !scope::overlap(&[ours.into()], &[theirs.into()]) {
        return false;
    }
    !is_a_file_outside(ours, theirs) && !is_a_file_outside(theirs, ours)
}

fn is_a_file_outside(path: &str, pattern: &str) -> bool {
    let is_file = !has_wildcard(path) && name_of(path).contains('.');
    is_file && !Scope::new([pattern]).contains(path)
}

/// Reports whether work of every kind touches a file, so that sharing it says nothing.
fn is_touched_by_all_work(path: &str) -> bool {
    let name = bare_name(path).to_lowercase();
    files::is_setup_input(path)
        || matches!(name.as_str(), "readme" | "changelog" | "mod" | "lib" | "main" | "index" | "__init__")
}

fn has_wildcard(pattern: &str) -> bool {
    scope::fixed_part(pattern) != pattern
}

fn directory_of(path: &str) -> &str {
    let (directory, _) = path.rsplit_once('/').unwrap_or_default();
    directory
}

fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// Returns a path's last name, without any extensions.
fn bare_name(path: &str) -> &str {
    name_of(path).split('.').next().unwrap_or_default()
}
