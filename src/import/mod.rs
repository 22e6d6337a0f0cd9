//! Reads the files of other tools. Only `apply` writes, so everything is read before anything is stored.
//!
//! A type that mirrors another tool's format is named in the message for a damaged file, as in "expected the keys of
//! a Job". Renaming such a type changes that message.

pub mod apply;
#[cfg(test)]
mod damage_tests;
mod dev_autopilot;
mod eloop;
mod items;
mod source;
pub mod text;
mod va;

use std::{path::Path, str::FromStr};

use self::{items::ImportedItems, source::ImportFile};
use crate::{
    error::{Error, Result},
    model::base::{ids::Digest, time::Time},
    task_files,
};

/// The files that are looked for in a project's directory.
const USUAL_FILES: [&str; 8] =
    ["project.yaml", "project.yml", "project.json", "job.yaml", "job.yml", "job.json", "eloop.yaml", "eloop.yml"];

/// Reads a file, or a project's directory.
///
/// `agent_template` is the line that was given to va-auto-pilot, which keeps it in none of its files.
fn read(top: &Path, path: &Path, agent_template: Option<&str>, now: Time) -> Result<ImportedItems> {
    let mut items = ImportedItems::default();
    if path.is_dir() {
        read_directory(top, path, now, &mut items)?;
    } else {
        read_file(top, path, &mut items).map_err(|error| task_files::refusal_of(path).unwrap_or(error))?;
    }

    if items.tools.is_empty() {
        if let Some(error) = task_files::refusal_of(path) {
            return Err(error);
        }
        let hint = "give a directory that holds .va-auto-pilot/, a charter or job of dev-autopilot's, or an eloop.yaml";
        return Err(Error::usage(format!("found nothing to import in {}", path.display())).hint(hint));
    }
    if let Some(line) = agent_template {
        va::add_implementer(line, &mut items);
    }
    Ok(items)
}

fn read_file(top: &Path, path: &Path, items: &mut ImportedItems) -> Result<()> {
    let source = ImportFile::read(top, path)?;
    match reader_for(&source) {
        Some(reader) => reader(&source, items),
        None => Ok(()),
    }
}

fn read_directory(top: &Path, directory: &Path, now: Time, items: &mut ImportedItems) -> Result<()> {
    // The user may name va-auto-pilot's own directory in place of the project that holds it.
    let project = match directory.parent() {
        Some(parent) if directory.ends_with(va::DIRECTORY) => parent,
        _ => directory,
    };
    va::read(top, project, now, items)?;

    for name in USUAL_FILES {
        let path = directory.join(name);
        if !path.is_file() {
            continue;
        }
        let source = ImportFile::read(top, &path)?;
        match reader_for(&source) {
            Some(reader) => reader(&source, items)?,
            None => {
                let why = "it has none of the keys of a charter, a job or eloop's config";
                items.skip(&source.name, "the whole file", why);
            }
        }
    }
    Ok(())
}

type Reader = fn(&ImportFile, &mut ImportedItems) -> Result<()>;

/// Tells a file's format by its keys, since the file may have any name.
fn reader_for(source: &ImportFile) -> Option<Reader> {
    if source.has_key("job_id") {
        None
    } else if source.has_key("project_id") || source.has_key("milestones") {
        Some(dev_autopilot::read_charter)
    } else if source.has_key("allowed_paths") || source.has_key("test_commands") {
        Some(dev_autopilot::read_job)
    } else if source.has_key("pipeline") || source.has_key("profiles") {
        Some(eloop::read)
    } else {
        None
    }
}

/// Turns another tool's name into one of ours. A name that has to change gets digits of its digest, so that none
/// collide.
fn safe_name<T: FromStr>(name: &str) -> T {
    if let Ok(unchanged) = name.parse() {
        return unchanged;
    }

    let mut changed = String::new();
    for word in name.split(|character: char| !character.is_ascii_alphanumeric()) {
        if !word.is_empty() {
            changed += word;
            changed.push('-');
        }
    }
    changed.truncate(40);
    changed += &Digest::of(name)[..8];
    changed.parse().ok().expect("letters, digits and hyphens make a name")
}
