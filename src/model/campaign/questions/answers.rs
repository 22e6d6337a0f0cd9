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
            (Topic::Restated { task }, Decision::Yes) => vec![Ask::AcceptRestatement { task: task.clone() }],
            (Topic::Restated { task }, Decision::No) => {
                vec![Ask::RefuseRestatement { task: task.clone(), note: note.map(str::to_owned) }]
            }
        }
    }
}
