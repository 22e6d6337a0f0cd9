//! Reads va-auto-pilot's constraint sets. Each constraint becomes a rule.

use std::{collections::BTreeMap, num::NonZeroU32};

use serde::Deserialize;

use super::{MAX_CHARS, pitfalls::PitfallFingerprints, reason_for};
use crate::{
    error::Result,
    import::{
        items::ImportedItems,
        source::{ImportFile, OptionalTime, RequiredText, value_as_text},
    },
    model::{
        base::{ids::Digest, text::clip, time::Time},
        evidence::knowledge::{
            operation::KnowledgeChange,
            rule::{Origin, RuleEffect, Wording},
        },
    },
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RuleSet {
    id: RequiredText,
    payload: Payload,
    #[serde(default)]
    governance: Governance,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Payload {
    #[serde(default)]
    domain: String,
    #[serde(default)]
    tags: Vec<serde_json::Value>,
    constraints: Vec<Constraint>,
    #[serde(default)]
    blind_spots: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Constraint {
    #[serde(default)]
    r#type: String,
    statement: RequiredText,
    #[serde(default)]
    source_factor_ids: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Governance {
    origin: Option<Provenance>,
    status: Option<Status>,
    learned_at: OptionalTime,
    last_validated_at: OptionalTime,
    half_life_days: Option<f64>,
    conflicts_with: Vec<String>,
    conflict_evidence: BTreeMap<String, Testimony>,
    feedback: Testimony,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Provenance {
    Pitfall,
    Curated,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Status {
    Probation,
    Active,
    Retired,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Testimony {
    #[serde(alias = "lastEvidence")]
    evidence: String,
}

impl RuleSet {
    /// Reports whether the set was drawn from a pitfall, and not written by a person.
    fn is_learned(&self) -> bool {
        match self.governance.origin {
            Some(origin) => origin == Provenance::Pitfall,
            None => self.payload.blind_spots.iter().any(|spot| spot == "auto-generated-from-pitfall"),
        }
    }

    fn status(&self) -> Status {
        match self.governance.status {
            Some(status) => status,
            None if self.is_learned() => Status::Probation,
            None => Status::Active,
        }
    }

    fn wording(&self, constraint: &Constraint, pitfalls: &PitfallFingerprints) -> Wording {
        let prefix = if constraint.r#type == "anti-pattern" { "Anti-pattern: " } else { "" };
        Wording {
            statement: clip(&format!("{prefix}{}", constraint.statement.0), MAX_CHARS),
            paths: Vec::new(),
            topics: self.topics(),
            origin: self.origin(constraint, pitfalls),
        }
    }

    fn topics(&self) -> Vec<String> {
        // The tags of a learned set are any long words of its pitfall, and each would bind work by itself.
        if self.is_learned() {
            return Vec::new();
        }
        let mut topics: Vec<String> = self.payload.tags.iter().map(value_as_text).collect();
        topics.push(self.payload.domain.clone());
        topics.retain(|topic| !topic.trim().is_empty());
        topics
    }

    fn origin(&self, constraint: &Constraint, pitfalls: &PitfallFingerprints) -> Origin {
        let half_life_days = self.governance.half_life_days.and_then(|days| NonZeroU32::new(days.ceil() as u32));
        if self.is_learned() {
            let mut ids = [&self.id.0].into_iter().chain(&constraint.source_factor_ids);
            let pitfall = ids.find_map(|id| pitfalls.get(id)).cloned();
            Origin::Learned { pitfall, half_life_days }
        } else if self.status() == Status::Probation {
            Origin::Learned { pitfall: None, half_life_days }
        } else {
            Origin::Curated
        }
    }

    /// Returns the change that gives a newly stated rule the set's status, if it needs one.
    fn status_change(&self) -> Option<KnowledgeChange> {
        let feedback = &self.governance.feedback.evidence;
        match self.status() {
            Status::Active if self.is_learned() => {
                let mut evidence = reason_for("promoted", feedback);
                if let Some(validated_at) = self.governance.last_validated_at.0 {
                    evidence += &format!(" ({validated_at})");
                }
                Some(KnowledgeChange::Promote { evidence })
            }
            Status::Retired => {
                let evidence = reason_for("retired", feedback);
                Some(KnowledgeChange::Feedback { effect: RuleEffect::Ineffective, evidence })
            }
            Status::Active | Status::Probation => None,
        }
    }

    fn reason_for_conflict_with(&self, other_id: &str) -> String {
        let testimony = self.governance.conflict_evidence.iter().find(|(id, _)| id.eq_ignore_ascii_case(other_id));
        let evidence = match testimony {
            Some((_, testimony)) => testimony.evidence.as_str(),
            None => "",
        };
        reason_for("declared", evidence)
    }
}

/// A set whose rules have been added.
struct AddedSet {
    file_name: String,
    set: RuleSet,
    fingerprints: Vec<Digest>,
    /// The time of the last change to its rules.
    validated_at: Time,
}

/// Reads one set from each file.
pub fn read(
    sources: &[ImportFile],
    pitfalls: &PitfallFingerprints,
    now: Time,
    items: &mut ImportedItems,
) -> Result<()> {
    let mut sets = Vec::new();
    for source in sources {
        sets.push(add_rules(source, pitfalls, now, items)?);
    }
    // A conflict may name a later set, so all rules are added first.
    for added in &sets {
        add_conflicts(added, &sets, items);
    }

    if let Some(first) = sources.first()
        && let Some((directory, _)) = first.name.rsplit_once('/')
    {
        let why = "a rule is its statement, and its confidence follows from its last validation";
        items.skip(directory, "synthesis, blindSpots, confidence and feedback counts", why);
    }
    Ok(())
}

fn add_rules(
    source: &ImportFile,
    pitfalls: &PitfallFingerprints,
    now: Time,
    items: &mut ImportedItems,
) -> Result<AddedSet> {
    let set: RuleSet = source.parse()?;
    let last_validated_at = set.governance.last_validated_at.0;
    let learned_at = set.governance.learned_at.0.or(last_validated_at).unwrap_or(now);
    let validated_at = last_validated_at.unwrap_or(learned_at).max(learned_at);

    let mut fingerprints = Vec::new();
    for constraint in &set.payload.constraints {
        let wording = set.wording(constraint, pitfalls);
        let fingerprint = wording.fingerprint();
        items.add_knowledge(&fingerprint, learned_at, KnowledgeChange::State { wording });
        if let Some(change) = set.status_change() {
            items.add_knowledge(&fingerprint, validated_at, change);
        }
        fingerprints.push(fingerprint);
    }
    Ok(AddedSet { file_name: source.name.clone(), set, fingerprints, validated_at })
}

/// Turns a conflict between two sets into a conflict between each pair of their rules.
fn add_conflicts(added: &AddedSet, all_sets: &[AddedSet], items: &mut ImportedItems) {
    for other_id in &added.set.governance.conflicts_with {
        let Some(other) = all_sets.iter().find(|other| other.set.id.0.eq_ignore_ascii_case(other_id)) else {
            items.skip(&added.file_name, format!("its conflict with {other_id}"), "there is no such rule");
            continue;
        };

        let reason = added.set.reason_for_conflict_with(other_id);
        for rule in &added.fingerprints {
            for other_rule in &other.fingerprints {
                if rule != other_rule {
                    let conflict = KnowledgeChange::Conflict { with: other_rule.clone(), reason: reason.clone() };
                    items.add_knowledge(rule, added.validated_at, conflict);
                }
            }
        }
    }
}
