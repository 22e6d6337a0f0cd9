//! Reads one JSON or YAML file of another tool's, with errors that name the file and the field.

use std::{fmt::Display, path::Path};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    error::{Error, Result},
    model::base::{text::clip, time::Time},
    sys::files,
};

/// These files only ever grow, so they may be far larger than one of ours.
const MAX_BYTES: usize = 64 << 20;

const DAMAGED_FILE_HINT: &str = "correct the file and import again; nothing was written";

/// A file that holds keys and values, and whose format is not yet known.
pub struct ImportFile {
    /// The path from the top of the checkout, or the whole path if the file is outside it.
    pub name: String,
    pub value: Value,
}

/// Keys that a format does not have, or that mean nothing here.
pub type OtherKeys = serde_json::Map<String, Value>;

/// Returns the path as messages show it.
pub fn name_of(top: &Path, path: &Path) -> String {
    path.strip_prefix(top).unwrap_or(path).display().to_string()
}

pub fn read_text(top: &Path, path: &Path) -> Result<String> {
    files::read_within(path, &name_of(top, path), MAX_BYTES)
}

/// Returns a string without quotes, and any other value as JSON.
pub fn value_as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

impl ImportFile {
    pub fn read(top: &Path, path: &Path) -> Result<Self> {
        let name = name_of(top, path);
        let text = read_text(top, path)?;

        let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        let parsed = if is_json { parse_json(&text) } else { parse_yaml(&text) };
        let mut value = parsed.map_err(|problem| unreadable(&name, &problem))?;
        if !value.is_object() {
            return Err(unreadable(&name, "it is empty, or holds no keys"));
        }

        drop_nulls(&mut value);
        Ok(Self { name, value })
    }

    pub fn read_if_present(top: &Path, path: &Path) -> Result<Option<Self>> {
        if !path.exists() {
            return Ok(None);
        }
        Ok(Some(Self::read(top, path)?))
    }

    /// Reads the files with these extensions, in the order of their names. The directory need not exist.
    pub fn read_all_in(top: &Path, directory: &Path, extensions: &[&str]) -> Result<Vec<Self>> {
        let mut sources = Vec::new();
        for path in files::children(directory) {
            let extension = path.extension().unwrap_or_default();
            if extensions.iter().any(|wanted| extension == *wanted) {
                sources.push(Self::read(top, &path)?);
            }
        }
        Ok(sources)
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.value.get(key).is_some()
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_path_to_error::deserialize(&self.value).map_err(|error| {
            let problem = error.inner().to_string().replace("expected struct ", "expected the keys of a ");
            self.damaged(error.path(), clip(&problem, 400))
        })
    }

    /// Returns the error for a field of this file. The field `.` stands for the whole file.
    pub fn damaged(&self, field: impl Display, problem: impl Display) -> Error {
        let message = match field.to_string().as_str() {
            "." => format!("{}: {problem}", self.name),
            field => format!("{}: {field}: {problem}", self.name),
        };
        Error::usage(message).hint(DAMAGED_FILE_HINT)
    }
}

fn parse_json(text: &str) -> Result<Value, String> {
    // The first pass names the field in which a file was cut off. Only the second refuses text after the value.
    let mut deserializer = serde_json::Deserializer::from_str(text);
    serde_path_to_error::deserialize::<_, Value>(&mut deserializer).map_err(|error| error.to_string())?;
    serde_json::from_str(text).map_err(|error| error.to_string())
}

fn parse_yaml(text: &str) -> Result<Value, String> {
    let options = serde_saphyr::options! { strict_booleans: true };
    serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| error.render_with_formatter(&serde_saphyr::UserMessageFormatter))
}

fn unreadable(name: &str, problem: &str) -> Error {
    let problem = clip(problem.trim_start_matches("error: "), 600);
    Error::usage(format!("{name}: {problem}")).hint(DAMAGED_FILE_HINT)
}

/// Removes the keys whose value is null, because these tools treat null and absent alike.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            for field in fields.values_mut() {
                drop_nulls(field);
            }
        }
        Value::Array(items) => {
            for item in items {
                drop_nulls(item);
            }
        }
        _ => {}
    }
}

/// An instant, a date alone, or empty text.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct OptionalTime(pub Option<Time>);

impl TryFrom<String> for OptionalTime {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // A time with no zone, or a date alone, is taken as UTC.
        for ending in ["", "Z", "T00:00:00Z"] {
            if let Ok(time) = format!("{text}{ending}").parse() {
                return Ok(Self(Some(time)));
            }
        }
        if text.trim().is_empty() {
            return Ok(Self(None));
        }
        Err(format!("{text:?} is not a date such as 2030-01-31"))
    }
}

/// Text that must not be blank. It is trimmed.
#[derive(Clone, Deserialize, PartialEq)]
#[serde(try_from = "TextOrNumber")]
pub struct RequiredText(pub String);

impl TryFrom<TextOrNumber> for RequiredText {
    type Error = &'static str;

    fn try_from(given: TextOrNumber) -> Result<Self, Self::Error> {
        match String::from(given).trim() {
            "" => Err("it is empty"),
            text => Ok(Self(text.into())),
        }
    }
}

/// Text, which YAML takes for a number if it looks like one.
#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected text")]
pub enum TextOrNumber {
    Text(String),
    Number(serde_json::Number),
}

impl From<TextOrNumber> for String {
    fn from(given: TextOrNumber) -> Self {
        match given {
            TextOrNumber::Text(text) => text,
            TextOrNumber::Number(number) => number.to_string(),
        }
    }
}

/// The `version` of a file of va-auto-pilot's. Any number but 1 is refused.
#[derive(Default, Deserialize)]
#[serde(try_from = "u32")]
pub struct VersionOne;

impl TryFrom<u32> for VersionOne {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        if version != 1 {
            return Err(format!("it is {version}, and only 1 can be imported"));
        }
        Ok(Self)
    }
}
