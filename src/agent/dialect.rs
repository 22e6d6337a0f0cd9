//! The contracts of other tools' agent wrappers: what they are given, and how their replies read.

use std::{ffi::OsString, path::Path};

use serde_json::{Value, json};

use super::{
    CONTEXT_FILE, Call, REPLY_FILE,
    reply::{self, field, plain, text},
};
use crate::model::terms::{profile::Dialect, role::Role};

fn speaks(call: &Call, dialect: Dialect) -> bool {
    call.agent.profile.dialect == Some(dialect)
}

pub fn variables(call: &Call, directory: &Path) -> Vec<(&'static str, OsString)> {
    let (task, mut variables) = (&call.context["task"], Vec::new());
    let word = |value: &Value| OsString::from(value.as_str().unwrap_or_default().replace('\0', ""));
    match task.get("imported") {
        Some(imported) => {
            variables.extend([("VA_TASK_ID", word(&imported["id"])), ("VA_TASK_NOTES", word(&imported["notes"]))])
        }
        None if speaks(call, Dialect::VaAutoPilot) => {
            variables.extend([("VA_TASK_ID", word(&task["id"])), ("VA_TASK_NOTES", word(&task["objective"]))]);
        }
        None => {}
    }
    if speaks(call, Dialect::DevAutopilot) {
        variables.push(("DEV_AUTOPILOT_CONTEXT_FILE", directory.join(CONTEXT_FILE).into()));
        variables.push(("DEV_AUTOPILOT_OUTPUT_FILE", directory.join(REPLY_FILE).into()));
        variables.push(("DEV_AUTOPILOT_REPOSITORY", call.workspace.directory().into()));
    }
    variables
}

/// The content of the context file.
pub fn context(call: &Call) -> Value {
    if !speaks(call, Dialect::DevAutopilot) {
        return call.context.clone();
    }
    let contract = match call.assignment.role {
        Role::Implementer | Role::Escalation => json!({
            "summary": "string", "changed_paths": ["string"], "tests_run": ["string"],
            "assumptions": ["string"], "unresolved_questions": ["string"],
        }),
        Role::Auditor => json!({ "passed": "boolean", "summary": "string", "findings": ["string"] }),
        Role::Reviewer | Role::Critic => {
            json!({ "decision": "APPROVE|REQUEST_CHANGES|HUMAN_DECISION", "summary": "string", "findings": ["string"] })
        }
        _ => json!("The JSON object that the task describes"),
    };
    json!({ "task": call.prompt, "context": call.context, "output_contract": contract })
}

/// The reply in this tool's terms. One that is not in the dialect is left as it is, to be read or refused as usual.
pub fn reply(call: &Call, given: String) -> String {
    let parsed = speaks(call, Dialect::DevAutopilot).then(|| reply::last_json(&given).ok()).flatten();
    let translate = |reply| if call.assignment.role.judges() { verdict(reply, call.context) } else { report(reply) };
    parsed.and_then(translate).map_or(given, |reply| reply.to_string())
}

fn report(mut reply: Value) -> Option<Value> {
    let questions = field(&reply, &["unresolved_questions"])?.as_array()?.iter().filter_map(Value::as_str);
    let assumed = field(&reply, &["assumptions"]).and_then(Value::as_array).into_iter().flatten().cloned();
    reply["assumptions"] = assumed.chain(questions.map(|question| format!("Unresolved: {question}").into())).collect();
    Some(reply)
}

/// Their judges give one word for the whole change, so it answers every criterion and every open finding.
fn verdict(mut reply: Value, context: &Value) -> Option<Value> {
    let word = text(&reply, &["decision", "passed"]).filter(|_| field(&reply, &["criteria"]).is_none())?;
    let summary = text(&reply, &["summary"]).unwrap_or_default();
    let mut problems: Vec<String> = serde_json::from_value(field(&reply, &["findings"])?.clone()).ok()?;
    problems.retain(|problem| !problem.trim().is_empty());
    let passed = match &*plain(&word) {
        "approve" | "true" => true,
        "requestchanges" | "false" => false,
        "humandecision" => {
            problems.push(format!("A person has to decide: {summary}"));
            false
        }
        _ => return None,
    };
    let listed = |key: &str| context[key].as_array().into_iter().flatten();
    let status = |open: &Value| {
        if !passed && problems.iter().any(|problem| open["problem"] == **problem) { "open" } else { "fixed" }
    };
    let is_new = |problem: &&String| passed || !listed("open_findings").any(|open| open["problem"] == ***problem);
    let finding = |problem| json!({ "severity": if passed { "P3" } else { "P1" }, "problem": problem });
    reply["criteria"] =
        listed("criteria").map(|it| json!({ "id": it["id"], "met": passed, "evidence": summary })).collect();
    reply["resolutions"] = listed("open_findings")
        .map(|it| json!({ "id": it["id"], "status": status(it), "evidence": summary }))
        .collect();
    reply["findings"] = problems.iter().filter(is_new).map(finding).collect();
    reply["verdict"] = if passed { "pass" } else { "fail" }.into();
    Some(reply)
}
