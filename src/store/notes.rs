//! Attestations in git notes: one JSON line each, so that two clones' notes merge by union of lines.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use gix::note::plumbing::State;

use super::NOTES;
use crate::{
    error::{Context, Error, Result},
    model::{
        attestation::{Attestation, Claim},
        record::{self, Unreadable},
    },
    sys::git::{Edits, Repo, gix_id},
};

pub type Line = std::result::Result<Attestation, Unreadable>;

fn lines(note: &[u8]) -> Vec<Line> {
    note.lines().filter(|line| !line.trim().is_empty()).map(record::decode).collect()
}

/// Adds each claim to the note on its subject, unless it is there already.
pub fn attest(repo: &Repo, claims: Vec<Claim>) -> Result<()> {
    if claims.is_empty() {
        return Ok(());
    }
    repo.grow_ref(NOTES, "Add attestations", |objects, tree| {
        let root = objects.edit_tree(tree, &Edits::new())?;
        let mut notes = State::new(gix_id(&root), objects).context("cannot read the notes")?;
        for claim in claims {
            let subject = gix_id(claim.subject().1);
            let existing = notes.get(&subject, objects).context("cannot read a note")?;
            let mut note = existing.map(|blob| objects.record(blob)).transpose()?.unwrap_or_default();
            if lines(&note).iter().flatten().any(|known| known.statement.claim == claim) {
                continue;
            }
            note.extend((!note.is_empty() && !note.ends_with(b"\n")).then_some(b'\n'));
            note.extend((record::encode_line(&Attestation::from(claim)) + "\n").bytes());
            notes.edit(subject, Some(objects.write_blob(&note)?), objects).context("cannot add a note")?;
        }
        notes.write(objects).context("cannot write the notes")?.to_string().parse().map_err(Error::environment)
    })
}

/// Every note, by the id of the object that it hangs on.
pub fn all(repo: &Repo) -> Result<BTreeMap<String, Vec<Line>>> {
    let Some(tip) = repo.resolve(NOTES)? else { return Ok(BTreeMap::new()) };
    let objects = repo.objects();
    let files = objects.files(gix_id(&objects.commit(&tip)?.tree))?;
    files.into_iter().map(|(path, blob)| Ok((path.replace('/', ""), lines(&objects.record(blob)?)))).collect()
}
