"""What a mock forge holds. It is kept in a file, which the test and the server change in turn."""

import fcntl
import pickle
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from .project import AUTHOR, OWNER, WRITER, CheckState, Fault, PullState

PAGE_SIZE = 3
MAY_PUSH = {OWNER, AUTHOR, WRITER}


def token_of(person: str) -> str:
    return f"dummy-token-of-{person}"


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


@dataclass
class Note:
    id: int
    author: str
    body: str
    place: tuple[str, int] | None = None
    # The id of the thread's first note, in a reply.
    first: int | None = None
    created_at: str = field(default_factory=now)


@dataclass
class Issue:
    number: int
    author: str
    title: str
    body: str
    labels: list[str]
    is_open: bool = True
    notes: list[Note] = field(default_factory=list)


@dataclass
class Request:
    """A pull request or a merge request."""

    number: int
    author: str
    title: str
    body: str
    branch: str
    target: str
    is_from_a_fork: bool
    is_draft: bool = False
    head: str = ""
    state: PullState = "open"
    merge_commit: str | None = None
    is_squashed: bool = False
    commit_of_pipeline: str = ""
    notes: list[Note] = field(default_factory=list)


@dataclass
class Job:
    id: int
    commit: str
    name: str
    state: CheckState
    log: str
    attempt: int = 1


@dataclass
class Injection:
    fault: Fault
    times: int | None
    on: str


@dataclass
class State:
    # It holds `project.git` and `fork.git`.
    folder: Path
    last_id: int = 100
    issues: dict[int, Issue] = field(default_factory=dict)
    requests: dict[int, Request] = field(default_factory=dict)
    # Those that were replaced too, oldest first.
    jobs: list[Job] = field(default_factory=list)
    reruns: list[str] = field(default_factory=list)
    injections: list[Injection] = field(default_factory=list)
    has_drafts: bool = True
    # The quick actions that GitLab found in what it was sent.
    quick_actions: list[str] = field(default_factory=list)

    def new_id(self) -> int:
        self.last_id += 1
        return self.last_id

    def repository(self, fork: bool = False) -> Path:
        return self.folder / ("fork.git" if fork else "project.git")

    def tip_of(self, branch: str, fork: bool = False) -> str | None:
        command: list[str | Path] = [
            "git",
            "-C",
            self.repository(fork),
            "rev-parse",
            "--verify",
            f"refs/heads/{branch}",
        ]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None

    def follow_branches(self, ref_folder: str) -> None:
        """Does what a forge does after a push: it moves each open request's head, or closes one with no branch."""
        for request in self.requests.values():
            if request.state != "open":
                continue
            tip = self.tip_of(request.branch, request.is_from_a_fork)
            if tip is None:
                request.state = "closed"
            elif tip != request.head:
                request.head = tip
                source, refspec = self.repository(request.is_from_a_fork), f"+{tip}:{ref_folder}/{request.number}/head"
                subprocess.run(["git", "-C", source, "push", "--quiet", self.repository(), refspec], check=True)

    def has_open_request(self, branch: str, fork: bool) -> bool:
        sources = [(other.branch, other.is_from_a_fork) for other in self.requests.values() if other.state == "open"]
        return (branch, fork) in sources

    def latest_jobs(self, commit: str) -> list[Job]:
        """Newest first."""
        latest = {job.name: job for job in self.jobs if job.commit == commit}
        return list(reversed(latest.values()))

    def job(self, job_id: int) -> Job:
        return {job.id: job for job in self.jobs}[job_id]

    def run_again(self, job: Job) -> Job:
        self.reruns.append(job.name)
        self.jobs.append(Job(self.new_id(), job.commit, job.name, "pending", "", job.attempt + 1))
        return self.jobs[-1]


@contextmanager
def locked(file: Path) -> Iterator[State]:
    with file.open("r+b") as handle:
        fcntl.flock(handle, fcntl.LOCK_EX)
        state = pickle.load(handle)
        yield state
        handle.seek(0)
        pickle.dump(state, handle)
        handle.truncate()
