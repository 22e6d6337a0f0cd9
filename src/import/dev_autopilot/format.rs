//! The keys of dev-autopilot's charters and jobs.

use std::{collections::BTreeMap, num::NonZeroU32};

use serde::Deserialize;
use serde_json::Value;

use crate::import::source::{OtherKeys, RequiredText};

/// A project: its goal, and the milestones that lead there.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Charter {
    pub project_id: RequiredText,
    pub title: RequiredText,
    pub mission: RequiredText,
    pub definition_of_done: Vec<RequiredText>,
    #[serde(default)]
    pub non_goals: Vec<String>,
    #[serde(default)]
    pub autonomy: BTreeMap<String, Value>,
    pub milestones: Vec<Milestone>,
}

/// One step of a charter, which one job carries out.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Milestone {
    pub milestone_id: String,
    pub title: RequiredText,
    pub objective: RequiredText,
    #[serde(default)]
    pub dependencies: Vec<String>,
    pub job: Job,
}

/// A piece of work, with its own tests, agents and limits.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Job {
    pub name: RequiredText,
    pub objective: RequiredText,
    #[serde(default, rename = "repository")]
    _repository: String,
    #[serde(default)]
    pub scientific_invariants: Vec<String>,
    pub allowed_paths: Vec<AllowedPath>,
    pub test_commands: Commands,
    #[serde(default)]
    pub agents: BTreeMap<String, Agent>,
    #[serde(default)]
    pub retry_policy: Limits,
    #[serde(default)]
    pub gates: Limits,
    #[serde(default)]
    pub review: Limits,
    #[serde(default)]
    pub evidence: Limits,
}

/// A part of the repository that a job may change.
#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum AllowedPath {
    File { path: String },
    Tree { path: String },
    Glob { pattern: String },
}

/// The command lines that test a job's work.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Commands {
    pub baseline: Option<RequiredText>,
    pub fast: RequiredText,
    pub r#final: RequiredText,
    #[serde(default)]
    pub allow_shell: bool,
}

/// The program that plays one of the four roles.
#[derive(Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub command: Vec<String>,
    pub timeout_seconds: Option<NonZeroU32>,
    #[serde(default)]
    pub allowed_environment: Vec<String>,
}

/// The keys of a job's four small tables that carry over.
#[derive(Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Limits {
    pub delays_seconds: Vec<f64>,
    pub max_attempts: Option<u32>,
    pub max_changed_files: Option<NonZeroU32>,
    pub max_correction_rounds: Option<u32>,
    pub required_score: Option<f64>,
    #[serde(flatten)]
    pub other_keys: OtherKeys,
}
