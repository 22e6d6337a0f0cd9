//! Finds out who pays for a profile, so that an inherited API key is no surprise.

use std::{env, path::PathBuf};

use serde_json::Value;

use super::{providers, reply};
use crate::{
    model::terms::profile::{AgentKind, Billing, Profile},
    sys::{
        files,
        process::{self, Environment},
    },
};

const CLAUDE_PROVIDERS: [(&str, &str); 3] = [
    ("CLAUDE_CODE_USE_BEDROCK", "Amazon Bedrock"),
    ("CLAUDE_CODE_USE_VERTEX", "Google Vertex AI"),
    ("CLAUDE_CODE_USE_FOUNDRY", "Microsoft Foundry"),
];

pub fn route(profile: &Profile) -> Billing {
    let is_set = |name: &&str| variable(profile, name).is_some();
    let key_in = |names: &[&str]| names.iter().find(|name| is_set(name)).map(|name| api_key(&format!("${name}")));
    match profile.kind {
        AgentKind::Claude => CLAUDE_PROVIDERS
            .iter()
            .find(|(variable, _)| is_set(variable))
            .map(|(_, name)| Billing::Provider { name: name.to_string() })
            .or_else(|| key_in(&["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"]))
            .or_else(|| is_set(&"CLAUDE_CODE_OAUTH_TOKEN").then_some(Billing::Subscription))
            .or_else(|| claude_login(&reply::last_json(&ask(profile, ["auth", "status"])?).ok()?)),
        // It does not send OPENAI_API_KEY.
        AgentKind::Codex => key_in(&["CODEX_API_KEY"]).or_else(|| codex_login(&ask(profile, ["login", "status"])?)),
        AgentKind::Gemini => match gemini_login(profile).as_deref() {
            Some("oauth-personal") => Some(Billing::Subscription),
            Some("vertex-ai") => Some(Billing::Provider { name: "Google Vertex AI".into() }),
            Some("gemini-api-key") | None => key_in(&["GEMINI_API_KEY"]),
            Some(_) => None,
        },
        AgentKind::Opencode | AgentKind::Aider => {
            let provider =
                profile.model.as_ref().and_then(|model| model.split_once('/')).map_or("", |(start, _)| start);
            let stored = || (profile.kind == AgentKind::Opencode).then(|| opencode_login(profile, provider)).flatten();
            let cloud = providers::cloud(provider).map(|name| Billing::Provider { name: name.into() });
            cloud.or_else(stored).or_else(|| key_in(providers::keys(provider)))
        }
        // It takes a key from the environment only together with a model, and a profile's model overrides that.
        AgentKind::Kimi => {
            key_in(&["KIMI_MODEL_API_KEY"]).filter(|_| is_set(&"KIMI_MODEL_NAME") && profile.model.is_none())
        }
        AgentKind::Jcode | AgentKind::Command => None,
    }
    .unwrap_or(Billing::Unknown)
}

fn variable(profile: &Profile, name: &str) -> Option<String> {
    profile.env.get(name).cloned().or_else(|| env::var(name).ok()).filter(|value| !value.is_empty())
}

/// A JSON file of the program's, under the directory that a variable names, or else under `usual` in HOME.
fn settings(profile: &Profile, moved_by: &str, usual: &str, file: &str) -> Option<Value> {
    let in_home = || Some(PathBuf::from(variable(profile, "HOME")?).join(usual));
    let directory = variable(profile, moved_by).map(PathBuf::from).or_else(in_home)?;
    serde_json::from_str(&files::read_text(&directory.join(file)).ok()?).ok()
}

/// The method chosen in its settings wins over the environment.
fn gemini_login(profile: &Profile) -> Option<String> {
    let settings = settings(profile, "GEMINI_CLI_HOME", "", ".gemini/settings.json").unwrap_or_default();
    let switches = [("GOOGLE_GENAI_USE_GCA", "oauth-personal"), ("GOOGLE_GENAI_USE_VERTEXAI", "vertex-ai")];
    let switched = || switches.into_iter().find(|(name, _)| variable(profile, name).as_deref() == Some("true"));
    settings["security"]["auth"]["selectedType"].as_str().or_else(|| Some(switched()?.1)).map(str::to_owned)
}

/// A stored login wins over the environment.
fn opencode_login(profile: &Profile, provider: &str) -> Option<Billing> {
    match settings(profile, "XDG_DATA_HOME", ".local/share", "opencode/auth.json")?[provider]["type"].as_str()? {
        "oauth" => Some(Billing::Subscription),
        _ => Some(api_key("`opencode auth login`")),
    }
}

fn api_key(source: &str) -> Billing {
    Billing::ApiKey { source: source.to_owned() }
}

fn ask(profile: &Profile, question: [&str; 2]) -> Option<String> {
    let argv = [profile.launcher(), question.map(String::from).into()].concat();
    let env: Environment = profile.env.iter().map(|(name, value)| (name.clone(), Some(value.into()))).collect();
    process::query(&argv, &env).ok().map(|finished| finished.tail)
}

fn claude_login(status: &Value) -> Option<Billing> {
    if let Some(provider) = status["apiProvider"].as_str().filter(|provider| *provider != "firstParty") {
        return Some(Billing::Provider { name: provider.to_owned() });
    }
    if let Some(source) = status["apiKeySource"].as_str() {
        return Some(api_key(source));
    }
    match (status["loggedIn"].as_bool()?, status["authMethod"].as_str()?) {
        (false, _) => Some(Billing::NoLogin),
        (true, "claude.ai" | "oauth_token") => Some(Billing::Subscription),
        (true, method) => method.contains("key").then(|| api_key("its settings")),
    }
}

fn codex_login(status: &str) -> Option<Billing> {
    [("Not logged in", Billing::NoLogin), ("ChatGPT", Billing::Subscription), ("API key", api_key("`codex login`"))]
        .into_iter()
        .find_map(|(phrase, route)| status.contains(phrase).then_some(route))
}
