//! Finds the questions that a person means, and carries out their answers.

use super::requests;
use crate::{
    error::{Error, Result},
    model::{
        base::text::some_of,
        campaign::{
            questions::{Question, Topic, YesOrNo},
            state::Campaign,
        },
    },
    runner::Observer,
    sys::git::Repo,
};

/// The start of a question's id must be this long to name it, its `q-` included.
const MIN_ID_PREFIX: usize = 5;

/// Returns the questions and stops that these names stand for or, with no names, all of them.
/// A name is the id of a question, of a task, or of a finding that a question is about.
pub fn named(campaign: &Campaign, names: &[String]) -> Result<Vec<Question>> {
    let mut questions = campaign.stops_and_questions();
    for name in names {
        let mut ids: Vec<&str> = Vec::new();
        for question in questions.iter().filter(|question| is_named(question, name)) {
            ids.push(&question.id);
        }
        if ids.is_empty() {
            return Err(Error::usage(format!(
                "no open question goes by {name:?}; it may have been answered, or have changed"
            ))
            .hint("run `git autopilot decide` to see what is open"));
        }
        let is_a_task = campaign.tasks.iter().any(|task| *task.spec.id == **name);
        if ids.len() > 1 && name.starts_with("q-") && !is_a_task {
            return Err(
                Error::usage(format!("{name:?} could be any of: {}", some_of(&ids, 10))).hint("give more of the id")
            );
        }
    }
    if !names.is_empty() {
        questions.retain(|question| names.iter().any(|name| is_named(question, name)));
    }
    Ok(questions)
}

fn is_named(question: &Question, name: &str) -> bool {
    if question.task.as_deref() == Some(name) || (name.len() >= MIN_ID_PREFIX && question.id.starts_with(name)) {
        return true;
    }
    let Topic::Deviation(change) = &question.topic else { return false };
    change.deviation.findings().iter().any(|finding| **finding == *name)
}

/// A person's answer to one question.
pub struct Answer {
    pub question: Question,
    pub decision: YesOrNo,
    pub note: Option<String>,
}

/// Records the answers, and returns the campaign as it then stands. There is none if no answer changes anything.
/// `campaign` must be the one that the questions were taken from, so that an answer covers just what was shown.
pub fn record(
    repo: &Repo,
    campaign: &Campaign,
    answers: &[Answer],
    observer: &dyn Observer,
) -> Result<Option<Campaign>> {
    let mut asks = Vec::new();
    for Answer { question, decision, note } in answers {
        for ask in campaign.requests_for(question, *decision, note.as_deref()) {
            if !asks.contains(&ask) {
                asks.push(ask);
            }
        }
    }
    requests::answer(repo, campaign.id(), asks, observer)
}
