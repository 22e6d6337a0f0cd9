//! Lists the files in a store, and shows each split as one file.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{MANIFEST, UNFINISHED, belongs_to_a_split, is_part_name};
use crate::{
    error::Result,
    model::base::{ids::Key, text::display_as_json},
    remote::location::{Location, Sizes},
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
    let sizes = sizes_below(store, prefix)?;
    let mut files = BTreeMap::new();
    for (object_key, size) in &sizes {
        let (folder, name) = object_key.rsplit_once('/').unwrap_or(("", object_key));
        let form = form_of(folder, name, &sizes);
        let key = if form == Form::Object { object_key } else { folder };

        let file = files.entry(key).or_insert_with(|| Listed { key: key.into(), form, size: 0, parts: 0 });
        // A split's records do not count towards its size.
        if form == Form::Object || is_part_name(name) {
            file.size += size;
            file.parts += 1;
        }
    }
    Ok(Contents { store: store.to_string(), files: files.into_values().collect() })
}

/// Lists the objects at or below a prefix, by their whole keys.
fn sizes_below(store: &Location, prefix: Option<&Key>) -> Result<Sizes> {
    let Some(prefix) = prefix else { return store.list() };
    let location = store.at(prefix);
    if let Some(object) = location.stamp()? {
        return Ok(Sizes::from([(prefix.to_string(), object.size)]));
    }
    Ok(location.list()?.into_iter().map(|(key, size)| (format!("{prefix}/{key}"), size)).collect())
}

/// Returns the form of the file that the object `folder/name` belongs to.
fn form_of(folder: &str, name: &str, sizes: &Sizes) -> Form {
    if !belongs_to_a_split(name) {
        Form::Object
    } else if sizes.contains_key(&format!("{folder}/{MANIFEST}")) {
        Form::Split
    } else if sizes.contains_key(&format!("{folder}/{UNFINISHED}")) {
        Form::Unfinished
    } else {
        Form::Object
    }
}
