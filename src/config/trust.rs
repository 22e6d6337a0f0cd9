//! `[verify]`, and the policy files as they are in a commit.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    FILE,
    detect::Project,
    layers::Layer,
    prompts::{self, Templates},
};
use crate::{error::Result, model::base::ids::ProfileName};

pub const SIGNERS_FILE: &str = ".autopilot/allowed_signers";

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VerifySettings {
    /// What a change must have. The default is gates and review.
    pub require: Option<Vec<Demand>>,
    /// What the pre-push hook guards. The default is main and master.
    pub branches: Option<Vec<String>>,
    pub applies_to: Option<AppliesTo>,
    /// Profiles whose reviews count, besides those that play reviewer and auditor.
    pub reviewers: Option<Vec<ProfileName>>,
    /// Who may approve and waive: principals of the allowed signers or, with none, email addresses.
    pub approvers: Option<Vec<String>>,
    /// A review holds only for its own diff hash, and not across a replay over the same files.
    pub same_diff: Option<bool>,
    /// Whether another clone's evidence counts although no allowed key signed it. The default is to refuse it.
    pub unsigned: Option<Unsigned>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unsigned {
    Refuse,
    /// Whoever can write the evidence refs is believed.
    Accept,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Demand {
    Gates,
    Review,
    #[serde(alias = "signature", alias = "signed")]
    Signatures,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AppliesTo {
    All,
    /// Other commits are listed as unverified, and pass.
    Campaigns,
}

impl VerifySettings {
    pub fn demands(&self, demand: Demand) -> bool {
        self.require.as_ref().map_or(demand != Demand::Signatures, |demands| demands.contains(&demand))
    }

    pub fn guarded_branches(&self) -> Vec<String> {
        self.branches.clone().unwrap_or_else(|| vec!["main".into(), "master".into()])
    }
}

/// The config and the prompt overrides in a commit, if it has a config. `name` is the commit's, for messages.
pub fn committed(project: &Project, name: &str) -> Result<Option<(Layer, Templates)>> {
    let Some(text) = project.read_written(FILE)? else { return Ok(None) };
    let overrides = prompts::overrides(|path| project.read_written(path))?;
    Ok(Some((Layer { source: format!("{name}:{FILE}"), text }, overrides)))
}
