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
        terms::document::{IndexEntry, Mode, entry_path},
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
        let mut page = Page::default();
        page.line(format!("{}, in mode {}", count(self.documents.len(), "document"), self.mode));
        if self.documents.is_empty() {
            page.line("Start one with `git autopilot doc new design TITLE`, or bring one in with `doc adopt`.");
        }
        page.table("  ", self.documents.iter().map(row)).finish()
    }
}

fn row(document: &Document) -> Vec<String> {
    let state = if document.archived { "archived".into() } else { format!("revision {}", document.entry.revision) };
    vec![document.id.clone(), state, document.title.clone(), links(&document.entry)]
}

fn links(entry: &IndexEntry) -> String {
    join(entry.links.iter().map(|link| format!("{} {}", link.relation, link.to)))
}

pub fn document(document: &Document) -> String {
    let mut heading = format!("{}, revision {}", document.id, document.entry.revision);
    if document.archived {
        heading += ", archived";
    }
    Page::default()
        .hang("", heading)
        .field(1, "title", &document.title)
        .field(1, "links", links(&document.entry))
        .field(1, "linked from", join(&document.linked_from))
        .field(1, "commit both", format!("{}\n{}", document.path, entry_path(&document.path)))
        .finish()
}

pub fn checkup(checkup: &Checkup) -> String {
    let mut page = Page::default();
    for problem in &checkup.problems {
        page.hang("", describe(problem));
    }
    let can_repair = checkup.problems.iter().any(|problem| !problem.repaired && problem.drift.is_repairable());
    if checkup.ok {
        page.line(format!("The index matches {}.", count(checkup.documents, "document")));
    } else if can_repair {
        page.heading("To take the documents as they now are: git autopilot doc doctor --repair");
    }
    page.finish()
}

fn describe(problem: &DocumentProblem) -> String {
    let (drift, repair) = match problem.drift {
        Drift::Interrupted => ("a write was interrupted", "cleared up"),
        Drift::Unindexed => ("it is not in the index", "indexed"),
        Drift::Edited => ("it was edited since it was indexed", "recorded as a new revision"),
        Drift::Missing => ("the index lists it, and it is gone", "taken out of the index"),
        Drift::DamagedEntry => ("its entry cannot be read", "indexed again"),
        Drift::BrokenLink => ("it links to a document that is gone", "unlinked"),
        Drift::ArchiveEdited => ("it is archived and was edited: undo that with `git restore`", ""),
    };
    let mut line = format!("{}: {drift}", problem.path);
    if problem.repaired {
        line += &format!("; {repair}");
    }
    line
}
