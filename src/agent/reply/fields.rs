//! Reads the fields of a reply, whatever their letter case and separators.

use serde_json::Value;

use crate::model::base::text::clip;

/// The most that is stored of any one piece of an agent's text.
const MAX_TEXT_CHARS: usize = 2000;

/// The most texts that are stored of one list.
const MAX_TEXTS: usize = 20;

/// Returns a word in lower case and without its separators.
pub fn normalize_word(word: &str) -> String {
    word.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Returns the first of the named fields that is present and not null.
pub fn field<'v>(object: &'v Value, names: &[&str]) -> Option<&'v Value> {
    let fields = object.as_object()?;
    for name in names {
        let wanted = normalize_word(name);
        for (key, value) in fields {
            if normalize_word(key) == wanted && !value.is_null() {
                return Some(value);
            }
        }
    }
    None
}

/// Returns the items of a field that is a list. Any other field has none.
pub fn items<'v>(object: &'v Value, name: &str) -> &'v [Value] {
    match field(object, &[name]) {
        Some(Value::Array(items)) => items,
        _ => &[],
    }
}

/// Returns the first of the named fields as text, unless that is empty.
pub fn text(object: &Value, names: &[&str]) -> Option<String> {
    field(object, names).map(as_text).filter(|text| !text.is_empty())
}

/// Returns a field as a list of texts. A single value counts as a list of one.
pub fn texts(object: &Value, name: &str) -> Vec<String> {
    match field(object, &[name]) {
        Some(Value::Array(items)) => items.iter().take(MAX_TEXTS).map(as_text).collect(),
        Some(Value::Bool(_)) | None => Vec::new(),
        Some(single) => vec![as_text(single)],
    }
}

/// Returns any value as trimmed text that is short enough to store.
pub fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => clip(text.trim(), MAX_TEXT_CHARS),
        other => clip(&other.to_string(), MAX_TEXT_CHARS),
    }
}
