//! Managed documents as text.

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Document,
    doctor::{Checkup, DocumentProblem, Drift},
};
use crate::{
    model::{
        base::text::{count, join},
        terms::document::{Mode, entry_path},
    },
    page::Page,
};

#[derive(Serialize, JsonSchema)]
pub struct Documents {
    pub mode: Mode,
    pub documents: Vec<Document>,
}

impl Documents {
    pub fn text(&self) -> String {
        let row = |Document { id, title, archived, entry, .. }: &Document| {
            let state = if *archived { "archived".into() } else { format!("revision {}", entry.revision) };
            let links = entry.links.iter().map(|link| format!("{} {}", link.relation, link.to));
            vec![id.clone(), state, title.clone(), join(links)]
        };
        let mut page = Page::default();
        page.line(format!("{}, in mode {}", count(self.documents.len(), "document"), self.mode));
        if self.documents.is_empty() {
            page.line("Start one with `git autopilot doc new design TITLE`, or bring one in with `doc adopt`.");
        }
        page.table("  ", self.documents.iter().map(row)).finish()
    }
}

pub fn document(Document { id, title, path, archived, entry, linked_from, .. }: &Document) -> String {
    Page::default()
        .hang("", format!("{id}, revision {}{}", entry.revision, if *archived { ", archived" } else { "" }))
        .field(1, "title", title)
        .field(1, "links", join(entry.links.iter().map(|link| format!("{} {}", link.relation, link.to))))
        .field(1, "linked from", join(linked_from))
        .field(1, "commit both", format!("{path}\n{}", entry_path(path)))
        .finish()
}

pub fn checkup(checkup: &Checkup) -> String {
    let mut page = Page::default();
    for DocumentProblem { path, drift, repaired } in &checkup.problems {
        let (problem, repair) = match drift {
            Drift::Interrupted => ("a write was interrupted", "cleared up"),
            Drift::Unindexed => ("it is not in the index", "indexed"),
            Drift::Edited => ("it was edited since it was indexed", "recorded as a new revision"),
            Drift::Missing => ("the index lists it, and it is gone", "taken out of the index"),
            Drift::DamagedEntry => ("its entry cannot be read", "indexed again"),
            Drift::BrokenLink => ("it links to a document that is gone", "unlinked"),
            Drift::ArchiveEdited => ("it is archived and was edited: undo that with `git restore`", ""),
        };
        page.hang("", format!("{path}: {problem}{}", if *repaired { format!("; {repair}") } else { String::new() }));
    }
    let can_repair = checkup.problems.iter().any(|problem| !problem.repaired && problem.drift != Drift::ArchiveEdited);
    match (checkup.ok, can_repair) {
        (true, _) => page.line(format!("The index matches {}.", count(checkup.documents, "document"))),
        (false, true) => page.heading("To take the documents as they now are: git autopilot doc doctor --repair"),
        (false, false) => &mut page,
    }
    .finish()
}
