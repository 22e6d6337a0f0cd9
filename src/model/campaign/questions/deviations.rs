//! Words a deviation as a question.

use super::{Question, QuestionKind, Topic};
use crate::model::{
    base::{
        ids::{CommitId, DiffHash, TaskId},
        text::{join, some_of},
    },
    campaign::state::Campaign,
    evidence::deviation::{Deviation, DeviationKind},
};

const MAX_NAMED_TESTS: usize = 3;

/// A deviation, and the change that holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct DeviatingChange {
    pub task: TaskId,
    pub deviation: Deviation,
    pub base: CommitId,
    pub commit: CommitId,
    pub diff_hash: DiffHash,
}

impl DeviatingChange {
    pub(super) fn into_question(self) -> Question {
        let Self { task, deviation, .. } = &self;
        let kind = match deviation.kind {
            DeviationKind::Scope => QuestionKind::Scope,
            DeviationKind::Test => QuestionKind::Test,
            DeviationKind::Definition => QuestionKind::Definition,
        };
        let mut tests: Vec<&String> = deviation.flags.iter().filter_map(|flag| flag.test.as_ref()).collect();
        tests.sort();
        tests.dedup();

        let mut text = format!("May task {task} change {}", deviation.describe());
        if !tests.is_empty() {
            text += &format!(" ({})", some_of(&tests, MAX_NAMED_TESTS));
        }
        text.push('?');
        let task = task.clone();
        let content = join(deviation.findings());
        Question::new(kind, Some(&task), &content, text, Topic::Deviation(Box::new(self)))
    }
}

impl Campaign {
    pub(super) fn questions_on_landed_deviations(&self) -> Vec<Question> {
        let mut questions = Vec::new();
        for (task, deviation) in self.landed_deviations() {
            let Some(landing) = &task.landing else { continue };
            let is_refused = self.is_being_taken_back(&task.spec.id)
                && deviation.flags.iter().any(|flag| self.is_refused(&flag.finding));
            if is_refused || !self.is_in_question(deviation) {
                continue;
            }
            let change = DeviatingChange {
                task: task.spec.id.clone(),
                deviation: deviation.clone(),
                base: landing.parent.clone(),
                commit: landing.commit.clone(),
                diff_hash: landing.diff_hash.clone(),
            };
            questions.push(change.into_question());
        }
        questions
    }
}
