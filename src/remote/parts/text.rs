//! Split files and stores, as text.

use super::{Contents, Form, Joined, Split, Verified};
use crate::{
    model::{base::text::count, terms::remote::Size},
    page::Page,
};

fn reused(parts: usize) -> String {
    if parts == 0 { String::new() } else { format!(" ({parts} already there)") }
}

pub fn split(split: &Split) -> String {
    let Split { key, store, manifest, .. } = split;
    let (size, parts) = (Size(manifest.size), count(manifest.parts.len(), "part"));
    format!("{key} in {store} holds {size} in {parts}{}.\nSHA-256 {}\n", reused(split.reused), manifest.sha256)
}

pub fn verified(verified: &Verified) -> String {
    let (Verified { key, sha256, damaged, .. }, mut page) = (verified, Page::default());
    if verified.ok {
        return format!(
            "{key} is sound: {} in {}.\nSHA-256 {sha256}\n",
            Size(verified.size),
            count(verified.parts, "part")
        );
    }
    damaged.iter().for_each(|damaged| _ = page.line(format!("{key}/{} {}", damaged.part, damaged.problem)));
    match damaged.is_empty() {
        true => {
            page.line(format!("The parts of {key} do not make up the SHA-256 that its manifest gives for the whole."))
        }
        false => page.line(format!("{key} is damaged in {} of {}.", damaged.len(), count(verified.parts, "part"))),
    };
    page.line("Run the same `git autopilot data split` again, and it replaces only what is damaged.").finish()
}

pub fn joined(joined: &Joined) -> String {
    let Joined { path, sha256, .. } = joined;
    format!(
        "{path} holds {} from {}{}.\nSHA-256 {sha256}\n",
        Size(joined.size),
        count(joined.parts, "part"),
        reused(joined.reused)
    )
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
