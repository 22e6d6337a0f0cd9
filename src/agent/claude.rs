//! Claude Code, in `stream-json` mode.

use jiff::Timestamp;
use serde_json::Value;

use super::{
    adapter::{self, Adapter, Invocation},
    fault::Failure,
    transcript::{self, Transcript, name, number, text},
    verdict,
};
use crate::{
    model::{
        base::time::Time,
        evidence::fault::{Fault, FaultKind},
        terms::{role::Role, spend::Usage},
    },
    sys::process::LineKind,
};

pub const ADAPTER: Adapter = Adapter {
    arguments,
    variables: &[
        // `@path` in quoted text would pull that file into the prompt, even from outside the workspace.
        ("CLAUDE_CODE_DISABLE_ATTACHMENTS", Some("1")),
        // A background command would keep it alive after its result.
        ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", Some("1")),
        ("DISABLE_AUTOUPDATER", Some("1")),
        // Set when this tool is itself run from a Claude Code session.
        ("CLAUDECODE", None),
    ],
    needs: &["ANTHROPIC_*", "CLAUDE_*"],
    observe,
    reports_when_interrupted: true,
    ..Adapter::PLAIN
};

/// `--safe-mode` keeps the hooks and memory files of the tree under review from running or being loaded.
const COMMON: &str =
    "-p --output-format stream-json --verbose --safe-mode --strict-mcp-config --no-session-persistence";

/// `--dangerously-skip-permissions` is refused for root, so edits and the shell are allowed by name.
const WRITING: &str = "--allowedTools Bash --tools Bash,Read,Edit,Write,Glob,Grep --permission-mode acceptEdits";
/// Even under `--safe-mode` the tree's settings choose the model and its address, and name commands to run.
const READING: &str = "--tools Read,Grep,Glob --permission-mode dontAsk --setting-sources user";

fn arguments(invocation: Invocation) -> Vec<String> {
    let Invocation { profile, role, cost_cap, .. } = invocation;
    let access = if role == Role::Implementer { WRITING } else { READING };
    let mut varying = Vec::new();
    if let Some(schema) = verdict::schema_for(role) {
        varying.extend(["--json-schema".into(), schema.to_string()]);
    }
    varying.push(format!("--max-budget-usd={:.4}", cost_cap.max(0.0001)));
    adapter::arguments(&[COMMON, access], varying, profile)
}

fn observe(transcript: &mut Transcript, line: &str) -> LineKind {
    let Some(event) = transcript::event(line) else { return LineKind::Noise };
    match (text(&event["type"]), text(&event["subtype"])) {
        ("system", "init") => transcript.model = name(&event["model"]),
        ("system", "api_retry") => return retrying(transcript, &event),
        ("rate_limit_event", _) => {
            let limit = &event["rate_limit_info"];
            let resets_at = limit["resetsAt"].as_i64().and_then(|second| Timestamp::from_second(second).ok());
            transcript.limit = (limit["status"] == "rejected").then_some(resets_at.map(Time));
            return LineKind::Noise;
        }
        ("assistant", _) => assistant(transcript, &event),
        ("user", _) => {}
        ("result", _) => {
            result(transcript, &event);
            return LineKind::Done;
        }
        _ => return LineKind::Noise,
    }
    LineKind::Progress
}

fn fault(transcript: &Transcript, error: &str, status: &Value, message: &str) -> Option<Fault> {
    match (error, transcript.limit) {
        ("authentication_failed", _) => Some(Fault::new(FaultKind::Login, message)),
        ("billing_error", _) => Some(Fault::new(FaultKind::UsageLimit, message)),
        ("rate_limit", Some(resets_at)) => Some(Fault { resets_at, ..Fault::new(FaultKind::UsageLimit, message) }),
        ("max_output_tokens", _) => None,
        _ => Failure::new(message, status.as_u64()).fault(),
    }
}

/// The fault stands until a request succeeds, so a run that times out while retrying is not blamed on the task.
fn retrying(transcript: &mut Transcript, event: &Value) -> LineKind {
    let error = event["error"].as_str().unwrap_or("unknown");
    transcript.activity = Some(format!("retrying after an API error ({error})"));
    let message = format!("its API kept failing ({error})");
    let retry_after_seconds = event["retry_delay_ms"].as_u64().map(|delay| delay / 1000);
    transcript.fault = match (error, transcript.limit) {
        ("rate_limit", None) => Failure { message: &message, status: Some(429), retry_after_seconds }.fault(),
        _ => fault(transcript, error, &event["error_status"], &message),
    };
    // It would try a refused key again for three minutes. One more try allows for a token refresh.
    let hopeless = error == "authentication_failed" && event["attempt"] == 2;
    if hopeless { LineKind::Done } else { LineKind::Noise }
}

fn assistant(transcript: &mut Transcript, event: &Value) {
    let (message, block) = (&event["message"], &event["message"]["content"][0]);
    let said = text(&block["text"]);
    transcript.fault =
        event["error"].as_str().and_then(|error| fault(transcript, error, &event["api_error_status"], said));
    match block.get("name") {
        Some(tool) => transcript.show_tool(tool, &block["input"]),
        None => transcript.show_text(said),
    }
    // Each block of an answer repeats its usage, with the output so far. It stands in until the result comes.
    if message["model"] != "<synthetic>" && transcript.is_new_answer(text(&message["id"])) {
        let tokens = |key: &str| number(&message["usage"][key]);
        transcript.usage += Usage {
            requests: 1,
            input_tokens: tokens("input_tokens"),
            cached_tokens: tokens("cache_read_input_tokens"),
            cache_creation_tokens: tokens("cache_creation_input_tokens"),
            output_tokens: tokens("output_tokens"),
            cost_usd: None,
        };
    }
}

/// An API failure has subtype `success`, so `terminal_reason` is what tells. Running out of turns or
/// context, or being refused, is the task's doing, and its work is judged like any other.
fn result(transcript: &mut Transcript, event: &Value) {
    let said = text(&event["result"]);
    transcript.reply =
        event.get("structured_output").filter(|v| v.is_object()).map_or(said.to_owned(), Value::to_string);
    transcript.completed = event["subtype"] == "success" && event["is_error"] != true;
    transcript.reached_cap = event["subtype"] == "error_max_budget_usd";
    let failed = event["terminal_reason"] == "api_error" && event["stop_reason"] != "refusal";
    let unexplained = || Failure::new(said, Some(event["api_error_status"].as_u64()?)).fault();
    // A run that we interrupted while it was retrying keeps that fault.
    if !text(&event["terminal_reason"]).starts_with("aborted") {
        transcript.fault = transcript.fault.take().or_else(unexplained).filter(|_| failed);
    }
    // `usage` leaves out subagents. `modelUsage` has everything so far.
    let models = || event["modelUsage"].as_object().into_iter().flatten();
    let sum = |key: &str| models().map(|(_, model)| number(&model[key])).fold(0, u64::saturating_add);
    transcript.usage = Usage {
        requests: transcript.usage.requests,
        input_tokens: sum("inputTokens"),
        cached_tokens: sum("cacheReadInputTokens"),
        cache_creation_tokens: sum("cacheCreationInputTokens"),
        output_tokens: sum("outputTokens"),
        cost_usd: event["total_cost_usd"].as_f64(),
    };
}
