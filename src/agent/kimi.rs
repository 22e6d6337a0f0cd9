//! Kimi Code, in `stream-json` mode. It prints chat messages, and no token counts.

use std::path::Path;

use super::{
    adapter::{self, Adapter, Invocation, file_option, pointer_to_prompt},
    fault::Failure,
    transcript::{self, Transcript, text},
};
use crate::{
    model::{
        evidence::fault::{Fault, FaultKind},
        terms::{budget::Metering, role::Role},
    },
    sys::process::{Ending, LineKind},
};

pub const ADAPTER: Adapter = Adapter {
    arguments,
    variables: &[("KIMI_CODE_NO_AUTO_UPDATE", Some("1")), ("KIMI_DISABLE_CRON", Some("1"))],
    reading_file: Some((AGENT_FILE, AGENT)),
    needs: &["KIMI_*"],
    observe,
    last_words: Some("error: failed to run prompt: "),
    conclude,
    metering: Metering::Never,
    metering_with_prices: Metering::Never,
    ..Adapter::PLAIN
};

const AGENT_FILE: &str = "read-only.md";
const AGENT: &str = "---\ndescription: Reads and changes nothing\ntools: [Read, Grep, Glob]\n---\n\n${base_prompt}\n";

fn arguments(invocation: Invocation) -> Vec<String> {
    let Invocation { profile, role, directory, .. } = invocation;
    let agent = (role != Role::Implementer).then(|| file_option("agent-file", directory, AGENT_FILE));
    let prompt = format!("--prompt={}", pointer_to_prompt(directory));
    adapter::arguments(&["--output-format stream-json"], agent.into_iter().chain([prompt]), profile)
}

fn observe(transcript: &mut Transcript, line: &str) -> LineKind {
    let Some(event) = transcript::event(line) else { return LineKind::Noise };
    match (text(&event["role"]), text(&event["type"])) {
        ("assistant", _) => {
            transcript.usage.requests += 1;
            (transcript.reply, transcript.fault) = (text(&event["content"]).to_owned(), None);
            match event["tool_calls"][0].get("function") {
                Some(call) => {
                    let input = transcript::event(text(&call["arguments"])).unwrap_or_default();
                    transcript.show_tool(&call["name"], &input);
                }
                None => transcript.show_text(text(&event["content"])),
            }
        }
        ("tool", _) => {}
        ("meta", "turn.step.retrying") => {
            transcript.activity = Some(format!("retrying after an API error ({})", text(&event["error_name"])));
            transcript.fault = Failure::new(text(&event["error_message"]), event["status_code"].as_u64()).fault();
            return LineKind::Noise;
        }
        ("meta", "session.resume_hint") => {
            transcript.completed = true;
            return LineKind::Done;
        }
        _ => return LineKind::Noise,
    }
    LineKind::Progress
}

/// Its tools write to standard error too. But when it exits with a failure, the last such line is its own.
fn conclude(transcript: &mut Transcript, ending: Option<&Ending>, _: &Path) {
    let Some(words) = transcript.last_words.take().filter(|_| ending.and_then(Ending::code) == Some(1)) else { return };
    let (code, message) = words.split_once(": ").unwrap_or((&words, ""));
    let status = message.split(' ').next().and_then(|word| word.parse().ok());
    transcript.fault = match code.split_once('.') {
        Some(("auth", _)) => Some(Fault::new(FaultKind::Login, &words)),
        Some(("provider", "auth_error")) => Failure::new(&words, status.or(Some(401))).fault(),
        Some(("provider" | "compaction", _)) => Failure::new(&words, status).fault(),
        Some(("context" | "loop", _)) => None,
        _ if code.starts_with("Provider safety policy") => None,
        _ if code.starts_with("No model configured") => Some(Fault::new(FaultKind::Login, &words)),
        _ => Some(Fault::new(FaultKind::Environment, &words)),
    };
    transcript.ended = true;
    transcript.completed = false;
}
