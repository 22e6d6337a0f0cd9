//! Turns a person's answer into requests.

use super::{Question, Topic};
use crate::model::{campaign::state::Campaign, evidence::approval::Ask};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Yes,
    No,
}

impl Campaign {
    /// Returns the requests that carry out an answer.
    pub fn requests_for(&self, question: &Question, decision: Decision, note: Option<&str>) -> Vec<Ask> {
        match (&question.topic, decision) {
            (Topic::RedGate { gate }, _) => vec![self.answer_on_red_gate(gate, decision, note)],
        }
    }
}
