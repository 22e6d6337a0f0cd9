//! The record of a review by a panel.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::answer::Verdict;
use crate::model::{
    base::ids::{Digest, ProfileName},
    terms::role::Role,
};

/// One way in which this particular change could be wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Perspective {
    pub name: String,
    /// The constraint or invariant that it was derived from.
    pub invariant: String,
    pub question: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Seat")]
pub struct PanelMember {
    pub role: Role,
    pub perspective: Option<Perspective>,
    pub profile: ProfileName,
    pub profile_digest: Digest,
    pub verdict: Verdict,
    pub confidence: Option<f64>,
    pub summary: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Panel {
    pub seats: Vec<PanelMember>,
    /// Members' findings that the consensus set aside, each with its reason.
    pub dismissed: Vec<String>,
    /// What the panel had to do without. Empty when its environment was full.
    pub degraded: Vec<String>,
}

impl Panel {
    /// Adds another panel's record to this one.
    pub fn absorb(&mut self, other: Self) {
        self.seats.extend(other.seats);
        self.dismissed.extend(other.dismissed);
        self.degraded.extend(other.degraded);
    }
}
