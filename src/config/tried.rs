//! The gates that the last trial on this machine settled on. They stand in for the detected ones until `init` saves them.

use std::{fs, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    error::Result,
    model::{
        base::ids::Digest,
        terms::{
            gate::Gate,
            policy::{GateNotes, WorkspacePolicy},
            setup_step::SetupStep,
        },
    },
    sys::{files, git::Repo},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TriedGates {
    pub gates: Vec<Gate>,
    pub setup: Vec<SetupStep>,
    pub python_env: bool,
    pub setup_is_proposed: bool,
    pub notes: GateNotes,
    /// What is wrong with these gates, a sentence each.
    pub failures: Vec<String>,
    /// Whether an agent was told of those failures, and had nothing better.
    pub agent_had_nothing: bool,
    /// Whether an agent gave these for a guess that worked, and not only to get round its failures.
    pub improves_on_the_guess: bool,
}

impl TriedGates {
    /// Returns these gates as they are before any trial.
    pub fn untried(gates: Vec<Gate>, workspace: &WorkspacePolicy) -> Self {
        Self { gates, setup: workspace.setup.clone(), python_env: workspace.python_env, ..Self::default() }
    }

    /// Returns the workspace with the setup that these gates need.
    pub fn workspace(&self, workspace: &WorkspacePolicy) -> WorkspacePolicy {
        WorkspacePolicy {
            setup: self.setup.clone(),
            python_env: self.python_env,
            setup_is_proposed: self.setup_is_proposed,
            ..workspace.clone()
        }
    }
}

/// The place where the outcome of trying one guess is kept. When detection finds something else, it has another.
pub struct TrialFile(PathBuf);

impl TrialFile {
    pub fn of(repo: &Repo, detected_gates: &[Gate], workspace: &WorkspacePolicy) -> Result<Self> {
        let key = Digest::of(json!([detected_gates, workspace.setup, workspace.python_env]).to_string());
        Ok(Self(repo.state_dir()?.join("trials").join(format!("{key}.json"))))
    }

    /// A file that cannot be read counts as none, since the trial can be made again.
    pub fn read(&self) -> Option<TriedGates> {
        serde_json::from_slice(&fs::read(&self.0).ok()?).ok()
    }

    pub fn write(&self, tried: &TriedGates) -> Result<()> {
        files::write(&self.0, json!(tried).to_string())
    }
}
