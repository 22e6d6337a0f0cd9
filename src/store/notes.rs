//! Attestations in git notes: one JSON line each, so that two clones' notes merge by union of lines.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use gix::{ObjectId, note::plumbing::State};

use crate::{
    error::{Context, Error, Result},
    model::{
        base::{ids::TreeId, record::Unreadable, refs::NOTES},
        evidence::{
            attestation::{Attestation, Claim},
            gate_result::GateResult,
        },
    },
    sys::{
        git::{Edits, Objects, Repo, gix_id},
        sign::{AllowedSigners, SignatureStatus},
    },
};

pub type NoteLine = Result<Attestation, Unreadable>;

pub struct Notes<'o> {
    objects: &'o Objects,
    state: State,
}

impl<'o> Notes<'o> {
    pub fn open(objects: &'o Objects, tree: Option<&TreeId>) -> Result<Self> {
        let root = tree.cloned().map_or_else(|| objects.edit_tree(None, &Edits::new()), Ok)?;
        Ok(Self { objects, state: State::new(gix_id(&root), objects).context("cannot read the notes")? })
    }

    fn bytes(&mut self, object: &str) -> Result<Vec<u8>> {
        let blob = self.state.get(&gix_id(object), self.objects).context("cannot read a note")?;
        Ok(blob.map(|blob| self.objects.record(blob)).transpose()?.unwrap_or_default())
    }

    pub fn on(&mut self, object: &str) -> Result<Vec<NoteLine>> {
        Ok(lines(&self.bytes(object)?).map(|line| Attestation::decode(line, object)).collect())
    }

    /// Adds the lines that the object's note lacks.
    pub fn add(&mut self, object: &str, more: &[u8]) -> Result<()> {
        let note = self.bytes(object)?;
        let known: Vec<&[u8]> = lines(&note).collect();
        let new: Vec<&[u8]> = lines(more).filter(|line| !known.contains(line)).collect();
        if !new.is_empty() {
            let blob = self.objects.write_blob(&bstr::join("\n", [known, new, vec![b""]].concat()))?;
            self.state.edit(gix_id(object), Some(blob), self.objects).context("cannot add a note")?;
        }
        Ok(())
    }

    /// Takes some lines out of the object's note, and gives how many. A note with none left goes.
    pub fn remove_lines(&mut self, object: &str, goes: impl Fn(&[u8]) -> bool) -> Result<usize> {
        let note = self.bytes(object)?;
        let (removed, mut kept): (Vec<&[u8]>, Vec<&[u8]>) = lines(&note).partition(|line| goes(line));
        if !removed.is_empty() {
            let mut blob = None;
            if !kept.is_empty() {
                kept.push(b"");
                blob = Some(self.objects.write_blob(&bstr::join("\n", kept))?);
            }
            self.state.edit(gix_id(object), blob, self.objects).context("cannot change a note")?;
        }
        Ok(removed.len())
    }

    pub fn write(mut self) -> Result<TreeId> {
        self.state
            .write(self.objects)
            .context("cannot write the notes")?
            .to_string()
            .parse()
            .map_err(Error::environment)
    }
}

fn lines(note: &[u8]) -> impl Iterator<Item = &[u8]> {
    note.lines().filter(|line| !line.trim().is_empty())
}

/// Whether a line can never count. One in a newer format may, for a newer version.
pub fn is_junk(line: &[u8], object: &str) -> bool {
    match Attestation::decode(line, object) {
        Ok(attestation) => AllowedSigners::default().seal(&attestation) == SignatureStatus::Broken,
        Err(why) => matches!(why, Unreadable::Malformed(_)),
    }
}

/// Takes every such line out of the notes, and gives how many there were. The notes' history keeps them.
pub fn retire_junk(repo: &Repo) -> Result<usize> {
    let mut retired = 0;
    if repo.resolve(NOTES)?.is_some() {
        repo.grow_ref(NOTES, "Retire junk", |objects, tree| {
            let mut notes = Notes::open(objects, tree)?;
            for object in tree.map(|tree| blobs(objects, tree)).transpose()?.unwrap_or_default().keys() {
                retired += notes.remove_lines(object, |line| is_junk(line, object))?;
            }
            notes.write()
        })?;
    }
    Ok(retired)
}

/// Each note's blob, by the id of the object that it hangs on.
pub fn blobs(objects: &Objects, tree: &TreeId) -> Result<BTreeMap<String, ObjectId>> {
    let named = objects.files(gix_id(tree))?.into_iter().map(|(path, blob)| (path.replace('/', ""), blob));
    Ok(named.filter(|(object, _)| object.len() == tree.len() && object.parse::<TreeId>().is_ok()).collect())
}

/// The readable attestations on a commit or a tree, in this clone.
pub fn on(repo: &Repo, object: &str) -> Result<Vec<Attestation>> {
    let notes = repo.resolve(NOTES)?.map(|tip| repo.tree_of(&tip)).transpose()?;
    Ok(Notes::open(&repo.objects(), notes.as_ref())?.on(object)?.into_iter().flatten().collect())
}

/// Oldest first.
pub fn gate_results(repo: &Repo, tree: &TreeId) -> Result<Vec<GateResult>> {
    let claims = on(repo, tree)?.into_iter().map(|noted| noted.claim);
    let mut results: Vec<_> =
        claims.filter_map(|claim| if let Claim::Gate(result) = claim { Some(result) } else { None }).collect();
    results.sort_by_key(|result| result.at);
    Ok(results)
}
