//! Bringing fetched refs into our own.

use std::collections::BTreeSet;

use super::{Refs, Synced, local_refs, takeover};
use crate::{
    error::{Error, Result},
    model::base::{
        ids::{CampaignId, CommitId, TreeId},
        record::Unreadable,
        refs::{KNOWLEDGE, NOTES, REVIEWS},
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

/// Merges each of the remote's refs into ours. A ref that cannot be merged is listed among the problems.
pub fn into_local(repo: &Repo, theirs: &Refs, synced: &mut Synced) -> Result<()> {
    let ours = local_refs(repo)?;
    let mut to_create = Vec::new();
    for (name, their_tip) in theirs {
        let our_tip = ours.get(name);
        if let Some(our_tip) = our_tip
            && (our_tip == their_tip || repo.is_ancestor(their_tip, our_tip)?)
        {
            continue;
        }

        let outcome = if name == REVIEWS || name == KNOWLEDGE {
            repo.merge_ref(name, their_tip, union_of_files)
        } else if name == NOTES {
            repo.merge_ref(name, their_tip, union_of_notes)
        } else if let Some(id) = campaigns::id_of_log(name) {
            merge_log(repo, &id, name, our_tip, their_tip)
        } else if our_tip.is_none() {
            to_create.push((name.clone(), None, Some(their_tip)));
            Ok(())
        } else if takeover::supersedes(repo, name, theirs, &ours) || repo.resolve(name)?.as_ref() != our_tip {
            // A head follows its campaign's log. The log sorts before it, and has already settled any divergence.
            continue;
        } else {
            fast_forward(repo, name, our_tip, their_tip)
        };
        match outcome {
            Ok(()) if synced.received.contains(name) => {}
            Ok(()) => synced.received.push(name.clone()),
            Err(error) => synced.problems.push(format!("{name}: {error}")),
        }
    }

    // Merging a log may have created some of these refs.
    if !to_create.is_empty() {
        let existing = local_refs(repo)?;
        to_create.retain(|(name, ..)| !existing.contains_key(name));
    }
    repo.move_refs(to_create)
}

fn fast_forward(repo: &Repo, name: &str, our_tip: Option<&CommitId>, their_tip: &CommitId) -> Result<()> {
    if let Some(our_tip) = our_tip
        && !repo.is_ancestor(our_tip, their_tip)?
    {
        return Err(Error::needs_person("it went on both here and on the remote, so each side keeps its own"));
    }
    repo.move_ref(name, our_tip, their_tip)
}

fn merge_log(repo: &Repo, id: &CampaignId, name: &str, our_tip: Option<&CommitId>, their_tip: &CommitId) -> Result<()> {
    let diverged_tip = our_tip.filter(|our_tip| matches!(repo.is_ancestor(our_tip, their_tip), Ok(false)));
    if let Some(our_tip) = diverged_tip
        && takeover::epoch_at(repo, our_tip) > takeover::epoch_at(repo, their_tip)
    {
        return takeover::settle_divergence(repo, id, our_tip, their_tip);
    }

    let Some(_log_lock) = Lock::attempt(&log::lock_path(repo, id))? else {
        return Err(Error::needs_person("it went on elsewhere while a process runs it here"));
    };
    // A log in a newer format is taken unchecked, so that commands can name the cause when they meet it.
    let is_newer = matches!(campaigns::format_of(&repo.objects(), their_tip), Err(Unreadable::Newer(_)));
    if !is_newer {
        campaigns::replay(&repo.objects(), id, their_tip, Depth::Tip)?;
    }
    fetched::mark(repo, id, their_tip)?;
    match diverged_tip {
        Some(our_tip) => takeover::settle_divergence(repo, id, our_tip, their_tip),
        None => fast_forward(repo, name, our_tip, their_tip),
    }
}

/// Merges two trees of records. Where both have a file, ours stands: the same name with other bytes is an altered
/// record.
fn union_of_files(objects: &Objects, ours: &TreeId, theirs: &TreeId) -> Result<TreeId> {
    let their_files = objects.files(gix_id(theirs))?;
    let mut edits = Edits::new();
    for (path, blob) in objects.files(gix_id(ours))? {
        if their_files.get(&path) != Some(&blob) {
            edits.insert(path, Some(objects.record(blob)?));
        }
    }
    objects.edit_tree(Some(theirs), &edits)
}

/// Merges two trees of notes. Where two notes differ, junk is left out, so that removing it anywhere retires it.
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
    let annotated_objects: BTreeSet<&String> = our_blobs.keys().chain(their_blobs.keys()).collect();
    for object in annotated_objects {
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

    /// Pairs of a subject and a text. There are few of each, so that the two sides overlap.
    type Records = BTreeSet<(u8, u8)>;

    fn records() -> impl Strategy<Value = Records> {
        prop::collection::btree_set((0..4_u8, 0..4_u8), 0..8)
    }

    fn with_objects(check: impl Fn(&Objects)) {
        let directory = files::scratch().unwrap();
        sealed::run(directory.path(), &["init", "--quiet", "--template="]);
        check(&Repo::at(directory.path()).unwrap().objects());
    }

    fn object_id(subject: u8) -> String {
        subject.to_string().repeat(40)
    }

    /// Writes a file for each subject. The last text for a subject stands.
    fn tree_of_files<'r>(objects: &Objects, records: impl IntoIterator<Item = &'r (u8, u8)>) -> TreeId {
        let mut edits = Edits::new();
        for (subject, text) in records {
            edits.insert(format!("{}/{subject}.json", subject % 2), Some(vec![*text]));
        }
        objects.edit_tree(None, &edits).unwrap()
    }

    fn tree_of_notes(objects: &Objects, records: &Records) -> TreeId {
        let mut notes = Notes::open(objects, None).unwrap();
        for (subject, text) in records {
            notes.add(&object_id(*subject), &[b'a' + text]).unwrap();
        }
        notes.write().unwrap()
    }

    fn sorted_lines_by_object(objects: &Objects, tree: &TreeId) -> BTreeMap<String, Vec<Vec<u8>>> {
        let mut by_object = BTreeMap::new();
        for (object, blob) in notes::blobs(objects, tree).unwrap() {
            let mut lines: Vec<Vec<u8>> = objects.record(blob).unwrap().lines().map(<[u8]>::to_vec).collect();
            lines.sort();
            by_object.insert(object, lines);
        }
        by_object
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::with_cases(48)
        })]

        #[test]
        fn merged_files_are_those_of_both_sides_and_ours_stand(ours in records(), theirs in records()) {
            with_objects(|objects| {
                let our_tree = tree_of_files(objects, &ours);
                let their_tree = tree_of_files(objects, &theirs);
                let merged = union_of_files(objects, &our_tree, &their_tree).unwrap();
                assert_eq!(merged, tree_of_files(objects, theirs.iter().chain(&ours)));
            });
        }

        #[test]
        fn merged_notes_hold_each_line_of_both_sides_once(ours in records(), theirs in records()) {
            with_objects(|objects| {
                let our_tree = tree_of_notes(objects, &ours);
                let their_tree = tree_of_notes(objects, &theirs);
                let merged = union_of_lines(objects, &our_tree, &their_tree, |_, _| false).unwrap();

                let mut expected: BTreeMap<String, Vec<Vec<u8>>> = BTreeMap::new();
                for (subject, text) in ours.union(&theirs) {
                    expected.entry(object_id(*subject)).or_default().push(vec![b'a' + text]);
                }
                assert_eq!(sorted_lines_by_object(objects, &merged), expected);
                assert_eq!(union_of_lines(objects, &our_tree, &merged, |_, _| false).unwrap(), merged);
            });
        }
    }
}
