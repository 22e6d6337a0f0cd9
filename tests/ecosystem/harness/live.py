"""The product as a long-lived process on a sealed machine. These share the host's loopback, so they get no agent."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import CHECKOUT
from .repo import Repo


def use_shell_agent(repo: Repo, roles: str, config: str = "") -> Path:
    """Commits a config for the scripted agent of `cargo test`, with these roles. Gives the agent's own directory."""
    world = repo.machine.root / "world"
    (world / "prompts").mkdir(parents=True)
    shutil.copy(CHECKOUT / "tests/cli/support/agent.sh", world)
    (world / "roles.sh").write_text(roles)
    repo.machine.env["WORLD"] = str(world)
    profile = f'kind = "command"\ncommand = {json.dumps(["sh", str(world / "agent.sh")])}\n'
    profiles = f'[profiles.coder]\n{profile}[profiles.judge]\nmodel = "other"\n{profile}'
    cast = '[roles]\nimplementer = "coder"\nreviewer = "judge"\n'
    gate = '[[gates]]\nname = "test"\nshell = "! grep -rs broken src"\n'
    repo.commit({".autopilot/config.toml": profiles + cast + gate + config})
    return world


@contextmanager
def started(repo: Repo, *arguments: str) -> Iterator[subprocess.Popen[str]]:
    argv = [str(repo.machine.bin / "git-autopilot"), *arguments]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        argv, cwd=repo.path, env=repo.machine.env, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()
