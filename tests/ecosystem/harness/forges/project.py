"""What a test does on a forge as its other people and as its CI. All of it works while the product runs."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..gitea import run_beside
from ..machine import Machine, write_files
from ..repo import Repo

OWNER = "owner"
# The product runs under this login, which may push and is no admin.
AUTHOR = "author"
WRITER = "writer"
STRANGER = "stranger"
# This one may not push, and works from a fork.
CONTRIBUTOR = "contributor"
PEOPLE = [OWNER, AUTHOR, WRITER, STRANGER, CONTRIBUTOR]

CheckState = Literal["pending", "passed", "failed", "cancelled"]
PullState = Literal["open", "merged", "closed"]
MergeStyle = Literal["merge", "squash"]
# "lost_reply" does what was asked, and then answers as "down" does.
Fault = Literal["rate_limit", "down", "bad_login", "lost_reply"]


@dataclass(frozen=True)
class Comment:
    author: str
    body: str
    # The path and the line, for a comment in a thread.
    place: tuple[str, int] | None = None


@dataclass(frozen=True)
class Pull:
    number: int
    state: PullState
    # Without the prefix that marks a draft.
    title: str
    body: str
    is_draft: bool
    branch: str
    target: str
    head: str
    is_from_a_fork: bool


class Project(ABC):
    """A public repository on a forge."""

    kind: str
    # Set if a check has a log and can be run again. Without that, the log is posted as the check's description.
    has_jobs: bool
    # A list that is longer than this has a second page.
    page_size: int

    def __init__(self, server: Machine) -> None:
        self.server = server

    @abstractmethod
    def url(self, fork: bool = False) -> str:
        """The address that a person would clone. It works on a machine that has logged in."""

    @abstractmethod
    def log_in(self, machine: Machine, person: str = AUTHOR) -> None:
        """Gives a machine the forge's program and a person's login, as `gh`, `glab` or git would store it."""

    @abstractmethod
    def log_out(self, machine: Machine) -> None: ...

    @abstractmethod
    def file_issue(self, title: str, body: str, labels: Sequence[str] = (), by: str = WRITER) -> int: ...

    @abstractmethod
    def comment_on_issue(self, number: int, text: str, by: str = WRITER) -> None: ...

    @abstractmethod
    def is_issue_open(self, number: int) -> bool: ...

    @abstractmethod
    def pulls(self) -> list[Pull]:
        """Open or not, oldest first."""

    @abstractmethod
    def comments(self, pull: int) -> list[Comment]:
        """Of all kinds, oldest first."""

    @abstractmethod
    def comment(self, pull: int, text: str, by: str = WRITER) -> None: ...

    @abstractmethod
    def comment_on_line(self, pull: int, path: str, line: int, text: str, by: str = WRITER) -> None: ...

    @abstractmethod
    def post_check(self, commit: str, name: str, state: CheckState, log: str = "") -> None:
        """Replaces an earlier result of that name. The check that is posted first is on the last page."""

    @abstractmethod
    def reruns(self) -> list[str]:
        """The names of the checks that were run again. Each is pending until its next result is posted."""

    @abstractmethod
    def merge(self, pull: int, style: MergeStyle = "squash") -> None:
        """Merges as the owner, and deletes the branch."""

    @abstractmethod
    def inject(self, fault: Fault, times: int | None = 1, on: str = "") -> None:
        """Makes a mock fail the next calls whose `METHOD path?query` matches `on`, or all with `times=None`."""

    @abstractmethod
    def recover(self) -> None:
        """Takes back the faults that were injected."""

    @abstractmethod
    def create_fork(self) -> None: ...

    @abstractmethod
    def address_for_git(self, person: str, fork: bool = False) -> str:
        """Where the harness's own git finds the repository."""

    def git(self, *arguments: str | Path, cwd: Path | None = None) -> str:
        return run_beside(self.server, ["git", "-c", "maintenance.auto=false", *arguments], cwd).strip()

    def tip_of(self, branch: str, fork: bool = False) -> str | None:
        listed = self.git("ls-remote", self.address_for_git(OWNER, fork), f"refs/heads/{branch}")
        return listed.split()[0] if listed else None

    def push_commit(self, branch: str, files: dict[str, str], by: str = WRITER) -> str:
        with tempfile.TemporaryDirectory(dir=self.server.root) as folder:
            clone = Path(folder)
            self.git("clone", "--quiet", "--branch", branch, self.address_for_git(by), clone)
            write_files(clone, files)
            self.git("add", "--all", cwd=clone)
            self.git("commit", "--message", "Change by hand", f"--author={by} <{by}@example.com>", cwd=clone)
            self.git("push", "--quiet", cwd=clone)
            return self.git("rev-parse", "HEAD", cwd=clone)

    def delete_branch(self, branch: str) -> None:
        with tempfile.TemporaryDirectory(dir=self.server.root) as folder:
            self.git("init", "--quiet", "--bare", folder)
            self.git("push", "--quiet", self.address_for_git(OWNER), "--delete", branch, cwd=Path(folder))

    def work_from_a_fork(self, repo: Repo) -> None:
        """Makes the repository that of a contributor, with their fork as `origin` and the project as `upstream`."""
        self.create_fork()
        self.log_in(repo.machine, CONTRIBUTOR)
        repo.git("remote", "rename", "origin", "upstream")
        repo.git("remote", "add", "origin", self.url(fork=True))


class ForgeServer(ABC):
    machine: Machine

    @property
    def network(self) -> int | None:
        """What a `Machine` needs in order to reach the server."""
        return self.machine.network

    @abstractmethod
    def running(self) -> AbstractContextManager[object]: ...

    @abstractmethod
    def new_project(self) -> Project:
        """An empty repository. A mock has only one at a time."""

    def publish(self, repo: Repo) -> Project:
        """Logs the repository's machine in as the author, and pushes `main` to a new project as `origin`."""
        project = self.new_project()
        project.log_in(repo.machine)
        repo.git("remote", "add", "origin", project.url())
        repo.git("push", "--quiet", "--set-upstream", "origin", "main")
        return project
