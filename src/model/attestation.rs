//! Attestations: in-toto statements about trees and landed commits, one a line in `refs/notes/va-autopilot`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    gate::GateResult,
    ids::{CommitId, DiffHash, RecordId, TreeId},
    review::CampaignLink,
};

/// Why a commit was allowed to land.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Landing {
    pub campaign: CampaignLink,
    pub commit: CommitId,
    pub parent: CommitId,
    pub tree: TreeId,
    pub diff_hash: DiffHash,
    pub review: RecordId,
    /// The diff that was reviewed. It differs from `diff_hash` after a clean replay over the same files.
    pub reviewed_diff_hash: DiffHash,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "predicateType", content = "predicate")]
pub enum Claim {
    #[serde(rename = "urn:git-autopilot:gate:1")]
    Gate(GateResult),
    #[serde(rename = "urn:git-autopilot:landing:1")]
    Landing(Landing),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Subject {
    pub digest: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Statement {
    #[serde(rename = "_type")]
    pub kind: String,
    pub subject: Vec<Subject>,
    #[serde(flatten)]
    pub claim: Claim,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attestation {
    pub statement: Statement,
    pub signatures: Vec<serde_json::Value>,
}

impl Claim {
    /// The in-toto name of the object's kind, and the object that the note hangs on.
    pub fn subject(&self) -> (&'static str, &str) {
        match self {
            Self::Gate(result) => ("gitTree", &result.tree),
            Self::Landing(landing) => ("gitCommit", &landing.commit),
        }
    }
}

impl From<Claim> for Attestation {
    fn from(claim: Claim) -> Self {
        let (kind, object) = claim.subject();
        let subject = vec![Subject { digest: BTreeMap::from([(kind.to_owned(), object.to_owned())]) }];
        let statement = Statement { kind: "https://in-toto.io/Statement/v1".into(), subject, claim };
        Self { statement, signatures: Vec::new() }
    }
}
