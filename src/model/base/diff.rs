//! The identity of a change.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    file_mode,
    ids::{CommitId, DiffHash, Digest, TreeId},
};

/// The most files that one task may change, which keeps its record under the size limit.
pub const MAX_FILES: usize = 2000;

/// A changed path, as a line of `git diff-tree --raw --no-renames` gives it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RawChange {
    pub path: Vec<u8>,
    pub old_mode: String,
    pub old_blob: String,
    pub new_mode: String,
    pub new_blob: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub path: String,
    pub kind: ChangeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Diff {
    pub hash: DiffHash,
    /// How many files change.
    pub files: usize,
    /// The first 2,000 of them.
    pub changes: Vec<Change>,
}

/// A tree offered as a change to `base`. `commit` holds it, with `base` as an ancestor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Candidate {
    pub base: CommitId,
    pub commit: CommitId,
    pub tree: TreeId,
    pub diff: Diff,
}

impl RawChange {
    /// Returns the change that undoes this one.
    pub fn reversed(&self) -> Self {
        let Self { path, old_mode, old_blob, new_mode, new_blob } = self.clone();
        Self { path, old_mode: new_mode, old_blob: new_blob, new_mode: old_mode, new_blob: old_blob }
    }

    pub fn change(&self) -> Change {
        let kind = match (self.old_mode.as_str(), self.new_mode.as_str()) {
            (file_mode::ABSENT, _) => ChangeKind::Added,
            (_, file_mode::ABSENT) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        Change { path: String::from_utf8_lossy(&self.path).into_owned(), kind }
    }
}

impl Diff {
    pub fn new(mut raw: Vec<RawChange>) -> Self {
        raw.sort();
        let mut listing = Vec::new();
        for RawChange { path, old_mode, old_blob, new_mode, new_blob } in &raw {
            listing.extend(path);
            listing.extend(format!("\0{old_mode} {old_blob} {new_mode} {new_blob}\0").bytes());
        }
        Self {
            hash: Digest::of(listing).into(),
            files: raw.len(),
            changes: raw.iter().take(MAX_FILES).map(RawChange::change).collect(),
        }
    }
}

/// A fingerprint of the set of paths that a change touches. It only helps to find reviews worth comparing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Footprint(u64);

impl Footprint {
    pub fn of(changes: &[RawChange]) -> Self {
        let mut footprint = Self::default();
        for change in changes {
            footprint.toggle(&change.path);
        }
        footprint
    }

    /// Adds a path, or takes it away if it was there. Only 48 bits are used, so that any JSON reader keeps them all.
    pub fn toggle(&mut self, path: &[u8]) {
        self.0 ^= u64::from_str_radix(&Digest::of(path)[..12], 16).expect("a digest is hexadecimal");
    }
}
