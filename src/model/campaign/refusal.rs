//! A person's no to a deviation. It holds for the whole campaign, until they say yes to the same change.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::state::Campaign;
use crate::model::base::ids::{FindingId, TaskId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RefusedDeviation {
    pub task: TaskId,
    pub findings: Vec<FindingId>,
    /// What was refused, in words that follow "it changes".
    pub what: String,
    pub note: Option<String>,
}

impl RefusedDeviation {
    pub fn text(&self) -> String {
        let Self { task, what, .. } = self;
        match &self.note {
            Some(note) => format!("No to the way in which task {task} changed {what}. {note}"),
            None => format!("No to task {task} changing {what}."),
        }
    }
}

impl Campaign {
    pub fn standing_refusals(&self) -> impl Iterator<Item = &RefusedDeviation> {
        let is_waived = |finding: &FindingId| self.waivers.iter().any(|waiver| waiver.lifts_finding(finding));
        self.refusals.iter().filter(move |refusal| !refusal.findings.iter().all(is_waived))
    }

    /// Reports whether a person has said no to the change that a finding is bound to.
    pub fn is_refused(&self, finding: &FindingId) -> bool {
        self.refusals.iter().any(|refusal| refusal.findings.contains(finding))
    }

    /// Returns what the owner has said about one task's work.
    pub fn notes_on(&self, id: &TaskId) -> Vec<String> {
        let refusals = self.standing_refusals().filter(|refusal| refusal.task == *id);
        let mut notes: Vec<String> = refusals.map(RefusedDeviation::text).collect();
        notes.extend(self.tasks.get(id).into_iter().flat_map(|task| task.notes.clone()));
        notes
    }
}
