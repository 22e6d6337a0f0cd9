//! Checks that a change leaves the documents and their index in step. The hook, landing and `verify` all use it.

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
const STRAY_DOCUMENT: &str = "it is a new document outside the managed roots: \
                              move it with `git autopilot doc adopt`, or list it in docs.allow";

/// Flags the documents that a change leaves out of step.
/// Only what the change touches is judged, so drift that was there before holds up nobody else.
pub fn flags(repo: &Repo, policy: Option<&DocsPolicy>, base: &TreeId, changes: &[RawChange]) -> Result<Vec<Flag>> {
    let Some(policy) = policy else { return Ok(Vec::new()) };
    if policy.mode == Mode::Legacy {
        return Ok(Vec::new());
    }
    let changes_by_path = changes.iter().map(|change| (change.change().path, change)).collect();
    let tree = ChangedTree { repo, base, changes: changes_by_path };

    let mut flags = Vec::new();
    for (path, change) in &tree.changes {
        // An entry that changes without its document is judged on the document's behalf.
        let document = match indexed_by(path) {
            Some(document) if !tree.changes.contains_key(document) => document,
            _ => path.as_str(),
        };
        let problem = match policy.place(document) {
            Some(place) => tree.mismatch(document, place.archived)?,
            None if policy.is_stray(path) && is_new_file(change, changes) => Some(STRAY_DOCUMENT.to_owned()),
            None => None,
        };
        if let Some(problem) = problem {
            let message = if document == path { problem } else { format!("for {document}, {problem}") };
            flags.push(Flag::on_file(FlagKind::Document, change, 1, &message));
        }
    }
    Ok(flags)
}

/// Reports whether a file is added, and not merely moved.
fn is_new_file(change: &RawChange, all: &[RawChange]) -> bool {
    change.change().kind == ChangeKind::Added
        && !all.iter().any(|other| other.old_blob == change.new_blob && other.change().kind == ChangeKind::Deleted)
}

/// Reads files as they were before a change, and as they are after it.
struct ChangedTree<'a> {
    repo: &'a Repo,
    base: &'a TreeId,
    changes: BTreeMap<String, &'a RawChange>,
}

impl ChangedTree<'_> {
    fn read_blob(&self, blob: &str) -> Result<Vec<u8>> {
        self.repo.git(["cat-file", "blob", blob]).bytes()
    }

    fn before(&self, path: &str) -> Result<Option<Vec<u8>>> {
        if self.changes.get(path).is_some_and(|change| change.change().kind == ChangeKind::Added) {
            return Ok(None);
        }
        let Some(blob) = self.repo.objects().lookup(self.base, path)? else { return Ok(None) };
        Ok(Some(self.read_blob(&blob.to_string())?))
    }

    fn after(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.changes.get(path) {
            Some(change) if change.change().kind == ChangeKind::Deleted => Ok(None),
            Some(change) => Ok(Some(self.read_blob(&change.new_blob)?)),
            None => self.before(path),
        }
    }

    /// Says how a document and its entry disagree after the change, if they do.
    fn mismatch(&self, path: &str, archived: bool) -> Result<Option<String>> {
        let (text, entry) = match (self.after(path)?, self.after(&entry_path(path))?) {
            (None, None) => return Ok(None),
            (None, Some(_)) => return Ok(Some(format!("it is gone, and the index still lists it: {REPAIR}"))),
            (Some(_), None) => return Ok(Some(format!("the index does not list it: {REPAIR}"))),
            (Some(text), Some(entry)) => (text, entry),
        };
        let Some(entry) = decode_entry(&entry) else {
            return Ok(Some(format!("its entry cannot be read: {REPAIR}")));
        };
        let sha256 = content_hash(&text);
        let old_entry = self.before(&entry_path(path))?.and_then(|bytes| decode_entry(&bytes));
        // This is `None` if the document is new, or if its content is the same as before.
        let entry_before_edit = old_entry.filter(|old| old.sha256 != sha256);

        if archived && entry_before_edit.is_some() {
            return Ok(Some("it is archived, and so cannot change: undo the edit".into()));
        }
        let update = command_line(&["git", "autopilot", "doc", "update", path].map(String::from));
        if entry.sha256 != sha256 {
            return Ok(Some(format!("it does not match the index: run `{update}`, and add .docindex/ to the change")));
        }
        if entry_before_edit.is_some_and(|old| entry.revision <= old.revision) {
            let problem = format!("it changed, and its revision did not rise: restore its entry, and run `{update}`");
            return Ok(Some(problem));
        }
        Ok(None)
    }
}
