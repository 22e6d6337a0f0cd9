//! Whether a change leaves the documents and their index in step. The hook, landing and `verify` all ask this.

use std::collections::BTreeMap;

use super::{content_hash, decode_entry};
use crate::{
    error::Result,
    model::{
        base::{
            diff::{ChangeKind, RawChange},
            ids::TreeId,
        },
        evidence::flag::{Flag, FlagKind},
        terms::{
            document::{DocsPolicy, Mode, entry_path, indexed_by},
            gate::command_line,
        },
    },
    sys::git::Repo,
};

const REPAIR: &str = "run `git autopilot doc doctor --repair`, and add .docindex/ to the change";

struct Trees<'a> {
    repo: &'a Repo,
    base: &'a TreeId,
    changes: BTreeMap<String, &'a RawChange>,
}

impl Trees<'_> {
    fn read(&self, blob: Option<String>) -> Result<Option<Vec<u8>>> {
        blob.map(|blob| self.repo.git(["cat-file", "blob", &blob]).bytes()).transpose()
    }

    fn before(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let is_new = self.changes.get(path).is_some_and(|change| change.change().kind == ChangeKind::Added);
        let blob = if is_new { None } else { self.repo.objects().lookup(self.base, path)? };
        self.read(blob.map(|blob| blob.to_string()))
    }

    fn after(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.changes.get(path) {
            Some(change) => self.read((change.change().kind != ChangeKind::Deleted).then(|| change.new_blob.clone())),
            None => self.before(path),
        }
    }

    fn mismatch(&self, path: &str, archived: bool) -> Result<Option<String>> {
        let update = command_line(&["git", "autopilot", "doc", "update", path].map(String::from));
        let (text, entry) = match (self.after(path)?, self.after(&entry_path(path))?) {
            (None, None) => return Ok(None),
            (None, Some(_)) => return Ok(Some(format!("it is gone, and the index still lists it: {REPAIR}"))),
            (Some(_), None) => return Ok(Some(format!("the index does not list it: {REPAIR}"))),
            (Some(text), Some(entry)) => (text, entry),
        };
        let Some(entry) = decode_entry(&entry) else { return Ok(Some(format!("its entry cannot be read: {REPAIR}"))) };
        let old = self.before(&entry_path(path))?.and_then(|old| decode_entry(&old));
        let sha256 = content_hash(&text);
        Ok(match old.filter(|old| old.sha256 != sha256) {
            Some(_) if archived => Some("it is archived, and so cannot change: undo the edit".into()),
            _ if entry.sha256 != sha256 => {
                Some(format!("it does not match the index: run `{update}`, and add .docindex/ to the change"))
            }
            Some(old) if entry.revision <= old.revision => {
                Some(format!("it changed, and its revision did not rise: restore its entry, and run `{update}`"))
            }
            _ => None,
        })
    }
}

/// Only what the change touches is judged, so drift that was there before holds up nobody else.
pub fn flags(repo: &Repo, policy: Option<&DocsPolicy>, base: &TreeId, changes: &[RawChange]) -> Result<Vec<Flag>> {
    let Some(policy) = policy.filter(|policy| policy.mode != Mode::Legacy) else { return Ok(Vec::new()) };
    let trees = Trees { repo, base, changes: changes.iter().map(|change| (change.change().path, change)).collect() };
    let is_moved = |added: &RawChange| {
        changes.iter().any(|other| other.old_blob == added.new_blob && other.change().kind == ChangeKind::Deleted)
    };
    let mut flags = Vec::new();
    for (path, change) in &trees.changes {
        let document = indexed_by(path).filter(|document| !trees.changes.contains_key(*document)).unwrap_or(path);
        let problem = match policy.place(document) {
            Some(place) => trees.mismatch(document, place.archived)?,
            None => (change.change().kind == ChangeKind::Added && policy.is_stray(path) && !is_moved(change)).then(|| {
                "it is a new document outside the managed roots: move it with `git autopilot doc adopt`, or list it in docs.allow".into()
            }),
        };
        let subject = if document == path { String::new() } else { format!("for {document}, ") };
        flags.extend(problem.map(|problem| Flag::on_file(FlagKind::Document, change, 1, &(subject + &problem))));
    }
    Ok(flags)
}
