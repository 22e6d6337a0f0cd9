//! Stored output that tests compare with. Entries may be added, renamed or moved, but not changed.

use std::collections::{BTreeSet, HashMap};

use crate::integrity::{
    change::{Content, TreeChange},
    hit::{Hit, HitKind},
    paths,
};

struct Entry {
    /// Empty if the file is one entry.
    name: String,
    line: usize,
    value: String,
}

pub fn find(change: &TreeChange) -> Vec<Hit> {
    let edits: Vec<_> = change.edits().iter().filter(|edit| paths::is_snapshot(&edit.path)).collect();
    if edits.iter().all(|edit| edit.old.is_none()) {
        return Vec::new();
    }
    let (mut old, mut new) = (Vec::new(), HashMap::new());
    for edit in edits {
        let [before, after] = [(change.before(&edit.path), &edit.old), (change.after(&edit.path), &edit.new)]
            .map(|(content, blob)| entries(&edit.path, &content, blob.as_ref().map_or("", |blob| &blob.id)));
        old.extend(before.into_iter().map(|entry| (edit.path.as_str(), entry)));
        new.extend(after.into_iter().map(|entry| ((edit.path.as_str(), entry.name.clone()), entry)));
    }
    let known: BTreeSet<_> = old.iter().map(|(path, entry)| (*path, &entry.name)).collect();
    let added = new.iter().filter(|((path, name), _)| !known.contains(&(*path, name)));
    let added: BTreeSet<&String> = added.map(|(_, entry)| &entry.value).collect();
    let mut hits = Vec::new();
    for (path, entry) in &old {
        let (line, fate) = match new.get(&(*path, entry.name.clone())) {
            Some(now) if now.value == entry.value => continue,
            Some(now) => {
                let same_lines = now.value.lines().zip(entry.value.lines()).take_while(|(a, b)| a == b).count();
                (now.line + same_lines, "changed")
            }
            None if added.contains(&entry.value) => continue,
            None => (entry.line, "was deleted"),
        };
        let subject =
            if entry.name.is_empty() { "This snapshot".into() } else { format!("The snapshot `{}`", entry.name) };
        hits.push(Hit::new(HitKind::SnapshotChanged, path, line, format!("{subject} {fate}.")));
    }
    hits
}

fn entries(path: &str, content: &Content, id: &str) -> Vec<Entry> {
    let whole = |line, value: &str| vec![Entry { name: String::new(), line, value: value.to_owned() }];
    let text = match content {
        Content::Absent => return Vec::new(),
        Content::Opaque => return whole(1, id),
        Content::Text(text) => text,
    };
    // The header of an insta snapshot says where the test is, which changes when the test moves.
    if paths::extension(path) == "snap"
        && let Some((header, value)) = text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n"))
    {
        return whole(header.lines().count() + 3, value.trim_end());
    }
    let mut entries: Vec<Entry> = Vec::new();
    for (index, line) in
        text.lines().enumerate().filter(|_| matches!(paths::extension(path), "snap" | "snapshot" | "ambr"))
    {
        let jest = line.strip_prefix("exports[`").and_then(|rest| rest.split_once("`] = "));
        if let Some((name, first)) = jest.or_else(|| line.strip_prefix("# name: ").map(|name| (name, ""))) {
            entries.push(Entry { name: name.to_owned(), line: index + 1, value: first.to_owned() });
        } else if let Some(entry) = entries.last_mut() {
            entry.value.extend(["\n", line]);
        }
    }
    entries.iter_mut().for_each(|entry| entry.value.truncate(entry.value.trim_end().len()));
    if entries.is_empty() { whole(1, text) } else { entries }
}
