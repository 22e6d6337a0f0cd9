//! Issues, pull requests, checks and comments on GitHub, GitLab and Gitea, in one shape.

mod api;
mod detect;
mod drafts;
mod failure;
mod gitea;
mod github;
mod gitlab;
mod opening;
mod pipelines;
mod remotes;
mod shared_routes;
mod types;
mod writers;

use self::{detect::Server, remotes::Remotes, writers::NamedWriters};
pub use self::{failure::*, types::*};
use crate::{error::Result, sys::git::Repo};

/// A repository on a forge. Every list is whole: a page that cannot be read fails the call.
pub trait Forge {
    fn location(&self) -> &ForgeLocation;

    /// Reads an issue with all its comments, whoever wrote them. A pull request's number is refused.
    fn issue(&self, number: IssueNumber) -> ForgeResult<TrackerIssue>;

    /// Lists the open issues that have a label, oldest first.
    fn open_issues_with_label(&self, label: &str) -> ForgeResult<Vec<IssueNumber>>;

    /// Reports whether an account may push to the repository, or is named in `autopilot.writer`. A bot counts only
    /// if it is named, and a deleted account never does.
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
pub fn connect(repo: &Repo, remote: Option<&str>) -> Result<Box<dyn Forge>> {
    let remotes = Remotes::choose(repo, remote)?;
    let server = Server::of(repo, &remotes.target.url)?;
    let project = Project {
        path: server.path_of(&remotes.target)?,
        push_path: server.path_of(&remotes.push)?,
        named_writers: NamedWriters::read(repo)?,
        location: ForgeLocation { remote: remotes.target.name.clone(), push_remote: remotes.push.name.clone() },
    };
    Ok(match server.kind {
        ForgeKind::GitHub => Box::new(github::GitHub::new(&server, project)),
        ForgeKind::GitLab => Box::new(gitlab::GitLab::new(&server, project)),
        ForgeKind::Gitea => Box::new(gitea::Gitea::new(repo, &server, &remotes, project)),
    })
}

/// What the clone's own config says of the repository on the forge.
struct Project {
    location: ForgeLocation,
    /// Such as `owner/name`, or `group/subgroup/name`.
    path: String,
    /// The same for the repository that our branches go to.
    push_path: String,
    named_writers: NamedWriters,
}
