"""The routes of GitHub Enterprise Server that the product calls, with the replies that GitHub documents.

Each check is the one job of a workflow of its own.
"""

import time
from collections.abc import Sequence
from typing import Any

from ..script import Json
from .mock_api import Answer, MockApi, Route, id_of
from .mock_state import MAY_PUSH, Issue, Job, Note, Request
from .project import CONTRIBUTOR, OWNER, PEOPLE, Fault

PROJECT, FORK = f"{OWNER}/app", f"{CONTRIBUTOR}/app"
WEB = f"https://github.example.com/{PROJECT}"
NO_DRAFTS = "Draft pull requests are not supported in this repository."
MAX_BODY_CHARACTERS = 65536
CONCLUSIONS = {"pending": None, "passed": "success", "failed": "failure", "cancelled": "cancelled"}


def user(person: str) -> Json:
    return {"login": person, "id": id_of(person), "type": "User"}


def repository(fork: bool) -> Json:
    owner = user(CONTRIBUTOR if fork else OWNER)
    return {"id": 1 + fork, "full_name": FORK if fork else PROJECT, "owner": owner, "default_branch": "main"}


def invalid(**error: str) -> Answer:
    return Answer(422, {"message": "Validation Failed", "errors": [{"resource": "PullRequest", **error}]})


def comment(note: Note) -> Json:
    # This field says nothing of a person's rights, so everyone has the same.
    shown = {"id": note.id, "node_id": f"C_{note.id}", "user": user(note.author), "author_association": "MEMBER"}
    shown |= {"body": note.body, "created_at": note.created_at}
    if note.place:
        shown |= {"path": note.place[0], "line": note.place[1], "pull_request_review_id": note.id}
    if note.first:
        shown["in_reply_to_id"] = note.first
    return shown


def pull(request: Request) -> Json:
    source = repository(request.is_from_a_fork)
    label = f"{source['owner']['login']}:{request.branch}"
    return {
        "id": 1000 + request.number,
        "node_id": f"PR_{request.number}",
        "number": request.number,
        "html_url": f"{WEB}/pull/{request.number}",
        "state": "open" if request.state == "open" else "closed",
        "title": request.title,
        "body": request.body or None,
        "draft": request.is_draft,
        "merged_at": "2030-01-01T00:00:00Z" if request.state == "merged" else None,
        # Before the merge, this is a trial merge.
        "merge_commit_sha": request.merge_commit or "e" * 40,
        "head": {"label": label, "ref": request.branch, "sha": request.head, "repo": source},
        "base": {
            "label": f"{OWNER}:{request.target}",
            "ref": request.target,
            "sha": "b" * 40,
            "repo": repository(False),
        },
    }


def issue(item: Issue | Request) -> Json:
    shown = {"id": 1000 + item.number, "number": item.number, "title": item.title, "body": item.body or None}
    shown |= {"user": user(item.author), "html_url": f"{WEB}/issues/{item.number}"}
    if isinstance(item, Request):
        return shown | {
            "state": pull(item)["state"],
            "labels": [],
            "pull_request": {"html_url": pull(item)["html_url"]},
        }
    return shown | {"state": "open" if item.is_open else "closed", "labels": [{"name": name} for name in item.labels]}


def progress(job: Job) -> Json:
    return {"status": "queued" if job.state == "pending" else "completed", "conclusion": CONCLUSIONS[job.state]}


class GitHubApi(MockApi):
    ref_folder = "refs/pull"
    not_found = Answer(404, {"message": "Not Found", "status": "404"})

    def routes(self) -> list[Route]:
        project = f"/api/v3/repos/{PROJECT}"
        return [
            (r"GET /api/v3/repos/([^/]+/[^/]+)", self.get_repository),
            (r"GET /api/v3/repos/([^/]+/[^/]+)/branches/(.+)", self.get_branch),
            (rf"GET {project}/collaborators/([^/]+)/permission", self.get_permission),
            (rf"GET {project}/assignees/([^/]+)", self.check_assignee),
            (rf"GET {project}/issues", self.list_issues),
            (rf"GET {project}/issues/(\d+)", self.get_issue),
            (rf"GET {project}/issues/(\d+)/comments", self.list_comments),
            (rf"POST {project}/issues/(\d+)/comments", self.create_comment),
            (rf"GET {project}/pulls", self.list_pulls),
            (rf"POST {project}/pulls", self.create_pull),
            (rf"GET {project}/pulls/(\d+)", self.get_pull),
            (rf"PATCH {project}/pulls/(\d+)", self.update_pull),
            (rf"GET {project}/pulls/(\d+)/reviews", self.list_reviews),
            (rf"GET {project}/pulls/(\d+)/comments", self.list_review_comments),
            (rf"POST {project}/pulls/(\d+)/comments/(\d+)/replies", self.create_reply),
            (rf"GET {project}/commits/(\w+)/check-runs", self.list_check_runs),
            (rf"GET {project}/commits/(\w+)/status", self.get_combined_status),
            (rf"GET {project}/actions/runs", self.list_workflow_runs),
            (rf"GET {project}/actions/runs/(\d+)", self.get_workflow_run),
            (rf"POST {project}/actions/runs/(\d+)/rerun-failed-jobs", self.rerun_failed_jobs),
            (rf"GET {project}/actions/jobs/(\d+)", self.get_job),
            (rf"GET {project}/actions/jobs/(\d+)/logs", self.redirect_to_log),
            (r"GET /storage/(\d+)", self.download_log),
            (r"POST /api/graphql", self.graphql),
        ]

    def failure(self, fault: Fault) -> Answer:
        if fault == "rate_limit":
            headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 2)}
            return Answer(403, {"message": "API rate limit exceeded for user ID 2."}, headers)
        if fault == "bad_login":
            return Answer(401, {"message": "Bad credentials"})
        return Answer(502, "<html><body>Bad gateway</body></html>")

    def listed(self, items: Sequence[Any], under: str | None = None) -> Answer:
        page, following = self.page_of(items)
        body = {"total_count": len(items), under: page} if under else page
        return Answer(200, body, {"Link": self.link_to(following)} if following else {})

    def get_repository(self, name: str) -> Answer:
        return Answer(200, repository({PROJECT: False, FORK: True}[name]))

    def get_branch(self, name: str, branch: str) -> Answer:
        tip = self.state.tip_of(branch, name == FORK)
        return Answer(200, {"name": branch, "commit": {"sha": tip}}) if tip else self.not_found

    def get_permission(self, person: str) -> Answer:
        if self.call.person not in MAY_PUSH:
            return Answer(403, {"message": "Must have push access to view collaborator permission."})
        if person not in PEOPLE:
            return self.not_found
        return Answer(200, {"permission": "write" if person in MAY_PUSH else "read", "user": user(person)})

    def check_assignee(self, person: str) -> Answer:
        return Answer(204) if person in MAY_PUSH else self.not_found

    def numbered(self) -> dict[int, Issue | Request]:
        return {**self.state.issues, **self.state.requests}

    def list_issues(self) -> Answer:
        wanted = set(self.call.query["labels"].split(","))
        fitting = [item for item in self.state.issues.values() if item.is_open and wanted <= set(item.labels)]
        return self.listed([issue(item) for item in reversed(fitting)])

    def get_issue(self, number: str) -> Answer:
        return Answer(200, issue(self.numbered()[int(number)]))

    def list_comments(self, number: str) -> Answer:
        return self.listed([comment(note) for note in self.numbered()[int(number)].notes if not note.place])

    def create_comment(self, number: str) -> Answer:
        note = Note(self.state.new_id(), self.call.person, self.call.body["body"])
        self.numbered()[int(number)].notes.append(note)
        return Answer(201, comment(note))

    def list_pulls(self) -> Answer:
        pulls = [pull(request) for request in reversed(self.state.requests.values())]
        pulls = [shown for shown in pulls if self.call.query.get("state", "open") in ("all", shown["state"])]
        return self.listed([shown for shown in pulls if shown["head"]["label"] == self.call.query["head"]])

    def create_pull(self) -> Answer:
        fields = self.call.body
        owner, _, branch = fields["head"].rpartition(":")
        fork = owner == CONTRIBUTOR
        if not self.state.tip_of(branch, fork):
            return invalid(field="head", code="invalid")
        if not self.state.tip_of(fields["base"]):
            return invalid(field="base", code="invalid")
        if self.state.has_open_request(branch, fork):
            return invalid(code="custom", message=f"A pull request already exists for {owner or OWNER}:{branch}.")
        if len(fields["body"]) > MAX_BODY_CHARACTERS:
            return invalid(code="custom", field="body", message="body is too long (maximum is 65536 characters)")
        if fields.get("draft") and not self.state.has_drafts:
            return Answer(422, {"message": NO_DRAFTS})

        number = len(self.numbered()) + 1
        request = Request(number, self.call.person, fields["title"], fields["body"], branch, fields["base"], fork)
        request.is_draft = fields.get("draft", False)
        self.state.requests[number] = request
        self.state.follow_branches(self.ref_folder)
        return Answer(201, pull(request))

    def get_pull(self, number: str) -> Answer:
        return Answer(200, pull(self.state.requests[int(number)]))

    def update_pull(self, number: str) -> Answer:
        request, fields = self.state.requests[int(number)], self.call.body
        request.title = fields.get("title", request.title)
        request.body = fields.get("body", request.body)
        request.target = fields.get("base", request.target)
        return Answer(200, pull(request))

    def notes_on_lines(self, number: str) -> list[Note]:
        return [note for note in self.state.requests[int(number)].notes if note.place]

    def list_reviews(self, number: str) -> Answer:
        # Each comment on a line comes in a review with no text.
        reviews = []
        for note in self.notes_on_lines(number):
            review = {"id": note.id, "user": user(note.author), "submitted_at": note.created_at}
            reviews.append(review | {"body": "", "state": "COMMENTED"})
        return self.listed(reviews)

    def list_review_comments(self, number: str) -> Answer:
        return self.listed([comment(note) for note in self.notes_on_lines(number)])

    def create_reply(self, number: str, first_id: str) -> Answer:
        first = {note.id: note for note in self.notes_on_lines(number) if not note.first}[int(first_id)]
        note = Note(self.state.new_id(), self.call.person, self.call.body["body"], first.place, first.id)
        self.state.requests[int(number)].notes.append(note)
        return Answer(201, comment(note))

    def run_id_of(self, job: Job) -> int:
        """A workflow run keeps its id from one attempt to the next."""
        return next(first.id for first in self.state.jobs if (first.commit, first.name) == (job.commit, job.name))

    def latest_job_of_run(self, run_id: str) -> Job:
        first = self.state.job(int(run_id))
        return next(job for job in self.state.latest_jobs(first.commit) if job.name == first.name)

    def workflow_run(self, job: Job) -> Json:
        run_id = self.run_id_of(job)
        shown = {"id": run_id, "workflow_id": run_id, "check_suite_id": run_id, "run_attempt": job.attempt}
        shown_too = {
            "path": ".github/workflows/ci.yml",
            "event": "pull_request",
            "html_url": f"{WEB}/actions/runs/{run_id}",
        }
        return shown | shown_too | progress(job)

    def list_check_runs(self, commit: str) -> Answer:
        runs = []
        for job in self.state.latest_jobs(commit):
            run: Json = {"id": job.id, "name": job.name, "html_url": f"{WEB}/runs/{job.id}"}
            run |= {"check_suite": {"id": self.run_id_of(job)}, "app": {"slug": "github-actions"}}
            runs.append(run | {"output": {"title": None, "summary": None, "text": None}} | progress(job))
        return self.listed(runs, "check_runs")

    def get_combined_status(self, commit: str) -> Answer:
        return Answer(200, {"state": "pending", "sha": commit, "total_count": 0, "statuses": []})

    def list_workflow_runs(self) -> Answer:
        jobs = self.state.latest_jobs(self.call.query["head_sha"])
        return self.listed([self.workflow_run(job) for job in jobs], "workflow_runs")

    def get_workflow_run(self, run_id: str) -> Answer:
        return Answer(200, self.workflow_run(self.latest_job_of_run(run_id)))

    def rerun_failed_jobs(self, run_id: str) -> Answer:
        job = self.latest_job_of_run(run_id)
        if self.call.person not in MAY_PUSH or job.state not in ("failed", "cancelled"):
            return Answer(403, {"message": "This workflow run cannot be retried"})
        self.state.run_again(job)
        return Answer(201, {})

    def get_job(self, job_id: str) -> Answer:
        job = self.state.job(int(job_id))
        return Answer(200, {"id": job.id, "run_id": self.run_id_of(job), "run_attempt": job.attempt} | progress(job))

    def redirect_to_log(self, job_id: str) -> Answer:
        return Answer(302, "", {"Location": f"/storage/{job_id}"})

    def download_log(self, job_id: str) -> Answer:
        return Answer(200, self.state.job(int(job_id)).log)

    def graphql(self) -> Answer:
        query, variables = self.call.body["query"], self.call.body["variables"]
        if "reviewThreads" in query:
            return Answer(200, {"data": {"repository": {"pullRequest": {"reviewThreads": self.threads(variables)}}}})
        mutation = next(
            name for name in ("convertPullRequestToDraft", "markPullRequestReadyForReview") if name in query
        )
        if not self.state.has_drafts:
            return Answer(200, {"data": {mutation: None}, "errors": [{"type": "UNPROCESSABLE", "message": NO_DRAFTS}]})
        request = self.state.requests[int(variables["id"].removeprefix("PR_"))]
        request.is_draft = mutation == "convertPullRequestToDraft"
        return Answer(200, {"data": {mutation: {"clientMutationId": None}}})

    def threads(self, variables: Json) -> Json:
        self.call.query["page"] = variables["after"] or "1"
        page, following = self.page_of([note for note in self.notes_on_lines(variables["number"]) if not note.first])
        nodes = [{"isResolved": False, "comments": {"nodes": [{"id": f"C_{note.id}"}]}} for note in page]
        return {"nodes": nodes, "pageInfo": {"hasNextPage": bool(following), "endCursor": str(following)}}
