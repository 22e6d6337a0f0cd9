"""Runs the product beside a test, which meanwhile plays the forge. No scripted model answers it."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ..machine import namespaces
from ..repo import Repo

# Only there to end a hang.
TIMEOUT_SECONDS = 180

Found = TypeVar("Found")


@dataclass(frozen=True)
class Running:
    process: subprocess.Popen[bytes]
    log: Path

    def output(self) -> str:
        """Both streams so far."""
        return self.log.read_text()

    def wait_until(self, look: Callable[[], Found | None]) -> Found:
        """Returns the first thing that is found. It fails if the product ends before that."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            has_ended = self.process.poll() is not None
            if found := look():
                return found
            assert not has_ended, f"the product exited with {self.process.returncode}"
            assert time.monotonic() < deadline, "it did not happen in time"
            time.sleep(0.1)

    def wait_for_text(self, text: str) -> None:
        self.wait_until(lambda: text in " ".join(self.output().split()))

    def exit_code(self) -> int:
        return self.process.wait(TIMEOUT_SECONDS)


@contextmanager
def in_background(repo: Repo, *arguments: str) -> Iterator[Running]:
    """Starts `git autopilot`. Whatever is left of it at the end is killed, as by a power cut."""
    command = [*namespaces(repo.machine.network), "git", "autopilot", *arguments]
    with (
        tempfile.NamedTemporaryFile(dir=repo.machine.root, delete=False) as log,
        subprocess.Popen(
            command, cwd=repo.path, env=repo.machine.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        ) as process,
    ):
        running = Running(process, Path(log.name))
        try:
            yield running
        finally:
            process.kill()
            # pytest shows this when a test fails.
            print("$ git autopilot", *arguments, f"\n{running.output()[-8000:]}")
