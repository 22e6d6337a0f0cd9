//! Codex, through `codex exec --json`.

use serde_json::Value;

use super::{
    SCHEMA_FILE,
    adapter::{self, Adapter, Invocation, file_option},
    fault::Failure,
    transcript::{self, Transcript, name, number, text},
};
use crate::{
    model::terms::{budget::Metering, role::Role, spend::Usage},
    sys::{process::LineKind, sandbox::Backend},
};

pub const ADAPTER: Adapter = Adapter {
    arguments,
    needs: &["CODEX_*", "OPENAI_*"],
    observe,
    metering: Metering::Never,
    metering_with_prices: Metering::AtTheEnd,
    ..Adapter::PLAIN
};

/// The prompt carries the base's AGENTS.md, so the copy in the tree, which the work can edit, is not loaded.
const COMMON: &str = "exec --json --ephemeral -c approval_policy=\"never\" -c project_doc_max_bytes=0";
const WRITING: &str = "--sandbox workspace-write";
const READING: &str = "--sandbox read-only --ignore-rules";
/// In our sandbox the implementer needs no other. Its own would keep it from package caches and the network.
const WRITING_IN_OUR_SANDBOX: &str = "--sandbox danger-full-access";
/// Its own sandbox cannot start under Landlock or Seatbelt. There ours keeps a judge from writing.
const READING_IN_OUR_SANDBOX: &str = "--sandbox danger-full-access --ignore-rules";

fn arguments(invocation: Invocation) -> Vec<String> {
    let Invocation { profile, role, directory, sandbox, .. } = invocation;
    let access = match (role, sandbox) {
        (Role::Implementer, Some(_)) => WRITING_IN_OUR_SANDBOX,
        (Role::Implementer, None) => WRITING,
        (_, Some(Backend::Landlock | Backend::Seatbelt)) => READING_IN_OUR_SANDBOX,
        (_, Some(Backend::Bubblewrap(_)) | None) => READING,
    };
    let schema = role.judges().then(|| file_option("output-schema", directory, SCHEMA_FILE));
    [adapter::arguments(&[COMMON, access], schema, profile), vec!["-".into()]].concat()
}

/// Whether it runs without the read-only sandbox that its role would have.
pub fn needs_a_read_only_workspace(role: Role, backend: &Backend) -> bool {
    role != Role::Implementer && matches!(backend, Backend::Landlock | Backend::Seatbelt)
}

fn observe(transcript: &mut Transcript, line: &str) -> LineKind {
    let Some(event) = transcript::event(line) else { return LineKind::Noise };
    match text(&event["type"]) {
        stage @ ("item.started" | "item.updated" | "item.completed") if event["item"]["type"] != "error" => {
            item(transcript, stage, &event["item"]);
            LineKind::Progress
        }
        // Not fatal in itself, but it can reconnect without end, and then the idle timeout is no fault of the task.
        "error" => {
            transcript.activity = name(&event["message"]);
            transcript.fault = Failure::new(text(&event["message"]), None).fault();
            transcript.answering = false;
            LineKind::Noise
        }
        "turn.failed" => {
            transcript.fault = Failure::new(text(&event["error"]["message"]), None).fault();
            LineKind::Done
        }
        "turn.completed" => {
            let tokens = |key: &str| number(&event["usage"][key]);
            let (cached, written) = (tokens("cached_input_tokens"), tokens("cache_write_input_tokens"));
            transcript.usage = Usage {
                requests: transcript.usage.requests.max(1),
                input_tokens: tokens("input_tokens").saturating_sub(cached).saturating_sub(written),
                cached_tokens: cached,
                cache_creation_tokens: written,
                output_tokens: tokens("output_tokens"),
                cost_usd: None,
            };
            (transcript.fault, transcript.answering) = (None, false);
            transcript.completed = true;
            LineKind::Done
        }
        _ => LineKind::Noise,
    }
}

fn item(transcript: &mut Transcript, stage: &str, item: &Value) {
    transcript.fault = None;
    if transcript.is_new_answer(text(&item["id"])) {
        transcript.model_acts();
    }
    match text(&item["type"]) {
        "agent_message" => transcript.reply = text(&item["text"]).to_owned(),
        "reasoning" => {}
        _ if stage == "item.completed" => transcript.answering = false,
        _ => {}
    }
    let edit = item["changes"][0]["path"].as_str().map(|path| format!("Edit {path}"));
    transcript.activity = name(&item["command"]).or(edit).filter(|_| stage == "item.started");
}
