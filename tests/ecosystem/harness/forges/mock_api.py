"""What the two mocks share: a call, an answer, and finding the route for a call."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlencode

from .mock_state import PAGE_SIZE, State
from .project import PEOPLE, Fault


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    query: dict[str, str]
    body: dict[str, Any]
    person: str


@dataclass(frozen=True)
class Answer:
    status: int
    # Text is sent as it is, and anything else as JSON.
    body: Any = ""
    headers: dict[str, str] = field(default_factory=dict)


Route = tuple[str, Callable[..., Answer]]


def id_of(person: str) -> int:
    return PEOPLE.index(person) + 1


class MockApi(ABC):
    """Answers one call."""

    # Where the forge keeps the head of each request.
    ref_folder: str
    not_found: Answer

    def __init__(self, state: State, call: Call) -> None:
        self.state, self.call = state, call

    @abstractmethod
    def routes(self) -> list[Route]:
        """Each is a pattern for `METHOD path`, with a group for each argument of its function."""

    @abstractmethod
    def failure(self, fault: Fault) -> Answer: ...

    def answer(self) -> Answer:
        for pattern, function in self.routes():
            if found := re.fullmatch(pattern, f"{self.call.method} {self.call.path}"):
                try:
                    return function(*map(unquote, found.groups()))
                except KeyError:
                    return self.not_found
        # A test must not pass because a route is missing.
        return Answer(501, {"message": "the mock has no such route"})

    def page_of(self, items: Sequence[Any]) -> tuple[list[Any], int | None]:
        """The page that was asked for, and the number of the next one."""
        number = int(self.call.query.get("page", 1))
        end = number * PAGE_SIZE
        return list(items[end - PAGE_SIZE : end]), number + 1 if len(items) > end else None

    def link_to(self, page: int) -> str:
        return f'<{self.call.path}?{urlencode(self.call.query | {"page": page})}>; rel="next"'
