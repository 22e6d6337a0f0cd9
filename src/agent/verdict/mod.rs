//! Reads a critic's, reviewer's or auditor's reply. Loose wording is forgiven, and a missing answer is not.

mod schema;

use std::collections::BTreeSet;

use serde_json::Value;

pub use self::schema::schema_for;
use super::reply::{field, items, normalize_word, text};
use crate::model::{
    base::{
        record,
        text::{clip, one_line},
    },
    evidence::{
        answer::{Answer, CriterionAnswer, CriterionOutcome, Resolution, Verdict},
        finding::{Finding, FindingStatus, Issue},
        panel::Perspective,
    },
    terms::{criterion::Criterion, severity::Severity},
};

const VERDICT_KEYS: &[&str] = &["verdict", "status", "decision"];

// Each of these tables gives a meaning, and the words that are taken for it.

const VERDICTS: &[(Verdict, &str)] = &[
    (Verdict::Pass, "pass passed approve approved accept accepted ok lgtm success"),
    (
        Verdict::Fail,
        "fail failed failure reject rejected block blocked revise requestchanges changesrequested needswork",
    ),
];

const OUTCOMES: &[(CriterionOutcome, &str)] = &[
    (CriterionOutcome::Met, "true yes met pass passed satisfied"),
    (CriterionOutcome::NotMet, "false no unmet notmet fail failed partial partially"),
    (CriterionOutcome::Unverified, "unverified notverified unverifiable unknown unchecked"),
];

const SEVERITIES: &[(Severity, &str)] = &[
    (Severity::P0, "p0 0 critical blocker"),
    (Severity::P1, "p1 1 high major blocking error"),
    (Severity::P2, "p2 2 medium moderate minor warning"),
    (Severity::P3, "p3 3 low nit trivial info suggestion"),
];

const STATUSES: &[(FindingStatus, &str)] = &[
    (FindingStatus::Fixed, "fixed resolved addressed done"),
    (FindingStatus::Open, "open unresolved unfixed notfixed stillopen partial confirmed upheld valid"),
    (FindingStatus::Invalid, "invalid falsepositive withdrawn dismissed duplicate"),
];

const CONFIDENCES: &[(f64, &str)] = &[(0.9, "high"), (0.6, "medium moderate"), (0.3, "low")];

pub fn says_pass(reply: &Value) -> bool {
    read_word(reply, VERDICT_KEYS, VERDICTS) == Ok(Verdict::Pass)
}

/// Reads a judge's reply. It must answer every criterion and every open finding that blocks.
pub fn answer(reply: &Value, criteria: &[Criterion], open: &[&Finding]) -> Result<Answer, String> {
    let verdict = read_word(reply, VERDICT_KEYS, VERDICTS)?;
    let Some(Value::Array(findings)) = field(reply, &["findings", "issues"]) else {
        return Err("`findings` is missing: give [] if there are none".into());
    };
    let mut resolutions = Vec::new();
    for finding in open {
        match read_resolution(reply, finding)? {
            Some(resolution) => resolutions.push(resolution),
            None if finding.blocks() => return Err(format!("open finding {} has no resolution", finding.id)),
            None => {}
        }
    }

    let answer = Answer {
        verdict,
        summary: text(reply, &["summary"]).unwrap_or_default(),
        criteria: criteria.iter().map(|criterion| read_criterion(reply, criterion)).collect::<Result<_, _>>()?,
        findings: findings.iter().map(read_issue).collect::<Result<_, _>>()?,
        resolutions,
        confidence: read_confidence(reply)?,
        root_cause: text(reply, &["root_cause"]),
    };
    if record::encode(&answer).len() > record::MAX_BYTES / 2 {
        return Err("it is too long to store: keep to the findings that matter most".into());
    }
    Ok(answer)
}

/// Reads the answer to one criterion. If there are several, the least favourable counts.
fn read_criterion(reply: &Value, criterion: &Criterion) -> Result<CriterionAnswer, String> {
    let mut answers = Vec::new();
    for item in items_with_id(reply, "criteria", &criterion.id) {
        let outcome = read_word(item, &["met", "status"], OUTCOMES)?;
        answers.push((outcome, read_evidence(item)));
    }
    let Some((outcome, evidence)) = answers.into_iter().min() else {
        return Err(format!("criterion {} is not answered", criterion.id));
    };
    if criterion.needs_evidence && evidence.is_empty() {
        return Err(format!("criterion {} is answered with no evidence", criterion.id));
    }
    Ok(CriterionAnswer { criterion: criterion.clone(), outcome, evidence })
}

/// Reads what became of one open finding. If there are several answers, one that leaves it open counts.
fn read_resolution(reply: &Value, finding: &Finding) -> Result<Option<Resolution>, String> {
    let mut resolutions = Vec::new();
    for item in items_with_id(reply, "resolutions", &finding.id) {
        let status = read_word(item, &["status"], STATUSES)?;
        resolutions.push(Resolution { id: finding.id.clone(), status, evidence: read_evidence(item) });
    }
    Ok(resolutions.into_iter().min_by_key(|resolution| resolution.status != FindingStatus::Open))
}

fn items_with_id<'v>(reply: &'v Value, list: &str, id: &str) -> Vec<&'v Value> {
    let wanted = normalize_word(id);
    items(reply, list)
        .iter()
        .filter(|item| text(item, &["id"]).is_some_and(|given| normalize_word(&given) == wanted))
        .collect()
}

fn read_issue(item: &Value) -> Result<Issue, String> {
    let severity =
        read_word(item, &["severity", "priority"], SEVERITIES).map_err(|cause| format!("in a finding, {cause}"))?;
    let problem =
        text(item, &["problem", "description", "message", "title"]).ok_or("in a finding, `problem` is missing")?;
    Ok(Issue {
        severity,
        category: text(item, &["category"]).as_deref().unwrap_or("general").to_lowercase(),
        path: text(item, &["path", "file"]),
        line: text(item, &["line"]).and_then(|line| line.parse().ok()).filter(|line| *line > 0),
        problem,
        evidence: read_evidence(item),
        fix: text(item, &["fix", "required_fix", "suggestion"]).unwrap_or_default(),
    })
}

fn read_evidence(item: &Value) -> String {
    text(item, &["evidence", "reason"]).unwrap_or_default()
}

/// Reads a confidence from 0 to 1. The forms 95, 0.95 and "95%" mean the same.
fn read_confidence(reply: &Value) -> Result<Option<f64>, String> {
    let Some(given) = text(reply, &["confidence"]) else { return Ok(None) };
    let share = match given.trim_end_matches('%').trim().parse::<f64>() {
        Ok(percent) if percent > 1.0 || given.ends_with('%') => Some(percent / 100.0),
        Ok(share) => Some(share),
        Err(_) => read_word(reply, &["confidence"], CONFIDENCES).ok(),
    };
    match share {
        Some(share) if (0.0..=1.0).contains(&share) => Ok(Some(share)),
        _ => Err(format!("{given:?} is not a confidence: give a number from 0 to 1")),
    }
}

/// Reads the first of the named fields, and returns the meaning that a table gives to its word.
fn read_word<T: Copy>(object: &Value, names: &[&str], meanings: &[(T, &str)]) -> Result<T, String> {
    let Some(given) = text(object, names) else {
        return Err(format!("`{}` is missing", names[0]));
    };
    let normalized = normalize_word(&given);
    for (meaning, words) in meanings {
        if words.split(' ').any(|word| word == normalized) {
            return Ok(*meaning);
        }
    }
    Err(format!("{given:?} is not a value of `{}`", names[0]))
}

/// Reads a framer's reply: 2 to 5 perspectives, each tied to something that this change must keep true.
pub fn perspectives(reply: &Value) -> Result<Vec<Perspective>, String> {
    let items = field(reply, &["perspectives"]).and_then(Value::as_array).ok_or("`perspectives` is missing")?;
    let mut perspectives = Vec::new();
    let mut seen_questions = BTreeSet::new();
    for item in items {
        let perspective = read_perspective(item)?;
        if seen_questions.insert(normalize_word(&perspective.question)) {
            perspectives.push(perspective);
        }
    }
    match perspectives.len() {
        2..=5 => Ok(perspectives),
        count => Err(format!("it gives {count} distinct perspectives, and 2 to 5 are needed")),
    }
}

fn read_perspective(item: &Value) -> Result<Perspective, String> {
    let name = text(item, &["name", "title"]).ok_or("in a perspective, `name` is missing")?;
    let invariant = text(item, &["invariant", "constraint"]).ok_or("in a perspective, `invariant` is missing")?;
    let question = text(item, &["question", "focus"]).ok_or("in a perspective, `question` is missing")?;
    Ok(Perspective { name: clip(&one_line(&name), 80), invariant, question })
}
