//! The routes that Gitea has taken over from GitHub: repositories, issues, the conversation and pull requests.

use std::cell::OnceCell;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Account, Comment, CommentId, CommentKind, ForgeFailure, ForgeFailureKind, ForgeResult, IssueNumber, Project,
    PullContent, PullNumber, PullRequest, PullState, TrackerIssue,
    api::{Api, encode, encode_path},
    drafts::DraftPrefixes,
    failure::{no_such_issue, no_such_repository, unless},
    opening::Side,
};
use crate::model::base::{ids::CommitId, time::Time};

#[derive(Deserialize)]
pub struct UserReply {
    pub login: String,
    /// Gitea gives deleted users and its own bot an id below 0.
    pub id: i64,
}

pub fn account_of(user: Option<UserReply>) -> Account {
    match user {
        Some(user) => Account { login: user.login, id: user.id.try_into().unwrap_or(0) },
        None => Account::ghost(),
    }
}

#[derive(Clone, Deserialize)]
pub struct RepositoryReply {
    pub id: u64,
    pub full_name: String,
    pub default_branch: String,
    pub owner: OwnerReply,
    /// Only Gitea has these two.
    #[serde(default)]
    pub empty: bool,
    pub has_pull_requests: Option<bool>,
}

#[derive(Clone, Deserialize)]
pub struct OwnerReply {
    pub id: u64,
    pub login: String,
    /// Only GitHub has this. It is `User` or `Organization`.
    #[serde(rename = "type")]
    pub kind: Option<String>,
}

#[derive(Deserialize)]
struct IssueReply {
    number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    user: Option<UserReply>,
    original_author: Option<String>,
    state: String,
    labels: Option<Vec<LabelReply>>,
    pull_request: Option<Value>,
}

#[derive(Deserialize)]
struct LabelReply {
    name: String,
}

#[derive(Deserialize)]
pub struct CommentReply {
    id: u64,
    user: Option<UserReply>,
    original_author: Option<String>,
    body: Option<String>,
    created_at: Time,
}

/// Gitea files imported text under the account that imported it, which did not write it.
fn author_of(user: Option<UserReply>, original_author: Option<&str>) -> Account {
    if original_author.is_some_and(|name| !name.is_empty()) { Account::ghost() } else { account_of(user) }
}

impl From<CommentReply> for Comment {
    fn from(reply: CommentReply) -> Self {
        Self {
            id: CommentId(format!("comment-{}", reply.id)),
            author: author_of(reply.user, reply.original_author.as_deref()),
            body: reply.body.unwrap_or_default(),
            written_at: reply.created_at,
            kind: CommentKind::Conversation,
        }
    }
}

#[derive(Deserialize)]
pub struct ReviewReply {
    pub id: u64,
    user: Option<UserReply>,
    body: Option<String>,
    state: String,
    submitted_at: Option<Time>,
    /// Only Gitea has these two.
    #[serde(default)]
    dismissed: bool,
    pub comments_count: Option<u64>,
}

impl ReviewReply {
    /// Reports whether its author is still writing it.
    pub fn is_unsent(&self) -> bool {
        self.state == "PENDING"
    }

    /// Returns the review's own text, if it has one that still stands.
    pub fn into_comment(self) -> Option<Comment> {
        if self.is_unsent() || self.dismissed || self.state == "DISMISSED" {
            return None;
        }
        Some(Comment {
            id: CommentId(format!("review-{}", self.id)),
            author: account_of(self.user),
            body: self.body.filter(|body| !body.trim().is_empty())?,
            written_at: self.submitted_at?,
            kind: if self.state == "APPROVED" { CommentKind::Approval } else { CommentKind::Conversation },
        })
    }
}

#[derive(Deserialize)]
pub struct PullReply {
    pub number: u64,
    /// Only GitHub has this.
    pub node_id: Option<String>,
    html_url: String,
    state: String,
    title: String,
    body: Option<String>,
    #[serde(default)]
    pub draft: bool,
    merged_at: Option<String>,
    merge_commit_sha: Option<String>,
    pub head: BranchReply,
    base: BranchReply,
}

#[derive(Deserialize)]
pub struct BranchReply {
    #[serde(rename = "ref")]
    name: String,
    label: Option<String>,
    sha: String,
    repo: Option<RepositoryIdReply>,
}

#[derive(Deserialize)]
struct RepositoryIdReply {
    id: u64,
}

impl BranchReply {
    /// Once a branch is deleted, Gitea keeps its name only in the label.
    pub fn is(&self, repository: &RepositoryReply, branch: &str) -> bool {
        let label = self.label.as_deref().unwrap_or_default();
        let has_the_name = self.name == branch || label.rsplit(':').next() == Some(branch);
        has_the_name && self.repo.as_ref().is_some_and(|own| own.id == repository.id)
    }
}

/// A repository whose forge has these routes.
pub struct SharedRoutes {
    pub api: Api,
    pub project: Project,
    drafts: &'static DraftPrefixes,
    target: OnceCell<RepositoryReply>,
    fork: OnceCell<RepositoryReply>,
}

impl SharedRoutes {
    pub fn new(api: Api, project: Project, drafts: &'static DraftPrefixes) -> Self {
        Self { api, project, drafts, target: OnceCell::new(), fork: OnceCell::new() }
    }

    /// Asks once for a repository. That gives its present name, and makes a later 404 say something of what is in it.
    pub fn repository(&self, side: Side) -> ForgeResult<&RepositoryReply> {
        let (known, path) = match side {
            Side::Ours if self.project.push_path != self.project.path => (&self.fork, &self.project.push_path),
            _ => (&self.target, &self.project.path),
        };
        if let Some(repository) = known.get() {
            return Ok(repository);
        }
        match unless(ForgeFailureKind::NotFound, self.api.get(&format!("repos/{}", encode_path(path))))? {
            Some(repository) => Ok(known.get_or_init(|| repository)),
            None => Err(no_such_repository(&self.api, path)),
        }
    }

    /// Returns the path of a route of the repository that takes the pull requests.
    pub fn route(&self, rest: &str) -> ForgeResult<String> {
        Ok(format!("repos/{}/{rest}", encode_path(&self.repository(Side::Target)?.full_name)))
    }

    pub fn has_branch(&self, side: Side, branch: &str) -> ForgeResult<bool> {
        let repository = encode_path(&self.repository(side)?.full_name);
        self.api.exists(&format!("repos/{repository}/branches/{}", encode_path(branch)))
    }

    /// Reads an issue without its comments.
    pub fn issue(&self, number: IssueNumber) -> ForgeResult<TrackerIssue> {
        let path = self.route(&format!("issues/{}", number.0))?;
        let Some(reply) = unless(ForgeFailureKind::NotFound, self.api.get::<IssueReply>(&path))? else {
            return Err(no_such_issue(&self.project.path, number));
        };
        if reply.pull_request.is_some() {
            let message = format!("{number} is a pull request, and not an issue");
            return Err(ForgeFailure::new(ForgeFailureKind::NotFound, message, "give the number of an issue"));
        }
        // GitHub answers for an issue that was moved with the one in its new repository.
        let repository = self.repository(Side::Target)?.full_name.to_lowercase();
        if !reply.html_url.to_lowercase().ends_with(&format!("/{repository}/issues/{}", number.0)) {
            let message = format!("issue {number} was moved to {}", reply.html_url);
            return Err(ForgeFailure::new(ForgeFailureKind::NotFound, message, "work on it in that repository"));
        }
        Ok(TrackerIssue {
            number,
            url: reply.html_url,
            title: reply.title,
            body: reply.body.unwrap_or_default(),
            author: author_of(reply.user, reply.original_author.as_deref()),
            is_open: reply.state == "open",
            comments: Vec::new(),
        })
    }

    pub fn open_issues_with_label(&self, label: &str) -> ForgeResult<Vec<IssueNumber>> {
        let mut query = "state=open".to_owned();
        // The forge would take a comma to part two labels.
        if !label.contains(',') {
            query += &format!("&labels={}", encode(label));
        }

        let mut numbers = Vec::new();
        for issue in self.api.list::<IssueReply>(&self.route(&format!("issues?{query}"))?)? {
            // Gitea lists every issue if it does not know the label.
            let has_label = issue.labels.iter().flatten().any(|own| own.name.to_lowercase() == label.to_lowercase());
            if has_label && issue.pull_request.is_none() {
                numbers.push(IssueNumber(issue.number));
            }
        }
        numbers.sort();
        Ok(numbers)
    }

    pub fn pull_reply(&self, number: PullNumber) -> ForgeResult<PullReply> {
        self.api.get(&self.route(&format!("pulls/{}", number.0))?)
    }

    pub fn read_pull(&self, reply: PullReply) -> ForgeResult<PullRequest> {
        let path = format!("pulls/{}", reply.number);
        let commit = |text: &str| text.parse::<CommitId>().map_err(|reason| self.api.nonsense(&path, reason));
        let state = match reply.state.as_str() {
            _ if reply.merged_at.is_some() => PullState::Merged,
            "open" => PullState::Open,
            "closed" => PullState::Closed,
            other => return Err(self.api.nonsense(&path, format!("its state is {other:?}"))),
        };
        // Before the merge, GitHub names a trial merge here.
        let merge_commit = match &reply.merge_commit_sha {
            Some(text) if state == PullState::Merged => text.parse().ok(),
            _ => None,
        };
        let (title, has_draft_prefix) = self.drafts.read(&reply.title);
        Ok(PullRequest {
            number: PullNumber(reply.number),
            url: reply.html_url,
            state,
            head: commit(&reply.head.sha)?,
            merge_commit,
            content: PullContent {
                title,
                body: reply.body.unwrap_or_default(),
                is_draft: reply.draft || has_draft_prefix,
                target: reply.base.name,
            },
        })
    }

    /// Reads those of the pull requests that come from our branch. Another fork may have a branch of the same name.
    pub fn pulls_from(&self, branch: &str, replies: Vec<PullReply>) -> ForgeResult<Vec<PullRequest>> {
        let ours = self.repository(Side::Ours)?;
        replies.into_iter().filter(|reply| reply.head.is(ours, branch)).map(|reply| self.read_pull(reply)).collect()
    }

    /// Returns our branch as a new pull request names it.
    pub fn head_of(&self, branch: &str) -> ForgeResult<String> {
        let ours = self.repository(Side::Ours)?;
        if ours.id == self.repository(Side::Target)?.id {
            return Ok(branch.to_owned());
        }
        Ok(format!("{}:{branch}", ours.owner.login))
    }

    /// Returns the fields of an edit. The target is left out unless it changes, since a forge may refuse to set it.
    pub fn edit_of(&self, pull: &PullRequest, content: &PullContent, marks_draft_in_title: bool) -> Value {
        let mut edit =
            json!({ "title": self.drafts.write(&content.title, marks_draft_in_title), "body": content.body });
        if content.target != pull.content.target {
            edit["base"] = json!(content.target);
        }
        edit
    }

    pub fn conversation_route(&self, number: u64) -> ForgeResult<String> {
        self.route(&format!("issues/{number}/comments"))
    }

    pub fn comment(&self, pull: PullNumber, text: &str) -> ForgeResult<()> {
        self.api.post(&self.conversation_route(pull.0)?, &json!({ "body": text }))
    }

    pub fn reviews(&self, pull: PullNumber) -> ForgeResult<Vec<ReviewReply>> {
        self.api.list(&self.route(&format!("pulls/{}/reviews", pull.0))?)
    }

    /// Asks for an account's rights, which the forge tells only to some. Returns `None` if it will not tell us.
    pub fn may_push(&self, account: &Account) -> ForgeResult<Option<bool>> {
        #[derive(Deserialize)]
        struct PermissionReply {
            permission: String,
        }

        let path = self.route(&format!("collaborators/{}/permission", encode(&account.login)))?;
        match self.api.get::<PermissionReply>(&path) {
            Ok(reply) => Ok(Some(matches!(reply.permission.as_str(), "write" | "admin" | "owner"))),
            Err(failure) if failure.kind == ForgeFailureKind::NotFound => Ok(Some(false)),
            Err(failure) if failure.kind == ForgeFailureKind::Refused => Ok(None),
            Err(failure) => Err(failure),
        }
    }
}
