"""A project on a mock of GitHub or GitLab. Git reaches its bare repository on disk, through `insteadOf`."""

import pickle
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from .. import tools
from ..machine import Machine, write_files
from . import mock_github, mock_gitlab
from .mock_state import PAGE_SIZE, Injection, Issue, Job, Note, State, locked, token_of
from .project import AUTHOR, WRITER, CheckState, Comment, Fault, ForgeServer, MergeStyle, Project, Pull

PORT = 3000


class MockProject(Project):
    has_jobs = True
    page_size = PAGE_SIZE

    def __init__(self, server: Machine, kind: str) -> None:
        super().__init__(server)
        self.kind, self.host = kind, f"{kind}.example.com"
        self.folder = Path(tempfile.mkdtemp(dir=server.root))
        self.git("init", "--quiet", "--bare", self.address_for_git(AUTHOR))
        self.git("config", "--file", f"{self.address_for_git(AUTHOR)}/config", "receive.autogc", "false")
        (server.root / "state").write_bytes(pickle.dumps(State(self.folder)))

    @contextmanager
    def state(self) -> Iterator[State]:
        with locked(self.server.root / "state") as state:
            api = mock_github.GitHubApi if self.kind == "github" else mock_gitlab.GitLabApi
            state.follow_branches(api.ref_folder)
            yield state

    def url(self, fork: bool = False) -> str:
        if self.kind == "github":
            return f"git@{self.host}:{mock_github.FORK if fork else mock_github.PROJECT}.git"
        return f"https://{self.host}/{mock_gitlab.FORK if fork else mock_gitlab.PROJECT}.git"

    def address_for_git(self, person: str, fork: bool = False) -> str:
        return str(State(self.folder).repository(fork))

    def log_in(self, machine: Machine, person: str = AUTHOR) -> None:
        with (machine.home / ".gitconfig").open("a") as settings:
            for fork in (False, True):
                settings.write(f'[url "{self.address_for_git(person, fork)}"]\ninsteadOf = {self.url(fork)}\n')
        token = token_of(person)
        if self.kind == "github":
            machine.add(tools.gh())
            account = f"oauth_token: {token}"
            login = f"{self.host}:\n  user: {person}\n  {account}\n  users:\n    {person}:\n      {account}\n"
            settings_of_gh = f'version: "1"\nhttp_unix_socket: {self.server.root / "socket"}\n'
            write_files(machine.home / ".config/gh", {"config.yml": settings_of_gh, "hosts.yml": login})
        else:
            machine.add(tools.glab())
            login = f'hosts:\n  {self.host}: {{api_host: "127.0.0.1:{PORT}", api_protocol: http, token: {token}}}\n'
            write_files(machine.home / ".config/glab-cli", {"config.yml": login})
            (machine.home / ".config/glab-cli/config.yml").chmod(0o600)

    def log_out(self, machine: Machine) -> None:
        shutil.rmtree(machine.home / ".config" / ("gh" if self.kind == "github" else "glab-cli"))

    def file_issue(self, title: str, body: str, labels: Sequence[str] = (), by: str = WRITER) -> int:
        with self.state() as state:
            # GitHub counts issues and pull requests together.
            number = len(state.issues) + (len(state.requests) if self.kind == "github" else 0) + 1
            state.issues[number] = Issue(number, by, title, body, list(labels))
        return number

    def comment_on_issue(self, number: int, text: str, by: str = WRITER) -> None:
        with self.state() as state:
            state.issues[number].notes.append(Note(state.new_id(), by, text))

    def is_issue_open(self, number: int) -> bool:
        with self.state() as state:
            return state.issues[number].is_open

    def pulls(self) -> list[Pull]:
        with self.state() as state:
            requests = list(state.requests.values())
        return [
            Pull(
                number=request.number,
                state=request.state,
                title=request.title.removeprefix("Draft: ") if request.is_draft else request.title,
                body=request.body,
                is_draft=request.is_draft,
                branch=request.branch,
                target=request.target,
                head=request.head,
                is_from_a_fork=request.is_from_a_fork,
            )
            for request in requests
        ]

    def comments(self, pull: int) -> list[Comment]:
        with self.state() as state:
            return [Comment(note.author, note.body, note.place) for note in state.requests[pull].notes]

    def comment(self, pull: int, text: str, by: str = WRITER) -> None:
        with self.state() as state:
            state.requests[pull].notes.append(Note(state.new_id(), by, text))

    def comment_on_line(self, pull: int, path: str, line: int, text: str, by: str = WRITER) -> None:
        with self.state() as state:
            state.requests[pull].notes.append(Note(state.new_id(), by, text, (path, line)))

    def post_check(self, commit: str, name: str, state: CheckState, log: str = "") -> None:
        with self.state() as held:
            earlier = next((job for job in held.latest_jobs(commit) if job.name == name), None)
            if earlier and earlier.state == "pending":
                earlier.state, earlier.log = state, log
            else:
                held.jobs.append(Job(held.new_id(), commit, name, state, log, earlier.attempt + 1 if earlier else 1))

    def reruns(self) -> list[str]:
        with self.state() as state:
            return state.reruns

    def merge(self, pull: int, style: MergeStyle = "squash") -> None:
        with self.state() as state:
            request, repository = state.requests[pull], state.repository()
            assert request.state == "open" and not request.is_draft, request
            target = self.git("rev-parse", request.target, cwd=repository)
            tree = self.git("merge-tree", "--write-tree", target, request.head, cwd=repository)
            parents = ["-p", target] if style == "squash" else ["-p", target, "-p", request.head]
            commit = self.git("commit-tree", tree, *parents, "-m", request.title, cwd=repository)
            self.git("update-ref", f"refs/heads/{request.target}", commit, target, cwd=repository)
            self.git("update-ref", "-d", f"refs/heads/{request.branch}", cwd=state.repository(request.is_from_a_fork))
            request.state, request.merge_commit, request.is_squashed = "merged", commit, style == "squash"

            for number in re.findall(r"(?i)\b(?:closes|fixes|resolves) #(\d+)", request.body):
                state.issues[int(number)].is_open = False
            for stacked in state.requests.values():
                if stacked.state == "open" and stacked.target == request.branch:
                    stacked.target = request.target

    def inject(self, fault: Fault, times: int | None = 1, on: str = "") -> None:
        with self.state() as state:
            state.injections.append(Injection(fault, times, on))

    def recover(self) -> None:
        with self.state() as state:
            state.injections.clear()

    def create_fork(self) -> None:
        fork = self.address_for_git(AUTHOR, fork=True)
        self.git("clone", "--quiet", "--bare", "--config=receive.autogc=false", self.address_for_git(AUTHOR), fork)


class MockServer(ForgeServer):
    def __init__(self, root: Path, kind: str) -> None:
        self.kind, self.machine = kind, Machine(root)
        self.machine.env["PYTHONPATH"] = str(Path(__file__).parents[2])

    def running(self) -> AbstractContextManager[object]:
        places = [self.machine.root / "state", self.machine.root / "socket"]
        command = [sys.executable, "-B", "-m", "harness.forges.mock_server", self.kind]
        return self.machine.serving([*command, *places, str(PORT)], PORT)

    def new_project(self) -> MockProject:
        return MockProject(self.machine, self.kind)
