//! Any program that follows the agent protocol.

use std::path::Path;

use serde_json::Value;

use super::{
    adapter::Adapter,
    reply,
    transcript::{self, Transcript, number, text},
    written_reply,
};
use crate::{
    model::{
        base::time::Time,
        evidence::fault::{Fault, FaultKind},
        terms::{budget::Metering, spend::Usage},
    },
    sys::process::{Ending, LineKind},
};

pub const ADAPTER: Adapter = Adapter {
    observe,
    conclude,
    announces_end: false,
    metering: Metering::AtTheEnd,
    metering_with_prices: Metering::AtTheEnd,
    ..Adapter::PLAIN
};

fn observe(transcript: &mut Transcript, line: &str) -> LineKind {
    // A line that holds only `usage` says what the run has spent so far.
    if line.starts_with("{\"usage\"")
        && let Some(Value::Object(fields)) = transcript::event(line)
        && fields.len() == 1
    {
        transcript.usage = usage_in(&fields["usage"]);
        return LineKind::Progress;
    }
    transcript.add_to_reply(line);
    transcript.show_text(line);
    LineKind::Progress
}

fn conclude(transcript: &mut Transcript, _: Option<&Ending>, directory: &Path) {
    let written = written_reply(directory);
    let Ok(reply) = reply::last_json(written.as_ref().unwrap_or(&transcript.reply)) else { return };
    if let Some(usage) = reply.get("usage") {
        transcript.usage = usage_in(usage);
    }
    // On standard output, it could be something that the program only quoted.
    transcript.fault = reply.get("fault").filter(|fault| written.is_some() && fault.is_object()).map(fault);
}

fn usage_in(usage: &Value) -> Usage {
    Usage {
        requests: number(&usage["requests"]),
        input_tokens: number(&usage["input_tokens"]),
        cached_tokens: number(&usage["cached_tokens"]),
        cache_creation_tokens: number(&usage["cache_creation_tokens"]),
        output_tokens: number(&usage["output_tokens"]),
        cost_usd: usage["cost_usd"].as_f64().filter(|cost| *cost >= 0.0),
    }
}

fn fault(reported: &Value) -> Fault {
    let message = reported["message"].as_str().unwrap_or("it gave no reason");
    let malformed = |problem: &str| Fault::new(FaultKind::Environment, format!("its fault {problem}: {message}"));
    let kind = match text(&reported["kind"]) {
        "login" => FaultKind::Login,
        "usage_limit" => FaultKind::UsageLimit,
        "provider" => FaultKind::Provider,
        _ => return malformed("has a `kind` other than login, usage_limit and provider"),
    };
    match serde_json::from_value::<Option<Time>>(reported["resets_at"].clone()) {
        Ok(resets_at) => Fault { resets_at, ..Fault::new(kind, message) },
        Err(_) => malformed("has a `resets_at` that is not an RFC 3339 time"),
    }
}
