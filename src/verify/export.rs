//! A `verify` report for other programs: GitHub, SARIF readers, and in-toto tools.

use std::collections::{BTreeSet, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    report::{GateLine, Problem, VerifyReport, VerifyStatus},
    text::{criteria_headline, headline, listed_criteria, remarks, rows, words},
};
use crate::{
    config::FILE,
    model::{
        base::{
            ids::short,
            text::{harmless, harmless_json, one_line},
        },
        evidence::{
            attestation::{PAYLOAD_TYPE, STATEMENT_TYPE},
            gate_result::Outcome,
        },
        terms::gate::command_line,
    },
};

fn with_mend(problem: &Problem) -> String {
    let message = one_line(&problem.message);
    format!("{}. To mend it: {}", message.trim_end_matches('.'), command_line(&problem.mend))
}

/// Writes GitHub's workflow commands. Other people's text appears only inside them, escaped, so it cannot start one.
pub fn github(report: &VerifyReport) -> String {
    let mut commands = String::new();
    for problem in &report.problems {
        let mut properties = format!("title=autopilot {}", words(problem.kind));
        if let Some(path) = &problem.path {
            properties += &format!(",file={}", escape_command_property(path));
            if let Some(line) = problem.line {
                properties += &format!(",line={line}");
            }
        }
        commands += &format!("::error {properties}::{}\n", escape_command_data(&with_mend(problem)));
    }
    for remark in remarks(report) {
        commands += &format!("::warning title=autopilot::{}\n", escape_command_data(&remark));
    }
    commands + &harmless(&headline(report)) + "\n"
}

fn escape_command_data(text: &str) -> String {
    harmless(text).replace('%', "%25").replace('\n', "%0A")
}

fn escape_command_property(text: &str) -> String {
    escape_command_data(text).replace(':', "%3A").replace(',', "%2C")
}

/// Writes the Markdown for a GitHub job's summary page.
pub fn job_summary(report: &VerifyReport) -> String {
    let mut summary = format!("### {}\n\n| Status | Commit | |\n|---|---|---|\n", headline(report));
    for row in rows(report) {
        summary += &format!("| {} | {} | {} |\n", row[0], row[1], code_span(&row[2]));
    }
    if let Some(headline) = criteria_headline(report) {
        summary += &format!("\n{headline}\n\n| Proof | Commit | |\n|---|---|---|\n");
    }
    for line in listed_criteria(report) {
        let criterion = &line.criterion;
        summary += &format!("| {} | {} | {} |\n", criterion.proof, short(&line.commit), code_span(&criterion.text));
    }
    summary.push('\n');
    for note in report.problems.iter().map(with_mend).chain(remarks(report)) {
        summary += &format!("- {}\n", code_span(&note));
    }
    summary
}

/// Inside a code span, nothing is a link, a mention or a tag.
fn code_span(text: &str) -> String {
    format!("`{}`", harmless(&one_line(text)).replace('`', "'").replace('|', "¦"))
}

pub fn sarif(report: &VerifyReport) -> Value {
    let kinds: BTreeSet<VerifyStatus> = report.problems.iter().map(|problem| problem.kind).collect();
    let rules: Value =
        kinds.into_iter().map(|kind| json!({ "id": kind, "shortDescription": { "text": words(kind) } })).collect();
    let results: Value = report.problems.iter().map(sarif_result).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "git-autopilot", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "results": results,
        }],
    })
}

fn sarif_result(problem: &Problem) -> Value {
    // Code scanning refuses a result with no place, so those go on the policy that they fall short of.
    let path = problem.path.as_deref().unwrap_or(FILE);
    let place = json!({
        "artifactLocation": { "uri": relative_uri(path) },
        "region": { "startLine": problem.line.unwrap_or(1) },
    });
    // Square brackets would make a link.
    let text = with_mend(problem).replace('[', "\\[").replace(']', "\\]");
    json!({
        "ruleId": problem.kind,
        "level": "error",
        "message": { "text": text },
        "locations": [{ "physicalLocation": place }],
    })
}

fn relative_uri(path: &str) -> String {
    let mut uri = String::new();
    for byte in path.trim_start_matches('/').bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(char::from(byte));
        } else {
            uri += &format!("%{byte:02X}");
        }
    }
    uri
}

/// Writes one line for each attestation that the verdict rests on, as a DSSE envelope.
pub fn dsse(report: &VerifyReport) -> String {
    let mut lines = String::new();
    let mut written = HashSet::new();
    for used in &report.used {
        let payload = BASE64_STANDARD.encode(&used.payload);
        let envelope = json!({ "payloadType": PAYLOAD_TYPE, "payload": payload, "signatures": used.signatures });
        let line = format!("{envelope}\n");
        if written.insert(line.clone()) {
            lines += &line;
        }
    }
    harmless_json(&lines)
}

/// The results that an in-toto test statement knows, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "UPPERCASE")]
enum Grade {
    Passed,
    Warned,
    Failed,
}

/// Writes one line for each commit whose gates were judged, as an in-toto test result.
pub fn test_results(report: &VerifyReport) -> String {
    report.gates.chunk_by(|one, next| one.commit == next.commit).map(test_statement).collect()
}

fn test_statement(gates: &[GateLine]) -> String {
    let results = gates.iter().filter_map(|line| line.result.as_ref());
    let configuration: Value =
        results.map(|result| json!({ "name": result.gate, "digest": { "sha256": result.definition } })).collect();
    let statement = json!({
        "_type": STATEMENT_TYPE,
        "subject": [{ "digest": { "gitCommit": gates[0].commit, "gitTree": gates[0].tree } }],
        "predicateType": "https://in-toto.io/attestation/test-result/v0.1",
        "predicate": {
            "result": gates.iter().map(grade).max(),
            "configuration": configuration,
            "passedTests": names_with(Grade::Passed, gates),
            "warnedTests": names_with(Grade::Warned, gates),
            "failedTests": names_with(Grade::Failed, gates),
        },
    });
    harmless_json(&format!("{statement}\n"))
}

fn grade(line: &GateLine) -> Grade {
    if line.status != VerifyStatus::Exact {
        return Grade::Failed;
    }
    match &line.result {
        Some(result) if result.outcome == Outcome::Passed => Grade::Passed,
        _ => Grade::Warned,
    }
}

fn names_with(wanted: Grade, gates: &[GateLine]) -> Value {
    gates.iter().filter(|line| grade(line) == wanted).map(|line| json!(line.gate)).collect()
}
