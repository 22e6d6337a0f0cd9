//! aider, which prints plain text and exits with 0 whatever happens. Its local event log fills the gaps.

use std::{path::Path, sync::LazyLock};

use regex::Regex;

use super::{
    PROMPT_FILE,
    adapter::{self, Adapter, Invocation, each_line, file_option},
    fault::Failure,
    transcript::{self, Transcript, known_cost, number, text},
};
use crate::{
    model::{
        base::text::pattern,
        evidence::fault::{Fault, FaultKind},
        terms::{role::Role, spend::Usage},
    },
    sys::process::{Ending, LineKind},
};

pub const ADAPTER: Adapter = Adapter {
    arguments,
    variables: &[
        // It would wrap the reply, in the middle of JSON strings too.
        ("COLUMNS", Some("1000000")),
        // With `--yes-always` it opens each address that an error mentions.
        ("BROWSER", Some("true")),
    ],
    needs: &["AIDER_*"],
    any_provider: true,
    leftovers: &[".aider.tags.cache.v3", ".aider.tags.cache.v4"],
    observe,
    conclude,
    announces_end: false,
    ..Adapter::PLAIN
};

/// When it streams, it guesses its token counts.
const COMMON: &str = "--yes-always --no-stream --no-pretty --no-fancy-input --no-auto-commits --no-dirty-commits \
                      --no-gitignore --no-auto-lint --no-auto-test --no-suggest-shell-commands --no-detect-urls \
                      --no-analytics --no-check-update --no-show-release-notes --no-show-model-warnings";
const READING: &str = "--chat-mode ask --dry-run";

const EVENTS_FILE: &str = "aider-events.jsonl";

static REPORT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^Tokens: ([0-9.]+k?) sent.* ([0-9.]+k?) received\.(?: Cost: \$([0-9.]+) message)?"));

fn arguments(invocation: Invocation) -> Vec<String> {
    let Invocation { profile, role, directory, .. } = invocation;
    let files = [
        ("message-file", PROMPT_FILE),
        ("analytics-log", EVENTS_FILE),
        ("chat-history-file", "aider-chat.md"),
        ("input-history-file", "aider-input.txt"),
    ];
    let files = files.map(|(option, name)| file_option(option, directory, name));
    adapter::arguments(&[COMMON, if role == Role::Implementer { "" } else { READING }], files, profile)
}

fn observe(transcript: &mut Transcript, line: &str) -> LineKind {
    transcript.add_to_reply(line);
    if let Some(report) = REPORT.captures(line) {
        // A report follows every answer, so an error before it was either overcome or only quoted.
        transcript.fault = None;
        let (input_tokens, output_tokens) = (rounded(&report[1]), rounded(&report[2]));
        let cost_usd = report.get(3).and_then(|cost| cost.as_str().parse().ok());
        transcript.usage += Usage { requests: 1, input_tokens, output_tokens, cost_usd, ..Usage::default() };
    } else if let Some((error, _)) = line.strip_prefix("litellm.").and_then(|rest| rest.split_once(':')) {
        let status = match error {
            "AuthenticationError" => Some(401),
            "PermissionDeniedError" => Some(403),
            "NotFoundError" => Some(404),
            "RateLimitError" => Some(429),
            _ => None,
        };
        let refused = error == "ContentPolicyViolationError";
        transcript.fault = Failure::new(line.trim(), status).fault().filter(|_| !refused);
    } else if let Some(model) = ["Main model: ", "Model: "].iter().find_map(|label| line.strip_prefix(label)) {
        transcript.model = transcript.model.take().or_else(|| model.split(' ').next().map(str::to_owned));
    } else if line.starts_with("Applied edit to ") || line.starts_with("Retrying in ") {
        transcript.show_text(line);
    }
    if transcript.fault.is_some() { LineKind::Noise } else { LineKind::Progress }
}

/// Such as "16" or "2.4k".
fn rounded(count: &str) -> u64 {
    let (digits, scale) = count.strip_suffix('k').map_or((count, 1.0), |digits| (digits, 1000.0));
    digits.parse::<f64>().map_or(0, |count| (count * scale).round() as u64)
}

/// The event log has exact counts, and no model writes to it. It also says whether the last request was answered.
fn conclude(transcript: &mut Transcript, ending: Option<&Ending>, directory: &Path) {
    let (mut usage, mut answered) = (Usage::default(), None);
    each_line(&directory.join(EVENTS_FILE), |line| {
        let Some(event) = transcript::event(line) else { return };
        let details = &event["properties"];
        match text(&event["event"]) {
            "message_send_starting" => answered = Some(false),
            "message_send" => {
                answered = Some(true);
                usage += Usage {
                    requests: 1,
                    input_tokens: number(&details["prompt_tokens"]),
                    output_tokens: number(&details["completion_tokens"]),
                    cost_usd: known_cost(&details["cost"]),
                    ..Usage::default()
                };
            }
            _ => {}
        }
    });
    if let Some(answered) = answered {
        transcript.usage = usage;
        transcript.broke_off = !answered;
        transcript.fault.take_if(|_| answered);
    }
    // It gave up before it had asked the model anything, as it does on a bad option or with no model chosen.
    if answered.is_none() && ending.and_then(Ending::code).is_some_and(|code| code != 0) {
        let fault = || Fault::new(FaultKind::Environment, "it exited before asking the model");
        transcript.fault.get_or_insert_with(fault);
    }
}
