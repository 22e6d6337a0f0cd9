//! The commit that a refresh moves a campaign onto.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::base::ids::{CampaignId, CommitId, TreeId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NewBase {
    pub commit: CommitId,
    pub tree: TreeId,
    /// Present if the commit is the work of another campaign, which the target does not have yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stacked_on: Option<LowerCampaign>,
}

/// The campaign that another one is stacked on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LowerCampaign {
    pub id: CampaignId,
    /// The commit under the whole stack.
    pub trusted_base: CommitId,
}

impl NewBase {
    /// Returns the nearest commit that holds no work which a person has yet to accept.
    pub fn trusted(&self) -> &CommitId {
        match &self.stacked_on {
            Some(lower) => &lower.trusted_base,
            None => &self.commit,
        }
    }
}
