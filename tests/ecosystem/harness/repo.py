"""A user's repository on a sealed machine, and the product run in it."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .machine import Machine, Run, write_files
from .script import Json

GOAL = "Make the change"


def one_task(*scope: str) -> Json:
    task = {"id": "change", "objective": GOAL, "acceptance": ["It is made"], "scope": list(scope)}
    return {"goal": GOAL, "tasks": [task]}


class Repo:
    def __init__(self, machine: Machine, name: str = "project", made_by: Sequence[str] = ("init",)) -> None:
        """`made_by` is a git command that takes the new directory as its last argument."""
        self.machine, self.path = machine, machine.root / name
        self.path.mkdir()
        self.git(*made_by, str(self.path))

    def run(self, *argv: str | Path, expect: int = 0) -> Run:
        return self.machine.run(argv, self.path, expect)

    def git(self, *arguments: str) -> str:
        # Maintenance detaches, and would count as a process left behind. The product's own git calls keep the default.
        return self.run("git", "-c", "maintenance.auto=false", *arguments).stdout

    def write(self, files: dict[str, str]) -> None:
        write_files(self.path, files)

    def commit(self, files: dict[str, str] | None = None) -> None:
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "Add files")

    def autopilot(self, *arguments: str | Path, expect: int = 0) -> Run:
        return self.run("git", "autopilot", *arguments, expect=expect)

    def json(self, *arguments: str, expect: int = 0) -> Any:
        return json.loads(self.autopilot(*arguments, "--json", expect=expect).stdout)

    def commit_id(self, revision: str = "HEAD") -> str:
        return self.git("rev-parse", "--verify", revision).strip()

    def carry_out(self, plan: Json, *options: str, expect: int = 0) -> Run:
        file = self.machine.root / "plan.json"
        file.write_text(json.dumps(plan))
        return self.autopilot("do", "--plan", file, "--yes", *options, expect=expect)

    def command_profile(self, script: object) -> str:
        """The config of a profile that runs `command_agent.py` on this script."""
        file = self.machine.root / "attempts.json"
        file.write_text(json.dumps(script))
        command = [sys.executable, "-S", str(Path(__file__).with_name("command_agent.py")), str(file)]
        return f'[profiles.script]\nkind = "command"\ncommand = {json.dumps(command)}\n'

    def use_command_agent(self, *attempts: dict[str, str | None], config: str = "") -> None:
        """Configures an agent that writes these files on each attempt (None deletes), and plays every role."""
        profile = self.command_profile(attempts)
        budget = f"[budget]\nattempts = {len(attempts)}\n"
        write_files(self.machine.home, {".config/git-autopilot/config.toml": profile + budget + config})

    def give_the_examiner(self, examples: list[Json]) -> None:
        """Sets what the command agent replies as the examiner."""
        write_files(self.machine.root, {"examiner.json": json.dumps({"examples": examples, "not_shown": []})})

    def declare(self, paths: list[str]) -> None:
        """Sets the deviations that the command agent declares as the implementer."""
        deviations = [{"path": path, "reason": "The new behaviour made this out of date"} for path in paths]
        write_files(self.machine.root, {"implementer.json": json.dumps({"deviations": deviations})})

    def turn_the_sandbox_off(self) -> None:
        write_files(self.machine.home, {".config/git-autopilot/config.toml": 'workspace.sandbox = "off"\n'})

    def events(self, kind: str) -> list[Json]:
        return [event for step in self.json("log")["steps"] for event in step["events"] if event["type"] == kind]

    def gate_results(self, task: str | None) -> list[Json]:
        """Oldest first. With no task, the results on the campaign's tip, beginning with the baseline."""
        return [result for event in self.events("gates_ran") if event["task"] == task for result in event["results"]]

    def tasks(self) -> dict[str, tuple[str, int]]:
        """Each task's state and count of attempts."""
        return {task["id"]: (task["state"], task["attempts"]) for task in self.json("status")["tasks"]}

    def ready_branch(self) -> str:
        """The branch of a campaign that must be ready, with a sound record."""
        campaign = self.json("status")["campaign"]
        assert campaign["state"] == "ready", campaign
        self.autopilot("fsck")
        self.git("fsck", "--strict")
        return str(campaign["branch"])

    def changed_on(self, branch: str) -> list[str]:
        return self.git("diff", "--name-only", "--no-renames", "HEAD", branch).splitlines()
