//! A pitfall: one way in which work on this repository has failed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::base::{
    ids::{CampaignId, Digest, LessonId, TaskId},
    text::{display_as_json, one_line},
    time::Time,
};

pub const MAX_PATHS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Gate,
    Review,
    Acceptance,
    /// A test or a gate was bent.
    Integrity,
    Scope,
    /// The implementer lacked something.
    Blocked,
    Other,
}
display_as_json!(FailureKind);

/// A failure as it is told.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Account")]
pub struct FailureDescription {
    pub kind: FailureKind,
    pub attempted: String,
    /// Why it failed.
    pub hypothesis: String,
    /// What would have had to be known. It may be empty.
    pub missing_context: String,
    pub paths: Vec<String>,
}

impl FailureDescription {
    /// Returns the fingerprint of a description that a person wrote. Case and spacing make no difference.
    pub fn fingerprint(&self) -> Digest {
        Digest::of_fields(["pitfall", &self.attempted, &self.hypothesis].map(|text| one_line(text).to_lowercase()))
    }

    pub fn text(&self) -> String {
        let parts = [
            ("Attempted", &self.attempted),
            ("Why it failed", &self.hypothesis),
            ("What was missing", &self.missing_context),
        ];
        let mut lines = Vec::new();
        for (label, text) in parts {
            if !text.is_empty() {
                lines.push(format!("{label}: {}", one_line(text)));
            }
        }
        lines.join("\n")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Source {
    Task {
        campaign: CampaignId,
        task: TaskId,
        attempt: u32,
    },
    Person,
    /// The ids are those of another tool.
    Import {
        id: String,
        task: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Pitfall {
    pub id: LessonId,
    pub fingerprint: Digest,
    #[serde(flatten)]
    pub account: FailureDescription,
    /// One for each time that it happened.
    pub sources: Vec<Source>,
    pub first_seen: Time,
    pub last_seen: Time,
    /// Null while it is open.
    pub resolution: Option<String>,
    pub resolved_at: Option<Time>,
}

impl Pitfall {
    pub(super) fn new(fingerprint: &Digest, account: &FailureDescription, at: Time) -> Self {
        Self {
            id: LessonId::of_pitfall(fingerprint),
            fingerprint: fingerprint.clone(),
            account: FailureDescription { paths: Vec::new(), ..account.clone() },
            sources: Vec::new(),
            first_seen: at,
            last_seen: at,
            resolution: None,
            resolved_at: None,
        }
    }

    pub fn is_open(&self) -> bool {
        self.resolution.is_none()
    }

    /// Reports whether this task of this campaign ran into the pitfall.
    pub fn befell(&self, campaign_id: &CampaignId, task_id: &TaskId) -> bool {
        self.sources.iter().any(|source| match source {
            Source::Task { campaign, task, .. } => campaign == campaign_id && task == task_id,
            Source::Person | Source::Import { .. } => false,
        })
    }

    /// Records that the failure happened, which opens a resolved pitfall again.
    pub(super) fn add_occurrence(&mut self, account: &FailureDescription, source: &Source, at: Time) {
        // Two clones may record the same attempt, or import the same file. That counts once.
        if *source == Source::Person || !self.sources.contains(source) {
            self.sources.push(source.clone());
            self.last_seen = at;
            self.resolution = None;
            self.resolved_at = None;
        }
        join_lists(&mut self.account.paths, &account.paths);
        if !account.missing_context.is_empty() {
            self.account.missing_context = account.missing_context.clone();
        }
    }

    pub(super) fn resolve(&mut self, resolution: &str, at: Time) {
        self.resolution = Some(resolution.to_owned());
        self.resolved_at = Some(at);
    }
}

/// Adds the items that are new to a list, until it holds `MAX_PATHS`.
pub(super) fn join_lists(known: &mut Vec<String>, more: &[String]) {
    for item in more {
        if known.len() < MAX_PATHS && !known.contains(item) {
            known.push(item.clone());
        }
    }
}
