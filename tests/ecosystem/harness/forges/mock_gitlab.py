"""The routes of GitLab that the product calls, with the replies that GitLab documents.

The project is in a subgroup, and each commit's checks are the jobs of one pipeline.
"""

import re
from collections.abc import Sequence
from typing import Any

from ..script import Json
from .mock_api import Answer, MockApi, Route, id_of
from .mock_state import MAY_PUSH, Issue, Job, Note, Request, now
from .project import CONTRIBUTOR, PEOPLE, Fault

PROJECT, FORK = "group/subgroup/app", f"{CONTRIBUTOR}/app"
PROJECT_ID, FORK_ID = 1, 2
WEB = f"https://gitlab.example.com/{PROJECT}/-"
DRAFT = re.compile(r"(\[draft\]|\(draft\)|draft:)\s*", re.I)
QUICK_ACTION = re.compile(r"^/(merge|approve|close|ready|draft|label|assign)\b.*\n?", re.I | re.M)
STATUSES = {"pending": "pending", "passed": "success", "failed": "failed", "cancelled": "canceled"}


def user(person: str) -> Json:
    return {"id": id_of(person), "username": person, "state": "active"}


def issue(item: Issue) -> Json:
    shown: Json = {"id": 1000 + item.number, "iid": item.number, "title": item.title, "description": item.body or None}
    shown |= {"state": "opened" if item.is_open else "closed", "labels": item.labels, "author": user(item.author)}
    return shown | {"web_url": f"{WEB}/issues/{item.number}"}


def note_of(note: Note) -> Json:
    shown: Json = {"id": note.id, "body": note.body, "author": user(note.author), "created_at": note.created_at}
    shown |= {"system": False, "resolvable": bool(note.place), "type": "DiffNote" if note.place else None}
    if note.place:
        path, line = note.place
        shown |= {
            "resolved": False,
            "position": {"old_path": path, "new_path": path, "old_line": None, "new_line": line},
        }
    return shown


def job_of(job: Job) -> Json:
    shown: Json = {"id": job.id, "name": job.name, "status": STATUSES[job.state], "allow_failure": False}
    if job.state == "failed":
        shown["failure_reason"] = "script_failure"
    return shown | {"web_url": f"{WEB}/jobs/{job.id}"}


class GitLabApi(MockApi):
    ref_folder = "refs/merge-requests"
    not_found = Answer(404, {"message": "404 Not found"})

    def routes(self) -> list[Route]:
        any_project, project = r"/api/v4/projects/(\d+)", f"/api/v4/projects/{PROJECT_ID}"
        request = rf"{project}/merge_requests/(\d+)"
        return [
            (r"GET /api/v4/projects/([^/]+)", self.get_project),
            (r"GET /api/v4/users/(\d+)", self.get_user),
            (rf"GET {project}/members/all/(\d+)", self.get_member),
            (rf"GET {any_project}/repository/branches/([^/]+)", self.get_branch),
            (rf"GET {project}/issues", self.list_issues),
            (rf"GET {project}/issues/(\d+)", self.get_issue),
            (rf"GET {project}/(issues|merge_requests)/(\d+)/discussions", self.list_discussions),
            (rf"GET {project}/merge_requests", self.list_requests),
            (rf"POST {any_project}/merge_requests", self.create_request),
            (rf"GET {request}", self.get_request),
            (rf"PUT {request}", self.update_request),
            (rf"POST {request}/notes", self.create_note),
            (rf"POST {request}/discussions/(\w+)/notes", self.create_reply),
            (rf"GET {any_project}/pipelines/(\d+)/jobs", self.list_jobs),
            (rf"GET {any_project}/pipelines/(\d+)/bridges", self.list_bridges),
            (rf"GET {any_project}/repository/commits/(\w+)/statuses", self.list_statuses),
            (rf"GET {any_project}/jobs/(\d+)/trace", self.get_trace),
            (rf"POST {any_project}/jobs/(\d+)/retry", self.retry_job),
        ]

    def failure(self, fault: Fault) -> Answer:
        if fault == "rate_limit":
            return Answer(429, "Retry later\n", {"Retry-After": "2", "RateLimit-Remaining": "0"})
        if fault == "bad_login":
            return Answer(401, {"message": "401 Unauthorized"})
        return Answer(502, "<html><body>GitLab is not responding</body></html>")

    def listed(self, items: Sequence[Any]) -> Answer:
        page, following = self.page_of(items)
        headers = {"X-Next-Page": str(following or ""), "X-Total": str(len(items))}
        return Answer(200, page, headers | ({"Link": self.link_to(following)} if following else {}))

    def after_quick_actions(self, text: str) -> str:
        """Notes each quick action that GitLab would carry out, and takes it out of the text as GitLab does."""
        text = text.replace("\r", "")
        self.state.quick_actions += QUICK_ACTION.findall(text)
        return QUICK_ACTION.sub("", text).rstrip()

    def get_project(self, path: str) -> Answer:
        return Answer(200, {"id": {PROJECT: PROJECT_ID, FORK: FORK_ID}[path], "path_with_namespace": path})

    def get_user(self, user_id: str) -> Answer:
        return Answer(200, user(PEOPLE[int(user_id) - 1]) | {"bot": False})

    def get_member(self, user_id: str) -> Answer:
        person = PEOPLE[int(user_id) - 1]
        return Answer(200, user(person) | {"access_level": 30}) if person in MAY_PUSH else self.not_found

    def get_branch(self, project_id: str, branch: str) -> Answer:
        tip = self.state.tip_of(branch, int(project_id) == FORK_ID)
        return Answer(200, {"name": branch, "commit": {"id": tip}}) if tip else self.not_found

    def list_issues(self) -> Answer:
        wanted = set(self.call.query["labels"].split(","))
        fitting = [item for item in self.state.issues.values() if item.is_open and wanted <= set(item.labels)]
        return self.listed([issue(item) for item in reversed(fitting)])

    def get_issue(self, number: str) -> Answer:
        return Answer(200, issue(self.state.issues[int(number)]))

    def list_discussions(self, kind: str, number: str) -> Answer:
        item = self.state.issues[int(number)] if kind == "issues" else self.state.requests[int(number)]
        # GitLab writes notes of its own, under the name of whoever caused them.
        own = {
            "id": 1,
            "body": "changed the description",
            "author": user(item.author),
            "created_at": now(),
            "system": True,
        }
        discussions = [{"id": "0" * 40, "individual_note": True, "notes": [own]}]
        for first in (note for note in item.notes if not note.first):
            notes = [note_of(note) for note in item.notes if first.id in (note.id, note.first)]
            discussions.append({"id": f"{first.id:040}", "individual_note": not first.place, "notes": notes})
        return self.listed(discussions)

    def project_of(self, commit: str) -> int:
        """A fork's pipeline runs in the fork."""
        forks = [request for request in self.state.requests.values() if request.is_from_a_fork]
        return FORK_ID if any(request.head == commit for request in forks) else PROJECT_ID

    def pipeline(self, request: Request) -> Json | None:
        """After a push, the earlier pipeline is still named until there is a new one."""
        commit = request.head if self.state.latest_jobs(request.head) else request.commit_of_pipeline
        request.commit_of_pipeline = commit
        if not (jobs := self.state.latest_jobs(commit)):
            return None
        states = {job.state for job in jobs}
        status = STATUSES[next(state for state in ("pending", "failed", "cancelled", "passed") if state in states)]
        pipeline_id = next(job.id for job in self.state.jobs if job.commit == commit)
        shown = {"id": pipeline_id, "project_id": self.project_of(commit), "sha": commit, "ref": request.branch}
        return shown | {"status": status, "web_url": f"{WEB}/pipelines/{pipeline_id}", "yaml_errors": None}

    def merge_request(self, request: Request) -> Json:
        return {
            "id": 1000 + request.number,
            "iid": request.number,
            "web_url": f"{WEB}/merge_requests/{request.number}",
            "state": "opened" if request.state == "open" else request.state,
            "title": request.title,
            "description": request.body or None,
            "draft": request.is_draft,
            "source_branch": request.branch,
            "target_branch": request.target,
            "source_project_id": FORK_ID if request.is_from_a_fork else PROJECT_ID,
            "target_project_id": PROJECT_ID,
            "sha": request.head,
            "merge_commit_sha": None if request.is_squashed else request.merge_commit,
            "squash_commit_sha": request.merge_commit if request.is_squashed else None,
        }

    def list_requests(self) -> Answer:
        fitting = [other for other in self.state.requests.values() if other.branch == self.call.query["source_branch"]]
        return self.listed([self.merge_request(request) for request in reversed(fitting)])

    def create_request(self, project_id: str) -> Answer:
        fields, fork = self.call.body, int(project_id) == FORK_ID
        branch = fields["source_branch"]
        if (self.call.person == CONTRIBUTOR) != fork or fields.get("target_project_id", int(project_id)) != PROJECT_ID:
            return Answer(403, {"message": "403 Forbidden"})
        if not self.state.tip_of(branch, fork) or not self.state.tip_of(fields["target_branch"]):
            return Answer(400, {"message": {"source_branch": ["does not exist"]}})
        if self.state.has_open_request(branch, fork):
            return Answer(409, {"message": ["Another open merge request already exists for this source branch: !1"]})

        number = len(self.state.requests) + 1
        self.state.requests[number] = Request(number, self.call.person, "", "", branch, fields["target_branch"], fork)
        self.state.follow_branches(self.ref_folder)
        return Answer(201, self.update_request(str(number)).body)

    def get_request(self, number: str) -> Answer:
        request = self.state.requests[int(number)]
        return Answer(200, self.merge_request(request) | {"head_pipeline": self.pipeline(request)})

    def update_request(self, number: str) -> Answer:
        request, fields = self.state.requests[int(number)], self.call.body
        request.title = fields.get("title", request.title)
        request.is_draft = bool(DRAFT.match(request.title))
        request.body = self.after_quick_actions(fields.get("description", request.body))
        request.target = fields.get("target_branch", request.target)
        return self.get_request(number)

    def create_note(self, number: str) -> Answer:
        note = Note(self.state.new_id(), self.call.person, self.after_quick_actions(self.call.body["body"]))
        self.state.requests[int(number)].notes.append(note)
        return Answer(201, note_of(note))

    def create_reply(self, number: str, discussion: str) -> Answer:
        notes = self.state.requests[int(number)].notes
        first = {f"{note.id:040}": note for note in notes if not note.first}[discussion]
        text = self.after_quick_actions(self.call.body["body"])
        notes.append(Note(self.state.new_id(), self.call.person, text, first.place, first.id))
        return Answer(201, note_of(notes[-1]))

    def job_in(self, project_id: str, job_id: str) -> Job:
        job = self.state.job(int(job_id))
        if self.project_of(job.commit) != int(project_id):
            raise KeyError(job_id)
        return job

    def list_jobs(self, project_id: str, pipeline_id: str) -> Answer:
        return self.listed([job_of(job) for job in self.state.latest_jobs(self.job_in(project_id, pipeline_id).commit)])

    def list_bridges(self, project_id: str, pipeline_id: str) -> Answer:
        return self.listed([])

    def list_statuses(self, project_id: str, commit: str) -> Answer:
        return self.listed([job_of(job) for job in self.state.latest_jobs(commit)])

    def get_trace(self, project_id: str, job_id: str) -> Answer:
        return Answer(200, self.job_in(project_id, job_id).log)

    def retry_job(self, project_id: str, job_id: str) -> Answer:
        job = self.job_in(project_id, job_id)
        if job.state == "pending" or job not in self.state.latest_jobs(job.commit):
            return Answer(403, {"message": "403 Forbidden - Job is not retryable"})
        return Answer(201, job_of(self.state.run_again(job)))
