//! What an agent's output has shown so far, kept in bounded memory.

use std::collections::VecDeque;

use serde_json::Value;

use super::reply;
use crate::model::{base::time::Time, evidence::fault::Fault, terms::spend::Usage};

/// More than can be under way at once, subagents included.
const REMEMBERED_ANSWERS: usize = 256;

#[derive(Default)]
pub struct Transcript {
    pub reply: String,
    /// Its latest action, until that has been shown.
    pub activity: Option<String>,
    pub usage: Usage,
    pub model: Option<String>,
    pub provider: Option<String>,
    pub fault: Option<Fault>,
    /// It has said that the run is over, well or badly.
    pub ended: bool,
    /// It has said that the model came to the end of its turn.
    pub completed: bool,
    /// For a program that does not announce its end: its last request had no answer.
    pub broke_off: bool,
    /// It stopped by itself at the cap on its cost.
    pub reached_cap: bool,
    /// The last line on standard error that looked like its reason for giving up.
    pub last_words: Option<String>,
    /// A usage limit that it has announced, and when that ends if it said so.
    pub limit: Option<Option<Time>>,
    /// The model has begun an answer, and has not yet been asked again.
    pub answering: bool,
    /// Answers in a row that broke off.
    pub broken_answers: u32,
    answer_ids: VecDeque<String>,
}

impl Transcript {
    /// Keeps only as much of the end of the text as a reply may fill.
    pub fn add_to_reply(&mut self, text: &str) {
        let kept = &mut self.reply;
        if kept.len() + text.len() > reply::MAX_BYTES + reply::MAX_BYTES / 4 {
            kept.drain(..kept.ceil_char_boundary((kept.len() + text.len()).saturating_sub(reply::MAX_BYTES + 1)));
        }
        kept.push_str(text);
    }

    /// Counts requests for a program that does not: the model's first act after a tool's result took one.
    pub fn model_acts(&mut self) {
        self.usage.requests += u64::from(!self.answering);
        self.answering = true;
    }

    /// True the first time that an answer's id is seen.
    pub fn is_new_answer(&mut self, id: &str) -> bool {
        let is_new = !self.answer_ids.iter().any(|seen| seen == id);
        if is_new {
            self.answer_ids.truncate(REMEMBERED_ANSWERS);
            self.answer_ids.push_front(id.to_owned());
        }
        is_new
    }

    pub fn show_tool(&mut self, name: &Value, input: &Value) {
        let keys = ["command", "file_path", "filePath", "pattern", "path"];
        let target = keys.iter().find_map(|key| input[key].as_str()).unwrap_or_default();
        self.activity = name.as_str().map(|name| format!("{name} {target}").trim_end().to_owned());
    }

    /// Prose is worth showing. JSON, code and long lines are not.
    pub fn show_text(&mut self, text: &str) {
        let line = text.lines().next().filter(|line| line.len() < 1000 && line.starts_with(char::is_alphanumeric));
        self.activity = line.map(str::to_owned);
    }
}

pub fn event(line: &str) -> Option<Value> {
    line.starts_with('{').then(|| serde_json::from_str(line).ok()).flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn name(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// For programs that give a cost of zero when they do not know the model's price.
pub fn known_cost(value: &Value) -> Option<f64> {
    value.as_f64().filter(|cost| *cost > 0.0)
}
