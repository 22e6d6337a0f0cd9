//! What the forges have in common.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::base::{ids::CommitId, time::Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    GitHub,
    GitLab,
    /// Forgejo has the same routes.
    Gitea,
}

#[derive(Clone, Debug)]
pub struct ForgeLocation {
    /// The remote of the repository that has the issues and takes the pull requests.
    pub remote: String,
    /// The remote that our branches go to. It differs from `remote` when the person works from a fork.
    pub push_remote: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct IssueNumber(pub u64);

impl fmt::Display for IssueNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PullNumber(pub u64);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Account {
    pub login: String,
    pub id: u64,
}

impl Account {
    /// Stands for an author who has no account, such as one that was deleted. Its id is 0.
    pub(super) fn ghost() -> Self {
        Self { login: "ghost".into(), id: 0 }
    }

    pub(super) fn is_ghost(&self) -> bool {
        self.id == 0
    }
}

#[derive(Clone, Debug)]
pub struct TrackerIssue {
    pub number: IssueNumber,
    pub url: String,
    pub title: String,
    pub body: String,
    pub author: Account,
    pub is_open: bool,
    /// Oldest first.
    pub comments: Vec<Comment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PullState {
    Open,
    Merged,
    /// Closed without a merge.
    Closed,
}

#[derive(Clone, Debug)]
pub struct PullRequest {
    pub number: PullNumber,
    pub url: String,
    pub state: PullState,
    pub content: PullContent,
    pub head: CommitId,
    /// The commit that a merge, a squash or a rebase left on the target. It is known only once it is merged.
    pub merge_commit: Option<CommitId>,
}

/// The parts of a pull request that we write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullContent {
    /// Without the prefix by which some forges mark a draft.
    pub title: String,
    pub body: String,
    pub is_draft: bool,
    /// The branch that it is to be merged into.
    pub target: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckState {
    /// It has not ended, or the forge used a word for its state that we do not know.
    Pending,
    Passed,
    /// It was skipped, or it is allowed to fail. That holds nothing up, and shows nothing.
    Skipped,
    Failed,
    /// It was ended from outside, which is no fault of the code.
    Cancelled,
    /// It does not start until a person allows it.
    WaitsForPerson,
}

#[derive(Clone, Debug)]
pub struct Check {
    /// The same for each run of this check, on any commit.
    pub name: String,
    /// Different for each run.
    pub run: String,
    pub state: CheckState,
    /// What the check says of itself, which is all that is known of one that has no log.
    pub summary: String,
    pub url: Option<String>,
    /// The forge's own job behind it. A status that another service posted has none.
    pub job: Option<u64>,
}

/// Unique among a pull request's comments of all kinds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct CommentId(pub String);

#[derive(Clone, Debug)]
pub struct Comment {
    pub id: CommentId,
    pub author: Account,
    pub body: String,
    pub written_at: Time,
    pub kind: CommentKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CommentKind {
    /// A comment on the whole, or the text of a review that does not approve.
    Conversation,
    /// The text of a review that approves.
    Approval,
    InThread(Thread),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thread {
    /// The same for all the comments of one thread.
    pub id: String,
    pub path: Option<String>,
    pub line: Option<u64>,
    pub is_resolved: bool,
}
