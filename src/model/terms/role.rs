//! The parts that agents play.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::base::text::display_as_json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Planner,
    Critic,
    Implementer,
    Reviewer,
    Auditor,
    /// Writes examples of a task's criteria, and never sees the change.
    Examiner,
    /// Derives a panel's perspectives from the change.
    Framer,
    Perspective,
    Investigator,
    Dependency,
    Adversarial,
    Consensus,
    ConsensusFallback,
    /// Implements a task on which two attempts have failed in the same way.
    Escalation,
}
display_as_json!(Role);

impl Role {
    /// The roles that every campaign has.
    pub const CAMPAIGN: [Self; 5] = [Self::Planner, Self::Critic, Self::Implementer, Self::Reviewer, Self::Auditor];

    /// The roles that every panel has.
    pub const PANEL: [Self; 6] =
        [Self::Framer, Self::Perspective, Self::Investigator, Self::Dependency, Self::Adversarial, Self::Consensus];

    /// Reports whether the role weighs another agent's work.
    pub fn judges(self) -> bool {
        !matches!(self, Self::Planner | Self::Implementer | Self::Escalation)
    }

    pub fn sits_on_a_panel(self) -> bool {
        Self::PANEL.contains(&self) || self == Self::ConsensusFallback
    }

    /// Returns the file name of the role's prompt.
    pub fn template(self) -> String {
        match self {
            Self::Perspective | Self::Investigator | Self::Dependency | Self::Adversarial => "panelist.md".into(),
            Self::ConsensusFallback => "consensus.md".into(),
            role => format!("{role}.md"),
        }
    }
}
