//! Reads the JSON events that agent programs print. A field that is missing or of another type is never an error.

use serde_json::Value;

/// Parses a line that holds one JSON object.
pub fn parse_event(line: &str) -> Option<Value> {
    if !line.starts_with('{') {
        return None;
    }
    serde_json::from_str(line).ok()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn optional_text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// Reads the cost of a program that gives zero when it does not know the model's price.
pub fn known_cost(value: &Value) -> Option<f64> {
    value.as_f64().filter(|cost| *cost > 0.0)
}
