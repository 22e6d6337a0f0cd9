//! Reads va-auto-pilot's pitfalls.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Entries, MAX_CHARS, reason_for};
use crate::{
    error::Result,
    import::{
        items::ImportedItems,
        source::{ImportFile, OptionalTime, RequiredText},
    },
    model::{
        base::{ids::Digest, text::clip, time::Time},
        evidence::knowledge::{
            operation::KnowledgeChange,
            pitfall::{self, FailureDescription, FailureKind},
        },
    },
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pitfall {
    id: RequiredText,
    #[serde(default)]
    task_id: String,
    failure_type: FailureKind,
    attempted: RequiredText,
    hypothesis: RequiredText,
    #[serde(default)]
    missing_context: String,
    #[serde(default)]
    resolution: String,
    #[serde(default)]
    resolved_at: OptionalTime,
    #[serde(default)]
    created_at: OptionalTime,
}

/// The fingerprint of each imported pitfall, by its id in va-auto-pilot. Case is ignored, as it is there.
#[derive(Default)]
pub struct PitfallFingerprints(BTreeMap<String, Digest>);

impl PitfallFingerprints {
    pub fn get(&self, id: &str) -> Option<&Digest> {
        self.0.get(&id.to_lowercase())
    }

    fn insert(&mut self, id: &str, fingerprint: Digest) {
        self.0.insert(id.to_lowercase(), fingerprint);
    }
}

pub fn read(source: &ImportFile, now: Time, items: &mut ImportedItems) -> Result<PitfallFingerprints> {
    let pitfalls: Entries<Pitfall> = source.parse()?;

    let mut fingerprints = PitfallFingerprints::default();
    for entry in pitfalls.entries {
        let account = FailureDescription {
            kind: entry.failure_type,
            attempted: clip(&entry.attempted.0, MAX_CHARS),
            hypothesis: clip(&entry.hypothesis.0, MAX_CHARS),
            missing_context: clip(&entry.missing_context, MAX_CHARS),
            paths: Vec::new(),
        };
        let fingerprint = account.fingerprint();
        fingerprints.insert(&entry.id.0, fingerprint.clone());

        let recorded_at = entry.created_at.0.or(entry.resolved_at.0).unwrap_or(now);
        let source = pitfall::Source::Import { id: entry.id.0, task: entry.task_id };
        items.add_knowledge(&fingerprint, recorded_at, KnowledgeChange::Record { account, source });

        if let Some(resolved_at) = entry.resolved_at.0 {
            let resolution = reason_for("resolved", &entry.resolution);
            items.add_knowledge(&fingerprint, resolved_at.max(recorded_at), KnowledgeChange::Resolve { resolution });
        }
    }
    Ok(fingerprints)
}
