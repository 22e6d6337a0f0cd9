//! Bringing fetched refs into our own.

use std::collections::BTreeSet;

use super::{Refs, Synced, local_refs, takeover};
use crate::{
    error::{Error, Result},
    model::base::{
        ids::{CampaignId, CommitId, TreeId},
        record::Unreadable,
        refs::{CAMPAIGNS, KNOWLEDGE, NOTES, REVIEWS},
    },
    store::{
        campaigns::{self, Depth},
        fetched, log,
        notes::{self, Notes},
    },
    sys::{
        git::{Edits, Objects, Repo, gix_id},
        lock::Lock,
    },
};

pub fn into_local(repo: &Repo, theirs: &Refs, synced: &mut Synced) -> Result<()> {
    let ours = local_refs(repo)?;
    let mut created = Vec::new();
    for (name, tip) in theirs.iter().filter(|(name, tip)| ours.get(*name) != Some(tip)) {
        let own = ours.get(name);
        if own.map(|own| repo.is_ancestor(tip, own)).transpose()? == Some(true) {
            continue;
        }
        let taken = match (name.as_str(), name.strip_prefix(CAMPAIGNS).and_then(|id| id.parse().ok())) {
            (REVIEWS | KNOWLEDGE, _) => repo.merge_ref(name, tip, union_of_files),
            (NOTES, _) => repo.merge_ref(name, tip, union_of_notes),
            (_, Some(id)) => campaign(repo, &id, name, own, tip),
            (_, None) if own.is_none() => {
                created.push((name.clone(), None, Some(tip)));
                Ok(())
            }
            // A head follows its campaign's log, which comes before it here, and has settled any parting.
            (_, None) if takeover::supersedes(repo, name, |log| theirs.get(log), |log| ours.get(log)) => continue,
            (_, None) if repo.resolve(name)?.as_ref() != own => continue,
            (_, None) => fast_forward(repo, name, own, tip),
        };
        match taken {
            Ok(()) if synced.received.contains(name) => {}
            Ok(()) => synced.received.push(name.clone()),
            Err(error) => synced.problems.push(format!("{name}: {error}")),
        }
    }
    let now = if created.is_empty() { Refs::new() } else { local_refs(repo)? };
    repo.move_refs(created.into_iter().filter(|(name, ..)| !now.contains_key(name)))
}

fn fast_forward(repo: &Repo, name: &str, own: Option<&CommitId>, tip: &CommitId) -> Result<()> {
    if own.map(|own| repo.is_ancestor(own, tip)).transpose()? == Some(false) {
        return Err(Error::needs_person("it went on both here and on the remote, so each side keeps its own"));
    }
    repo.move_ref(name, own, tip)
}

fn campaign(repo: &Repo, id: &CampaignId, name: &str, own: Option<&CommitId>, tip: &CommitId) -> Result<()> {
    let parted = own.filter(|own| !repo.is_ancestor(own, tip).unwrap_or(true));
    if let Some(own) = parted.filter(|own| takeover::epoch_at(repo, own) > takeover::epoch_at(repo, tip)) {
        return takeover::settle(repo, id, own, tip);
    }
    let _no_driver = Lock::attempt(&log::lock_path(repo, id))?
        .ok_or_else(|| Error::needs_person("it went on elsewhere while a process runs it here"))?;
    // One in a newer format is taken unchecked, so that commands can name the cause when they meet it.
    if !matches!(campaigns::format_of(&repo.objects(), tip), Err(Unreadable::Newer(_))) {
        campaigns::replay(&repo.objects(), id, tip, Depth::Tip)?;
    }
    fetched::mark(repo, id, tip)?;
    parted.map_or_else(|| fast_forward(repo, name, own, tip), |own| takeover::settle(repo, id, own, tip))
}

/// Where both have a file, ours stands: the same name with other bytes is an altered record.
fn union_of_files(objects: &Objects, ours: &TreeId, theirs: &TreeId) -> Result<TreeId> {
    let known = objects.files(gix_id(theirs))?;
    let mut edits = Edits::new();
    for (path, blob) in objects.files(gix_id(ours))?.into_iter().filter(|(path, blob)| known.get(path) != Some(blob)) {
        edits.insert(path, Some(objects.record(blob)?));
    }
    objects.edit_tree(Some(theirs), &edits)
}

/// Where two notes differ, lines that are no attestations are left out, so that removing one anywhere retires it.
fn union_of_notes(objects: &Objects, ours: &TreeId, theirs: &TreeId) -> Result<TreeId> {
    union_of_lines(objects, ours, theirs, notes::is_junk)
}

fn union_of_lines(
    objects: &Objects,
    ours: &TreeId,
    theirs: &TreeId,
    is_junk: fn(&[u8], &str) -> bool,
) -> Result<TreeId> {
    let our_blobs = notes::blobs(objects, ours)?;
    let their_blobs = notes::blobs(objects, theirs)?;
    let mut notes = Notes::open(objects, Some(theirs))?;
    for object in BTreeSet::from_iter(our_blobs.keys().chain(their_blobs.keys())) {
        if our_blobs.get(object) == their_blobs.get(object) {
            continue;
        }
        if let Some(blob) = our_blobs.get(object) {
            notes.add(object, &objects.record(*blob)?)?;
        }
        notes.remove_lines(object, |line| is_junk(line, object))?;
    }
    notes.write()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use bstr::ByteSlice;
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::sys::{files, git::sealed};

    /// Which thing, and what is said of it. There are few of each, so that the two sides overlap.
    type Said = BTreeSet<(u8, u8)>;

    fn said() -> impl Strategy<Value = Said> {
        prop::collection::btree_set((0..4_u8, 0..4_u8), 0..8)
    }

    fn with_objects(check: impl Fn(&Objects)) {
        let directory = files::scratch().unwrap();
        sealed::run(directory.path(), &["init", "--quiet", "--template="]);
        check(&Repo::at(directory.path()).unwrap().objects());
    }

    fn object(thing: u8) -> String {
        thing.to_string().repeat(40)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::with_cases(48) })]

        #[test]
        fn merged_files_are_those_of_both_sides_and_ours_stand(ours in said(), theirs in said()) {
            with_objects(|objects| {
                let tree = |said: &[&Said]| {
                    let file = |(thing, text): &(u8, u8)| (format!("{}/{thing}.json", thing % 2), Some(vec![*text]));
                    objects.edit_tree(None, &said.iter().copied().flatten().map(file).collect()).unwrap()
                };
                let merged = union_of_files(objects, &tree(&[&ours]), &tree(&[&theirs])).unwrap();
                assert_eq!(merged, tree(&[&theirs, &ours]));
            });
        }

        #[test]
        fn merged_notes_hold_each_line_of_both_sides_once(ours in said(), theirs in said()) {
            with_objects(|objects| {
                let tree = |said: &Said| {
                    let mut notes = Notes::open(objects, None).unwrap();
                    said.iter().for_each(|(thing, text)| notes.add(&object(*thing), &[b'a' + text]).unwrap());
                    notes.write().unwrap()
                };
                let merged = union_of_lines(objects, &tree(&ours), &tree(&theirs), |_, _| false).unwrap();
                let mut expected: BTreeMap<String, Vec<Vec<u8>>> = BTreeMap::new();
                for (thing, text) in ours.union(&theirs) {
                    expected.entry(object(*thing)).or_default().push(vec![b'a' + text]);
                }
                let found = notes::blobs(objects, &merged).unwrap().into_iter().map(|(object, blob)| {
                    let mut lines = Vec::from_iter(objects.record(blob).unwrap().lines().map(<[u8]>::to_vec));
                    lines.sort();
                    (object, lines)
                });
                assert_eq!(BTreeMap::from_iter(found), expected);
                assert_eq!(union_of_lines(objects, &tree(&ours), &merged, |_, _| false).unwrap(), merged);
            });
        }
    }
}
