//! Issues, pull requests, checks and comments on GitHub, GitLab and Gitea, in one shape.

mod failure;
mod types;

pub use self::{failure::*, types::*};
use crate::{
    error::{Error, Result},
    sys::git::Repo,
};

/// A repository on a forge. Every list is whole: a page that cannot be read fails the call.
pub trait Forge {
    fn location(&self) -> &ForgeLocation;

    /// Reads an issue with all its comments, whoever wrote them. A pull request's number is refused.
    fn issue(&self, number: IssueNumber) -> ForgeResult<TrackerIssue>;

    /// Lists the open issues that have a label, oldest first.
    fn open_issues_with_label(&self, label: &str) -> ForgeResult<Vec<IssueNumber>>;

    /// Reports whether an account may push to the repository.
    fn has_write_access(&self, account: &Account) -> ForgeResult<bool>;

    /// Finds the pull request from a branch of ours: the open one, or else the latest.
    fn find_pull(&self, branch: &str) -> ForgeResult<Option<PullRequest>>;

    fn pull(&self, number: PullNumber) -> ForgeResult<PullRequest>;

    /// Opens a pull request from a branch of ours. If the forge says that there is one already, it returns that.
    fn create_pull(&self, branch: &str, content: &PullContent) -> ForgeResult<PullRequest>;

    fn update_pull(&self, pull: &PullRequest, content: &PullContent) -> ForgeResult<PullRequest>;

    /// Lists the latest run of each check on the pull request's head commit.
    fn checks(&self, pull: &PullRequest) -> ForgeResult<Vec<Check>>;

    /// Returns the end of a check's log, if the forge has one.
    fn log_of(&self, check: &Check) -> ForgeResult<Option<String>>;

    /// Runs a check again, and reports whether the forge can do that for this check.
    fn rerun(&self, check: &Check) -> ForgeResult<bool>;

    /// Lists what people and bots have written on a pull request, oldest first.
    fn comments(&self, pull: PullNumber) -> ForgeResult<Vec<Comment>>;

    /// Answers a comment: in its thread if it has one, and otherwise in the conversation.
    fn reply(&self, pull: PullNumber, to: &Comment, text: &str) -> ForgeResult<()>;

    /// Adds a comment to the pull request's conversation.
    fn comment(&self, pull: PullNumber, text: &str) -> ForgeResult<()>;
}

/// Finds the repository's forge from its remotes. `remote` names the one that pull requests go to.
pub fn connect(_repo: &Repo, _remote: Option<&str>) -> Result<Box<dyn Forge>> {
    Err(Error::usage("no forge is known"))
}
