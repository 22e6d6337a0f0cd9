//! Everything that was read from another tool, in this tool's terms.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{
    base::{
        ids::{Digest, ProfileName},
        time::Time,
    },
    evidence::{knowledge::operation::KnowledgeChange, meta_problem::MetaProblem},
    terms::{
        document::{Link, Place},
        gate::Gate,
        plan::Plan,
        profile::Profile,
    },
};

/// The readers fill this in, and `apply` stores it.
#[derive(Default)]
pub struct ImportedItems {
    /// The tools whose files were found.
    pub tools: Vec<&'static str>,
    pub gates: Vec<Gate>,
    pub profiles: Vec<(ProfileName, Profile)>,
    pub settings: Vec<ImportedSetting>,
    /// The profile for any role that the config leaves open.
    pub default_role: Option<ProfileName>,
    pub knowledge: Vec<ImportedChange>,
    pub meta_problems: Vec<MetaProblem>,
    /// Drafts and charters, by the name of their file.
    pub plans: Vec<(String, Plan)>,
    /// Finished tasks as their tool recorded them, by the name of their file.
    pub history: Vec<(String, Vec<serde_json::Value>)>,
    pub documents: Vec<ImportedDocument>,
    pub skipped: Vec<Skipped>,
}

/// A value for one key of the config.
pub struct ImportedSetting {
    pub section: &'static str,
    pub key: &'static str,
    pub value: toml::Value,
}

/// A change to the pitfall or rule that has this fingerprint.
pub struct ImportedChange {
    pub fingerprint: Digest,
    pub at: Time,
    pub change: KnowledgeChange,
}

/// A design, a decision or a process, with its links to others.
pub struct ImportedDocument {
    pub place: Place,
    pub title: String,
    pub body: String,
    pub revision: u32,
    pub links: Vec<Link>,
}

/// Something that was not carried over.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Left")]
pub struct Skipped {
    pub file: String,
    pub what: String,
    pub why: String,
}

impl ImportedItems {
    /// Notes that something in a file is not carried over, so that the user is told.
    pub fn skip(&mut self, file: &str, what: impl ToString, why: &str) {
        self.skipped.push(Skipped { file: file.into(), what: what.to_string(), why: why.into() });
    }

    pub fn add_tool(&mut self, tool: &'static str) {
        if !self.tools.contains(&tool) {
            self.tools.push(tool);
        }
    }

    pub fn add_setting(&mut self, section: &'static str, key: &'static str, value: impl Into<toml::Value>) {
        self.settings.push(ImportedSetting { section, key, value: value.into() });
    }

    pub fn add_knowledge(&mut self, fingerprint: &Digest, at: Time, change: KnowledgeChange) {
        self.knowledge.push(ImportedChange { fingerprint: fingerprint.clone(), at, change });
    }

    /// Reports whether an imported setting gives this role a profile.
    pub fn fills_role(&self, role: &str) -> bool {
        self.settings.iter().any(|setting| setting.section == "roles" && setting.key == role)
    }
}
