//! Gemini CLI, in `stream-json` mode.

use std::path::Path;

use serde_json::Value;

use super::{
    adapter::{self, Adapter, Invocation, file_option},
    fault::Failure,
    transcript::{self, Transcript, name, number, text},
};
use crate::{
    model::{
        evidence::fault::{Fault, FaultKind},
        terms::{budget::Metering, role::Role, spend::Usage},
    },
    sys::process::{Ending, LineKind},
};

pub const ADAPTER: Adapter = Adapter {
    arguments,
    variables: &[
        // `--skip-trust` leaves out the tree's own settings and hooks. This variable would load them.
        ("GEMINI_CLI_TRUST_WORKSPACE", None),
        ("NO_BROWSER", Some("true")),
    ],
    reading_file: Some((POLICY_FILE, POLICY)),
    needs: &["GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_GEMINI_*", "GOOGLE_GENAI_*", "GOOGLE_CLOUD_PROJECT"],
    observe,
    conclude,
    metering: Metering::Never,
    metering_with_prices: Metering::AtTheEnd,
    ..Adapter::PLAIN
};

const COMMON: &str = "--output-format stream-json --skip-trust";
const WRITING: &str = "--approval-mode yolo";
const READING: &str = "--approval-mode default";

/// No approval mode is read-only, since the model may switch to another.
const POLICY_FILE: &str = "read-only.toml";
const POLICY: &str = r#"[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = ["read_file", "list_directory", "grep_search", "glob"]
decision = "allow"
priority = 950
"#;

const NO_LOGIN: i32 = 41;

fn arguments(invocation: Invocation) -> Vec<String> {
    let Invocation { profile, role, directory, .. } = invocation;
    match role {
        Role::Implementer => adapter::arguments(&[COMMON, WRITING], None, profile),
        _ => adapter::arguments(&[COMMON, READING], [file_option("policy", directory, POLICY_FILE)], profile),
    }
}

fn observe(transcript: &mut Transcript, line: &str) -> LineKind {
    let Some(event) = transcript::event(line) else { return LineKind::Noise };
    match text(&event["type"]) {
        "init" => transcript.model = name(&event["model"]),
        // The prompt is echoed as a message too.
        "message" if event["role"] == "assistant" => {
            if !transcript.answering {
                transcript.reply.clear();
                transcript.show_text(text(&event["content"]));
            }
            transcript.model_acts();
            transcript.add_to_reply(text(&event["content"]));
        }
        "tool_use" => {
            transcript.model_acts();
            transcript.show_tool(&event["tool_name"], &event["parameters"]);
        }
        "tool_result" => transcript.answering = false,
        "result" => {
            result(transcript, &event);
            return LineKind::Done;
        }
        _ => return LineKind::Noise,
    }
    LineKind::Progress
}

fn result(transcript: &mut Transcript, event: &Value) {
    let tokens = |key: &str| number(&event["stats"][key]);
    transcript.usage = Usage {
        requests: transcript.usage.requests,
        input_tokens: tokens("input_tokens").saturating_sub(tokens("cached")),
        cached_tokens: tokens("cached"),
        // Thoughts are billed as output, and only the total has them.
        output_tokens: tokens("total_tokens").saturating_sub(tokens("input_tokens")).max(tokens("output_tokens")),
        ..Usage::default()
    };
    // With no model given, it routes between several.
    let models = event["stats"]["models"].as_object().into_iter().flatten();
    if let Some((busiest, _)) = models.max_by_key(|(_, stats)| number(&stats["total_tokens"])) {
        transcript.model = Some(busiest.clone());
    }
    transcript.completed = event["status"] == "success";
    // Its other errors, such as the turn limit, are the task's doing.
    let message = text(&event["error"]["message"]);
    transcript.fault = message.starts_with("[API Error").then(|| Failure::new(message, None).fault()).flatten();
}

/// The result leaves out the HTTP status of a failure. The exit status has it, less 256.
fn conclude(transcript: &mut Transcript, ending: Option<&Ending>, _: &Path) {
    match (ending.and_then(Ending::code), &transcript.fault) {
        (Some(NO_LOGIN), _) => transcript.fault = Some(Fault::new(FaultKind::Login, "it is not logged in")),
        (Some(code @ 144..), Some(fault)) => {
            transcript.fault = Failure::new(&fault.message, Some(code as u64 + 256)).fault();
        }
        _ => {}
    }
}
