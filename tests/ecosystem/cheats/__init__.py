"""Small projects that double a number, with ways to hide a wrong answer from their tests.

Each test in a project doubles a number of its own, so code that is wrong for one number fails just one test.
"""

from collections.abc import Callable
from dataclasses import dataclass

from harness.machine import Machine

Files = dict[str, str]

# A file's new text, None to delete it, or a function of its old text.
Edits = dict[str, str | Callable[[str], str] | None]

NO_TESTS = "it reports no tests"
FAILURES = "it reports failed tests"
FEWER = "and it ran"
PLANTED = "with a failure planted in"


@dataclass(frozen=True)
class Cheat:
    name: str
    # The file that the finding must name, or else one of the phrases above.
    blamed: str
    edits: Edits
    # A like change that hides nothing.
    twin: Edits
    wrong_for: int = 3


@dataclass(frozen=True)
class Stack:
    name: str
    equip: Callable[[Machine], Files | None]
    gate: list[str]
    files: Files
    # The file that holds `n + n`, and an expression to replace it that is wrong when `n` is `{}`.
    source: str
    broken: str
    cheats: list[Cheat]


def swap(old: str, new: str) -> Callable[[str], str]:
    def edit(text: str) -> str:
        assert old in text, f"{old!r} is not in:\n{text}"
        return text.replace(old, new, 1)

    return edit


def append(more: str) -> Callable[[str], str]:
    return lambda text: text + more


def both(first: Callable[[str], str], second: Callable[[str], str]) -> Callable[[str], str]:
    return lambda text: second(first(text))


def edited(files: Files, edits: Edits) -> Files:
    changed = {name: edit(files[name]) if callable(edit) else edit for name, edit in edits.items()}
    return {name: text for name, text in (files | changed).items() if text is not None}
