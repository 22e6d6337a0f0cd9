//! The contracts of other tools' agent wrappers: what they are given, and how their replies read.

use std::{ffi::OsString, path::Path};

use serde_json::{Value, json};

use super::{
    Call,
    reply::{self, field, items, normalize_word, text},
    run_files::{CONTEXT_FILE, REPLY_FILE},
};
use crate::model::{
    campaign::extension::Draft,
    terms::{
        charter::Milestone,
        plan::Plan,
        profile::{Agent, Dialect},
        role::Role,
    },
};

fn speaks(agent: &Agent, dialect: Dialect) -> bool {
    agent.profile.dialect == Some(dialect)
}

/// Returns a milestone's tasks if the planner's dialect fixes them, so that the planner is not asked.
pub fn fixed_draft(planner: &Agent, plan: &Plan, milestone: &Milestone) -> Option<Draft> {
    if !speaks(planner, Dialect::DevAutopilot) {
        return None;
    }
    // dev-autopilot's wrappers do not plan: there, a milestone is one job.
    Some(Draft { tasks: vec![plan.as_one_task(milestone)], ..Draft::default() })
}

/// Returns the variables that another tool's wrapper expects.
pub(super) fn variables(call: &Call, directory: &Path) -> Vec<(&'static str, OsString)> {
    let mut variables = Vec::new();
    let task = &call.context["task"];
    if let Some(imported) = task.get("imported") {
        variables.push(("VA_TASK_ID", variable_value(&imported["id"])));
        variables.push(("VA_TASK_NOTES", variable_value(&imported["notes"])));
    } else if speaks(call.agent, Dialect::VaAutoPilot) {
        variables.push(("VA_TASK_ID", variable_value(&task["id"])));
        variables.push(("VA_TASK_NOTES", variable_value(&task["objective"])));
    }
    if speaks(call.agent, Dialect::DevAutopilot) {
        variables.push(("DEV_AUTOPILOT_CONTEXT_FILE", directory.join(CONTEXT_FILE).into()));
        variables.push(("DEV_AUTOPILOT_OUTPUT_FILE", directory.join(REPLY_FILE).into()));
        variables.push(("DEV_AUTOPILOT_REPOSITORY", call.workspace.directory().into()));
    }
    variables
}

/// Returns a text without its NUL characters, which no variable can hold.
fn variable_value(value: &Value) -> OsString {
    value.as_str().unwrap_or_default().replace('\0', "").into()
}

/// Returns the content of the context file.
pub(super) fn context(call: &Call) -> Value {
    if !speaks(call.agent, Dialect::DevAutopilot) {
        return call.context.clone();
    }
    let contract = match call.assignment.role {
        Role::Implementer | Role::Escalation => json!({
            "summary": "string",
            "changed_paths": ["string"],
            "tests_run": ["string"],
            "assumptions": ["string"],
            "unresolved_questions": ["string"],
        }),
        Role::Auditor => json!({ "passed": "boolean", "summary": "string", "findings": ["string"] }),
        Role::Reviewer | Role::Critic => {
            json!({ "decision": "APPROVE|REQUEST_CHANGES|HUMAN_DECISION", "summary": "string", "findings": ["string"] })
        }
        _ => json!("The JSON object that the task describes"),
    };
    json!({ "task": call.prompt, "context": call.context, "output_contract": contract })
}

/// Returns the reply in this tool's terms. One that is not in the dialect stays as it is, to be read as usual.
pub(super) fn translate_reply(call: &Call, given: String) -> String {
    if !speaks(call.agent, Dialect::DevAutopilot) {
        return given;
    }
    let Ok(reply) = reply::last_json(&given) else { return given };
    let translated =
        if call.assignment.role.judges() { translate_verdict(reply, call.context) } else { translate_report(reply) };
    match translated {
        Some(translated) => translated.to_string(),
        None => given,
    }
}

/// Adds a dev-autopilot implementer's unresolved questions to its assumptions.
fn translate_report(mut reply: Value) -> Option<Value> {
    let questions = field(&reply, &["unresolved_questions"])?.as_array()?;
    let mut assumptions = items(&reply, "assumptions").to_vec();
    for question in questions.iter().filter_map(Value::as_str) {
        assumptions.push(format!("Unresolved: {question}").into());
    }
    reply["assumptions"] = assumptions.into();
    Some(reply)
}

/// Spreads a dev-autopilot judge's one word for the whole change over every criterion and every open finding.
fn translate_verdict(mut reply: Value, context: &Value) -> Option<Value> {
    if field(&reply, &["criteria"]).is_some() {
        return None;
    }
    let decision = text(&reply, &["decision", "passed"])?;
    let summary = text(&reply, &["summary"]).unwrap_or_default();
    let mut problems: Vec<String> = serde_json::from_value(field(&reply, &["findings"])?.clone()).ok()?;
    problems.retain(|problem| !problem.trim().is_empty());
    let passed = match normalize_word(&decision).as_str() {
        "approve" | "true" => true,
        "requestchanges" | "false" => false,
        "humandecision" => {
            problems.push(format!("A person has to decide: {summary}"));
            false
        }
        _ => return None,
    };

    let mut criteria = Vec::new();
    for criterion in items(context, "criteria") {
        criteria.push(json!({ "id": criterion["id"], "met": passed, "evidence": summary }));
    }

    // An open finding stays open if a failing judge repeats it word for word. Any other problem is a new finding.
    let open_findings = items(context, "open_findings");
    let mut resolutions = Vec::new();
    for open in open_findings {
        let is_repeated = !passed && problems.iter().any(|problem| open["problem"] == *problem);
        let status = if is_repeated { "open" } else { "fixed" };
        resolutions.push(json!({ "id": open["id"], "status": status, "evidence": summary }));
    }
    let severity = if passed { "P3" } else { "P1" };
    let mut findings = Vec::new();
    for problem in &problems {
        let is_repeated = !passed && open_findings.iter().any(|open| open["problem"] == *problem);
        if !is_repeated {
            findings.push(json!({ "severity": severity, "problem": problem }));
        }
    }

    reply["criteria"] = criteria.into();
    reply["resolutions"] = resolutions.into();
    reply["findings"] = findings.into();
    reply["verdict"] = json!(if passed { "pass" } else { "fail" });
    Some(reply)
}
