//! Reads a critic's, reviewer's or auditor's reply. Wording is forgiven; a gap is not.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::reply::{field, plain, text};
use crate::model::{
    base::{
        record,
        text::{clip, one_line},
    },
    evidence::{
        answer::{Answer, CriterionAnswer, Resolution, Verdict},
        finding::{Finding, FindingStatus, Issue},
        panel::Perspective,
    },
    terms::{criterion::Criterion, role::Role, severity::Severity},
};

const VERDICT_KEYS: &[&str] = &["verdict", "status", "decision"];
const VERDICTS: &[(Verdict, &str)] = &[
    (Verdict::Pass, "pass passed approve approved accept accepted ok lgtm success"),
    (
        Verdict::Fail,
        "fail failed failure reject rejected block blocked revise requestchanges changesrequested needswork",
    ),
];

const MET: &[(bool, &str)] =
    &[(true, "true yes met pass passed satisfied"), (false, "false no unmet notmet fail failed partial partially")];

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

/// The shape of a judge's reply, for programs that can enforce one. Providers' strict modes need every key required.
pub fn schema_for(role: Role) -> Option<Value> {
    let object = |properties: Value| {
        let required: Vec<&String> = properties.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
    };
    let list = |properties: Value| json!({ "type": "array", "items": object(properties) });
    let one_of = |words: &[&str]| json!({ "type": "string", "enum": words });
    let string = json!({ "type": "string" });
    if role == Role::Framer {
        return Some(object(
            json!({ "perspectives": list(json!({ "invariant": string, "name": string, "question": string })) }),
        ));
    }
    let mut properties = json!({
        "criteria": list(json!({ "id": string, "evidence": string, "met": { "type": "boolean" } })),
        "resolutions": list(json!({ "id": string, "evidence": string, "status": one_of(&["fixed", "open", "invalid"]) })),
        "findings": list(json!({
            "severity": one_of(&["P0", "P1", "P2", "P3"]), "category": string,
            "path": { "type": ["string", "null"] }, "line": { "type": ["integer", "null"] },
            "problem": string, "evidence": string, "fix": string,
        })),
        "summary": string,
        "verdict": one_of(&["pass", "fail"]),
    });
    if role.sits_on_a_panel() {
        properties["root_cause"] = json!({ "type": ["string", "null"] });
        properties["confidence"] = json!({ "type": "number" });
    }
    role.judges().then(|| object(properties))
}

/// A framer's reply: 2 to 5 perspectives, each tied to something that this change must keep true.
pub fn perspectives(reply: &Value) -> Result<Vec<Perspective>, String> {
    let items = field(reply, &["perspectives"]).and_then(Value::as_array).ok_or("`perspectives` is missing")?;
    let perspective = |item: &Value| {
        let get =
            |names: &[&str]| text(item, names).ok_or_else(|| format!("in a perspective, `{}` is missing", names[0]));
        let name = clip(&one_line(&get(&["name", "title"])?), 80);
        Ok(Perspective { name, invariant: get(&["invariant", "constraint"])?, question: get(&["question", "focus"])? })
    };
    let mut all = items.iter().map(perspective).collect::<Result<Vec<_>, String>>()?;
    let mut seen = BTreeSet::new();
    all.retain(|perspective| seen.insert(plain(&perspective.question)));
    match all.len() {
        2..=5 => Ok(all),
        other => Err(format!("it gives {other} distinct perspectives, and 2 to 5 are needed")),
    }
}

/// 95, 0.95 and "95%" are the same.
fn confidence(reply: &Value) -> Result<Option<f64>, String> {
    let Some(given) = text(reply, &["confidence"]) else { return Ok(None) };
    let number = given.trim_end_matches('%').trim().parse::<f64>().ok();
    let share = number.map(|number| if number > 1.0 || given.ends_with('%') { number / 100.0 } else { number });
    let worded = || word(reply, &["confidence"], &[(0.9, "high"), (0.6, "medium moderate"), (0.3, "low")]).ok();
    let share = share.or_else(worded).filter(|share| (0.0..=1.0).contains(share));
    share.map(Some).ok_or_else(|| format!("{given:?} is not a confidence: give a number from 0 to 1"))
}

pub fn says_pass(reply: &Value) -> bool {
    word(reply, VERDICT_KEYS, VERDICTS) == Ok(Verdict::Pass)
}

/// Every criterion and every blocking open finding must be answered.
pub fn answer(reply: &Value, criteria: &[Criterion], open: &[&Finding]) -> Result<Answer, String> {
    let verdict = word(reply, VERDICT_KEYS, VERDICTS)?;
    let findings = field(reply, &["findings", "issues"]).and_then(Value::as_array);
    let findings = findings.ok_or("`findings` is missing: give [] if there are none")?;
    let answer_criterion = |criterion: &Criterion| {
        let answers = answers_to(reply, "criteria", &criterion.id);
        let answers = answers.map(|item| Ok((word(item, &["met", "status"], MET)?, evidence(item))));
        let worst = answers.collect::<Result<Vec<_>, String>>()?.into_iter().min();
        let (met, evidence) = worst.ok_or_else(|| format!("criterion {} is not answered", criterion.id))?;
        if criterion.needs_evidence && evidence.is_empty() {
            return Err(format!("criterion {} is answered with no evidence", criterion.id));
        }
        Ok(CriterionAnswer { criterion: criterion.clone(), met, evidence })
    };
    let mut resolutions = Vec::new();
    for finding in open {
        let answers = answers_to(reply, "resolutions", &finding.id);
        let answers = answers.map(|item| Ok((word(item, &["status"], STATUSES)?, evidence(item))));
        let worst = answers.collect::<Result<Vec<_>, String>>()?.into_iter().min_by_key(|a| a.0 != FindingStatus::Open);
        match worst {
            Some((status, evidence)) => resolutions.push(Resolution { id: finding.id.clone(), status, evidence }),
            None if finding.blocks() => return Err(format!("open finding {} has no resolution", finding.id)),
            None => {}
        }
    }
    let answer = Answer {
        verdict,
        summary: text(reply, &["summary"]).unwrap_or_default(),
        criteria: criteria.iter().map(answer_criterion).collect::<Result<_, String>>()?,
        findings: findings.iter().map(issue).collect::<Result<_, _>>()?,
        resolutions,
        confidence: confidence(reply)?,
        root_cause: text(reply, &["root_cause"]),
    };
    match record::encode(&answer).len() > record::MAX_BYTES / 2 {
        true => Err("it is too long to store: keep to the findings that matter most".into()),
        false => Ok(answer),
    }
}

fn answers_to<'v>(reply: &'v Value, list: &str, id: &'v str) -> impl Iterator<Item = &'v Value> + use<'v> {
    let items = field(reply, &[list]).and_then(Value::as_array).into_iter().flatten();
    items.filter(move |item| text(item, &["id"]).is_some_and(|given| plain(&given) == plain(id)))
}

fn evidence(item: &Value) -> String {
    text(item, &["evidence", "reason"]).unwrap_or_default()
}

fn word<T: Copy>(object: &Value, names: &[&str], meanings: &[(T, &str)]) -> Result<T, String> {
    let given = text(object, names).ok_or_else(|| format!("`{}` is missing", names[0]))?;
    let meaning = meanings.iter().find(|(_, words)| words.split(' ').any(|word| word == plain(&given)));
    meaning.map(|(meaning, _)| *meaning).ok_or_else(|| format!("{given:?} is not a value of `{}`", names[0]))
}

fn issue(item: &Value) -> Result<Issue, String> {
    let problem = text(item, &["problem", "description", "message", "title"]);
    Ok(Issue {
        severity: word(item, &["severity", "priority"], SEVERITIES)
            .map_err(|cause| format!("in a finding, {cause}"))?,
        category: text(item, &["category"]).map_or("general".into(), |category| category.to_lowercase()),
        path: text(item, &["path", "file"]),
        line: text(item, &["line"]).and_then(|line| line.parse().ok()).filter(|line| *line > 0),
        problem: problem.ok_or("in a finding, `problem` is missing")?,
        evidence: evidence(item),
        fix: text(item, &["fix", "required_fix", "suggestion"]).unwrap_or_default(),
    })
}
