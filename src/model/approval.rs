//! A person's approval, and the other things that people ask of a driver.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ids::{CampaignId, CommitId, Digest, RecordId},
    time::Time,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Person {
    pub name: String,
    pub email: String,
}

impl fmt::Display for Person {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} <{}>", self.name, self.email)
    }
}

/// What an approval covers. The budget, gates, agents and prompts are in the policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Terms {
    pub campaign: CampaignId,
    pub base: CommitId,
    /// The SHA-256 of `plan.json`.
    pub plan: Digest,
    /// The SHA-256 of `policy.json`.
    pub policy: Digest,
}

impl Terms {
    pub fn digest(&self) -> Digest {
        let Self { campaign, base, plan, policy } = self;
        Digest::of(format!("campaign {campaign}\nbase {base}\nplan {plan}\npolicy {policy}\n"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalMethod {
    /// Answered at a terminal that showed the plan.
    Terminal,
    /// `approve --yes`, given once the plan existed.
    ApproveYes,
    /// `do --yes`, given in advance.
    DoYes,
}

impl fmt::Display for ApprovalMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Terminal => "at a terminal",
            Self::ApproveYes => "with `approve --yes`",
            Self::DoYes => "in advance, with `do --yes`",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub id: RecordId,
    pub digest: Digest,
    pub covers: Terms,
    pub by: Person,
    pub method: ApprovalMethod,
    pub at: Time,
}

/// Something that a person asks of whichever process drives the campaign.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    pub id: RecordId,
    pub by: Person,
    pub at: Time,
    #[serde(flatten)]
    pub ask: Ask,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Ask {
    Approve { covers: Terms, method: ApprovalMethod },
    Stop,
    Abandon { reason: Option<String> },
}
