//! Ticks items in a task file, and leaves every other byte as it was.

use std::path::Path;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use super::list::{Edit, Item, Mark, TIME_OF_THE_TICK};
use crate::{
    model::base::{ids::Digest, time::Time},
    sys::files::{self, Decoded},
};

/// A task file after ticking.
pub struct Ticked {
    pub bytes: Vec<u8>,
    /// The marks that were asked for, and that the file no longer has.
    pub missing: Vec<String>,
}

/// Returns the names under which a draft remembers the marks that an item has open.
pub(super) fn open_marks(item: &Item) -> Vec<String> {
    item.marks.iter().filter(|mark| !mark.edits.is_empty()).map(name_of).collect()
}

fn name_of(mark: &Mark) -> String {
    Digest::of(&mark.key)[..10].to_owned()
}

/// Ticks the named marks. Returns `None` if the bytes are no longer a task file.
pub fn apply(path: &Path, bytes: &[u8], marks: &[String], time: Time) -> Option<Ticked> {
    let Decoded { mut text, is_damaged } = files::decode(bytes);
    if is_damaged {
        return None;
    }
    let lists = super::read(path, &text).ok()??;

    let mut missing = marks.to_vec();
    let mut edits: Vec<&Edit> = Vec::new();
    for mark in lists.iter().flat_map(|list| &list.items).flat_map(|item| &item.marks) {
        let name = name_of(mark);
        if marks.contains(&name) {
            edits.extend(&mark.edits);
            missing.retain(|other| *other != name);
        }
    }

    // Going from the end keeps the places of the earlier edits valid.
    edits.sort_by_key(|edit| edit.range.start);
    for edit in edits.into_iter().rev() {
        text.replace_range(edit.range.clone(), &edit.text.replace(TIME_OF_THE_TICK, &time.to_string()));
    }
    Some(Ticked { bytes: encoded_like(bytes, &text), missing })
}

/// Encodes a text with the byte order mark that the original has, and in the encoding that it names.
fn encoded_like(original: &[u8], text: &str) -> Vec<u8> {
    let Some((encoding, mark_length)) = Encoding::for_bom(original) else { return text.into() };
    let mut bytes = original[..mark_length].to_vec();
    if encoding == UTF_16LE {
        bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
    } else if encoding == UTF_16BE {
        bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
    } else {
        bytes.extend(text.bytes());
    }
    bytes
}
