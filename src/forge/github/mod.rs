//! GitHub and GitHub Enterprise, through `gh api`.

mod checks;
mod graphql;
#[cfg(test)]
mod tests;
mod threads;

use serde_json::json;

use super::{
    Account, Check, Comment, CommentKind, Forge, ForgeFailure, ForgeFailureKind, ForgeLocation, ForgeResult,
    IssueNumber, Project, PullContent, PullNumber, PullRequest, TrackerIssue,
    api::{Api, ForgeProgram, Method, Paging, ThroughProgram, encode},
    detect::Server,
    drafts::DraftPrefixes,
    opening::{self, Side},
    shared_routes::{CommentReply, PullReply, SharedRoutes},
    writers::WriteAccess,
};

/// Some plans have no drafts in private repositories. The title then has to say it.
const DRAFTS: DraftPrefixes = DraftPrefixes(&["Draft:"]);

pub struct GitHub {
    routes: SharedRoutes,
}

impl GitHub {
    pub fn new(server: &Server, project: Project) -> Self {
        let api = Api::new(&server.host, Paging::ByHeader, ThroughProgram::new(ForgeProgram::Gh, &server.host));
        Self { routes: SharedRoutes::new(api, project, &DRAFTS) }
    }

    fn conversation(&self, number: u64) -> ForgeResult<Vec<Comment>> {
        let replies: Vec<CommentReply> = self.routes.api.list(&self.routes.conversation_route(number)?)?;
        Ok(replies.into_iter().map(Comment::from).collect())
    }

    /// A comment's `author_association` is no help here, since a member or a collaborator may have only read access.
    fn write_access_of(&self, account: &Account) -> ForgeResult<WriteAccess> {
        if account.login.ends_with("[bot]") {
            return Ok(WriteAccess::No);
        }
        if let Some(may_push) = self.routes.may_push(account)? {
            return Ok(WriteAccess::known(may_push));
        }

        // Only writers are told who writes. But every writer can be assigned an issue, and in a person's own
        // repository nobody else can.
        if !self.routes.api.exists(&self.routes.route(&format!("assignees/{}", encode(&account.login)))?)? {
            return Ok(WriteAccess::No);
        }
        let is_a_persons_own = self.routes.repository(Side::Target)?.owner.kind.as_deref() == Some("User");
        Ok(if is_a_persons_own { WriteAccess::Yes } else { WriteAccess::Withheld })
    }

    fn post_pull(&self, branch: &str, content: &PullContent) -> ForgeResult<PullReply> {
        let path = self.routes.route("pulls")?;
        let mut fields = json!({
            "head": self.routes.head_of(branch)?,
            "base": content.target,
            "title": DRAFTS.write(&content.title, false),
            "body": content.body,
            "draft": content.is_draft,
        });
        // The owner's name is not enough for a fork within one organisation.
        let ours = self.routes.repository(Side::Ours)?;
        let target = self.routes.repository(Side::Target)?;
        if ours.id != target.id && ours.owner.id == target.owner.id {
            fields["head_repo"] = json!(ours.full_name);
        }

        match self.routes.api.send(Method::Post, &path, &fields) {
            Err(failure) if content.is_draft && says_there_are_no_drafts(&failure) => {
                fields["draft"] = json!(false);
                fields["title"] = json!(DRAFTS.write(&content.title, true));
                self.routes.api.send(Method::Post, &path, &fields)
            }
            result => result,
        }
    }

    /// Makes a pull request a draft or ends that, and reports whether the repository has drafts.
    fn set_draft(&self, number: PullNumber, is_draft: bool) -> ForgeResult<bool> {
        let reply = self.routes.pull_reply(number)?;
        if reply.draft == is_draft {
            return Ok(true);
        }
        let mutation = if is_draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
        let query =
            format!("mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}");
        match graphql::call(&self.routes.api, &query, json!({ "id": reply.node_id })) {
            Ok(_) => Ok(true),
            Err(failure) if is_draft && says_there_are_no_drafts(&failure) => Ok(false),
            Err(failure) => Err(failure),
        }
    }
}

fn says_there_are_no_drafts(failure: &ForgeFailure) -> bool {
    failure.kind == ForgeFailureKind::Refused && failure.error.message.contains("Draft pull requests are not supported")
}

impl Forge for GitHub {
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
        self.routes.project.named_writers.decide(account, || self.write_access_of(account))
    }

    fn find_pull(&self, branch: &str) -> ForgeResult<Option<PullRequest>> {
        let head = encode(&format!("{}:{branch}", self.routes.repository(Side::Ours)?.owner.login));
        let replies = self.routes.api.list(&self.routes.route(&format!("pulls?state=all&head={head}"))?)?;
        Ok(opening::open_or_latest(self.routes.pulls_from(branch, replies)?))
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
        let mut marks_draft_in_title = false;
        if content.is_draft || pull.content.is_draft {
            marks_draft_in_title = !self.set_draft(pull.number, content.is_draft)?;
        }
        let path = self.routes.route(&format!("pulls/{}", pull.number.0))?;
        let edit = self.routes.edit_of(pull, content, marks_draft_in_title);
        self.routes.read_pull(self.routes.api.send(Method::Patch, &path, &edit)?)
    }

    fn checks(&self, pull: &PullRequest) -> ForgeResult<Vec<Check>> {
        checks::of_commit(&self.routes, &pull.head)
    }

    fn log_of(&self, check: &Check) -> ForgeResult<Option<String>> {
        let Some(job) = check.job else { return Ok(None) };
        self.routes.api.log(&self.routes.route(&format!("actions/jobs/{job}/logs"))?)
    }

    fn rerun(&self, check: &Check) -> ForgeResult<bool> {
        let Some(job) = check.job else { return Ok(false) };
        checks::rerun(&self.routes, job)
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
