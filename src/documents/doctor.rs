//! Finding where the checkout and the index disagree. A repair takes the documents as true, and changes none.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Store, content_hash, decode_entry};
use crate::{
    error::{Error, Result},
    model::{
        base::{
            ids::Digest,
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

impl Drift {
    pub(super) fn is_repairable(self) -> bool {
        self != Self::ArchiveEdited
    }
}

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

/// A document that disagrees with the index.
struct Drifted {
    drift: Drift,
    /// The best entry that is known for it, from which a repair takes the revision and the links.
    last_entry: Option<IndexEntry>,
    /// Its old path, if a half-done `archive` left its entry there.
    moved_from: Option<String>,
}

impl Store<'_> {
    /// Finds all drift, and repairs the kinds for which `should_repair` holds.
    pub fn examine(&self, should_repair: impl Fn(Drift) -> bool) -> Result<Checkup> {
        let paths = self.files()?;
        let documents: Vec<(&String, Place)> =
            paths.iter().filter_map(|path| Some((path, self.policy.place(path)?))).collect();
        let ids: BTreeSet<String> = documents.iter().map(|(_, place)| place.to_string()).collect();

        let mut problems = Vec::new();
        let mut old_paths = Vec::new();
        for (path, place) in &documents {
            let sha256 = content_hash(&self.bytes(path)?);
            self.refuse_newer_entry(path)?;
            let Some(Drifted { drift, last_entry, moved_from }) = self.drift_of(path, place, &sha256, &ids) else {
                continue;
            };
            old_paths.extend(moved_from);
            let repaired = should_repair(drift) && drift.is_repairable();
            problems.push(DocumentProblem { path: path.to_string(), drift, repaired });
            if repaired {
                let mut links = last_entry.as_ref().map(|entry| entry.links.clone()).unwrap_or_default();
                links.retain(|link| ids.contains(&link.to));
                self.update_entry(path, last_entry, links)?;
            }
        }

        problems.extend(self.examine_leftovers(&paths, &old_paths, should_repair)?);
        let ok = problems.iter().all(|problem| problem.repaired);
        Ok(Checkup { ok, documents: documents.len(), problems })
    }

    /// An entry that a newer version wrote must not be taken for a damaged one, and overwritten.
    fn refuse_newer_entry(&self, document: &str) -> Result<()> {
        if let Ok(bytes) = self.bytes(&entry_path(document))
            && let Err(newer @ Unreadable::Newer(_)) = record::decode::<IndexEntry>(&bytes)
        {
            return Err(Error::from(newer).within(entry_path(document)));
        }
        Ok(())
    }

    /// Compares a document with its entry. `ids` holds all that a link may point to.
    fn drift_of(&self, path: &str, place: &Place, sha256: &Digest, ids: &BTreeSet<String>) -> Option<Drifted> {
        let Some(entry) = self.entry(path) else { return Some(self.drift_without_entry(path, place)) };
        let drift = if entry.sha256 != *sha256 {
            if place.archived { Drift::ArchiveEdited } else { Drift::Edited }
        } else if entry.links.iter().any(|link| !ids.contains(&link.to)) {
            Drift::BrokenLink
        } else {
            return None;
        };
        Some(Drifted { drift, last_entry: Some(entry), moved_from: None })
    }

    fn drift_without_entry(&self, path: &str, place: &Place) -> Drifted {
        if self.top.join(entry_path(path)).exists() {
            return Drifted {
                drift: Drift::DamagedEntry,
                last_entry: self.last_readable_entry(path),
                moved_from: None,
            };
        }
        let live_path = self.policy.path(&Place { archived: false, ..place.clone() });
        if place.archived
            && !self.top.join(&live_path).exists()
            && let Some(entry) = self.entry(&live_path)
        {
            return Drifted { drift: Drift::Interrupted, last_entry: Some(entry), moved_from: Some(live_path) };
        }
        Drifted { drift: Drift::Unindexed, last_entry: self.last_readable_entry(path), moved_from: None }
    }

    /// Returns the last commit's entry. In a merge conflict, it returns the side with the higher revision, with the
    /// links of both.
    fn last_readable_entry(&self, path: &str) -> Option<IndexEntry> {
        const THEIR_SIDE: &str = ":3";
        let mut sides = Vec::new();
        for side in ["HEAD", THEIR_SIDE] {
            if let Ok(bytes) = self.git(&["cat-file", "blob", &format!("{side}:{}", entry_path(path))]) {
                sides.extend(decode_entry(&bytes));
            }
        }
        let links = sides.iter().flat_map(|side| side.links.clone()).collect();
        let newest = sides.into_iter().max_by_key(|side| side.revision)?;
        Some(IndexEntry { links, ..newest })
    }

    /// Finds unfinished files, and entries whose document is gone. A repair removes them.
    fn examine_leftovers(
        &self,
        paths: &[String],
        old_paths: &[String],
        should_repair: impl Fn(Drift) -> bool,
    ) -> Result<Vec<DocumentProblem>> {
        let mut problems = Vec::new();
        for path in paths {
            let repaired;
            if path.ends_with(files::UNFINISHED) {
                repaired = should_repair(Drift::Interrupted);
                problems.push(DocumentProblem { path: path.clone(), drift: Drift::Interrupted, repaired });
            } else {
                let Some(document) = indexed_by(path) else { continue };
                if old_paths.iter().any(|old_path| old_path == document) {
                    // This is already reported, under the document's new path.
                    repaired = should_repair(Drift::Interrupted);
                } else if !self.top.join(document).exists() {
                    repaired = should_repair(Drift::Missing);
                    problems.push(DocumentProblem { path: document.into(), drift: Drift::Missing, repaired });
                } else {
                    continue;
                }
            }
            if repaired {
                files::remove(&self.top.join(path))?;
            }
        }
        Ok(problems)
    }
}
