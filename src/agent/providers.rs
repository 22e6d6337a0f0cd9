//! The model providers that a general-purpose agent program may use, by the prefix of their models' names.

use crate::model::terms::profile::Profile;

/// The variables that may hold each provider's key.
const KEYS: [(&str, &[&str]); 13] = [
    ("anthropic", &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]),
    ("openai", &["OPENAI_API_KEY"]),
    ("google", &["GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"]),
    ("gemini", &["GEMINI_API_KEY"]),
    ("openrouter", &["OPENROUTER_API_KEY"]),
    ("opencode", &["OPENCODE_API_KEY"]),
    ("deepseek", &["DEEPSEEK_API_KEY"]),
    ("groq", &["GROQ_API_KEY"]),
    ("mistral", &["MISTRAL_API_KEY"]),
    ("moonshot", &["MOONSHOT_API_KEY"]),
    ("moonshotai", &["MOONSHOT_API_KEY"]),
    ("xai", &["XAI_API_KEY"]),
    ("ollama-cloud", &["OLLAMA_API_KEY"]),
];

/// Without its address, a key that is meant for a gateway would be sent to the provider itself.
const ADDRESSES: [&str; 4] = ["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "OPENAI_API_BASE", "OLLAMA_API_BASE"];

/// Returns the variables that hold any provider's key or address.
pub fn variables() -> impl Iterator<Item = &'static str> {
    let keys = KEYS.into_iter().flat_map(|(_, keys)| keys).copied();
    keys.chain(ADDRESSES)
}

/// Returns the provider in a model's name such as `openai/gpt-4o`. It is empty if the profile names none.
pub fn of_profile(profile: &Profile) -> &str {
    let model = profile.model.as_deref().unwrap_or_default();
    let (provider, _) = model.split_once('/').unwrap_or_default();
    provider
}

/// Returns the variables that may hold a provider's key.
pub fn keys(provider: &str) -> &'static [&'static str] {
    match KEYS.into_iter().find(|(name, _)| *name == provider) {
        Some((_, keys)) => keys,
        None => &[],
    }
}

/// Returns the name of the cloud that bills for a provider, if one does.
pub fn cloud(provider: &str) -> Option<&'static str> {
    match provider {
        "amazon-bedrock" | "bedrock" => Some("Amazon Bedrock"),
        "google-vertex" | "google-vertex-anthropic" | "vertex_ai" => Some("Google Vertex AI"),
        "azure" => Some("Microsoft Azure"),
        _ => None,
    }
}
