//! Codex, through `codex exec --json`.

use serde_json::Value;

use super::{
    Adapter, Detection, Restriction, ToolAccess,
    arguments::Invocation,
    billing,
    events::{number, optional_text, parse_event, text},
    fault::Failure,
    run_files::SCHEMA_FILE,
    transcript::Transcript,
    verdict,
};
use crate::{
    model::terms::{
        budget::Metering,
        profile::{Billing, Profile},
        spend::Usage,
    },
    sys::{process::LineKind, sandbox::Backend},
    workspace::confinement::{HomeLayout, Login, MovableFolder},
};

pub const ADAPTER: Adapter = Adapter {
    title: "Codex",
    detection: Detection::Preferred,

    arguments,
    variables: &[],
    reading: Restriction::BY_ARGUMENTS_ALONE,
    running: Some(Restriction::BY_ARGUMENTS_ALONE),

    needed_variables: &["CODEX_*", "OPENAI_*"],
    uses_any_provider: false,
    home: HomeLayout {
        movable_folder: Some(MovableFolder {
            variable: "CODEX_HOME",
            usual_value: "~/.codex",
            subfolder: "",
            settings: &["*.toml", "*.md", ".env", "hooks.json", "agents", "prompts", "rules"],
            login: Login::Linked(&["auth.json", "auth.lock", ".credentials.json"]),
            copied_file: None,
        }),
        state_folders: &[],
        private_settings: &[],
        first_file: None,
    },
    lacks_read_only_mode_in: BACKENDS_THAT_BLOCK_ITS_SANDBOX,
    project_files: &[".codex", "agents.override.md"],
    project_files_that_list_paths: &[],
    leftover_folders: &[],

    observe,
    fatal_error_prefix: None,
    conclude: |_, _, _| {},
    announces_end: true,

    billing: find_billing,
    metering: Metering::Never,
    metering_with_prices: Metering::AtTheEnd,
    knows_every_price: false,
    reports_when_interrupted: false,
};

/// Its own sandbox cannot start inside these. There ours keeps a role that only reads from writing.
const BACKENDS_THAT_BLOCK_ITS_SANDBOX: &[Backend] = &[Backend::Landlock, Backend::Seatbelt];

/// The prompt carries the base's AGENTS.md, so the copy in the tree, which the work can edit, is not loaded.
const COMMON: &str = "exec --json --ephemeral -c approval_policy=\"never\" -c project_doc_max_bytes=0";
const WRITING: &str = "--sandbox workspace-write";
const READING: &str = "--sandbox read-only --ignore-rules";
/// In our sandbox the implementer needs no other. Its own would keep it from package caches and the network.
const WRITING_IN_OUR_SANDBOX: &str = "--sandbox danger-full-access";
const JUDGING_IN_OUR_SANDBOX: &str = "--sandbox danger-full-access --ignore-rules";

fn arguments(invocation: Invocation) -> Vec<String> {
    let access = match (invocation.access, invocation.sandbox) {
        (ToolAccess::Edit, Some(_)) => WRITING_IN_OUR_SANDBOX,
        (ToolAccess::Edit, None) => WRITING,
        (ToolAccess::Run, _) => JUDGING_IN_OUR_SANDBOX,
        (ToolAccess::Read, Some(backend)) if BACKENDS_THAT_BLOCK_ITS_SANDBOX.contains(backend) => {
            JUDGING_IN_OUR_SANDBOX
        }
        (ToolAccess::Read, _) => READING,
    };
    let mut varying = Vec::new();
    if verdict::schema_for(invocation.role).is_some() {
        varying.push(invocation.file_option("output-schema", SCHEMA_FILE));
    }
    let mut arguments = invocation.arguments(&[COMMON, access], varying);
    // The prompt comes on standard input.
    arguments.push("-".into());
    arguments
}

fn find_billing(profile: &Profile) -> Option<Billing> {
    // It does not send OPENAI_API_KEY.
    if let Some(key) = billing::key_in_variables(profile, &["CODEX_API_KEY"]) {
        return Some(key);
    }
    let status = billing::ask_program(profile, &["login", "status"])?;
    if status.contains("Not logged in") {
        Some(Billing::NoLogin)
    } else if status.contains("ChatGPT") {
        Some(Billing::Subscription)
    } else if status.contains("API key") {
        Some(billing::api_key("`codex login`"))
    } else {
        None
    }
}

fn observe(transcript: &mut Transcript, line: &str) -> LineKind {
    let Some(event) = parse_event(line) else { return LineKind::Noise };
    match text(&event["type"]) {
        stage @ ("item.started" | "item.updated" | "item.completed") if event["item"]["type"] != "error" => {
            observe_item(transcript, stage, &event["item"]);
            LineKind::Progress
        }
        // An error is not fatal in itself. But it can reconnect without end, and the task is not to blame for the
        // idle timeout that follows.
        "error" => {
            transcript.activity = optional_text(&event["message"]);
            transcript.fault = Failure::new(text(&event["message"]), None).fault();
            transcript.answering = false;
            LineKind::Noise
        }
        "turn.failed" => {
            transcript.fault = Failure::new(text(&event["error"]["message"]), None).fault();
            LineKind::Done
        }
        "turn.completed" => {
            observe_completed_turn(transcript, &event["usage"]);
            LineKind::Done
        }
        _ => LineKind::Noise,
    }
}

fn observe_item(transcript: &mut Transcript, stage: &str, item: &Value) {
    transcript.fault = None;
    if transcript.is_new_answer(text(&item["id"])) {
        transcript.note_model_action();
    }
    match text(&item["type"]) {
        "agent_message" => transcript.reply = text(&item["text"]).to_owned(),
        "reasoning" => {}
        _ if stage == "item.completed" => transcript.answering = false,
        _ => {}
    }
    transcript.activity = if stage == "item.started" { activity_of(item) } else { None };
}

fn activity_of(item: &Value) -> Option<String> {
    if let Some(command) = optional_text(&item["command"]) {
        return Some(command);
    }
    let edited_path = item["changes"][0]["path"].as_str()?;
    Some(format!("Edit {edited_path}"))
}

fn observe_completed_turn(transcript: &mut Transcript, usage: &Value) {
    let cached_tokens = number(&usage["cached_input_tokens"]);
    let cache_creation_tokens = number(&usage["cache_write_input_tokens"]);
    let all_input_tokens = number(&usage["input_tokens"]);
    transcript.usage = Usage {
        requests: transcript.usage.requests.max(1),
        input_tokens: all_input_tokens.saturating_sub(cached_tokens).saturating_sub(cache_creation_tokens),
        cached_tokens,
        cache_creation_tokens,
        output_tokens: number(&usage["output_tokens"]),
        cost_usd: None,
    };
    transcript.fault = None;
    transcript.answering = false;
    transcript.completed = true;
}
