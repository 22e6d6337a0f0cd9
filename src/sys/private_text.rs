//! Text that must not enter a ref: what gates and agents printed, and values from a private config.
//!
//! A record holds a mark with the text's digest. The text stays in the state directory, and takes the mark's place
//! when a record is shown to its user or to an agent. In any other clone the mark stays as it is.
//!
//! An agent can read marks in the log, and can get one into its next prompt by printing it. So text that agents must not
//! have is guarded, and only `reveal` and `revealed` give it back.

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

/// The name of the folder in the state directory that holds the texts.
pub const FOLDER: &str = "private";

const MARK_START: &str = "[private:";
const GUARDED: &str = "guarded-";
const DIGITS: usize = 24;

static MARK: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"\[private:([0-9a-f]{{{DIGITS}}})\]")));

/// This is global because a process serves one repository, and text is shown from many places that know nothing of it.
static PRIVATE_FOLDER: Mutex<Option<PathBuf>> = Mutex::new(None);

/// Sets the state directory in which this process keeps private text.
pub fn keep_in(state_dir: &Path) {
    *locked(&PRIVATE_FOLDER) = Some(state_dir.join(FOLDER));
}

fn file_of(digest: &str) -> Option<PathBuf> {
    locked(&PRIVATE_FOLDER).as_ref().map(|folder| folder.join(digest))
}

pub fn is_mark(text: &str) -> bool {
    MARK.find(text).is_some_and(|found| found.len() == text.len())
}

pub fn holds_a_mark(text: &str) -> bool {
    MARK.is_match(text)
}

/// Keeps the text on this machine, and returns the mark that stands for it.
pub fn conceal(text: &str) -> Result<String> {
    if text.is_empty() || is_mark(text) {
        return Ok(text.to_owned());
    }
    let mark = mark_of(text);
    keep_as(&mark, text)?;
    Ok(mark)
}

/// Does as `conceal`, for text that no prompt may get by quoting its mark.
pub fn guard(text: &str) -> Result<String> {
    if text.is_empty() || is_mark(text) {
        return Ok(text.to_owned());
    }
    let digest = &Digest::of(text)[..DIGITS];
    if let Some(file) = file_of(&format!("{GUARDED}{digest}")) {
        write_if_different(&file, text)?;
    }
    // An earlier release kept such text unguarded.
    if let Some(file) = file_of(digest) {
        files::remove(&file)?;
    }
    Ok(mark_of(text))
}

fn mark_of(text: &str) -> String {
    format!("{MARK_START}{}]", &Digest::of(text)[..DIGITS])
}

fn file_of_command(command: &str) -> Option<PathBuf> {
    file_of(&format!("command-{}", &Digest::of(command)[..DIGITS]))
}

/// Records whether a command came from a private config, for `sync` to look up.
/// A command cannot be replaced by a mark, since evidence must hold it as it is.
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

/// Makes a mark stand for this text on this machine. Another machine may have made the mark.
pub fn keep_as(mark: &str, text: &str) -> Result<()> {
    let Some(captures) = MARK.captures(mark) else { return Ok(()) };
    let Some(file) = file_of(&captures[1]) else { return Ok(()) };
    write_if_different(&file, text)
}

fn write_if_different(file: &Path, text: &str) -> Result<()> {
    if fs::read(file).is_ok_and(|kept| kept == text.as_bytes()) {
        return Ok(());
    }
    files::write_private(file, text)
}

/// Replaces each mark that this machine knows with the text that it stands for.
pub fn reveal(text: &str) -> String {
    replace_marks(text, |digest| kept_text(digest).or_else(|| kept_text(&format!("{GUARDED}{digest}"))))
}

/// Does as `reveal`, but leaves the marks of guarded text as they are.
pub fn reveal_to_an_agent(text: &str) -> String {
    replace_marks(text, kept_text)
}

/// Replaces each mark with words that say so, for text that leaves this machine.
pub fn left_out(text: &str) -> String {
    replace_marks(text, |_| Some("(this text is kept on the machine that ran it)".to_owned()))
}

fn replace_marks(text: &str, look_up: fn(&str) -> Option<String>) -> String {
    if !text.contains(MARK_START) {
        return text.to_owned();
    }
    MARK.replace_all(text, |mark: &Captures| look_up(&mark[1]).unwrap_or_else(|| mark[0].to_owned())).into_owned()
}

fn kept_text(name: &str) -> Option<String> {
    fs::read_to_string(file_of(name)?).ok()
}

/// Applies `reveal` to every string in a JSON value.
pub fn revealed(mut value: Value) -> Value {
    replace_within(&mut value, reveal);
    value
}

/// Applies `reveal_to_an_agent` to every string in a JSON value.
pub fn revealed_to_an_agent(mut value: Value) -> Value {
    replace_within(&mut value, reveal_to_an_agent);
    value
}

fn replace_within(value: &mut Value, replace: fn(&str) -> String) {
    match value {
        Value::String(text) if text.contains(MARK_START) => *text = replace(text),
        Value::Array(items) => {
            for item in items {
                replace_within(item, replace);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                replace_within(field, replace);
            }
        }
        _ => {}
    }
}
