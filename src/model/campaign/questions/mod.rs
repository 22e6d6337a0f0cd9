//! What a campaign asks of a person. A question waits while the rest of the work goes on.

mod answers;
mod restated;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::answers::Decision;
use super::state::Campaign;
use crate::model::base::{
    ids::{Digest, QuestionId, TaskId},
    text::display_as_json,
};

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Question {
    /// It follows from the content that is asked about, so it changes when that does.
    pub id: QuestionId,
    pub kind: QuestionKind,
    /// Null when it is about the whole campaign.
    pub task: Option<TaskId>,
    pub text: String,
    #[serde(skip)]
    pub topic: Topic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum QuestionKind {
    /// The planner restated a task without some of its criteria.
    Restated,
}
display_as_json!(QuestionKind);

/// What a question is about, with all that an answer needs.
#[derive(Clone, Debug, PartialEq)]
pub enum Topic {
    Restated { task: TaskId },
}

impl Question {
    /// `content` is what an answer is bound to.
    pub fn new(kind: QuestionKind, task: Option<&TaskId>, content: &str, text: String, topic: Topic) -> Self {
        let task_name = task.map(TaskId::to_string).unwrap_or_default();
        let id = QuestionId::from_digest(&Digest::of_fields([&kind.to_string(), &task_name, content]));
        Self { id, kind, task: task.cloned(), text, topic }
    }
}

impl Campaign {
    /// Returns the questions that must be answered before the campaign is ready.
    pub fn questions(&self) -> Vec<Question> {
        let mut questions = Vec::new();
        questions.extend(restated::questions(self));
        questions
    }
}
