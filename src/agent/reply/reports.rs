//! Reads what an implementer says of its work, and what any role says of this tool.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::fields::{as_text, field, items, normalize_word, text, texts};
use crate::model::{
    base::{paths, text::clip},
    campaign::task::{Blocked, ImplementerReport},
    evidence::{
        deviation::{Declaration, without_a_tests_name},
        meta_problem::{Category, ProblemReport, ProblemSeverity, Reporter},
    },
};

const MAX_PROBLEM_REPORTS: usize = 5;

// These limits keep a task's record under its greatest size.
const MAX_DECLARATIONS: usize = 100;
const MAX_DECLARED_PATH_CHARS: usize = 500;

/// Reads an implementer's reply. It need not give one, so nothing here can fail.
pub fn report(reply: &Value) -> ImplementerReport {
    ImplementerReport {
        summary: text(reply, &["summary"]),
        assumptions: texts(reply, "assumptions"),
        blocked: read_blocked(reply),
        no_change: read_no_change(reply),
        deviations: within_the_limit(items(reply, "deviations").iter().filter_map(read_declaration).collect()),
    }
}

/// Returns why an implementer holds the thing with this id to be wrong, if it does.
pub fn reason_for_disputing(reply: &Value, id: &str) -> Option<String> {
    let dispute = items(reply, "disputes").iter().find(|item| text(item, &["id"]).as_deref() == Some(id))?;
    Some(text(dispute, &["reason"]).unwrap_or("it gave no reason".into()))
}

fn read_declaration(item: &Value) -> Option<Declaration> {
    let path = if item.is_string() { as_text(item) } else { text(item, &["path", "file"])? };
    let reason = text(item, &["reason", "why"]).unwrap_or("it gave no reason".into());
    if without_a_tests_name(&path).is_empty() {
        return None;
    }
    Some(Declaration { path: clip(&path, MAX_DECLARED_PATH_CHARS), reason })
}

/// Replaces the deepest paths by their directories until few enough are left, so that nothing declared is lost.
fn within_the_limit(mut declarations: Vec<Declaration>) -> Vec<Declaration> {
    let depth_of = |declared: &Declaration| declared.path.matches('/').count();
    while declarations.len() > MAX_DECLARATIONS {
        let deepest = declarations.iter().map(depth_of).max().unwrap_or(0);
        for declared in declarations.iter_mut().filter(|declared| depth_of(declared) == deepest) {
            declared.path = if deepest == 0 { "**".into() } else { paths::directory(&declared.path).into() };
        }
        let mut seen = BTreeSet::new();
        declarations.retain(|declared| seen.insert(declared.path.clone()));
    }
    declarations
}

fn read_no_change(reply: &Value) -> Option<String> {
    match field(reply, &["no_change"])? {
        Value::Bool(true) => Some("it gave no reason".into()),
        Value::String(_) => text(reply, &["no_change"]),
        object => text(object, &["reason"]),
    }
}

fn read_blocked(reply: &Value) -> Option<Blocked> {
    let blocked = field(reply, &["blocked"])?;
    let needs_scope = texts(blocked, "needs_scope");
    let given_reason = if blocked.is_string() { text(reply, &["blocked"]) } else { text(blocked, &["reason"]) };
    let reason = match given_reason {
        Some(reason) => reason,
        None if *blocked == Value::Bool(true) || !needs_scope.is_empty() => "it gave no reason".into(),
        None => return None,
    };
    Some(Blocked { reason, needs_scope, resume_when: text(blocked, &["resume_when"]) })
}

/// Reads the problems with this tool that a reply reports. One with a gap is still worth having, so none is refused.
pub fn problem_reports(reply: &Value) -> Vec<ProblemReport> {
    items(reply, "meta_problems").iter().filter_map(read_problem_report).take(MAX_PROBLEM_REPORTS).collect()
}

fn read_problem_report(item: &Value) -> Option<ProblemReport> {
    let title = if item.is_string() { as_text(item) } else { text(item, &["title", "symptom", "actual"])? };
    if title.is_empty() {
        return None;
    }
    Some(ProblemReport {
        category: read_variant(item, "category").unwrap_or(Category::Protocol),
        severity: read_variant(item, "severity").unwrap_or(ProblemSeverity::Minor),
        title: clip(&title, 200),
        expected: text(item, &["expected"]).unwrap_or_default(),
        actual: text(item, &["actual"]).unwrap_or_default(),
        command: text(item, &["command"]),
        exit_code: text(item, &["exit_code"]).and_then(|code| code.parse().ok()),
        excerpt: text(item, &["excerpt", "output_excerpt"]),
        notes: text(item, &["notes", "suggestion", "hypothesis"]),
        reporter: Reporter::Agent,
    })
}

/// Reads a field as the name of an enum's variant.
fn read_variant<T: DeserializeOwned>(item: &Value, name: &str) -> Option<T> {
    let word = normalize_word(&text(item, &[name])?);
    serde_json::from_value(word.into()).ok()
}
