//! What a store holds, from one listing.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{MANIFEST, UNFINISHED, is_part_name};
use crate::{
    error::Result,
    model::base::{ids::Key, text::display_as_json},
    remote::location::Location,
};

#[derive(Serialize, JsonSchema)]
pub struct Contents {
    pub store: String,
    pub files: Vec<Listed>,
}

#[derive(Serialize, JsonSchema)]
pub struct Listed {
    pub key: String,
    pub form: Form,
    /// The bytes that are there. Nothing is verified.
    pub size: u64,
    pub parts: usize,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    Object,
    Split,
    Unfinished,
}
display_as_json!(Form);

pub fn contents(store: &Location, prefix: Option<&Key>) -> Result<Contents> {
    let sizes = match prefix {
        None => store.list()?,
        Some(prefix) => match store.at(prefix).stamp()? {
            Some(object) => [(prefix.to_string(), object.size)].into(),
            None => store.at(prefix).list()?.into_iter().map(|(key, size)| (format!("{prefix}/{key}"), size)).collect(),
        },
    };
    let mut files = BTreeMap::new();
    for (key, size) in &sizes {
        let (folder, name) = key.rsplit_once('/').unwrap_or(("", key));
        let has = |record: &str| sizes.contains_key(&format!("{folder}/{record}"));
        let (key, form) = match is_part_name(name) || name == MANIFEST || name == UNFINISHED {
            true if has(MANIFEST) => (folder, Form::Split),
            true if has(UNFINISHED) => (folder, Form::Unfinished),
            _ => (key.as_str(), Form::Object),
        };
        let file = files.entry(key).or_insert_with(|| Listed { key: key.into(), form, size: 0, parts: 0 });
        if form == Form::Object || is_part_name(name) {
            (file.size, file.parts) = (file.size + size, file.parts + 1);
        }
    }
    Ok(Contents { store: store.to_string(), files: files.into_values().collect() })
}
