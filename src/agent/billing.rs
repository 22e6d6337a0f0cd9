//! Finds out who pays for a profile, so that an inherited API key is no surprise.

use std::env;

use serde_json::Value;

use super::reply;
use crate::{
    model::policy::{AgentKind, Billing, Profile},
    sys::process::{self, Environment},
};

const CLAUDE_PROVIDERS: [(&str, &str); 3] = [
    ("CLAUDE_CODE_USE_BEDROCK", "Amazon Bedrock"),
    ("CLAUDE_CODE_USE_VERTEX", "Google Vertex AI"),
    ("CLAUDE_CODE_USE_FOUNDRY", "Microsoft Foundry"),
];

pub fn route(profile: &Profile) -> Billing {
    let is_set = |name: &&str| profile.env.contains_key(*name) || env::var_os(name).is_some_and(|v| !v.is_empty());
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
        AgentKind::Command => None,
    }
    .unwrap_or(Billing::Unknown)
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
