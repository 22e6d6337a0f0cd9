//! Parsers for the kinds of argument that several commands take.

use serde::de::DeserializeOwned;

use crate::model::base::scope::Scope;

const MAX_TEXT_BYTES: usize = 10_000;

/// Parses text that goes on record, such as a reason.
pub fn non_empty_text(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    if text.is_empty() {
        return Err("it is empty");
    }
    if text.len() > MAX_TEXT_BYTES {
        return Err("keep it under 10,000 bytes");
    }
    Ok(text.to_owned())
}

/// Parses an enum's variant by the name that it has in JSON.
pub fn named_variant<T: DeserializeOwned>(word: &str) -> Result<T, String> {
    serde_json::from_value(word.to_lowercase().into())
        .map_err(|cause| cause.to_string().replace("unknown variant", "there is no"))
}

/// Spells paths and patterns as a scope does, from the repository's root.
pub fn scope_patterns(paths: Vec<String>) -> Vec<String> {
    Scope::new(paths).named().cloned().collect()
}
