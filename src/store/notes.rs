//! Attestations in git notes: one JSON line each, so that two clones' notes merge by union of lines.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use gix_hash::ObjectId;
use gix_note::State;

use super::{against_log::has_broken_signature, tree_at_ref};
use crate::{
    error::{Context, Error, Result},
    model::{
        base::{ids::TreeId, record::Unreadable, refs::NOTES},
        evidence::{
            attestation::{Attestation, Claim},
            gate_result::GateResult,
        },
    },
    sys::git::{Edits, Objects, Repo, gix_id},
};

/// One line of a note: its attestation, or the reason why it cannot be read.
pub type NoteLine = Result<Attestation, Unreadable>;

/// One version of the notes. Changes to it are kept only by `write`.
pub struct Notes<'o> {
    objects: &'o Objects,
    state: State,
}

impl<'o> Notes<'o> {
    /// Opens the notes in `tree`. With no tree, they start empty.
    pub fn open(objects: &'o Objects, tree: Option<&TreeId>) -> Result<Self> {
        let root = match tree {
            Some(tree) => tree.clone(),
            None => objects.edit_tree(None, &Edits::new())?,
        };
        let state = State::new(gix_id(&root), objects).context("cannot read the notes")?;
        Ok(Self { objects, state })
    }

    fn bytes(&mut self, object: &str) -> Result<Vec<u8>> {
        match self.state.get(&gix_id(object), self.objects).context("cannot read a note")? {
            Some(blob) => self.objects.record(blob),
            None => Ok(Vec::new()),
        }
    }

    /// Returns every line of the object's note.
    pub fn on(&mut self, object: &str) -> Result<Vec<NoteLine>> {
        let note = self.bytes(object)?;
        Ok(lines(&note).map(|line| Attestation::decode(line, object)).collect())
    }

    /// Returns the attestations in the object's note, without the lines that cannot be read.
    pub fn readable_on(&mut self, object: &str) -> Result<Vec<Attestation>> {
        Ok(self.on(object)?.into_iter().filter_map(Result::ok).collect())
    }

    /// Adds the lines that the object's note lacks.
    pub fn add(&mut self, object: &str, more: &[u8]) -> Result<()> {
        let note = self.bytes(object)?;
        let known: Vec<&[u8]> = lines(&note).collect();
        let new: Vec<&[u8]> = lines(more).filter(|line| !known.contains(line)).collect();
        if new.is_empty() {
            return Ok(());
        }
        let blob = self.write_lines([known, new].concat())?;
        self.state.edit(gix_id(object), Some(blob), self.objects).context("cannot add a note")?;
        Ok(())
    }

    /// Takes some lines out of the object's note, and returns how many. A note with no line left is removed.
    pub fn remove_lines(&mut self, object: &str, should_remove: impl Fn(&[u8]) -> bool) -> Result<usize> {
        let note = self.bytes(object)?;
        let (removed, kept): (Vec<&[u8]>, Vec<&[u8]>) = lines(&note).partition(|line| should_remove(line));
        if removed.is_empty() {
            return Ok(0);
        }
        let blob = if kept.is_empty() { None } else { Some(self.write_lines(kept)?) };
        self.state.edit(gix_id(object), blob, self.objects).context("cannot change a note")?;
        Ok(removed.len())
    }

    fn write_lines(&self, lines: Vec<&[u8]>) -> Result<ObjectId> {
        let mut text = bstr::join("\n", lines);
        text.push(b'\n');
        self.objects.write_blob(&text)
    }

    /// Writes the notes as a tree. It moves no ref.
    pub fn write(mut self) -> Result<TreeId> {
        let tree = self.state.write(self.objects).context("cannot write the notes")?;
        tree.to_string().parse().map_err(Error::environment)
    }
}

fn lines(note: &[u8]) -> impl Iterator<Item = &[u8]> {
    note.lines().filter(|line| !line.trim().is_empty())
}

/// Reports whether a line can never count. A line in a newer format is no junk, since a newer version may count it.
pub fn is_junk(line: &[u8], object: &str) -> bool {
    match Attestation::decode(line, object) {
        Ok(attestation) => has_broken_signature(&attestation),
        Err(cause) => matches!(cause, Unreadable::Malformed(_)),
    }
}

/// Takes every line of junk out of the notes, and returns how many there were. The notes' history keeps them.
pub fn retire_junk(repo: &Repo) -> Result<usize> {
    if repo.resolve(NOTES)?.is_none() {
        return Ok(0);
    }
    let mut retired = 0;
    repo.grow_ref(NOTES, "Retire junk", |objects, tree| {
        let mut notes = Notes::open(objects, tree)?;
        if let Some(tree) = tree {
            for object in blobs(objects, tree)?.keys() {
                retired += notes.remove_lines(object, |line| is_junk(line, object))?;
            }
        }
        notes.write()
    })?;
    Ok(retired)
}

/// Returns each note's blob, by the id of the object that the note is on.
pub fn blobs(objects: &Objects, tree: &TreeId) -> Result<BTreeMap<String, ObjectId>> {
    let mut blobs = BTreeMap::new();
    for (path, blob) in objects.files(gix_id(tree))? {
        // Git may spread the digits of an id over several directories.
        let object = path.replace('/', "");
        let is_an_object_id = object.len() == tree.len() && object.parse::<TreeId>().is_ok();
        if is_an_object_id {
            blobs.insert(object, blob);
        }
    }
    Ok(blobs)
}

/// Returns the readable attestations on a commit or a tree, in this clone.
pub fn on(repo: &Repo, object: &str) -> Result<Vec<Attestation>> {
    let tree = tree_at_ref(repo, NOTES)?;
    Notes::open(&repo.objects(), tree.as_ref())?.readable_on(object)
}

/// Returns the gate results on a tree, oldest first.
pub fn gate_results(repo: &Repo, tree: &TreeId) -> Result<Vec<GateResult>> {
    let mut results = Vec::new();
    for attestation in on(repo, tree)? {
        if let Claim::Gate(result) = attestation.claim {
            results.push(result);
        }
    }
    results.sort_by_key(|result| result.at);
    Ok(results)
}
