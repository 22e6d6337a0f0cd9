//! Claude Code, in `stream-json` mode.

use std::path::Path;

use serde_json::Value;

use super::{Adapter, Transcript, model_flag, verdict};
use crate::{
    model::{
        agent_run::Usage,
        blocker::{Fault, FaultKind},
        policy::Profile,
        role::Role,
    },
    sys::process::Sign,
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
    announces_end: true,
};

/// `--safe-mode` keeps the hooks and memory files of the tree under review from running or being loaded.
const COMMON: &str =
    "-p --output-format stream-json --verbose --safe-mode --strict-mcp-config --no-session-persistence";

/// `--dangerously-skip-permissions` is refused for root, so edits and the shell are allowed by name.
const WRITING: &str = "--allowedTools Bash --tools Bash,Read,Edit,Write,Glob,Grep --permission-mode acceptEdits";
const READING: &str = "--tools Read,Grep,Glob --permission-mode dontAsk";

fn arguments(profile: &Profile, role: Role, _schema_file: &Path) -> Vec<String> {
    let access = if role == Role::Implementer { WRITING } else { READING };
    let schema = verdict::schema_for(role).map(|schema| ["--json-schema".into(), schema.to_string()]);
    let fixed = COMMON.split(' ').chain(access.split(' ')).map(String::from);
    fixed.chain(schema.into_iter().flatten()).chain(model_flag(profile)).chain(profile.args.clone()).collect()
}

fn observe(transcript: &mut Transcript, line: &str) -> Sign {
    let Ok(event) = serde_json::from_str::<Value>(line) else { return Sign::Noise };
    match (event["type"].as_str(), event["subtype"].as_str()) {
        (Some("system"), Some("init")) => transcript.model = event["model"].as_str().map(str::to_owned),
        (Some("system"), Some("api_retry")) => return retrying(transcript, &event),
        (Some("assistant"), _) => assistant(transcript, &event),
        (Some("user"), _) => {}
        (Some("result"), _) => {
            result(transcript, &event);
            return Sign::Done;
        }
        _ => return Sign::Noise,
    }
    Sign::Progress
}

fn fault_kind(error: &str) -> FaultKind {
    match error {
        "authentication_failed" => FaultKind::Login,
        "rate_limit" | "billing_error" => FaultKind::UsageLimit,
        _ => FaultKind::Provider,
    }
}

/// The fault stands until a request succeeds, so a run that times out while retrying is not blamed on the task.
fn retrying(transcript: &mut Transcript, event: &Value) -> Sign {
    let error = event["error"].as_str().unwrap_or("unknown");
    transcript.activity = Some(format!("retrying after an API error ({error})"));
    transcript.fault = Some(Fault::new(fault_kind(error), format!("its API kept failing ({error})")));
    // It would try a refused key again for three minutes. One more try allows for a token refresh.
    let hopeless = fault_kind(error) == FaultKind::Login && event["attempt"].as_u64() == Some(2);
    if hopeless { Sign::Done } else { Sign::Noise }
}

fn assistant(transcript: &mut Transcript, event: &Value) {
    let block = &event["message"]["content"][0];
    let text = block["text"].as_str().unwrap_or_default();
    transcript.fault = event["error"].as_str().map(|error| Fault::new(fault_kind(error), text));
    transcript.activity = match block["name"].as_str() {
        Some(tool) => {
            let target = ["command", "file_path", "pattern"].iter().find_map(|key| block["input"][key].as_str());
            Some(format!("{tool} {}", target.unwrap_or_default()))
        }
        None => text.lines().next().filter(|line| line.starts_with(char::is_alphanumeric)).map(str::to_owned),
    };
}

/// An API failure has subtype `success`, so `terminal_reason` is what tells. Running out of turns or
/// context is the task's doing, and its work is judged like any other.
fn result(transcript: &mut Transcript, event: &Value) {
    let text = event["result"].as_str().unwrap_or_default();
    transcript.reply =
        event.get("structured_output").filter(|v| v.is_object()).map_or(text.to_owned(), Value::to_string);
    let kind = transcript.fault.take().map_or(FaultKind::Provider, |fault| fault.kind);
    transcript.fault = (event["terminal_reason"] == "api_error").then(|| Fault::new(kind, text));
    // `usage` leaves out subagents. `modelUsage` has everything so far.
    let sum =
        |key: &str| event["modelUsage"].as_object().into_iter().flatten().filter_map(|(_, m)| m[key].as_u64()).sum();
    transcript.usage = Usage {
        requests: event["num_turns"].as_u64().unwrap_or(0),
        input_tokens: sum("inputTokens"),
        cached_tokens: sum("cacheReadInputTokens"),
        cache_creation_tokens: sum("cacheCreationInputTokens"),
        output_tokens: sum("outputTokens"),
        cost_usd: event["total_cost_usd"].as_f64(),
    };
}
