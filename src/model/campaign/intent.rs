//! Steering: the words that a person adds to a campaign while it is under way.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    extension::{Item, ItemOutcome},
    state::Campaign,
};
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
    /// Absent unless the planner gave one with its answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<ItemOutcome>,
}

/// Steering that the planner answered, and that no task does in full.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct DeclinedSteering {
    pub id: RecordId,
    /// The person's words.
    pub text: String,
    /// The planner's words.
    pub answer: String,
    /// False when the planner named no task and did not say whether one was needed.
    pub is_refusal: bool,
}

impl DeclinedSteering {
    /// Returns the few words that introduce it on a screen.
    pub fn label(&self) -> &'static str {
        if self.is_refusal { "Declined" } else { "No task for" }
    }
}

impl Intent {
    /// Returns both sides' words if the planner has answered this without doing it.
    pub fn declined(&self) -> Option<DeclinedSteering> {
        let answer = self.answer.clone()?;
        let is_refusal = match self.outcome {
            Some(ItemOutcome::Declined) => true,
            Some(ItemOutcome::NeedsNoTask) => return None,
            // Only an objective asks for work. Without a task, nothing shows that it will be done.
            Some(ItemOutcome::Planned) | None if self.kind == IntentKind::Objective && self.task.is_none() => false,
            Some(ItemOutcome::Planned) | None => return None,
        };
        Some(DeclinedSteering { id: self.id.clone(), text: self.text.clone(), answer, is_refusal })
    }
}

impl Campaign {
    /// Gives the text of all steering of one kind that still holds.
    pub fn steered(&self, kind: IntentKind) -> impl Iterator<Item = &String> {
        let of_the_kind = self.intents.iter().filter(move |intent| intent.kind == kind);
        of_the_kind.filter(|intent| !self.is_given_up(intent)).map(|intent| &intent.text)
    }

    pub fn declined_steering(&self) -> Vec<DeclinedSteering> {
        self.intents.iter().filter_map(Intent::declined).collect()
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
