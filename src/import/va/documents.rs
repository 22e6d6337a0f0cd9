//! Its DocStore, whose JSON records become Markdown.

use std::path::Path;

use serde::Deserialize;

use crate::{
    error::Result,
    import::{
        ImportedDocument, ImportedItems,
        source::{ImportFile, RequiredText, Rest},
    },
    model::terms::document::{self, Kind, Link, Mode, Place},
};

pub const DIRECTORY: &str = ".docstore";

#[derive(Deserialize)]
struct Config {
    mode: Mode,
    #[serde(flatten)]
    rest: Rest,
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
    extensions: Rest,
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
    metadata: Rest,
}

fn place(id: &str, archived: bool) -> Option<Place> {
    let (kind, name) = id.split_once(':')?;
    let kind = Kind::ALL.into_iter().find(|known| known.to_string() == kind)?;
    Some(Place { kind, slug: document::slug(name), archived }).filter(|place| !place.slug.is_empty())
}

pub fn read(top: &Path, store: &Path, haul: &mut ImportedItems) -> Result<()> {
    if let Some(source) = ImportFile::if_there(top, &store.join("store.config.json"))? {
        let Config { mode, rest } = source.parse()?;
        haul.set("docs", "mode", mode.to_string());
        rest.keys().for_each(|key| haul.leave(&source.name, key, "documents live below docs.root"));
    }
    let mut records: Vec<(ImportFile, Record, Place)> = Vec::new();
    for directory in ["designs", "decisions", "process", "archive"] {
        for source in ImportFile::all_in(top, &store.join(directory), &["json"])? {
            let record: Record = source.parse()?;
            let place = place(&record.id, record.archived || directory == "archive")
                .ok_or_else(|| source.damaged("id", "expected design, decision or process, a colon, and a slug"))?;
            if let Some((other, ..)) = records.iter().find(|(.., known)| *known == place) {
                return Err(source.damaged("id", format!("{} would get the same file", other.name)));
            }
            records.push((source, record, place));
        }
    }
    for (source, Record { refs, revision, frontmatter, extensions, .. }, place) in &records {
        let mut links = Vec::new();
        for Reference { to, relation } in refs {
            match records.iter().find(|(_, record, _)| record.id == *to) {
                Some((.., target)) => links.push(Link { to: target.to_string(), relation: relation.clone() }),
                None => haul.leave(&source.name, format!("its link to {to}"), "there is no such document"),
            }
        }
        if !frontmatter.metadata.is_empty() || !extensions.is_empty() {
            haul.leave(&source.name, "metadata and extensions", "a document is its text and its links");
        }
        links.sort();
        links.dedup();
        let (title, body) = (frontmatter.title.0.clone(), frontmatter.body.clone());
        haul.documents.push(ImportedDocument { place: place.clone(), title, body, revision: *revision.max(&1), links });
    }
    Ok(())
}
