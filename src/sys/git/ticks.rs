//! Corrects what git's merge of lines makes of the ticks in a task file.
//!
//! Git holds ticks on neighbouring lines to conflict, and lets a tick through to an item that was reworded a few lines
//! away. What a task file and a tick are is decided by a `TickMerger`.

use std::{collections::HashMap, path::Path};

use super::{
    Repo, TreeEntry,
    trees::{MAX_LISTED_CONFLICTS, Replay},
};
use crate::{
    error::Result,
    model::base::{diff::RawChange, file_mode, ids::TreeId},
};

/// Makes the ticks that lead from `base` to `ticked` in `other` too.
pub type TickMerger = fn(path: &Path, base: &[u8], ticked: &[u8], other: &[u8]) -> TickMerge;

#[derive(Debug, PartialEq)]
pub enum TickMerge {
    /// It is no task file, or the change is more than ticks. Git's result stands.
    NotTicks,
    Joined(Vec<u8>),
    /// The other side has changed or removed an item that was ticked.
    ItemChanged,
}

impl Repo {
    /// Without this, a replay is git's own merge.
    pub fn merging_ticks_with(self, merger: TickMerger) -> Self {
        Self { tick_merger: Some(merger), ..self }
    }

    /// Returns the regular file at a path.
    pub fn file_at(&self, tree: &TreeId, path: &str) -> Result<Option<TreeEntry>> {
        let listing = self.git(["--literal-pathspecs", "ls-tree", "--full-tree", "-z", tree, "--", path]).bytes()?;
        Ok(TreeEntry::parse_all(&listing).into_iter().find(TreeEntry::is_file))
    }

    pub(super) fn settle_ticks(&self, replay: Replay, from: &TreeId, to: &TreeId, onto: &TreeId) -> Result<Replay> {
        let Some(merger) = self.tick_merger else { return Ok(replay) };
        let Replay { mut tree, conflicts } = replay;
        // A list that is empty or cut short does not name every conflict.
        let has_unnamed_conflicts =
            conflicts.as_ref().is_some_and(|paths| paths.is_empty() || paths.len() >= MAX_LISTED_CONFLICTS);
        let mut paths = conflicts.unwrap_or_default();

        for [base, ticked, other] in self.files_edited_on_both_sides(from, to, onto)? {
            let is_in_conflict = paths.contains(&other.path);
            let other_bytes = self.blob(&other)?;
            match merger(Path::new(&other.path), &self.blob(&base)?, &self.blob(&ticked)?, &other_bytes) {
                TickMerge::Joined(bytes) if is_in_conflict => {
                    tree = self.objects().rewrite_files(&tree, &[(&other, bytes)])?;
                    paths.retain(|path| *path != other.path);
                }
                TickMerge::ItemChanged if !is_in_conflict => {
                    // If this changes nothing, the other side has made the tick itself.
                    let without_the_ticks = self.objects().rewrite_files(&tree, &[(&other, other_bytes)])?;
                    if without_the_ticks != tree {
                        tree = without_the_ticks;
                        paths.push(other.path);
                    }
                }
                _ => {}
            }
        }
        let conflicts = if paths.is_empty() && !has_unnamed_conflicts { None } else { Some(paths) };
        Ok(Replay { tree, conflicts })
    }

    /// Returns each such file as `from`, `to` and `onto` have it.
    fn files_edited_on_both_sides(&self, from: &TreeId, to: &TreeId, onto: &TreeId) -> Result<Vec<[TreeEntry; 3]>> {
        let changes = self.raw_changes_of_pairs(&[(from, to), (from, onto)])?;
        let other_changes: HashMap<&[u8], &RawChange> =
            changes[1].iter().map(|change| (&change.path[..], change)).collect();

        let mut files = Vec::new();
        for own in &changes[0] {
            let Some(other) = other_changes.get(&own.path[..]) else { continue };
            let Ok(path) = str::from_utf8(&own.path) else { continue };
            let stays_a_file = own.old_mode == own.new_mode
                && file_mode::is_file(&own.new_mode)
                && file_mode::is_file(&other.new_mode);
            if stays_a_file && own.new_blob != other.new_blob {
                let entry = |mode: &str, id: &str| TreeEntry { mode: mode.into(), id: id.into(), path: path.into() };
                files.push([
                    entry(&own.old_mode, &own.old_blob),
                    entry(&own.new_mode, &own.new_blob),
                    entry(&other.new_mode, &other.new_blob),
                ]);
            }
        }
        Ok(files)
    }
}
