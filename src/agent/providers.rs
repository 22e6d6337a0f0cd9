//! The model providers that a general-purpose agent program may use, by the prefix of their models' names.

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

pub fn variables() -> impl Iterator<Item = &'static str> {
    KEYS.into_iter().flat_map(|(_, keys)| keys).copied().chain(ADDRESSES)
}

pub fn keys(provider: &str) -> &'static [&'static str] {
    KEYS.into_iter().find(|(name, _)| *name == provider).map_or(&[], |(_, keys)| keys)
}

pub fn cloud(provider: &str) -> Option<&'static str> {
    match provider {
        "amazon-bedrock" | "bedrock" => Some("Amazon Bedrock"),
        "google-vertex" | "google-vertex-anthropic" | "vertex_ai" => Some("Google Vertex AI"),
        "azure" => Some("Microsoft Azure"),
        _ => None,
    }
}
