"""Bare repositories that stand in for GitHub or GitLab: their buttons, and the events that they give to CI."""

import itertools
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from .machine import write_files
from .recipes import SOURCE, Job, run_github_job, run_gitlab_job
from .repo import Repo
from .script import Json

PROJECT = "team/project"
NO_COMMIT = "0" * 40

# Each brings the commit $1 onto HEAD.
WAYS_TO_MERGE = {
    "merge": 'git merge --quiet --no-ff --no-edit "$1"',
    "squash": 'git merge --quiet --squash "$1" && git commit --quiet --message "All at once"',
    "rebase": 'git rebase --quiet --force-rebase "$(git rev-parse HEAD)" "$1"',
}


@dataclass
class PullRequest:
    number: int
    source: str
    head: str
    # GitHub keeps reporting the base that the pull request was opened on.
    first_base: str


class LocalForge:
    def __init__(self, author: Repo) -> None:
        self.author, self.root = author, author.machine.root
        self.server_url = (self.root / "server").as_uri()
        self.pull_requests: list[PullRequest] = []
        self.merged_by_commit: dict[str, PullRequest] = {}
        self.job_numbers = itertools.count()
        self.create_repository(PROJECT, copy_of=".")
        # A forge also serves commits that no ref has any longer.
        author.git("-C", str(self.path(PROJECT)), "config", "uploadpack.allowAnySHA1InWant", "true")
        author.git("remote", "add", "origin", self.url(PROJECT))
        self.scratch = Repo(author.machine, "scratch", ["clone", "--config=maintenance.auto=false", self.url(PROJECT)])

    def create_repository(self, repository: str, copy_of: str) -> None:
        # The maintenance that follows a push detaches, and would count as a process left behind.
        self.author.git("clone", "--quiet", "--bare", "-c", "receive.autogc=false", copy_of, str(self.path(repository)))

    def path(self, repository: str) -> Path:
        return self.root / "server" / f"{repository}.git"

    def url(self, repository: str) -> str:
        return f"{self.server_url}/{repository}.git"

    def tip(self) -> str:
        return self.scratch.git("ls-remote", "origin", "refs/heads/main").split()[0]

    def delete_fork(self, repository: str) -> None:
        shutil.rmtree(self.path(repository))

    def open_pull_request(self, source: str, head: str = "HEAD") -> PullRequest:
        """The author pushes a branch to `source`, and syncs with it. A fork is made if there is none."""
        if not self.path(source).exists():
            self.create_repository(source, copy_of=self.url(PROJECT))
        request = PullRequest(len(self.pull_requests) + 1, source, self.author.commit_id(head), self.tip())
        self.pull_requests.append(request)
        self.scratch.git("fetch", "--quiet", str(self.author.path), request.head)
        self.move_head(request, request.head)
        self.author.autopilot("sync", self.url(source))
        return request

    def move_head(self, request: PullRequest, commit: str) -> None:
        request.head = commit
        self.scratch.git("push", "--quiet", self.url(request.source), f"+{commit}:refs/heads/topic-{request.number}")
        self.scratch.git("push", "--quiet", "origin", f"+{commit}:refs/pull/{request.number}/head")

    def combine(self, way: str, commit: str, onto: str) -> str:
        script = f'git checkout --quiet --detach "$2"; {{ {WAYS_TO_MERGE[way]}; }} >&2; git rev-parse HEAD'
        return self.scratch.run("sh", "-ec", script, "sh", commit, onto).stdout.strip()

    def commit_on(self, parent: str, files: dict[str, str]) -> str:
        """A commit that nobody has reviewed."""
        self.scratch.git("checkout", "--quiet", "--detach", parent)
        self.scratch.commit(files)
        return self.scratch.commit_id()

    def update_branch(self, request: PullRequest, way: str) -> None:
        if way == "merge":
            self.move_head(request, self.combine(way, self.tip(), onto=request.head))
        else:
            self.move_head(request, self.combine(way, request.head, onto=self.tip()))

    def push(self, commit: str) -> Json:
        """Moves main, and returns the event."""
        before = self.tip()
        self.scratch.git("push", "--quiet", "origin", f"+{commit}:refs/heads/main")
        return {"event_name": "push", "ref": "refs/heads/main", "sha": commit, "event": {"before": before}}

    def merge(self, way: str, *requests: PullRequest) -> Json:
        """Merges them in one push, as a merge queue does, and deletes their branches. Returns the event."""
        tip = self.tip()
        for request in requests:
            base, tip = tip, self.combine(way, request.head, onto=tip)
            for commit in self.scratch.git("rev-list", f"{base}..{tip}").split():
                self.merged_by_commit[commit] = request
            self.scratch.git("push", "--quiet", "--delete", self.url(request.source), f"topic-{request.number}")
        return self.push(tip)

    def pull_request_event(self, request: PullRequest) -> Json:
        ref = f"refs/pull/{request.number}/merge"
        test_merge = self.combine("merge", request.head, onto=self.tip())
        self.scratch.git("push", "--quiet", "origin", f"+{test_merge}:{ref}")
        event = {"pull_request": self.describe(request)}
        return {"event_name": "pull_request", "ref": ref, "sha": test_merge, "event": event}

    def merge_group_event(self, way: str, *requests: PullRequest) -> Json:
        """The event for the last entry of a queue of these pull requests."""
        tip = self.tip()
        for request in requests:
            base, tip = tip, self.combine(way, request.head, onto=tip)
            ref = f"refs/heads/gh-readonly-queue/main/pr-{request.number}-{base}"
            self.scratch.git("push", "--quiet", "origin", f"+{tip}:{ref}")
        group = {"base_ref": "refs/heads/main", "base_sha": base, "head_ref": ref, "head_sha": tip}
        return {"event_name": "merge_group", "ref": ref, "sha": tip, "event": {"merge_group": group}}

    def describe(self, request: PullRequest) -> Json:
        """The fields of GitHub's object that CI may go by. A fork that was deleted is null."""
        repository = {"full_name": request.source} if self.path(request.source).exists() else None
        return {
            "number": request.number,
            "merged_at": "2020-01-01T00:00:00Z" if request in self.merged_by_commit.values() else None,
            "base": {"ref": "main", "sha": request.first_base},
            "head": {"sha": request.head, "repo": repository},
        }

    def write_replies(self, folder: Path) -> None:
        replies: dict[str, object] = {}
        for request in self.pull_requests:
            replies[f"pulls/{request.number}"] = self.describe(request)
        for commit in self.scratch.git("rev-list", self.tip()).split():
            merged = self.merged_by_commit.get(commit)
            replies[f"commits/{commit}/pulls"] = [self.describe(merged)] if merged else []
        write_files(folder, {f"repos/{PROJECT}/{path}.json": json.dumps(reply) for path, reply in replies.items()})

    def github_job(
        self, event: Json, name: str = "verify", is_cached: bool = True, api_is_down: bool = False
    ) -> Job | None:
        number = next(self.job_numbers)
        replies = self.root / f"replies-{number}"
        if not api_is_down:
            self.write_replies(replies)
        github = event | {"repository": PROJECT, "server_url": self.server_url}
        return run_github_job(self.root / f"job-{number}", name, github, replies, is_cached)

    def gitlab_job(
        self, request: PullRequest, runs_in: str, merged: tuple[str, str] | None = None, filled_in: Json = SOURCE
    ) -> Job:
        """`merged` is the target and the result, in a merged results pipeline or a merge train."""
        target, commit = merged or ("", request.head)
        ref_path = f"refs/merge-requests/{request.number}/head"
        self.scratch.git("push", "--quiet", "origin", f"+{request.head}:{ref_path}")
        self.scratch.git("push", "--quiet", self.url(runs_in), f"{commit}:refs/pipelines/{commit}")
        predefined = {
            "CI_PIPELINE_SOURCE": "merge_request_event",
            "CI_COMMIT_SHA": commit,
            "CI_PROJECT_ID": runs_in,
            "CI_PROJECT_URL": f"{self.server_url}/{runs_in}",
            "CI_MERGE_REQUEST_PROJECT_URL": f"{self.server_url}/{PROJECT}",
            "CI_MERGE_REQUEST_REF_PATH": ref_path,
            "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": request.head if merged else "",
            "CI_MERGE_REQUEST_SOURCE_PROJECT_ID": request.source,
            "CI_MERGE_REQUEST_SOURCE_PROJECT_URL": f"{self.server_url}/{request.source}",
            "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
            "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": target,
        }
        return run_gitlab_job(self.root / f"job-{next(self.job_numbers)}", predefined, filled_in)

    def gitlab_job_after(self, push: Json) -> Job:
        """`push` is the event that `push` or `merge` returned."""
        predefined = {
            "CI_PIPELINE_SOURCE": "push",
            "CI_COMMIT_BRANCH": "main",
            "CI_DEFAULT_BRANCH": "main",
            "CI_COMMIT_BEFORE_SHA": push["event"]["before"],
            "CI_COMMIT_SHA": push["sha"],
            "CI_PROJECT_URL": f"{self.server_url}/{PROJECT}",
        }
        return run_gitlab_job(self.root / f"job-{next(self.job_numbers)}", predefined)
