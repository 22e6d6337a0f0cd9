//! opencode, through `opencode run --format json`.

use std::path::Path;

use serde_json::Value;

use super::{
    adapter::{self, Adapter, Invocation},
    fault::Failure,
    transcript::{self, Transcript, known_cost, number, text},
};
use crate::{
    model::{
        evidence::fault::{Fault, FaultKind},
        terms::{role::Role, spend::Usage},
    },
    sys::process::{Ending, LineKind},
};

pub const ADAPTER: Adapter = Adapter {
    arguments,
    variables: &[
        // The tree's config, plugins and memory files are the work's to edit.
        ("OPENCODE_DISABLE_PROJECT_CONFIG", Some("1")),
        ("OPENCODE_DISABLE_CLAUDE_CODE", Some("1")),
        ("OPENCODE_DISABLE_AUTOUPDATE", Some("1")),
    ],
    reading_variables: &[("OPENCODE_PERMISSION", Some(READ_ONLY))],
    needs: &["OPENCODE_*"],
    any_provider: true,
    observe,
    conclude,
    ..Adapter::PLAIN
};

/// Its `plan` agent can write through the shell. These rules are merged into the user's, so each way to write is named.
const READ_ONLY: &str =
    r#"{"*":"deny","edit":"deny","bash":"deny","task":"deny","read":"allow","grep":"allow","glob":"allow"}"#;

/// It would ask again without end when answers keep breaking off.
const MAX_BROKEN_ANSWERS: u32 = 5;

/// With no title, it spends a request on making one up.
const COMMON: &str = "run --format json --title autopilot";

fn arguments(invocation: Invocation) -> Vec<String> {
    let Invocation { profile, role, .. } = invocation;
    adapter::arguments(&[COMMON, if role == Role::Implementer { "--auto" } else { "--pure" }], None, profile)
}

/// No event is surely the last, since it may compact its context and go on. So it is left to exit by itself.
fn observe(transcript: &mut Transcript, line: &str) -> LineKind {
    let Some(event) = transcript::event(line) else { return LineKind::Noise };
    let (part, given_up) = (&event["part"], transcript.broken_answers >= MAX_BROKEN_ANSWERS);
    match text(&event["type"]) {
        "step_start" => {
            transcript.answering = true;
            transcript.ended = given_up;
            transcript.completed = false;
        }
        "text" => {
            transcript.reply = text(&part["text"]).to_owned();
            transcript.show_text(text(&part["text"]));
        }
        "tool_use" => {
            transcript.broken_answers = 0;
            transcript.show_tool(&part["tool"], &part["state"]["input"]);
        }
        "step_finish" => step(transcript, part),
        "error" => {
            transcript.fault = fault(&event["error"], transcript);
            transcript.ended = true;
            transcript.completed = false;
        }
        _ => return LineKind::Noise,
    }
    match (given_up, transcript.broken_answers >= MAX_BROKEN_ANSWERS) {
        (false, true) => LineKind::Done,
        (true, true) => LineKind::Noise,
        (_, false) => LineKind::Progress,
    }
}

fn step(transcript: &mut Transcript, part: &Value) {
    let tokens = &part["tokens"];
    transcript.usage += Usage {
        requests: 1,
        input_tokens: number(&tokens["input"]),
        cached_tokens: number(&tokens["cache"]["read"]),
        cache_creation_tokens: number(&tokens["cache"]["write"]),
        output_tokens: number(&tokens["output"]).saturating_add(number(&tokens["reasoning"])),
        cost_usd: known_cost(&part["cost"]),
    };
    transcript.completed = part["reason"] == "stop";
    let broke_off = part["reason"] == "unknown";
    transcript.broken_answers = if broke_off { transcript.broken_answers + 1 } else { 0 };
    // One such ending can be a provider's quirk.
    transcript.fault = (transcript.broken_answers > 1)
        .then(|| Fault::new(FaultKind::Provider, "the model's answers kept breaking off"));
    (transcript.answering, transcript.ended) = (false, part["reason"] != "tool-calls");
}

fn fault(error: &Value, transcript: &Transcript) -> Option<Fault> {
    let data = &error["data"];
    let message = data["message"].as_str().unwrap_or(text(&error["name"]));
    match text(&error["name"]) {
        "ProviderAuthError" => Some(Fault::new(FaultKind::Login, message)),
        "APIError" => {
            let retry_after_seconds = text(&data["responseHeaders"]["retry-after"]).parse().ok();
            Failure { message, status: data["statusCode"].as_u64(), retry_after_seconds }.fault()
        }
        // This is all that it says of an unknown model.
        "UnknownError" if transcript.usage.requests == 0 && !transcript.answering => {
            Some(Fault::new(FaultKind::Environment, format!("it could not start, so check `model`: {message}")))
        }
        "UnknownError" => Some(Fault::new(FaultKind::Provider, message)),
        _ => None,
    }
}

/// It waits out a provider's `retry-after` in silence, however long. Between steps, it waits for nothing else.
fn conclude(transcript: &mut Transcript, ending: Option<&Ending>, _: &Path) {
    if matches!(ending, Some(Ending::Idle(_))) && !transcript.answering && !transcript.ended {
        transcript.fault = Some(Fault::new(FaultKind::Provider, "the model did not begin to answer"));
    }
}
