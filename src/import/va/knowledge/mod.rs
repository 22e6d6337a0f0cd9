//! Reads what va-auto-pilot has learned: its pitfalls, its constraint sets, which become rules, and its meta-problems.

mod meta_problems;
mod pitfalls;
mod rules;

use std::path::Path;

use serde::Deserialize;

use self::pitfalls::PitfallFingerprints;
use crate::{
    error::Result,
    import::{
        items::ImportedItems,
        source::{ImportFile, VersionOne},
    },
    model::base::{text::clip, time::Time},
};

/// Texts are cut to this length, because an automatic entry can hold a gate's whole output.
const MAX_CHARS: usize = 10_000;

/// A file of pitfalls or of meta-problems.
#[derive(Deserialize)]
struct Entries<T> {
    #[serde(default, rename = "version")]
    _version: VersionOne,
    entries: Vec<T>,
}

pub fn read(top: &Path, directory: &Path, now: Time, items: &mut ImportedItems) -> Result<()> {
    let known_pitfalls = match ImportFile::read_if_present(top, &directory.join("pitfalls.json"))? {
        Some(source) => pitfalls::read(&source, now, items)?,
        None => PitfallFingerprints::default(),
    };

    let rule_sets = ImportFile::read_all_in(top, &directory.join("constraints"), &["yaml", "yml"])?;
    rules::read(&rule_sets, &known_pitfalls, now, items)?;

    if let Some(source) = ImportFile::read_if_present(top, &directory.join("meta-problems.json"))? {
        meta_problems::read(&source, now, items)?;
    }
    Ok(())
}

/// Returns the reason that was given for an event. With no reason, it says only where the event happened.
fn reason_for(event: &str, given: &str) -> String {
    match given.trim() {
        "" => format!("{event} in va-auto-pilot"),
        reason => clip(reason, MAX_CHARS),
    }
}
