//! Reads va-auto-pilot's DocStore, whose JSON records become Markdown documents.

use std::path::Path;

use serde::Deserialize;

use crate::{
    error::Result,
    import::{
        items::{ImportedDocument, ImportedItems},
        source::{ImportFile, OtherKeys, RequiredText},
    },
    model::terms::document::{self, Kind, Link, Mode, Place},
};

pub const DIRECTORY: &str = ".docstore";

#[derive(Deserialize)]
struct Config {
    mode: Mode,
    #[serde(flatten)]
    other_keys: OtherKeys,
}

#[derive(Deserialize)]
struct Record {
    id: String,
    #[serde(default)]
    refs: Vec<Reference>,
    #[serde(default)]
    revision: u32,
    #[serde(default)]
    archived: bool,
    frontmatter: Content,
    #[serde(default)]
    extensions: OtherKeys,
}

#[derive(Deserialize)]
struct Reference {
    to: String,
    relation: String,
}

#[derive(Deserialize)]
struct Content {
    title: RequiredText,
    #[serde(default)]
    body: String,
    #[serde(default)]
    metadata: OtherKeys,
}

/// A record, the file that it came from, and the place of its document.
struct PlacedRecord {
    file_name: String,
    record: Record,
    place: Place,
}

pub fn read(top: &Path, store: &Path, items: &mut ImportedItems) -> Result<()> {
    if let Some(source) = ImportFile::read_if_present(top, &store.join("store.config.json"))? {
        let config: Config = source.parse()?;
        items.add_setting("docs", "mode", config.mode.to_string());
        for key in config.other_keys.keys() {
            items.skip(&source.name, key, "documents live below docs.root");
        }
    }

    // A link may point to a later record, so all are read before any is converted.
    let records = read_records(top, store)?;
    for placed in &records {
        add_document(placed, &records, items);
    }
    Ok(())
}

fn read_records(top: &Path, store: &Path) -> Result<Vec<PlacedRecord>> {
    let mut records: Vec<PlacedRecord> = Vec::new();
    for directory in ["designs", "decisions", "process", "archive"] {
        for source in ImportFile::read_all_in(top, &store.join(directory), &["json"])? {
            let record: Record = source.parse()?;
            let archived = record.archived || directory == "archive";
            let Some(place) = place_of(&record.id, archived) else {
                return Err(source.damaged("id", "expected design, decision or process, a colon, and a slug"));
            };
            if let Some(other) = records.iter().find(|other| other.place == place) {
                return Err(source.damaged("id", format!("{} would get the same file", other.file_name)));
            }
            records.push(PlacedRecord { file_name: source.name, record, place });
        }
    }
    Ok(records)
}

/// Reads an id such as `design:storage`.
fn place_of(id: &str, archived: bool) -> Option<Place> {
    let (kind_name, name) = id.split_once(':')?;
    let kind = Kind::ALL.into_iter().find(|kind| kind.to_string() == kind_name)?;
    let slug = document::slug(name);
    if slug.is_empty() {
        return None;
    }
    Some(Place { kind, slug, archived })
}

fn add_document(placed: &PlacedRecord, all_records: &[PlacedRecord], items: &mut ImportedItems) {
    let PlacedRecord { file_name, record, place } = placed;

    let mut links = Vec::new();
    for Reference { to, relation } in &record.refs {
        match all_records.iter().find(|other| other.record.id == *to) {
            Some(target) => links.push(Link { to: target.place.to_string(), relation: relation.clone() }),
            None => items.skip(file_name, format!("its link to {to}"), "there is no such document"),
        }
    }
    links.sort();
    links.dedup();

    if !record.frontmatter.metadata.is_empty() || !record.extensions.is_empty() {
        items.skip(file_name, "metadata and extensions", "a document is its text and its links");
    }
    items.documents.push(ImportedDocument {
        place: place.clone(),
        title: record.frontmatter.title.0.clone(),
        body: record.frontmatter.body.clone(),
        revision: record.revision.max(1),
        links,
    });
}
