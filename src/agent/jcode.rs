//! jcode, through `jcode run --ndjson`.

use std::path::Path;

use serde_json::Value;

use super::{
    adapter::{self, Adapter, Invocation, pointer_to_prompt},
    fault::Failure,
    transcript::{self, Transcript, name, number, text},
};
use crate::{
    model::{
        evidence::fault::FaultKind,
        terms::{budget::Metering, role::Role, spend::Usage},
    },
    sys::process::{Ending, LineKind},
};

pub const ADAPTER: Adapter = Adapter {
    arguments,
    // It would start the servers that the tree's own config names.
    variables: &[("JCODE_RUN_MCP", Some("0"))],
    needs: &["JCODE_*"],
    any_provider: true,
    observe,
    last_words: Some("Error: "),
    conclude,
    metering: Metering::Never,
    ..Adapter::PLAIN
};

const COMMON: &str = "--quiet --no-update --no-selfdev";

/// Its other tools reach mail, a browser and schedules.
const WRITING: &str = "--tools read,ls,agentgrep,bash,write,edit,multiedit,patch,apply_patch";
const READING: &str = "--tools read,ls,agentgrep";

fn arguments(invocation: Invocation) -> Vec<String> {
    let Invocation { profile, role, directory, .. } = invocation;
    let options =
        adapter::arguments(&[COMMON, if role == Role::Implementer { WRITING } else { READING }], None, profile);
    [options, vec!["run".into(), "--ndjson".into(), pointer_to_prompt(directory)]].concat()
}

fn observe(transcript: &mut Transcript, line: &str) -> LineKind {
    let Some(event) = transcript::event(line) else { return LineKind::Noise };
    match text(&event["type"]) {
        "start" => (transcript.model, transcript.provider) = (name(&event["model"]), name(&event["provider"])),
        "text_delta" => transcript.add_to_reply(text(&event["text"])),
        "text_replace" => transcript.reply = text(&event["text"]).to_owned(),
        "tool_start" => transcript.show_tool(&event["name"], &Value::Null),
        "tool_input" | "tool_exec" | "tool_done" => {}
        "tokens" => {
            transcript.fault = None;
            count(transcript, &event, "");
        }
        "done" => {
            // This usage is only that of the last request.
            if transcript.usage.requests == 0 && event["usage"].is_object() {
                count(transcript, &event["usage"], "_tokens");
            }
            transcript.model = name(&event["model"]).or(transcript.model.take());
            (transcript.reply, transcript.fault) = (text(&event["text"]).to_owned(), None);
            transcript.completed = true;
            return LineKind::Done;
        }
        "error" => {
            let (message, retry_after_seconds) = (text(&event["message"]), event["retry_after_secs"].as_u64());
            transcript.fault = Failure { message, status: None, retry_after_seconds }.fault();
            // Only the error that ends the run names the session.
            return if event["session_id"].is_string() { LineKind::Done } else { LineKind::Noise };
        }
        _ => return LineKind::Noise,
    }
    LineKind::Progress
}

/// It passes on the provider's numbers. Anthropic's input leaves out what was cached, and the others' includes it.
fn count(transcript: &mut Transcript, usage: &Value, suffix: &str) {
    let [input, cached, written, output] = ["input", "cache_read_input", "cache_creation_input", "output"]
        .map(|key| number(&usage[format!("{key}{suffix}")]));
    let provider = transcript.provider.as_deref().unwrap_or_default().to_lowercase();
    let apart = provider.contains("anthropic") || provider.contains("claude");
    transcript.usage += Usage {
        requests: 1,
        input_tokens: if apart { input } else { input.saturating_sub(cached) },
        cached_tokens: cached,
        cache_creation_tokens: written,
        output_tokens: output,
        cost_usd: None,
    };
}

/// With no login it stops before its first event, when no model can have written anything.
fn conclude(transcript: &mut Transcript, _: Option<&Ending>, _: &Path) {
    if let Some(words) = transcript.last_words.take().filter(|_| transcript.provider.is_none()) {
        transcript.fault = Failure::new(&words, None).fault().filter(|fault| fault.kind == FaultKind::Login);
    }
}
