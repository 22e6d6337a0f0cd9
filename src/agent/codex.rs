//! Codex, through `codex exec --json`.

use std::path::Path;

use serde_json::Value;

use super::{Adapter, Transcript, model_flag};
use crate::{
    model::{
        agent_run::Usage,
        blocker::{Fault, FaultKind},
        policy::Profile,
        role::Role,
    },
    sys::process::Sign,
};

pub const ADAPTER: Adapter =
    Adapter { arguments, variables: &[], needs: &["CODEX_*", "OPENAI_*"], observe, announces_end: true };

/// The prompt carries the base's AGENTS.md, so the copy in the tree, which the work can edit, is not loaded.
const COMMON: &str = "exec --json --ephemeral -c approval_policy=\"never\" -c project_doc_max_bytes=0";
const WRITING: &str = "--sandbox workspace-write";
const READING: &str = "--sandbox read-only --ignore-rules";

fn arguments(profile: &Profile, role: Role, schema_file: &Path) -> Vec<String> {
    let access = if role == Role::Implementer { WRITING } else { READING };
    let schema = role.judges().then(|| format!("--output-schema={}", schema_file.display()));
    let fixed = COMMON.split(' ').chain(access.split(' ')).map(String::from);
    fixed.chain(schema).chain(model_flag(profile)).chain(profile.args.clone()).chain(["-".into()]).collect()
}

fn observe(transcript: &mut Transcript, line: &str) -> Sign {
    let Ok(event) = serde_json::from_str::<Value>(line) else { return Sign::Noise };
    let item = &event["item"];
    match event["type"].as_str().unwrap_or_default() {
        "item.started" | "item.updated" | "item.completed" if item["type"] != "error" => {
            transcript.fault = None;
            if let Some(text) = item["text"].as_str().filter(|_| item["type"] == "agent_message") {
                transcript.reply = text.to_owned();
            }
            let edit = item["changes"][0]["path"].as_str().map(|path| format!("Edit {path}"));
            let action = item["command"].as_str().map(str::to_owned).or(edit);
            transcript.activity = action.filter(|_| event["type"] == "item.started");
            Sign::Progress
        }
        // Not fatal in itself, but it can reconnect without end, and then the idle timeout is no fault of the task.
        "error" => {
            let message = event["message"].as_str().unwrap_or_default();
            (transcript.activity, transcript.fault) = (Some(message.to_owned()), fault(message));
            Sign::Noise
        }
        "turn.failed" => {
            transcript.fault = fault(event["error"]["message"].as_str().unwrap_or_default());
            Sign::Done
        }
        "turn.completed" => {
            let tokens = |key: &str| event["usage"][key].as_u64().unwrap_or(0);
            let (cached_tokens, cache_creation_tokens) =
                (tokens("cached_input_tokens"), tokens("cache_write_input_tokens"));
            let input_tokens =
                tokens("input_tokens").saturating_sub(cached_tokens).saturating_sub(cache_creation_tokens);
            let output_tokens = tokens("output_tokens");
            transcript.usage = Usage {
                requests: 1,
                input_tokens,
                cached_tokens,
                cache_creation_tokens,
                output_tokens,
                cost_usd: None,
            };
            transcript.fault = None;
            Sign::Done
        }
        _ => Sign::Noise,
    }
}

/// Codex gives only text for a failure. This is its own error event, never something that the model wrote.
fn fault(message: &str) -> Option<Fault> {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let kind = if says(&["context window"]) {
        return None;
    } else if says(&["status 401"]) {
        FaultKind::Login
    } else if says(&["usage limit", "Quota exceeded", "rate limit", "status: 429"]) {
        FaultKind::UsageLimit
    } else {
        FaultKind::Provider
    };
    Some(Fault::new(kind, message))
}
