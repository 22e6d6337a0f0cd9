//! Steering: the words that a person adds to a campaign while it is under way.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{extension::Item, state::Campaign};
use crate::model::{
    base::ids::{RecordId, TaskId},
    evidence::approval::{IntentKind, Person},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Intent {
    pub id: RecordId,
    pub kind: IntentKind,
    pub text: String,
    pub by: Person,
    /// The planner's. Until there is one, nothing new starts.
    pub answer: Option<String>,
    pub task: Option<TaskId>,
}

impl Campaign {
    /// Gives the text of all steering of one kind.
    pub fn steered(&self, kind: IntentKind) -> impl Iterator<Item = &String> {
        self.intents.iter().filter(move |intent| intent.kind == kind).map(|intent| &intent.text)
    }

    /// Returns the steering that the planner has yet to answer.
    pub fn unanswered_steering(&self) -> Vec<Item> {
        let mut items = Vec::new();
        for intent in &self.intents {
            if intent.answer.is_none() {
                items.push(Item { id: intent.id.clone(), text: format!("{}: {}", intent.kind, intent.text) });
            }
        }
        items
    }
}
