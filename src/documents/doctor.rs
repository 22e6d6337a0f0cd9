//! Finding where the checkout and the index have parted. A repair takes the documents as true, and changes none.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Store, content_hash, decode_entry};
use crate::{
    error::{Error, Result},
    model::{
        base::{
            record::{self, Unreadable},
            text::display_as_json,
        },
        terms::document::{IndexEntry, Place, entry_path, indexed_by},
    },
    sys::files,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Drift {
    /// A write did not reach its end.
    Interrupted,
    Unindexed,
    Edited,
    /// The index lists it, and the file is gone.
    Missing,
    /// Its entry cannot be read, as after a merge conflict.
    DamagedEntry,
    BrokenLink,
    /// An archived document was edited. Only a person can undo that.
    ArchiveEdited,
}
display_as_json!(Drift);

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Ailment")]
pub struct DocumentProblem {
    pub path: String,
    pub drift: Drift,
    pub repaired: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Checkup {
    pub ok: bool,
    pub documents: usize,
    pub problems: Vec<DocumentProblem>,
}

impl Store<'_> {
    /// The entry that a half-done `archive` left at the document's old path.
    fn left_behind(&self, place: &Place) -> Option<String> {
        let old = self.policy.path(&Place { archived: false, ..place.clone() });
        (place.archived && !self.top.join(&old).exists() && self.entry(&old).is_some()).then_some(old)
    }

    /// A merge conflict's higher side or, outside one, the last commit's.
    fn last_sound_entry(&self, path: &str) -> Option<IndexEntry> {
        let version = |name: &str| self.git(&["cat-file", "blob", &format!("{name}:{}", entry_path(path))]).ok();
        let mut sides: Vec<IndexEntry> =
            ["HEAD", ":3"].into_iter().filter_map(version).filter_map(|b| decode_entry(&b)).collect();
        let links = sides.iter().flat_map(|side| side.links.clone()).collect();
        sides.sort_by_key(|side| side.revision);
        sides.pop().map(|side| IndexEntry { links, ..side })
    }

    /// `repairs` says which kinds of drift to repair.
    pub fn examine(&self, repairs: impl Fn(Drift) -> bool) -> Result<Checkup> {
        let (all, mut problems) = (self.files()?, Vec::new());
        let documents: Vec<(&String, Place)> =
            all.iter().filter_map(|path| Some((path, self.policy.place(path)?))).collect();
        let ids: BTreeSet<String> = documents.iter().map(|(_, place)| place.to_string()).collect();
        let mut note = |path: &str, drift| {
            let repaired = repairs(drift) && drift != Drift::ArchiveEdited;
            problems.push(DocumentProblem { path: path.into(), drift, repaired });
            repaired
        };
        let mut moved = Vec::new();
        for (path, place) in &documents {
            let (sha256, has_entry) = (content_hash(&self.bytes(path)?), self.top.join(entry_path(path)).exists());
            if let Ok(Err(newer @ Unreadable::Newer(_))) =
                self.bytes(&entry_path(path)).map(|bytes| record::decode::<IndexEntry>(&bytes))
            {
                return Err(Error::from(newer).within(entry_path(path)));
            }
            let (drift, before) = match (self.entry(path), self.left_behind(place)) {
                (Some(entry), _) if entry.sha256 != sha256 && place.archived => (Drift::ArchiveEdited, Some(entry)),
                (Some(entry), _) if entry.sha256 != sha256 => (Drift::Edited, Some(entry)),
                (Some(entry), _) if entry.links.iter().all(|link| ids.contains(&link.to)) => continue,
                (Some(entry), _) => (Drift::BrokenLink, Some(entry)),
                (None, _) if has_entry => (Drift::DamagedEntry, self.last_sound_entry(path)),
                (None, Some(old)) => {
                    moved.push(old.clone());
                    (Drift::Interrupted, self.entry(&old))
                }
                (None, None) => (Drift::Unindexed, self.last_sound_entry(path)),
            };
            if note(path, drift) {
                let links = before.iter().flat_map(|entry| &entry.links).filter(|link| ids.contains(&link.to));
                self.index(path, before.clone(), links.cloned().collect())?;
            }
        }
        for path in &all {
            let is_removed = match indexed_by(path) {
                _ if path.ends_with(files::UNFINISHED) => note(path, Drift::Interrupted),
                Some(document) if moved.iter().any(|old| old == document) => repairs(Drift::Interrupted),
                Some(document) if !self.top.join(document).exists() => note(document, Drift::Missing),
                _ => false,
            };
            if is_removed {
                files::remove(&self.top.join(path))?;
            }
        }
        Ok(Checkup { ok: problems.iter().all(|problem| problem.repaired), documents: documents.len(), problems })
    }
}
