//! One JSON or YAML file of another tool's, with errors that name the file and the field.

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

const MEND: &str = "correct the file and import again; nothing was written";

pub struct ImportFile {
    /// From the top of the checkout, where it is inside.
    pub name: String,
    pub value: Value,
}

/// Keys that a format does not have, or that mean nothing here.
pub type Rest = serde_json::Map<String, Value>;

pub fn name_of(top: &Path, path: &Path) -> String {
    path.strip_prefix(top).unwrap_or(path).display().to_string()
}

pub fn text(top: &Path, path: &Path) -> Result<String> {
    files::read_within(path, &name_of(top, path), MAX_BYTES)
}

/// To these tools, null and absent are the same.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|_, field| {
            drop_nulls(field);
            !field.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

impl ImportFile {
    pub fn read(top: &Path, path: &Path) -> Result<Self> {
        let (name, text) = (name_of(top, path), text(top, path)?);
        // This way a file that is cut off is refused with the field that it ends in.
        let parsed = match path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            true => serde_path_to_error::deserialize::<_, Value>(&mut serde_json::Deserializer::from_str(&text))
                .map_err(|cause| cause.to_string())
                .and_then(|_| serde_json::from_str(&text).map_err(|cause| cause.to_string())),
            false => {
                serde_saphyr::from_str_with_options::<Value>(&text, serde_saphyr::options! { strict_booleans: true })
                    .map_err(|cause| cause.render_with_formatter(&serde_saphyr::UserMessageFormatter))
            }
        };
        let damaged =
            |cause: String| Error::usage(format!("{name}: {}", clip(cause.trim_start_matches("error: "), 600)));
        let mut value = parsed.map_err(|cause| damaged(cause).hint(MEND))?;
        if !value.is_object() {
            return Err(damaged("it is empty, or holds no keys".into()).hint(MEND));
        }
        drop_nulls(&mut value);
        Ok(Self { name, value })
    }

    pub fn if_there(top: &Path, path: &Path) -> Result<Option<Self>> {
        path.exists().then(|| Self::read(top, path)).transpose()
    }

    /// The files with these endings in a directory that need not exist, by name.
    pub fn all_in(top: &Path, directory: &Path, endings: &[&str]) -> Result<Vec<Self>> {
        let mut paths = files::children(directory);
        paths
            .retain(|path| path.extension().is_some_and(|extension| endings.iter().any(|ending| extension == *ending)));

        paths.iter().map(|path| Self::read(top, path)).collect()
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_path_to_error::deserialize(&self.value).map_err(|error| {
            let plain = error.inner().to_string().replace("expected struct ", "expected the keys of a ");
            self.damaged(error.path(), clip(&plain, 400))
        })
    }

    pub fn damaged(&self, field: impl Display, problem: impl Display) -> Error {
        let field = Some(format!("{field}: ")).filter(|field| field != ".: ").unwrap_or_default();
        Error::usage(format!("{}: {field}{problem}", self.name)).hint(MEND)
    }
}

/// An instant, a date alone, or empty.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct OptionalTime(pub Option<Time>);

impl TryFrom<String> for OptionalTime {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let in_utc = || ["Z", "T00:00:00Z"].iter().find_map(|rest| format!("{text}{rest}").parse().ok());
        match text.parse::<Time>().ok().or_else(in_utc) {
            None if !text.trim().is_empty() => Err(format!("{text:?} is not a date such as 2030-01-31")),
            time => Ok(Self(time)),
        }
    }
}

/// Text that has to be there.
#[derive(Clone, Deserialize, PartialEq)]
#[serde(try_from = "Word")]
pub struct RequiredText(pub String);

/// Text, which YAML takes for a number if it looks like one.
#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected text")]
pub enum Word {
    Text(String),
    Number(serde_json::Number),
}

impl From<Word> for String {
    fn from(word: Word) -> Self {
        match word {
            Word::Text(text) => text,
            Word::Number(number) => number.to_string(),
        }
    }
}

impl TryFrom<Word> for RequiredText {
    type Error = &'static str;

    fn try_from(word: Word) -> Result<Self, Self::Error> {
        let text = String::from(word);
        if text.trim().is_empty() { Err("it is empty") } else { Ok(Self(text.trim().into())) }
    }
}

/// The one version of va-auto-pilot's files.
#[derive(Default, Deserialize)]
#[serde(try_from = "u32")]
pub struct First;

impl TryFrom<u32> for First {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        if version == 1 { Ok(Self) } else { Err(format!("it is {version}, and only 1 can be imported")) }
    }
}
