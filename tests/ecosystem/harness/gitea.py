"""A real Gitea on a private loopback, and its users."""

import json
import re
import secrets
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import tools
from .machine import TIMEOUT_SECONDS, Machine, namespaces, write_files
from .script import Json

PORT = 3000
ADDRESS = f"127.0.0.1:{PORT}"

SETTINGS = f"""
RUN_USER = root
; It is root only in a sealed namespace.
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {PORT}
ROOT_URL = http://{ADDRESS}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[oauth2]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


def run_beside(machine: Machine, argv: Sequence[str | Path], cwd: Path | None = None) -> str:
    """Runs a program on a server's network. Unlike `Machine.run`, it can do so while the product runs there."""
    command = [*namespaces(machine.network), *argv]
    done = subprocess.run(command, cwd=cwd, env=machine.env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{argv} exited with {done.returncode}:\n{done.stderr}"
    return done.stdout


@dataclass(frozen=True)
class Account:
    """A user, as one of their tokens gives access."""

    machine: Machine
    name: str
    token: str

    def url(self, repository: str) -> str:
        return f"http://{self.name}:{self.token}@{ADDRESS}/{repository}.git"

    def request(self, method: str, path: str, body: Json | None = None) -> tuple[int, Any]:
        command = ["curl", "--silent", "--show-error", "--request", method, "--write-out", r"\n%{http_code}"]
        command += ["--header", f"Authorization: token {self.token}", "--header", "Content-Type: application/json"]
        command += ["--data", json.dumps(body or {}), f"http://{ADDRESS}/api/v1/{path}"]
        reply, _, status = run_beside(self.machine, command).rpartition("\n")
        return int(status), json.loads(reply or "null")

    def api(self, method: str, path: str, body: Json | None = None) -> Any:
        status, reply = self.request(method, path, body)
        assert 200 <= status < 300, f"{method} {path}: {status} {reply}"
        return reply

    def create_repository(self) -> str:
        """The full name of a new private repository."""
        return str(self.api("POST", "user/repos", {"name": secrets.token_hex(6), "private": True})["full_name"])

    def open_pull_request(self, repository: str, head: str) -> str:
        """The request's path in the API."""
        pulls = f"repos/{repository}/pulls"
        return f"{pulls}/{self.once_ready('POST', pulls, {'head': head, 'base': 'main', 'title': 'Change'})['number']}"

    def merge(self, pull_request: str, style: str) -> None:
        self.once_ready("POST", f"{pull_request}/merge", {"Do": style, "delete_branch_after_merge": True})

    def once_ready(self, method: str, path: str, body: Json) -> Any:
        """Gitea learns of a push, and tests a pull request, in the background. Until then it answers 404 or 405."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while (answer := self.request(method, path, body))[0] in (404, 405) and time.monotonic() < deadline:
            time.sleep(0.3)
        assert 200 <= answer[0] < 300, f"{method} {path}: {answer}"
        return answer[1]


class Gitea:
    def __init__(self, root: Path, settings: str = "[actions]\nENABLED = false\n") -> None:
        self.machine = Machine(root)
        self.machine.add(tools.gitea(), tools.host("curl"))
        self.machine.env |= {"GITEA_WORK_DIR": str(root / "gitea"), "USER": "root"}
        write_files(root, {"gitea/custom/conf/app.ini": SETTINGS + settings})

    @contextmanager
    def running(self) -> Iterator["Gitea"]:
        with self.machine.serving(["gitea", "web"], PORT):
            yield self

    def add_user(self, name: str) -> Account:
        who = ["--username", name, "--email", f"{name}@example.com"]
        self.machine.run(
            ["gitea", "admin", "user", "create", *who, "--random-password", "--must-change-password=false"]
        )
        return self.token_of(name, "all")

    def token_of(self, name: str, scopes: str) -> Account:
        options = ["--username", name, "--token-name", secrets.token_hex(6), "--scopes", scopes, "--raw"]
        printed = self.machine.run(["gitea", "admin", "user", "generate-access-token", *options]).stdout
        return Account(self.machine, name, re.findall(r"^[0-9a-f]{40}$", printed, re.M)[0])
