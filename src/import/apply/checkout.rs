//! Works out the files that an import adds to the checkout: plans, histories and documents.

use std::{fs, path::Path};

use serde_json::json;

use crate::{
    documents::{self, content_hash},
    error::{Context, Result},
    import::items::{ImportedDocument, ImportedItems},
    model::{
        base::text::pretty,
        terms::{
            document::{DocsPolicy, IndexEntry, Place, entry_path},
            plan::Plan,
        },
    },
    sys::files,
};

const DIRECTORY: &str = ".autopilot/imported";

/// A file of the checkout with its new text.
pub struct FileWrite {
    pub path: String,
    pub text: String,
    /// The text to put back if the import fails. A new file has none.
    pub previous_text: Option<String>,
}

impl FileWrite {
    fn new_file(path: String, text: String) -> Self {
        Self { path, text, previous_text: None }
    }
}

pub fn plan_path(name: &str) -> String {
    format!("{DIRECTORY}/{name}.toml")
}

/// Returns the files that the checkout lacks. A file that is there with other content is kept, and noted as skipped.
pub fn new_files(top: &Path, docs: &DocsPolicy, items: &mut ImportedItems) -> Result<Vec<FileWrite>> {
    let mut writes = Vec::new();
    for group in file_groups(top, docs, items)? {
        let main_path = group[0].path.clone();
        let mut missing = Vec::new();
        let mut differs = false;
        for write in group {
            match fs::read(top.join(&write.path)) {
                Ok(present) => differs |= content_hash(&present) != content_hash(write.text.as_bytes()),
                Err(_) => missing.push(write),
            }
        }

        if differs {
            let why = "this file differs, and is kept; delete it to import it afresh";
            items.skip(&main_path, "its source's content", why);
        } else {
            writes.extend(missing);
        }
    }
    Ok(writes)
}

/// Puts the files back as they were. A failure here is ignored, since the error that led here is the one to report.
pub fn undo(top: &Path, writes: &[FileWrite]) {
    for write in writes {
        _ = match &write.previous_text {
            Some(text) => files::replace(top, Path::new(&write.path), text),
            None => files::remove(&top.join(&write.path)),
        };
    }
}

/// Returns every imported file, in groups that are written together or not at all.
fn file_groups(top: &Path, docs: &DocsPolicy, items: &ImportedItems) -> Result<Vec<Vec<FileWrite>>> {
    let mut groups = Vec::new();
    for (name, plan) in &items.plans {
        groups.push(vec![FileWrite::new_file(plan_path(name), plan_text(plan)?)]);
    }
    for (name, tasks) in &items.history {
        let text = pretty(&json!({ "finished_tasks": tasks }));
        groups.push(vec![FileWrite::new_file(format!("{DIRECTORY}/{name}.json"), text)]);
    }
    for document in &items.documents {
        // A document that is in the archive already must not come back beside it.
        let archived = Place { archived: true, ..document.place.clone() };
        if !top.join(docs.path(&archived)).exists() {
            groups.push(document_with_index_entry(document, docs));
        }
    }
    Ok(groups)
}

fn document_with_index_entry(document: &ImportedDocument, docs: &DocsPolicy) -> Vec<FileWrite> {
    let path = docs.path(&document.place);
    let text = documents::with_title(&document.title, &document.body.replace("\r\n", "\n"));
    let entry = IndexEntry {
        sha256: content_hash(text.as_bytes()),
        revision: document.revision,
        links: document.links.clone(),
    };
    let entry_file = FileWrite::new_file(entry_path(&path), documents::encode_entry(&entry));
    vec![FileWrite::new_file(path, text), entry_file]
}

/// Returns the plan as TOML, without the keys that say nothing.
fn plan_text(plan: &Plan) -> Result<String> {
    let full_text = toml::to_string(plan).context("cannot write a plan")?;
    let mut document: toml_edit::DocumentMut = full_text.parse().context("cannot write a plan")?;

    document.retain(|key, item| is_worth_writing(key, item));
    if let Some(tasks) = document.get_mut("tasks").and_then(toml_edit::Item::as_array_of_tables_mut) {
        for task in tasks.iter_mut() {
            task.retain(|key, item| is_worth_writing(key, item));
        }
    }
    Ok(document.to_string())
}

fn is_worth_writing(key: &str, item: &toml_edit::Item) -> bool {
    // A draft leaves these two to be filled in, so they are shown even when empty.
    if matches!(key, "scope" | "acceptance") {
        return true;
    }
    let is_empty_list = item.as_array().is_some_and(|list| list.is_empty());
    let is_false = item.as_bool() == Some(false);
    !is_empty_list && !is_false
}
