//! GitLab, through `glab api`.

mod checks;
mod notes;
#[cfg(test)]
mod tests;

use std::cell::OnceCell;

use serde::Deserialize;
use serde_json::{Value, json};

use self::notes::{UserReply, account_of, with_quick_actions_escaped, with_quick_actions_restored};
use super::{
    Account, Check, Comment, CommentKind, Forge, ForgeFailureKind, ForgeLocation, ForgeResult, IssueNumber, Project,
    PullContent, PullNumber, PullRequest, PullState, TrackerIssue,
    api::{Api, ForgeProgram, Method, Paging, ThroughProgram, encode},
    detect::Server,
    drafts::DraftPrefixes,
    failure::{no_such_issue, no_such_repository, unless},
    opening::{self, Side},
    writers::WriteAccess,
};
use crate::model::base::ids::CommitId;

const DRAFTS: DraftPrefixes = DraftPrefixes(&["Draft:", "[Draft]", "(Draft)"]);

/// The lowest role that may push.
const DEVELOPER: u64 = 30;

#[derive(Deserialize)]
struct IdReply {
    id: u64,
}

#[derive(Deserialize)]
struct IssueReply {
    iid: u64,
    web_url: String,
    title: String,
    description: Option<String>,
    author: Option<UserReply>,
    #[serde(default)]
    imported: bool,
    /// Set if a stranger sent it by mail.
    service_desk_reply_to: Option<String>,
    state: String,
    labels: Vec<String>,
}

#[derive(Deserialize)]
struct MergeRequestReply {
    iid: u64,
    web_url: String,
    state: String,
    title: String,
    description: Option<String>,
    #[serde(default)]
    draft: bool,
    source_project_id: Option<u64>,
    target_branch: String,
    sha: Option<CommitId>,
    merge_commit_sha: Option<CommitId>,
    squash_commit_sha: Option<CommitId>,
    head_pipeline: Option<checks::PipelineReply>,
}

pub struct GitLab {
    api: Api,
    project: Project,
    target_id: OnceCell<u64>,
    fork_id: OnceCell<u64>,
}

impl GitLab {
    pub fn new(server: &Server, project: Project) -> Self {
        let api = Api::new(&server.host, Paging::ByHeader, ThroughProgram::new(ForgeProgram::Glab, &server.host));
        Self { api, project, target_id: OnceCell::new(), fork_id: OnceCell::new() }
    }

    fn project_id(&self, side: Side) -> ForgeResult<u64> {
        let (known, path) = match side {
            Side::Ours if self.project.push_path != self.project.path => (&self.fork_id, &self.project.push_path),
            _ => (&self.target_id, &self.project.path),
        };
        if let Some(id) = known.get() {
            return Ok(*id);
        }
        match unless(ForgeFailureKind::NotFound, self.api.get::<IdReply>(&format!("projects/{}", encode(path))))? {
            Some(reply) => Ok(*known.get_or_init(|| reply.id)),
            None => Err(no_such_repository(&self.api, path)),
        }
    }

    fn route(&self, side: Side, rest: &str) -> ForgeResult<String> {
        Ok(format!("projects/{}/{rest}", self.project_id(side)?))
    }

    fn pull_route(&self, number: PullNumber) -> ForgeResult<String> {
        self.route(Side::Target, &format!("merge_requests/{}", number.0))
    }

    /// Returns the routes at which a job may be. A fork's pipeline runs in the fork, unless a member started it.
    fn job_routes(&self, check: &Check, rest: &str) -> ForgeResult<Vec<String>> {
        let Some(job) = check.job else { return Ok(Vec::new()) };
        let rest = format!("jobs/{job}/{rest}");
        let mut routes = vec![self.route(Side::Ours, &rest)?, self.route(Side::Target, &rest)?];
        routes.dedup();
        Ok(routes)
    }

    fn read_pull(&self, reply: MergeRequestReply) -> ForgeResult<PullRequest> {
        let path = format!("merge_requests/{}", reply.iid);
        let state = match reply.state.as_str() {
            // It is locked while it is being merged.
            "opened" | "locked" => PullState::Open,
            "merged" => PullState::Merged,
            "closed" => PullState::Closed,
            other => return Err(self.api.nonsense(&path, format!("its state is {other:?}"))),
        };
        let Some(head) = reply.sha else { return Err(self.api.nonsense(&path, "it has no commit yet")) };
        let mut merge_commit = None;
        if state == PullState::Merged {
            // A fast-forward makes no commit of its own.
            merge_commit = reply.merge_commit_sha.or(reply.squash_commit_sha).or(Some(head.clone()));
        }
        let (title, has_draft_prefix) = DRAFTS.read(&reply.title);
        let content = PullContent {
            title,
            body: with_quick_actions_restored(&reply.description.unwrap_or_default()),
            is_draft: reply.draft || has_draft_prefix,
            target: reply.target_branch,
        };
        Ok(PullRequest { number: PullNumber(reply.iid), url: reply.web_url, state, content, head, merge_commit })
    }

    fn write_access_of(&self, account: &Account) -> ForgeResult<WriteAccess> {
        #[derive(Deserialize)]
        struct MemberReply {
            access_level: u64,
            state: String,
        }
        #[derive(Deserialize)]
        struct ProfileReply {
            #[serde(default)]
            bot: bool,
        }

        // `all` includes those who are members through a group.
        let path = self.route(Side::Target, &format!("members/all/{}", account.id))?;
        let member: MemberReply = match self.api.get(&path) {
            Ok(member) => member,
            Err(failure) if failure.kind == ForgeFailureKind::NotFound => return Ok(WriteAccess::No),
            Err(failure) if failure.kind == ForgeFailureKind::Refused => return Ok(WriteAccess::Withheld),
            Err(failure) => return Err(failure),
        };
        if member.access_level < DEVELOPER || member.state != "active" {
            return Ok(WriteAccess::No);
        }
        // An access token's bot is a member too, and may repeat what a stranger wrote.
        let profile: ProfileReply = self.api.get(&format!("users/{}", account.id))?;
        Ok(WriteAccess::known(!profile.bot))
    }
}

fn fields_of(content: &PullContent) -> Value {
    json!({
        "title": DRAFTS.write(&content.title, content.is_draft),
        "description": with_quick_actions_escaped(&content.body),
        "target_branch": content.target,
    })
}

impl Forge for GitLab {
    fn location(&self) -> &ForgeLocation {
        &self.project.location
    }

    fn issue(&self, number: IssueNumber) -> ForgeResult<TrackerIssue> {
        let path = self.route(Side::Target, &format!("issues/{}", number.0))?;
        let Some(reply) = unless(ForgeFailureKind::NotFound, self.api.get::<IssueReply>(&path))? else {
            return Err(no_such_issue(&self.project.path, number));
        };
        Ok(TrackerIssue {
            number,
            url: reply.web_url,
            title: reply.title,
            body: reply.description.unwrap_or_default(),
            author: account_of(reply.author, reply.imported || reply.service_desk_reply_to.is_some()),
            is_open: reply.state == "opened",
            comments: notes::under(&self.api, &path)?,
        })
    }

    fn open_issues_with_label(&self, label: &str) -> ForgeResult<Vec<IssueNumber>> {
        let mut query = "state=opened".to_owned();
        // GitLab gives a comma and these two words a meaning of their own.
        if !label.contains(',') && !matches!(label.to_lowercase().as_str(), "none" | "any") {
            query += &format!("&labels={}", encode(label));
        }
        let mut numbers = Vec::new();
        for issue in self.api.list::<IssueReply>(&self.route(Side::Target, &format!("issues?{query}"))?)? {
            if issue.labels.iter().any(|own| own == label) {
                numbers.push(IssueNumber(issue.iid));
            }
        }
        numbers.sort();
        Ok(numbers)
    }

    fn has_write_access(&self, account: &Account) -> ForgeResult<bool> {
        self.project.named_writers.decide(account, || self.write_access_of(account))
    }

    fn find_pull(&self, branch: &str) -> ForgeResult<Option<PullRequest>> {
        let path = self.route(Side::Target, &format!("merge_requests?state=all&source_branch={}", encode(branch)))?;
        let mut pulls = Vec::new();
        for reply in self.api.list::<MergeRequestReply>(&path)? {
            // Another fork may have a branch of the same name.
            if reply.source_project_id == Some(self.project_id(Side::Ours)?) {
                pulls.push(self.read_pull(reply)?);
            }
        }
        Ok(opening::open_or_latest(pulls))
    }

    fn pull(&self, number: PullNumber) -> ForgeResult<PullRequest> {
        self.read_pull(self.api.get(&self.pull_route(number)?)?)
    }

    fn create_pull(&self, branch: &str, content: &PullContent) -> ForgeResult<PullRequest> {
        let mut fields = fields_of(content);
        fields["source_branch"] = json!(branch);
        fields["target_project_id"] = json!(self.project_id(Side::Target)?);
        match self.api.send(Method::Post, &self.route(Side::Ours, "merge_requests")?, &fields) {
            Ok(reply) => self.read_pull(reply),
            Err(failure) => opening::after_failure(self, failure, branch, content, |side, name| {
                self.api.exists(&self.route(side, &format!("repository/branches/{}", encode(name)))?)
            }),
        }
    }

    fn update_pull(&self, pull: &PullRequest, content: &PullContent) -> ForgeResult<PullRequest> {
        self.read_pull(self.api.send(Method::Put, &self.pull_route(pull.number)?, &fields_of(content))?)
    }

    fn checks(&self, pull: &PullRequest) -> ForgeResult<Vec<Check>> {
        let reply: MergeRequestReply = self.api.get(&self.pull_route(pull.number)?)?;
        match reply.head_pipeline {
            Some(pipeline) => checks::of_head(&self.api, &pipeline, &pull.head),
            None => Ok(Vec::new()),
        }
    }

    fn log_of(&self, check: &Check) -> ForgeResult<Option<String>> {
        for path in self.job_routes(check, "trace")? {
            if let Some(log) = self.api.log(&path)? {
                return Ok(Some(log));
            }
        }
        Ok(None)
    }

    fn rerun(&self, check: &Check) -> ForgeResult<bool> {
        for path in self.job_routes(check, "retry")? {
            match self.api.post(&path, &json!({})) {
                Ok(()) => return Ok(true),
                Err(failure) if failure.is_about_the_call() => {}
                Err(failure) => return Err(failure),
            }
        }
        Ok(false)
    }

    fn comments(&self, pull: PullNumber) -> ForgeResult<Vec<Comment>> {
        notes::under(&self.api, &self.pull_route(pull)?)
    }

    fn reply(&self, pull: PullNumber, to: &Comment, text: &str) -> ForgeResult<()> {
        let CommentKind::InThread(thread) = &to.kind else { return self.comment(pull, text) };
        let path = format!("{}/discussions/{}/notes", self.pull_route(pull)?, encode(&thread.id));
        match unless(ForgeFailureKind::NotFound, notes::post(&self.api, &path, text))? {
            Some(()) => Ok(()),
            // The thread was deleted meanwhile.
            None => self.comment(pull, text),
        }
    }

    fn comment(&self, pull: PullNumber, text: &str) -> ForgeResult<()> {
        notes::post(&self.api, &format!("{}/notes", self.pull_route(pull)?), text)
    }
}
