//! Gitea and Forgejo, whose API we call ourselves.

mod access;
mod checks;
mod login;
mod threads;

use std::{thread, time::Duration};

use serde_json::json;

use super::{
    Account, Check, Comment, CommentKind, Forge, ForgeFailure, ForgeFailureKind, ForgeLocation, ForgeResult,
    IssueNumber, Project, PullContent, PullNumber, PullRequest, TrackerIssue,
    api::{Api, Direct, Method, Paging, encode, encode_path},
    detect::Server,
    drafts::DraftPrefixes,
    failure::unless,
    opening::{self, Side},
    remotes::Remotes,
    shared_routes::{CommentReply, PullReply, SharedRoutes},
};
use crate::sys::git::Repo;

/// Gitea ignores a `draft` key, and goes by these.
const DRAFTS: DraftPrefixes = DraftPrefixes(&["WIP:", "[WIP]"]);

/// Gitea learns of a push in the background, and does not find the branch until then.
const TRIES_FOR_A_NEW_BRANCH: usize = 10;
const PAUSE_FOR_A_NEW_BRANCH: Duration = Duration::from_millis(500);

pub struct Gitea {
    routes: SharedRoutes,
    origin: String,
}

impl Gitea {
    pub fn new(repo: &Repo, server: &Server, remotes: &Remotes, project: Project) -> Self {
        let login = login::GiteaLogin::new(repo, server, remotes, &project.path);
        let transport = Direct::new(format!("{}/api/v1/", server.address()), login);
        let api = Api::new(&server.host, Paging::UntilEmpty, transport);
        Self { routes: SharedRoutes::new(api, project, &DRAFTS), origin: server.origin.clone() }
    }

    /// Gitea gives a conversation whole, on every page that is asked for.
    fn conversation(&self, number: u64) -> ForgeResult<Vec<Comment>> {
        let replies: Vec<CommentReply> = self.routes.api.get(&self.routes.conversation_route(number)?)?;
        Ok(replies.into_iter().map(Comment::from).collect())
    }

    /// Gitea cannot list by branch, and lists slowly. So of those that are closed, only the latest are read, and then
    /// the one that went to the default branch.
    fn closed_pulls_from(&self, branch: &str) -> ForgeResult<Vec<PullRequest>> {
        let routes = &self.routes;
        let latest = routes.api.get(&routes.route("pulls?state=closed&sort=recentupdate&limit=50")?)?;
        let pulls = routes.pulls_from(branch, latest)?;
        if !pulls.is_empty() {
            return Ok(pulls);
        }
        let target = encode(&routes.repository(Side::Target)?.default_branch);
        let head = encode_path(&routes.head_of(branch)?);
        let path = routes.route(&format!("pulls/{target}/{head}"))?;
        let older = unless(ForgeFailureKind::NotFound, routes.api.get::<PullReply>(&path))?;
        routes.pulls_from(branch, Vec::from_iter(older))
    }

    fn post_pull(&self, branch: &str, content: &PullContent) -> ForgeResult<PullReply> {
        let path = self.routes.route("pulls")?;
        let fields = json!({
            "head": self.routes.head_of(branch)?,
            "base": content.target,
            "title": DRAFTS.write(&content.title, content.is_draft),
            "body": content.body,
        });
        for _ in 1..TRIES_FOR_A_NEW_BRANCH {
            match unless(ForgeFailureKind::NotFound, self.routes.api.send(Method::Post, &path, &fields))? {
                Some(reply) => return Ok(reply),
                None => thread::sleep(PAUSE_FOR_A_NEW_BRANCH),
            }
        }
        self.routes.api.send(Method::Post, &path, &fields)
    }
}

impl Forge for Gitea {
    fn location(&self) -> &ForgeLocation {
        &self.routes.project.location
    }

    fn issue(&self, number: IssueNumber) -> ForgeResult<TrackerIssue> {
        let mut issue = self.routes.issue(number)?;
        issue.comments = self.conversation(number.0)?;
        Ok(issue)
    }

    fn open_issues_with_label(&self, label: &str) -> ForgeResult<Vec<IssueNumber>> {
        self.routes.open_issues_with_label(label)
    }

    fn has_write_access(&self, account: &Account) -> ForgeResult<bool> {
        self.routes.project.named_writers.decide(account, || access::of(&self.routes, account))
    }

    fn find_pull(&self, branch: &str) -> ForgeResult<Option<PullRequest>> {
        let repository = self.routes.repository(Side::Target)?;
        if repository.has_pull_requests == Some(false) {
            let message = format!("{} takes no pull requests", repository.full_name);
            return Err(ForgeFailure::new(ForgeFailureKind::Refused, message, "turn them on in its settings"));
        }
        let open = match self.routes.api.list(&self.routes.route("pulls?state=open")?) {
            // Until Gitea has learnt of a repository's first push, it has no list of pull requests.
            Err(failure) if failure.kind == ForgeFailureKind::NotFound && repository.empty => return Ok(None),
            open => open?,
        };
        let mut pulls = self.routes.pulls_from(branch, open)?;
        if pulls.is_empty() {
            pulls = self.closed_pulls_from(branch)?;
        }
        Ok(opening::open_or_latest(pulls))
    }

    fn pull(&self, number: PullNumber) -> ForgeResult<PullRequest> {
        self.routes.read_pull(self.routes.pull_reply(number)?)
    }

    fn create_pull(&self, branch: &str, content: &PullContent) -> ForgeResult<PullRequest> {
        match self.post_pull(branch, content) {
            Ok(reply) => self.routes.read_pull(reply),
            Err(failure) => {
                opening::after_failure(self, failure, branch, content, |side, name| self.routes.has_branch(side, name))
            }
        }
    }

    fn update_pull(&self, pull: &PullRequest, content: &PullContent) -> ForgeResult<PullRequest> {
        let path = self.routes.route(&format!("pulls/{}", pull.number.0))?;
        let edit = self.routes.edit_of(pull, content, content.is_draft);
        self.routes.read_pull(self.routes.api.send(Method::Patch, &path, &edit)?)
    }

    fn checks(&self, pull: &PullRequest) -> ForgeResult<Vec<Check>> {
        let mut checks = checks::of_commit(&self.routes, &pull.head)?;
        // Gitea links to its own jobs by a path alone.
        for url in checks.iter_mut().filter_map(|check| check.url.as_mut()) {
            if url.starts_with('/') {
                url.insert_str(0, &self.origin);
            }
        }
        Ok(checks)
    }

    fn log_of(&self, check: &Check) -> ForgeResult<Option<String>> {
        let Some(job) = check.job else { return Ok(None) };
        self.routes.api.log(&self.routes.route(&format!("actions/jobs/{job}/logs"))?)
    }

    /// Gitea 1.25 has no route for this.
    fn rerun(&self, _check: &Check) -> ForgeResult<bool> {
        Ok(false)
    }

    fn comments(&self, pull: PullNumber) -> ForgeResult<Vec<Comment>> {
        let mut comments = self.conversation(pull.0)?;
        let reviews = self.routes.reviews(pull)?;
        let on_lines = threads::comments_on_lines(&self.routes, pull, &reviews)?;
        comments.extend(reviews.into_iter().filter_map(|review| review.into_comment()));
        comments.extend(on_lines);
        comments.sort_by_key(|comment| comment.written_at);
        Ok(comments)
    }

    fn reply(&self, pull: PullNumber, to: &Comment, text: &str) -> ForgeResult<()> {
        match &to.kind {
            CommentKind::InThread(thread) => threads::reply(&self.routes, pull, thread, text),
            CommentKind::Conversation | CommentKind::Approval => self.comment(pull, text),
        }
    }

    fn comment(&self, pull: PullNumber, text: &str) -> ForgeResult<()> {
        self.routes.comment(pull, text)
    }
}
