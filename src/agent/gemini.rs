//! Gemini CLI, in `stream-json` mode.

use std::path::Path;

use serde_json::Value;

use super::{
    Adapter, Detection, Restriction, ToolAccess,
    arguments::Invocation,
    billing,
    events::{number, optional_text, parse_event, text},
    fault::Failure,
    transcript::Transcript,
};
use crate::{
    model::{
        evidence::fault::{Fault, FaultKind},
        terms::{
            budget::Metering,
            profile::{Billing, Profile},
            spend::Usage,
        },
    },
    sys::process::{Ending, LineKind},
    workspace::confinement::{HomeLayout, Login, MovableFolder},
};

pub const ADAPTER: Adapter = Adapter {
    title: "Gemini CLI",
    detection: Detection::Fallback,

    arguments,
    variables: &[
        // `--skip-trust` leaves out the tree's own settings and hooks. This variable would load them.
        ("GEMINI_CLI_TRUST_WORKSPACE", None),
        ("NO_BROWSER", Some("true")),
    ],
    reading: Restriction { variables: &[], file: Some((POLICY_FILE, READING_POLICY)), file_variable: None },
    running: Some(Restriction { variables: &[], file: Some((POLICY_FILE, RUNNING_POLICY)), file_variable: None }),

    needed_variables: &["GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_GEMINI_*", "GOOGLE_GENAI_*", "GOOGLE_CLOUD_PROJECT"],
    uses_any_provider: false,
    home: HomeLayout {
        movable_folder: Some(MovableFolder {
            variable: "GEMINI_CLI_HOME",
            usual_value: "~",
            subfolder: ".gemini",
            settings: &[
                "settings.json",
                "trustedFolders.json",
                "installation_id",
                "*.md",
                ".env",
                "policies",
                "skills",
            ],
            login: Login::Linked(&["oauth_creds.json", "google_accounts.json", "gemini-credentials.json"]),
            copied_file: None,
        }),
        state_folders: &[],
        private_settings: &[],
        first_file: None,
    },
    lacks_read_only_mode_in: &[],
    project_files: &[".gemini", ".geminiignore", "gemini.md"],
    project_files_that_list_paths: &[],
    leftover_folders: &[],

    observe,
    fatal_error_prefix: None,
    conclude,
    announces_end: true,

    billing: find_billing,
    metering: Metering::Never,
    metering_with_prices: Metering::AtTheEnd,
    knows_every_price: false,
    reports_when_interrupted: false,
};

const COMMON: &str = "--output-format stream-json --skip-trust";
/// In any other mode, a command that redirects its output waits for a person.
const WITH_A_SHELL: &str = "--approval-mode yolo";
const READING: &str = "--approval-mode default";

/// No approval mode is read-only, since the model may switch to another. So a policy denies the other tools.
const POLICY_FILE: &str = "tools.toml";
const READING_POLICY: &str = r#"[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = ["read_file", "list_directory", "grep_search", "glob"]
decision = "allow"
priority = 950
"#;
const RUNNING_POLICY: &str = r#"[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = ["read_file", "list_directory", "grep_search", "glob", "run_shell_command"]
decision = "allow"
priority = 950
"#;

const NO_LOGIN_EXIT_CODE: i32 = 41;

/// The variables that choose a way to log in when they are "true", and the method that each chooses.
const LOGIN_SWITCHES: [(&str, &str); 2] =
    [("GOOGLE_GENAI_USE_GCA", "oauth-personal"), ("GOOGLE_GENAI_USE_VERTEXAI", "vertex-ai")];

fn arguments(invocation: Invocation) -> Vec<String> {
    let policy = invocation.file_option("policy", POLICY_FILE);
    match invocation.access {
        ToolAccess::Read => invocation.arguments(&[COMMON, READING], vec![policy]),
        ToolAccess::Run => invocation.arguments(&[COMMON, WITH_A_SHELL], vec![policy]),
        ToolAccess::Edit => invocation.arguments(&[COMMON, WITH_A_SHELL], Vec::new()),
    }
}

fn find_billing(profile: &Profile) -> Option<Billing> {
    match login_method(profile).as_deref() {
        Some("oauth-personal") => Some(Billing::Subscription),
        Some("vertex-ai") => Some(billing::provider("Google Vertex AI")),
        Some("gemini-api-key") | None => billing::key_in_variables(profile, &["GEMINI_API_KEY"]),
        Some(_) => None,
    }
}

/// Returns the way in which it logs in. The method chosen in its settings wins over the environment.
fn login_method(profile: &Profile) -> Option<String> {
    if let Some(settings) = billing::read_settings(profile, "GEMINI_CLI_HOME", "", ".gemini/settings.json")
        && let Some(method) = optional_text(&settings["security"]["auth"]["selectedType"])
    {
        return Some(method);
    }
    for (variable, method) in LOGIN_SWITCHES {
        if billing::variable(profile, variable).as_deref() == Some("true") {
            return Some(method.to_owned());
        }
    }
    None
}

fn observe(transcript: &mut Transcript, line: &str) -> LineKind {
    let Some(event) = parse_event(line) else { return LineKind::Noise };
    match text(&event["type"]) {
        "init" => transcript.model = optional_text(&event["model"]),
        // The prompt is echoed as a message too.
        "message" if event["role"] == "assistant" => {
            let content = text(&event["content"]);
            if !transcript.answering {
                transcript.reply.clear();
                transcript.show_text(content);
            }
            transcript.note_model_action();
            transcript.add_to_reply(content);
        }
        "tool_use" => {
            transcript.note_model_action();
            transcript.show_tool(&event["tool_name"], &event["parameters"]);
        }
        "tool_result" => transcript.answering = false,
        "result" => {
            observe_result(transcript, &event);
            return LineKind::Done;
        }
        _ => return LineKind::Noise,
    }
    LineKind::Progress
}

fn observe_result(transcript: &mut Transcript, event: &Value) {
    let stats = &event["stats"];
    let all_input_tokens = number(&stats["input_tokens"]);
    let cached_tokens = number(&stats["cached"]);
    // Thoughts are billed as output, and only the total has them.
    let output_with_thoughts = number(&stats["total_tokens"]).saturating_sub(all_input_tokens);
    transcript.usage = Usage {
        requests: transcript.usage.requests,
        input_tokens: all_input_tokens.saturating_sub(cached_tokens),
        cached_tokens,
        output_tokens: output_with_thoughts.max(number(&stats["output_tokens"])),
        ..Usage::default()
    };

    // With no model given, it routes between several.
    if let Some(models) = stats["models"].as_object()
        && let Some((busiest_model, _)) = models.iter().max_by_key(|(_, stats)| number(&stats["total_tokens"]))
    {
        transcript.model = Some(busiest_model.clone());
    }
    transcript.completed = event["status"] == "success";

    // Its other errors, such as the turn limit, are the task's doing.
    let message = text(&event["error"]["message"]);
    transcript.fault = if message.starts_with("[API Error") { Failure::new(message, None).fault() } else { None };
}

fn conclude(transcript: &mut Transcript, ending: Option<&Ending>, _: &Path) {
    let Some(code) = ending.and_then(Ending::code) else { return };
    if code == NO_LOGIN_EXIT_CODE {
        transcript.fault = Some(Fault::new(FaultKind::Login, "it is not logged in"));
        return;
    }
    // The result leaves out the HTTP status of a failure. The exit status has it, less 256.
    if code >= 400 - 256
        && let Some(fault) = &transcript.fault
    {
        transcript.fault = Failure::new(&fault.message, Some(code as u64 + 256)).fault();
    }
}
