//! Ticks items in a task file, and leaves every other byte as it was.

use std::{collections::BTreeMap, path::Path};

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
    item.marks.iter().filter(|mark| mark.is_open()).map(name_of).collect()
}

fn name_of(mark: &Mark) -> String {
    Digest::of(&mark.key)[..10].to_owned()
}

/// Ticks the named marks. Returns `None` if the bytes are no longer a task file.
pub fn apply(path: &Path, bytes: &[u8], names: &[String], time: Time) -> Option<Ticked> {
    let file = TaskFile::read(path, bytes)?;
    let mut marks = Vec::new();
    let mut missing = Vec::new();
    for name in names {
        match file.marks.get(name) {
            Some(mark) => marks.push(mark),
            None => missing.push(name.clone()),
        }
    }
    Some(Ticked { bytes: file.bytes_with_ticks(&marks, &time.to_string()), missing })
}

/// One version of a task file, with its marks by their names.
pub(super) struct TaskFile<'b> {
    pub bytes: &'b [u8],
    pub text: String,
    pub marks: BTreeMap<String, Mark>,
}

impl<'b> TaskFile<'b> {
    /// Returns `None` unless the bytes are undamaged text in a task file's format.
    pub fn read(path: &Path, bytes: &'b [u8]) -> Option<Self> {
        let Decoded { text, is_damaged } = files::decode(bytes);
        if is_damaged || text.contains('\0') {
            return None;
        }
        let lists = super::read(path, &text).ok()??;
        let marks = lists.into_iter().flat_map(|list| list.items).flat_map(|item| item.marks);
        Some(Self { bytes, text, marks: marks.map(|mark| (name_of(&mark), mark)).collect() })
    }

    pub fn same_mark_as(&self, mark: &Mark) -> Option<&Mark> {
        self.marks.get(&name_of(mark))
    }

    /// Returns what an open mark says, such as `-` or `"pending"`.
    pub fn state_of(&self, mark: &Mark) -> Option<&str> {
        mark.edits.first().map(|edit| &self.text[edit.range.clone()])
    }

    pub fn text_with_ticks(&self, marks: &[&Mark], time: &str) -> String {
        let mut edits: Vec<&Edit> = marks.iter().flat_map(|mark| &mark.edits).collect();
        edits.sort_by_key(|edit| edit.range.start);
        // Items that are the same in every way share a name, so their mark may be asked for twice.
        edits.dedup();

        // Going from the end keeps the places of the earlier edits valid.
        let mut text = self.text.clone();
        for edit in edits.into_iter().rev() {
            text.replace_range(edit.range.clone(), &edit.text.replace(TIME_OF_THE_TICK, time));
        }
        text
    }

    pub fn bytes_with_ticks(&self, marks: &[&Mark], time: &str) -> Vec<u8> {
        encoded_like(self.bytes, &self.text_with_ticks(marks, time))
    }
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
