//! Who pays when a program has both a key in its environment and a login on disk.

use std::fs;

use super::billing;
use crate::model::terms::profile::{AgentKind, Billing, Profile};

/// A file below HOME, and its text.
type Login = (&'static str, &'static str);

const GOOGLE: Login = (".gemini/settings.json", r#"{"security": {"auth": {"selectedType": "oauth-personal"}}}"#);
const OPENCODE: Login = (".local/share/opencode/auth.json", r#"{"openai": {"type": "oauth"}}"#);

fn route(kind: AgentKind, model: &str, (file, text): Login) -> Billing {
    let home = tempfile::tempdir().unwrap();
    let path = home.path().join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();

    let mut profile = Profile::of_kind(kind);
    profile.model = Some(model.into());
    profile.env.insert("HOME".into(), home.path().display().to_string());
    for key in ["GEMINI_API_KEY", "OPENAI_API_KEY"] {
        profile.env.insert(key.into(), "dummy-key".into());
    }
    // An empty value hides whatever the machine that runs the tests has set.
    for name in ["GEMINI_CLI_HOME", "XDG_DATA_HOME", "GOOGLE_GENAI_USE_GCA", "GOOGLE_GENAI_USE_VERTEXAI"] {
        profile.env.insert(name.into(), String::new());
    }
    billing::route(&profile)
}

fn key_from(source: &str) -> Billing {
    Billing::ApiKey { source: source.into() }
}

#[test]
fn a_programs_own_login_wins_over_a_key() {
    assert_eq!(route(AgentKind::Gemini, "gemini-2.5-pro", GOOGLE), Billing::Subscription);
    assert_eq!(route(AgentKind::Opencode, "openai/gpt-5", OPENCODE), Billing::Subscription);
}

#[test]
fn another_programs_login_leaves_it_to_the_key() {
    assert_eq!(route(AgentKind::Gemini, "gemini-2.5-pro", OPENCODE), key_from("$GEMINI_API_KEY"));
    assert_eq!(route(AgentKind::Opencode, "openai/gpt-5", GOOGLE), key_from("$OPENAI_API_KEY"));
}

#[test]
fn a_local_model_has_no_known_payer() {
    assert_eq!(route(AgentKind::Opencode, "ollama/qwen3-coder", OPENCODE), Billing::Unknown);
}

#[test]
fn a_clouds_model_is_billed_by_that_cloud() {
    let bedrock = Billing::Provider { name: "Amazon Bedrock".into() };
    assert_eq!(route(AgentKind::Aider, "bedrock/nova", OPENCODE), bedrock);
}
