//! Text that must not enter a ref: what gates and agents printed, and values from a private config.
//!
//! A record holds a mark with the text's digest. The text stays in the state directory, and takes the mark's place
//! when a record is shown to its user or to an agent. In any other clone the mark stays as it is.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{LazyLock, Mutex},
};

use regex::{Captures, Regex};
use serde_json::Value;

use super::{files, threads::locked};
use crate::{
    error::Result,
    model::base::{ids::Digest, text::pattern},
};

/// Its name in the state directory.
pub const FOLDER: &str = "private";

const START: &str = "[private:";
const DIGITS: usize = 24;

static MARK: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"\[private:([0-9a-f]{{{DIGITS}}})\]")));

/// A process serves one repository, and text is shown from many places that know nothing of it.
static KEPT_IN: Mutex<Option<PathBuf>> = Mutex::new(None);

pub fn keep_in(state_dir: &Path) {
    *locked(&KEPT_IN) = Some(state_dir.join(FOLDER));
}

fn file_of(digest: &str) -> Option<PathBuf> {
    locked(&KEPT_IN).as_ref().map(|folder| folder.join(digest))
}

pub fn is_mark(text: &str) -> bool {
    MARK.find(text).is_some_and(|found| found.len() == text.len())
}

pub fn holds_a_mark(text: &str) -> bool {
    MARK.is_match(text)
}

/// Keeps the text on this machine, and gives the mark that stands for it.
pub fn conceal(text: &str) -> Result<String> {
    if text.is_empty() || is_mark(text) {
        return Ok(text.to_owned());
    }
    let mark = mark_of(text);
    keep_as(&mark, text)?;
    Ok(mark)
}

fn mark_of(text: &str) -> String {
    format!("{START}{}]", &Digest::of(text)[..DIGITS])
}

fn file_of_command(command: &str) -> Option<PathBuf> {
    file_of(&format!("command-{}", &Digest::of(command)[..DIGITS]))
}

/// Evidence must hold a command as it is. So where one came from is noted here, for `sync` to look up.
pub fn note_command(command: &str, is_private: bool) -> Result<()> {
    match file_of_command(command) {
        Some(file) if is_private && !file.exists() => files::write_private(&file, ""),
        Some(file) if !is_private && file.exists() => files::remove(&file),
        _ => Ok(()),
    }
}

pub fn is_private_command(command: &str) -> bool {
    file_of_command(command).is_some_and(|file| file.exists())
}

/// Lets a mark that another machine made stand for this text here.
pub fn keep_as(mark: &str, text: &str) -> Result<()> {
    match MARK.captures(mark).and_then(|found| file_of(&found[1])) {
        Some(file) if fs::read(&file).is_ok_and(|kept| kept == text.as_bytes()) => Ok(()),
        Some(file) => files::write_private(&file, text),
        None => Ok(()),
    }
}

/// The text with each mark that this machine knows replaced by what it stands for.
pub fn reveal(text: &str) -> String {
    if !text.contains(START) {
        return text.to_owned();
    }
    let kept = |found: &Captures| {
        let text = file_of(&found[1]).and_then(|file| fs::read_to_string(file).ok());
        text.unwrap_or_else(|| found[0].to_owned())
    };
    MARK.replace_all(text, kept).into_owned()
}

pub fn revealed(mut value: Value) -> Value {
    reveal_within(&mut value);
    value
}

fn reveal_within(value: &mut Value) {
    match value {
        Value::String(text) if text.contains(START) => *text = reveal(text),
        Value::Array(items) => items.iter_mut().for_each(reveal_within),
        Value::Object(fields) => fields.values_mut().for_each(reveal_within),
        _ => {}
    }
}
