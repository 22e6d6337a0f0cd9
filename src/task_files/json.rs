//! Reads JSON objects that remember their place in the file, so that a tick can change one value and nothing else.

use std::{fmt::Display, ops::Range};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

use super::list::Edit;
use crate::error::{Error, Result};

const HINT: &str = "correct the file and run the command again";

pub struct Object<'a> {
    file: &'a str,
    source: &'a RawValue,
    fields: Vec<(String, &'a RawValue)>,
}

/// A Markdown file may begin with a bracket too, as in a link.
pub fn begins_like_json(text: &str) -> bool {
    let text = text.trim_start();
    let in_list = text.strip_prefix('[').unwrap_or(text).trim_start();
    in_list.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'))
}

/// Returns the objects at the top of a file: a single one, those of a list, or one for each line.
pub fn records(file: &str) -> Result<Vec<Object<'_>>> {
    let mut records = Vec::new();
    for value in serde_json::Deserializer::from_str(file).into_iter::<&RawValue>() {
        let value = value.map_err(|cause| Error::usage(format!("it is not valid JSON: {cause}")).hint(HINT))?;
        if value.get().starts_with('[') {
            records.extend(objects_in(file, value, "the list")?);
        } else {
            records.push(object_at(file, value, "each record")?);
        }
    }
    Ok(records)
}

fn object_at<'a>(file: &'a str, source: &'a RawValue, what: &str) -> Result<Object<'a>> {
    match serde_json::from_str(source.get()) {
        Ok(Fields(fields)) => Ok(Object { file, source, fields }),
        Err(_) => Err(damaged(file, source, format!("{what} must have keys and values"))),
    }
}

fn objects_in<'a>(file: &'a str, list: &'a RawValue, what: &str) -> Result<Vec<Object<'a>>> {
    let Ok(elements) = serde_json::from_str::<Vec<&RawValue>>(list.get()) else {
        return Err(damaged(file, list, format!("{what} must be a list")));
    };
    elements.into_iter().map(|element| object_at(file, element, &format!("each item of {what}"))).collect()
}

/// A raw value is a slice of the file's text, so its address gives its place.
fn range_of(file: &str, value: &RawValue) -> Range<usize> {
    let start = value.get().as_ptr().addr() - file.as_ptr().addr();
    start..start + value.get().len()
}

fn damaged(file: &str, value: &RawValue, problem: impl Display) -> Error {
    let line = file[..range_of(file, value).start].matches('\n').count() + 1;
    Error::usage(format!("line {line}: {problem}")).hint(HINT)
}

impl<'a> Object<'a> {
    fn field(&self, key: &str) -> Option<&'a RawValue> {
        self.fields.iter().rev().find(|(name, _)| name == key).map(|(_, value)| *value)
    }

    pub fn has(&self, key: &str) -> bool {
        self.field(key).is_some_and(|value| value.get() != "null")
    }

    /// Returns a value as text, whatever its type. A list gives a line for each item, and a missing value gives "".
    pub fn text(&self, key: &str) -> String {
        self.texts(key).join("\n")
    }

    /// Returns the fields that say what an item asks for, as one text. Notes on its progress are not among them.
    pub fn wording(&self) -> String {
        let keys = ["id", "title", "description", "acceptanceCriteria", "acceptance_criteria", "testStrategy"];
        keys.map(|key| self.text(key)).join("\0")
    }

    pub fn required_text(&self, key: &str) -> Result<String> {
        let text = self.text(key);
        if text.is_empty() {
            return Err(self.damaged(format!("the item that starts here has no `{key}`")));
        }
        Ok(text)
    }

    /// Returns each item of a list as text. A single value counts as a list of one.
    pub fn texts(&self, key: &str) -> Vec<String> {
        let Some(raw) = self.field(key) else { return Vec::new() };
        let values = match serde_json::from_str(raw.get()) {
            Ok(Value::Array(values)) => values,
            Ok(value) => vec![value],
            Err(_) => vec![Value::from(raw.get())],
        };

        let mut texts = Vec::new();
        for value in values {
            match value {
                Value::Null => {}
                Value::String(text) => texts.push(text.trim().replace("\r\n", "\n")),
                Value::Number(number) => texts.push(number.to_string().trim_end_matches(".0").into()),
                other => texts.push(other.to_string()),
            }
        }
        texts.retain(|text| !text.is_empty());
        texts
    }

    pub fn objects(&self, key: &str) -> Result<Vec<Self>> {
        match self.field(key) {
            Some(list) if self.has(key) => objects_in(self.file, list, &format!("`{key}`")),
            _ => Ok(Vec::new()),
        }
    }

    /// Returns the values that are objects themselves, with their keys.
    pub fn nested_objects(&self) -> Vec<(&str, Self)> {
        let mut nested = Vec::new();
        for (key, value) in &self.fields {
            if let Ok(object) = object_at(self.file, value, key) {
                nested.push((key.as_str(), object));
            }
        }
        nested
    }

    /// Returns the edit that gives a key this JSON value. A new key goes after the last one, on its line.
    pub fn set(&self, key: &str, json: &str) -> Edit {
        if let Some(value) = self.field(key) {
            return Edit { range: range_of(self.file, value), text: json.into() };
        }
        let (_, last_value) = self.fields.last().expect("an item has at least its title");
        let end = range_of(self.file, last_value).end;
        Edit { range: end..end, text: format!(", \"{key}\": {json}") }
    }

    pub fn damaged(&self, problem: impl Display) -> Error {
        damaged(self.file, self.source, problem)
    }
}

/// The fields of an object, in the order of the file.
struct Fields<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("keys and values")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}
