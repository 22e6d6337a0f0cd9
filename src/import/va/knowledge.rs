//! Its pitfalls, its constraint sets, which become rules, and its meta-problems.

use std::{collections::BTreeMap, num::NonZeroU32, path::Path};

use serde::Deserialize;

use crate::{
    error::Result,
    import::{
        ImportedItems,
        source::{First, ImportFile, OptionalTime, RequiredText},
    },
    model::{
        base::{
            ids::Digest,
            text::{clip, join},
            time::Time,
        },
        evidence::{
            knowledge::{
                operation::KnowledgeChange,
                pitfall::{self, FailureDescription, FailureKind},
                rule::{Origin, RuleEffect, Wording},
            },
            meta_problem::{Category, MetaProblem, ProblemReport, ProblemSeverity, Reporter},
        },
    },
};

/// Its automatic entries can hold a gate's whole output.
const MAX_CHARS: usize = 10_000;

/// Fingerprints by its ids, in lower case, since it compares them so.
type Known<T> = BTreeMap<String, T>;

#[derive(Deserialize)]
struct Entries<T> {
    #[serde(default, rename = "version")]
    _version: First,
    entries: Vec<T>,
}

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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RuleSet {
    id: RequiredText,
    payload: Payload,
    governance: Option<Governance>,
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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fault {
    category: Category,
    severity: ProblemSeverity,
    title: RequiredText,
    symptom: RequiredText,
    expected: RequiredText,
    actual: RequiredText,
    #[serde(default)]
    hypothesis: String,
    #[serde(default)]
    suggestion: String,
    source: Option<Reporter>,
    #[serde(default)]
    context: Setting,
    #[serde(default)]
    resolution: String,
    #[serde(default)]
    resolved_at: OptionalTime,
    #[serde(default)]
    created_at: OptionalTime,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Setting {
    command: Option<String>,
    exit_code: Option<i32>,
    output_excerpt: Option<String>,
    component: String,
    task_id: String,
    files: Vec<String>,
}

fn or_else(text: &str, event: &str) -> String {
    if text.trim().is_empty() { format!("{event} in va-auto-pilot") } else { clip(text.trim(), MAX_CHARS) }
}

fn pitfalls(source: &ImportFile, now: Time, haul: &mut ImportedItems) -> Result<Known<Digest>> {
    let mut known = Known::new();
    for entry in source.parse::<Entries<Pitfall>>()?.entries {
        let [attempted, hypothesis, missing_context] =
            [&entry.attempted.0, &entry.hypothesis.0, &entry.missing_context].map(|text| clip(text, MAX_CHARS));
        let account =
            FailureDescription { kind: entry.failure_type, attempted, hypothesis, missing_context, paths: Vec::new() };
        let fingerprint = account.fingerprint();
        known.insert(entry.id.0.to_lowercase(), fingerprint.clone());
        let source = pitfall::Source::Import { id: entry.id.0, task: entry.task_id };
        let began = entry.created_at.0.or(entry.resolved_at.0).unwrap_or(now);
        haul.knowledge.push((fingerprint.clone(), began, KnowledgeChange::Record { account, source }));
        let resolve = KnowledgeChange::Resolve { resolution: or_else(&entry.resolution, "resolved") };
        haul.knowledge.extend(entry.resolved_at.0.map(|at| (fingerprint, at.max(began), resolve)));
    }
    Ok(known)
}

/// Gives the fingerprints of the set's rules, and the time of their last change.
fn rules(set: &RuleSet, pitfalls: &Known<Digest>, now: Time, haul: &mut ImportedItems) -> (Vec<Digest>, Time) {
    let (payload, unruled) = (&set.payload, Governance::default());
    let governance = set.governance.as_ref().unwrap_or(&unruled);
    let is_generated = payload.blind_spots.iter().any(|spot| spot == "auto-generated-from-pitfall");
    let is_learned = governance.origin.map_or(is_generated, |origin| origin == Provenance::Pitfall);
    let status = governance.status.unwrap_or(if is_learned { Status::Probation } else { Status::Active });
    let learned = governance.learned_at.0.or(governance.last_validated_at.0).unwrap_or(now);
    let validated = governance.last_validated_at.0.unwrap_or(learned).max(learned);
    let tags = payload.tags.iter().map(|tag| tag.as_str().map_or(tag.to_string(), str::to_owned));
    let topics: Vec<String> = tags.chain([payload.domain.clone()]).filter(|topic| !topic.trim().is_empty()).collect();
    let mut fingerprints = Vec::new();
    for Constraint { r#type, statement: RequiredText(statement), source_factor_ids } in &payload.constraints {
        let pitfall = [&set.id.0].into_iter().chain(source_factor_ids).find_map(|id| pitfalls.get(&id.to_lowercase()));
        let (pitfall, half_life_days) = (
            pitfall.filter(|_| is_learned).cloned(),
            governance.half_life_days.and_then(|days| NonZeroU32::new(days.ceil() as u32)),
        );
        let wording = Wording {
            statement: clip(
                &format!("{}{statement}", if r#type == "anti-pattern" { "Anti-pattern: " } else { "" }),
                MAX_CHARS,
            ),
            paths: Vec::new(),
            // The tags of a learned set are any long words of its pitfall, and each would bind work by itself.
            topics: if is_learned { Vec::new() } else { topics.clone() },
            origin: if is_learned || status == Status::Probation {
                Origin::Learned { pitfall, half_life_days }
            } else {
                Origin::Curated
            },
        };
        let (fingerprint, said) = (wording.fingerprint(), &governance.feedback.evidence);
        let standing = match status {
            Status::Active if is_learned => {
                let when = governance.last_validated_at.0.map(|at| format!(" ({at})")).unwrap_or_default();
                Some(KnowledgeChange::Promote { evidence: or_else(said, "promoted") + &when })
            }
            Status::Retired => {
                Some(KnowledgeChange::Feedback { effect: RuleEffect::Ineffective, evidence: or_else(said, "retired") })
            }
            Status::Active | Status::Probation => None,
        };
        haul.knowledge.push((fingerprint.clone(), learned, KnowledgeChange::State { wording }));
        haul.knowledge.extend(standing.map(|change| (fingerprint.clone(), validated, change)));
        fingerprints.push(fingerprint);
    }
    (fingerprints, validated)
}

fn rule_sets(sources: &[ImportFile], pitfalls: &Known<Digest>, now: Time, haul: &mut ImportedItems) -> Result<()> {
    let sets = sources.iter().map(ImportFile::parse).collect::<Result<Vec<RuleSet>>>()?;
    let made: Vec<(Vec<Digest>, Time)> = sets.iter().map(|set| rules(set, pitfalls, now, haul)).collect();
    for ((set, source), (own, at)) in sets.iter().zip(sources).zip(&made) {
        let Some(governance) = &set.governance else { continue };
        for name in &governance.conflicts_with {
            let Some(other) = sets.iter().position(|other| other.id.0.eq_ignore_ascii_case(name)) else {
                haul.leave(&source.name, format!("its conflict with {name}"), "there is no such rule");
                continue;
            };
            let testimony = governance.conflict_evidence.iter().find(|(id, _)| id.eq_ignore_ascii_case(name));
            let reason = or_else(testimony.map_or("", |(_, testimony)| &testimony.evidence), "declared");
            for (rule, with) in own.iter().flat_map(|rule| made[other].0.iter().map(move |with| (rule, with))) {
                let conflict = KnowledgeChange::Conflict { with: with.clone(), reason: reason.clone() };
                haul.knowledge.extend((rule != with).then(|| (rule.clone(), *at, conflict)));
            }
        }
    }
    if let Some((directory, _)) = sources.first().and_then(|source| source.name.rsplit_once('/')) {
        let why = "a rule is its statement, and its confidence follows from its last validation";
        haul.leave(directory, "synthesis, blindSpots, confidence and feedback counts", why);
    }
    Ok(())
}

fn meta_problem(fault: Fault, now: Time) -> MetaProblem {
    let Setting { command, exit_code, output_excerpt: excerpt, component, task_id, files } = fault.context;
    let notes = [
        ("Symptom", fault.symptom.0),
        ("Hypothesis", fault.hypothesis),
        ("Suggestion", fault.suggestion),
        ("Component", component),
        ("Task", task_id),
        ("Files", join(files)),
    ];
    let notes = notes.iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("{label}: {text}\n"));
    let [title, expected, actual, notes] = [
        fault.title.0,
        fault.expected.0,
        fault.actual.0,
        notes.collect::<String>() + "Reported against va-auto-pilot.",
    ]
    .map(|text| clip(&text, MAX_CHARS));
    let (category, severity, reporter) = (fault.category, fault.severity, fault.source.unwrap_or(Reporter::Agent));
    let report = ProblemReport {
        category,
        severity,
        title,
        expected,
        actual,
        command,
        exit_code,
        excerpt,
        notes: Some(notes),
        reporter,
    };
    let resolution = fault.resolved_at.0.map(|_| or_else(&fault.resolution, "resolved"));
    MetaProblem { resolution, ..MetaProblem::new(report, fault.created_at.0.unwrap_or(now)) }
}

pub fn read(top: &Path, directory: &Path, now: Time, haul: &mut ImportedItems) -> Result<()> {
    let source = ImportFile::if_there(top, &directory.join("pitfalls.json"))?;
    let known = source.map(|source| pitfalls(&source, now, haul)).transpose()?.unwrap_or_default();
    rule_sets(&ImportFile::all_in(top, &directory.join("constraints"), &["yaml", "yml"])?, &known, now, haul)?;
    if let Some(source) = ImportFile::if_there(top, &directory.join("meta-problems.json"))? {
        for new in source.parse::<Entries<Fault>>()?.entries.into_iter().map(|fault| meta_problem(fault, now)) {
            if haul.meta_problems.iter().any(|earlier| earlier.id == new.id) {
                let why = "an earlier one has its title and category, so it counts as a repeat of that";
                haul.leave(&source.name, format!("the details of {:?}", new.report.title), why);
            }
            match haul.meta_problems.iter_mut().find(|earlier| earlier.id == new.id) {
                Some(earlier) => *earlier = earlier.clone().and(new),
                None => haul.meta_problems.push(new),
            }
        }
    }
    Ok(())
}
