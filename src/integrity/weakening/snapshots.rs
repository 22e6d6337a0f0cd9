//! Stored output that tests compare with. Entries may be added, renamed or moved, but not changed.

use std::collections::{BTreeSet, HashMap};

use crate::{
    integrity::{
        change::{Blob, Content, Edit, TreeChange},
        hit::{Hit, HitKind},
    },
    model::base::{files, paths},
};

/// One stored output.
struct Entry<'c> {
    path: &'c str,
    /// This is empty if the whole file is one entry.
    name: String,
    line: usize,
    value: String,
}

impl Entry<'_> {
    fn key(&self) -> (&str, &str) {
        (self.path, &self.name)
    }

    fn hit(&self, line: usize, event: &str) -> Hit {
        let message = if self.name.is_empty() {
            format!("This snapshot {event}.")
        } else {
            format!("The snapshot `{}` {event}.", self.name)
        };
        Hit::new(HitKind::SnapshotChanged, self.path, line, message)
    }
}

pub fn find(change: &TreeChange) -> Vec<Hit> {
    let edits: Vec<&Edit> = change.edits().iter().filter(|edit| files::is_snapshot(&edit.path)).collect();
    if edits.iter().all(|edit| edit.old.is_none()) {
        return Vec::new();
    }

    let mut old_entries = Vec::new();
    let mut new_entries = Vec::new();
    for Edit { path, old, new } in edits {
        old_entries.extend(read_entries(path, &change.before(path), old.as_ref()));
        new_entries.extend(read_entries(path, &change.after(path), new.as_ref()));
    }
    compare(&old_entries, &new_entries)
}

fn compare(old_entries: &[Entry], new_entries: &[Entry]) -> Vec<Hit> {
    let old_keys: BTreeSet<_> = old_entries.iter().map(Entry::key).collect();
    let new_by_key: HashMap<_, _> = new_entries.iter().map(|entry| (entry.key(), entry)).collect();
    let added_entries = new_by_key.values().filter(|entry| !old_keys.contains(&entry.key()));
    let added_values: BTreeSet<&String> = added_entries.map(|entry| &entry.value).collect();

    let mut hits = Vec::new();
    for old in old_entries {
        match new_by_key.get(&old.key()) {
            Some(new) if new.value == old.value => {}
            Some(new) => {
                let equal_lines = new.value.lines().zip(old.value.lines()).take_while(|(a, b)| a == b).count();
                hits.push(old.hit(new.line + equal_lines, "changed"));
            }
            // The entry was renamed or moved.
            None if added_values.contains(&old.value) => {}
            None => hits.push(old.hit(old.line, "was deleted")),
        }
    }
    hits
}

fn read_entries<'c>(path: &'c str, content: &Content, blob: Option<&Blob>) -> Vec<Entry<'c>> {
    let text = match content {
        Content::Absent => return Vec::new(),
        Content::Opaque => return whole_file(path, 1, blob.map_or("", |blob| &blob.id)),
        Content::Text(text) => text,
    };

    // The header of an insta snapshot says where the test is, which changes when the test moves.
    let extension = paths::extension(path);
    if extension == "snap"
        && let Some(after_rule) = text.strip_prefix("---\n")
        && let Some((header, value)) = after_rule.split_once("\n---\n")
    {
        return whole_file(path, header.lines().count() + 3, value.trim_end());
    }

    if matches!(extension, "snap" | "snapshot" | "ambr") {
        let entries = named_entries(path, text);
        if !entries.is_empty() {
            return entries;
        }
    }
    whole_file(path, 1, text)
}

fn whole_file<'c>(path: &'c str, line: usize, value: &str) -> Vec<Entry<'c>> {
    vec![Entry { path, name: String::new(), line, value: value.to_owned() }]
}

fn named_entries<'c>(path: &'c str, text: &str) -> Vec<Entry<'c>> {
    let mut entries: Vec<Entry> = Vec::new();
    for (index, line) in text.lines().enumerate() {
        if let Some((name, start_of_value)) = entry_heading(line) {
            entries.push(Entry { path, name: name.to_owned(), line: index + 1, value: start_of_value.to_owned() });
        } else if let Some(entry) = entries.last_mut() {
            entry.value.push('\n');
            entry.value.push_str(line);
        }
    }
    for entry in &mut entries {
        entry.value.truncate(entry.value.trim_end().len());
    }
    entries
}

/// If the line starts an entry of syrupy or Jest, gives its name and the start of its value.
fn entry_heading(line: &str) -> Option<(&str, &str)> {
    if let Some(name) = line.strip_prefix("# name: ") {
        return Some((name, ""));
    }
    line.strip_prefix("exports[`")?.split_once("`] = ")
}
