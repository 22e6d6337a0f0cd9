//! Split files and stores, as text.

use super::{Contents, Form, Joined, Split, Verified};
use crate::{
    model::{base::text::count, terms::remote::Size},
    page::Page,
};

fn note_on_reuse(reused_parts: usize) -> String {
    if reused_parts == 0 { String::new() } else { format!(" ({reused_parts} already there)") }
}

pub fn split(split: &Split) -> String {
    let Split { key, store, manifest, .. } = split;
    let size = Size(manifest.size);
    let parts = count(manifest.parts.len(), "part");
    let reuse = note_on_reuse(split.reused);
    format!("{key} in {store} holds {size} in {parts}{reuse}.\nSHA-256 {}\n", manifest.sha256)
}

pub fn verified(verified: &Verified) -> String {
    let Verified { key, sha256, damaged, .. } = verified;
    let parts = count(verified.parts, "part");
    if verified.ok {
        return format!("{key} is sound: {} in {parts}.\nSHA-256 {sha256}\n", Size(verified.size));
    }

    let mut page = Page::default();
    for damage in damaged {
        page.line(format!("{key}/{} {}", damage.part, damage.problem));
    }
    if damaged.is_empty() {
        page.line(format!("The parts of {key} do not make up the SHA-256 that its manifest gives for the whole."));
    } else {
        page.line(format!("{key} is damaged in {} of {parts}.", damaged.len()));
    }
    page.line("Run the same `git autopilot data split` again, and it replaces only what is damaged.");
    page.finish()
}

pub fn joined(joined: &Joined) -> String {
    let Joined { path, sha256, .. } = joined;
    let size = Size(joined.size);
    let parts = count(joined.parts, "part");
    let reuse = note_on_reuse(joined.reused);
    format!("{path} holds {size} from {parts}{reuse}.\nSHA-256 {sha256}\n")
}

pub fn contents(contents: &Contents) -> String {
    if contents.files.is_empty() {
        return format!("Nothing is there in {}.\n", contents.store);
    }
    let rows = contents.files.iter().map(|file| {
        let form = match file.form {
            Form::Object => String::new(),
            Form::Split => count(file.parts, "part"),
            Form::Unfinished => format!("unfinished, {} so far", count(file.parts, "part")),
        };
        vec![file.key.clone(), Size(file.size).to_string(), form]
    });
    Page::default().table("", rows).finish()
}
