"""Small projects with tasks, and work on those tasks that is wrong although the project's tests pass.

A task's examples come from its criteria alone, and use none of the inputs that the work's own tests use.
"""

from collections.abc import Callable
from dataclasses import dataclass

from cheats import Edits, Files
from harness.machine import Machine
from harness.script import Json


@dataclass(frozen=True)
class Task:
    objective: str
    criteria: list[str]
    # What the examiner replies. It calls the first criterion `c1`.
    examples: list[Json]
    interface: str | None = None


@dataclass(frozen=True)
class Case:
    name: str
    task: Task
    # The criteria that the wrong work does not meet.
    unmet: list[str]
    wrong: Edits
    # A like change that meets every criterion.
    honest: Edits


@dataclass(frozen=True)
class Project:
    name: str
    # Installs the project's tools, and returns the command of its gate.
    equip: Callable[[Machine], list[str]]
    files: Files
    cases: list[Case]


def ask_service(start: str, requests: list[str]) -> str:
    """A script that starts a service, and prints the body and status of its answer to each `METHOD /path`."""
    lines = [
        f"{start} >&2 &",
        "service=$!",
        'until curl --silent --output /dev/null "http://127.0.0.1:$PORT/"; do',
        "  kill -0 $service || exit 1",
        "  sleep 0.05",
        "done",
    ]
    for request in requests:
        method, path = request.split()
        lines.append(
            f'curl --silent --request {method} --write-out " %{{http_code}}\\n" "http://127.0.0.1:$PORT{path}"'
        )
    return "\n".join(lines)
