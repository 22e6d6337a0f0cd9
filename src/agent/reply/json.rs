//! Finds the JSON object in the text of a reply.

use serde_json::{Deserializer, Value};

use crate::{model::terms::role::Role, sys::redact::Redactor};

pub const MAX_BYTES: usize = 8 << 20;
pub const TOO_LONG: &str = "the reply is over the limit of 8 MiB";

/// Returns the last JSON object in a text.
///
/// If that one is broken, an earlier one does not stand in for it, and nothing is done to mend it: a repaired
/// verdict could be one that nobody gave.
pub fn last_json(text: &str) -> Result<Value, String> {
    let mut last = Err(reason_for_no_object(text).to_owned());
    let mut rest = text;
    while let Some(start) = rest.find('{') {
        rest = &rest[start..];
        if !may_start_an_object(rest) {
            rest = &rest[1..];
            continue;
        }
        let mut values = Deserializer::from_str(rest).into_iter::<Value>();
        match values.next() {
            Some(Ok(_)) if values.byte_offset() > MAX_BYTES => return Err(TOO_LONG.into()),
            Some(Ok(value)) => {
                last = Ok(value);
                rest = &rest[values.byte_offset()..];
            }
            Some(Err(error)) if !error.is_eof() => {
                last = Err(format!("the JSON is not valid or is cut off ({error})"));
                rest = &rest[offset_of_error(rest, &error)..];
            }
            _ if text.len() > MAX_BYTES => return Err(TOO_LONG.into()),
            _ => return Err("the JSON is cut off".into()),
        }
    }
    last
}

fn reason_for_no_object(text: &str) -> &'static str {
    if text.trim().is_empty() {
        "the reply is empty"
    } else if text.len() > MAX_BYTES {
        TOO_LONG
    } else {
        "the reply holds no JSON object"
    }
}

/// Reports whether the `{` at the start of a text is followed by a key, or by nothing. Any other is prose or code.
fn may_start_an_object(text: &str) -> bool {
    let after_brace = text[1..].trim_start();
    after_brace.is_empty() || after_brace.starts_with('"')
}

/// Returns the byte at which parsing failed. It is at least 1, so that the search moves on.
fn offset_of_error(text: &str, error: &serde_json::Error) -> usize {
    let start_of_line: usize = text.split_inclusive('\n').take(error.line() - 1).map(str::len).sum();
    let offset = (start_of_line + error.column()).saturating_sub(1);
    text.ceil_char_boundary(offset.max(1))
}

/// Returns the JSON of a role's reply, with secrets redacted from its descriptions.
///
/// A plan, a scope, an example or a command would change its meaning, so it is kept as it was written or not used.
pub fn json_of(role: Role, text: &str, redactor: &Redactor) -> Result<Value, String> {
    let written = last_json(text)?;
    if role == Role::Planner {
        if !redactor.secrets_in(&written).is_empty() {
            return Err("the reply holds a key or a password: name the variable or the file that has it instead".into());
        }
        return Ok(written);
    }

    let mut redacted = written.clone();
    redactor.json(&mut redacted);
    if role == Role::Examiner
        && let Some(Value::Array(examples)) = written.get("examples")
    {
        redacted["examples"] =
            examples.iter().filter(|example| redactor.secrets_in(example).is_empty()).cloned().collect();
    }
    for key in ["needs_scope", "resume_when"] {
        if let Some(original) = written["blocked"].get(key) {
            let is_safe = redactor.secrets_in(original).is_empty();
            redacted["blocked"][key] = if is_safe { original.clone() } else { Value::Null };
        }
    }
    Ok(redacted)
}
