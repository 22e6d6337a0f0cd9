//! A `verify` report for other programs: GitHub, SARIF readers, and in-toto tools.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{
    report::{GateLine, Problem, VerifyReport, VerifyStatus},
    text::{headline, remarks, rows, words},
};
use crate::{
    config::FILE,
    model::{
        base::text::{harmless, harmless_json, one_line},
        evidence::{
            attestation::{PAYLOAD_TYPE, STATEMENT_TYPE},
            gate_result::Outcome,
        },
        terms::gate::command_line,
    },
};

fn with_mend(problem: &Problem) -> String {
    format!(
        "{} To mend it: {}",
        one_line(&problem.message).trim_end_matches('.').to_owned() + ".",
        command_line(&problem.mend)
    )
}

/// Workflow commands. Other people's text appears only inside them, escaped, so it cannot start one.
pub fn github(report: &VerifyReport) -> String {
    let data = |text: &str| harmless(text).replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let errors = report.problems.iter().map(|problem| {
        let file = problem.path.as_ref().map(|path| format!(",file={}", property(path))).unwrap_or_default();
        let line =
            problem.line.filter(|_| problem.path.is_some()).map(|line| format!(",line={line}")).unwrap_or_default();
        format!("::error title=autopilot {}{file}{line}::{}\n", words(problem.kind), data(&with_mend(problem)))
    });
    let warnings = remarks(report).into_iter().map(|remark| format!("::warning title=autopilot::{}\n", data(&remark)));
    errors.chain(warnings).chain([harmless(&headline(report)) + "\n"]).collect()
}

pub fn job_summary(report: &VerifyReport) -> String {
    // Inside a code span, nothing is a link, a mention or a tag.
    let literal = |text: &str| format!("`{}`", harmless(&one_line(text)).replace('`', "'").replace('|', "¦"));
    let table = rows(report).into_iter().map(|row| format!("| {} | {} | {} |\n", row[0], row[1], literal(&row[2])));
    let notes =
        report.problems.iter().map(with_mend).chain(remarks(report)).map(|text| format!("- {}\n", literal(&text)));
    let head = format!("### {}\n\n| Status | Commit | |\n|---|---|---|\n", headline(report));
    [head].into_iter().chain(table).chain(["\n".into()]).chain(notes).collect()
}

pub fn sarif(report: &VerifyReport) -> Value {
    let result = |problem: &Problem| {
        // Code scanning refuses a result with no place, so those go on the policy that they fall short of.
        let path = problem.path.as_deref().unwrap_or(FILE);
        let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02X}"),
        };
        let uri: String = path.trim_start_matches('/').bytes().map(escape).collect();
        let place = json!({ "artifactLocation": { "uri": uri }, "region": { "startLine": problem.line.unwrap_or(1) } });
        let text = with_mend(problem).replace('[', "\\[").replace(']', "\\]");
        json!({ "ruleId": problem.kind, "level": "error", "message": { "text": text }, "locations": [{ "physicalLocation": place }] })
    };
    let kinds: std::collections::BTreeSet<VerifyStatus> = report.problems.iter().map(|problem| problem.kind).collect();
    let rules: Value =
        kinds.into_iter().map(|kind| json!({ "id": kind, "shortDescription": { "text": words(kind) } })).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "git-autopilot", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "results": report.problems.iter().map(result).collect::<Value>(),
        }],
    })
}

/// A DSSE envelope a line, for each attestation that the verdict rests on.
pub fn dsse(report: &VerifyReport) -> String {
    let mut lines: Vec<String> = Vec::new();
    for used in &report.used {
        let payload = BASE64_STANDARD.encode(&used.payload);
        lines.push(format!(
            "{}\n",
            json!({ "payloadType": PAYLOAD_TYPE, "payload": payload, "signatures": used.signatures })
        ));
    }
    let mut seen = std::collections::HashSet::new();
    harmless_json(&lines.into_iter().filter(|line| seen.insert(line.clone())).collect::<String>())
}

/// An in-toto test result a line, for each commit whose gates were judged.
pub fn test_results(report: &VerifyReport) -> String {
    let grade = |line: &GateLine| match (line.status, line.result.as_ref().map(|result| result.outcome)) {
        (VerifyStatus::Exact, Some(Outcome::Passed)) => "PASSED",
        (VerifyStatus::Exact, _) => "WARNED",
        _ => "FAILED",
    };
    let statement = |gates: &[GateLine]| {
        let graded =
            |wanted| gates.iter().filter(|line| grade(line) == wanted).map(|line| json!(line.gate)).collect::<Value>();
        let result =
            ["FAILED", "WARNED", "PASSED"].into_iter().find(|wanted| gates.iter().any(|line| grade(line) == *wanted));
        let results = gates.iter().filter_map(|line| line.result.as_ref());
        let configuration: Value =
            results.map(|r| json!({ "name": r.gate, "digest": { "sha256": r.definition } })).collect();
        let statement = json!({
            "_type": STATEMENT_TYPE,
            "subject": [{ "digest": { "gitCommit": gates[0].commit, "gitTree": gates[0].tree } }],
            "predicateType": "https://in-toto.io/attestation/test-result/v0.1",
            "predicate": {
                "result": result, "configuration": configuration,
                "passedTests": graded("PASSED"), "warnedTests": graded("WARNED"), "failedTests": graded("FAILED"),
            },
        });
        harmless_json(&format!("{statement}\n"))
    };
    report.gates.chunk_by(|a, b| a.commit == b.commit).map(statement).collect()
}
