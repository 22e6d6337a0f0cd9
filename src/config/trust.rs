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

// The `[verify]` section.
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

// The treatment of another clone's evidence that no allowed key has signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unsigned {
    Refuse,
    /// Whoever can write the evidence refs is believed.
    Accept,
}

// A kind of evidence that `verify` can require.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Demand {
    Gates,
    Review,
    /// Examples show something of each change that has anything to run. This asks for a review too.
    Examples,
    #[serde(alias = "signature", alias = "signed")]
    Signatures,
}

// The commits that must have evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AppliesTo {
    All,
    /// Other commits are listed as unverified, and pass.
    Campaigns,
}

impl VerifySettings {
    pub fn demands(&self, demand: Demand) -> bool {
        let required = self.require.as_deref().unwrap_or(&[Demand::Gates, Demand::Review]);
        // Only a review says which commits make up the change that examples were written for.
        required.contains(&demand) || (demand == Demand::Review && required.contains(&Demand::Examples))
    }

    pub fn guarded_branches(&self) -> Vec<String> {
        self.branches.clone().unwrap_or_else(|| vec!["main".into(), "master".into()])
    }
}

/// Returns the config and the prompt overrides in a commit, if it has a config. `name` names the commit in messages.
pub fn committed(project: &Project, name: &str) -> Result<Option<(Layer, Templates)>> {
    let Some(text) = project.read_written(FILE)? else { return Ok(None) };
    let overrides = prompts::overrides(|path| project.read_written(path))?;
    Ok(Some((Layer { source: format!("{name}:{FILE}"), text }, overrides)))
}
