//! A conflict for which git writes no markers. It leaves one side's version, so the files do not show what was lost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::base::ids::CommitId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UnmarkedConflict {
    pub path: String,
    pub kind: UnmarkedConflictKind,
    /// The commit with the task's work from before the conflict.
    pub earlier_work: CommitId,
    /// The id of the object that this commit has at the path, if it has one.
    pub earlier_version: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum UnmarkedConflictKind {
    /// The file has no lines to merge, as when it is binary, a link or a submodule.
    ChangedByBoth,
    DeletedByTheTask,
    DeletedByOtherWork,
    /// One side renamed a file or a folder, or put one in the place of the other.
    Moved,
}

impl UnmarkedConflictKind {
    pub fn describe(self) -> &'static str {
        match self {
            Self::ChangedByBoth => "the task and other work both changed it, and git cannot merge such a file",
            Self::DeletedByTheTask => "the task deleted it, and other work changed it",
            Self::DeletedByOtherWork => "the task changed it, and other work deleted it",
            Self::Moved => "one side moved or replaced a file or folder that the other side also changed",
        }
    }
}
