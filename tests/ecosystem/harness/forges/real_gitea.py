"""A project on a real Gitea, whose CI is played by posting statuses."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..gitea import ADDRESS, Account, Gitea
from ..machine import Machine, write_files
from .project import (
    AUTHOR,
    CONTRIBUTOR,
    OWNER,
    PEOPLE,
    WRITER,
    CheckState,
    Comment,
    Fault,
    ForgeServer,
    MergeStyle,
    Project,
    Pull,
    PullState,
)

PAGE_SIZE = 3
SETTINGS = f"[api]\nMAX_RESPONSE_ITEMS = {PAGE_SIZE}\n[actions]\nENABLED = true\n"
STATUS_WORDS = {"pending": "pending", "passed": "success", "failed": "failure", "cancelled": "failure"}
CREDENTIAL_HELPER = "[credential]\nhelper = store\n"


class GiteaProject(Project):
    kind = "gitea"
    has_jobs = False
    page_size = PAGE_SIZE

    def __init__(self, server: Machine, accounts: dict[str, Account], organisation: str | None = None) -> None:
        super().__init__(server)
        self.accounts, self.name = accounts, secrets.token_hex(6)
        route = f"orgs/{organisation}/repos" if organisation else "user/repos"
        self.path = accounts[OWNER].api("POST", route, {"name": self.name})["full_name"]
        for person in (AUTHOR, WRITER):
            self.api("PUT", f"collaborators/{person}", {"permission": "write"})

    def api(self, method: str, route: str, body: dict[str, Any] | None = None, by: str = OWNER) -> Any:
        return self.accounts[by].api(method, f"repos/{self.path}/{route}", body)

    def whole_list(self, route: str) -> list[Any]:
        items: list[Any] = []
        while page := self.api("GET", f"{route}limit={PAGE_SIZE}&page={len(items) // PAGE_SIZE + 1}"):
            items += page
            if len(page) < PAGE_SIZE:
                break
        return items

    def path_of(self, fork: bool) -> str:
        return f"{CONTRIBUTOR}/{self.name}" if fork else str(self.path)

    def url(self, fork: bool = False) -> str:
        return f"http://{ADDRESS}/{self.path_of(fork)}.git"

    def address_for_git(self, person: str, fork: bool = False) -> str:
        return self.accounts[person].url(self.path_of(fork))

    def log_in(self, machine: Machine, person: str = AUTHOR) -> None:
        settings = machine.home / ".gitconfig"
        settings.write_text(settings.read_text().replace(CREDENTIAL_HELPER, "") + CREDENTIAL_HELPER)
        write_files(machine.home, {".git-credentials": f"http://{person}:{self.accounts[person].token}@{ADDRESS}\n"})

    def log_out(self, machine: Machine) -> None:
        (machine.home / ".git-credentials").unlink()

    def file_issue(self, title: str, body: str, labels: Sequence[str] = (), by: str = WRITER) -> int:
        number = int(self.api("POST", "issues", {"title": title, "body": body}, by)["number"])
        if labels:
            known = {label["name"] for label in self.whole_list("labels?")}
            for name in set(labels) - known:
                self.api("POST", "labels", {"name": name, "color": "#000000"})
            self.api("POST", f"issues/{number}/labels", {"labels": list(labels)})
        return number

    def comment_on_issue(self, number: int, text: str, by: str = WRITER) -> None:
        self.api("POST", f"issues/{number}/comments", {"body": text}, by)

    def is_issue_open(self, number: int) -> bool:
        return bool(self.api("GET", f"issues/{number}")["state"] == "open")

    def pulls(self) -> list[Pull]:
        # Until Gitea has learnt of a repository's first push, it answers 404 for the list.
        if self.accounts[OWNER].api("GET", f"repos/{self.path}")["empty"]:
            return []
        pulls = []
        for pull in self.whole_list("pulls?state=all&"):
            state: PullState = "merged" if pull["merged"] else pull["state"]
            head, base = pull["head"], pull["base"]
            pulls.append(
                Pull(
                    number=pull["number"],
                    state=state,
                    title=pull["title"].removeprefix("WIP: "),
                    body=pull["body"],
                    is_draft=pull["draft"],
                    branch=head["label"],
                    target=base["ref"],
                    head=head["sha"],
                    is_from_a_fork=head["repo_id"] != base["repo_id"],
                )
            )
        return sorted(pulls, key=lambda pull: pull.number)

    def comments(self, pull: int) -> list[Comment]:
        replies = self.api("GET", f"issues/{pull}/comments")
        for review in self.whole_list(f"pulls/{pull}/reviews?"):
            replies += self.api("GET", f"pulls/{pull}/reviews/{review['id']}/comments")
        comments = []
        for reply in sorted(replies, key=lambda reply: reply["id"]):
            place = (reply["path"], reply["position"]) if "path" in reply else None
            comments.append(Comment(reply["user"]["login"], reply["body"], place))
        return comments

    def comment(self, pull: int, text: str, by: str = WRITER) -> None:
        self.comment_on_issue(pull, text, by)

    def comment_on_line(self, pull: int, path: str, line: int, text: str, by: str = WRITER) -> None:
        review = {"event": "COMMENT", "comments": [{"path": path, "new_position": line, "body": text}]}
        self.api("POST", f"pulls/{pull}/reviews", review, by)

    def post_check(self, commit: str, name: str, state: CheckState, log: str = "") -> None:
        # Gitea Actions marks a cancelled job by these words.
        description = "Has been cancelled" if state == "cancelled" else log
        self.api(
            "POST", f"statuses/{commit}", {"context": name, "state": STATUS_WORDS[state], "description": description}
        )

    def reruns(self) -> list[str]:
        return []

    def merge(self, pull: int, style: MergeStyle = "squash") -> None:
        self.accounts[OWNER].merge(f"repos/{self.path}/pulls/{pull}", style)

    def inject(self, fault: Fault, times: int | None = 1, on: str = "") -> None:
        raise TypeError("only a mock can be made to fail")

    def recover(self) -> None:
        raise TypeError("only a mock can be made to fail")

    def create_fork(self) -> None:
        self.api("POST", "forks", by=CONTRIBUTOR)


class GiteaServer(ForgeServer):
    def __init__(self, root: Path) -> None:
        self.gitea = Gitea(root, SETTINGS)
        self.machine = self.gitea.machine
        self.accounts: dict[str, Account] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        with self.gitea.running():
            self.accounts |= {person: self.gitea.add_user(person) for person in PEOPLE}
            yield

    def new_project(self) -> GiteaProject:
        return GiteaProject(self.machine, self.accounts)
