#!/usr/bin/env python3
"""Replays commits of public projects as campaigns, and counts those that stop and those that end with a question.

CLONES holds a clone of each project under the project's name, with `node_modules` installed in that of qs. The path
must have `go`, `node`, and a `python` with pytest and Click. Nothing is downloaded.

RESULTS gets the outcome and the transcript of each commit, and the repository of each that went wrong. A commit that
has an outcome there is not replayed again. The exit code is 1 if a sound commit stopped, or a later step failed.
"""

import argparse
import json
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import Any

# Only these are on a campaign's path, so that it can find no real agent program.
TOOLS = ("git", "ssh-keygen", "bwrap", "sh", "bash", "env", "cat", "echo", "less", "sed", "sleep", "true", "false")
TOOLCHAINS = ("go", "node", "python")
TEST_FILE = re.compile(r"^tests?/|_test\.go$")
DEFINITION_FILE = re.compile(r"^\.github/workflows/|^(package\.json|\.nycrc|pyproject\.toml|tox\.ini|go\.mod)$")


@dataclass(frozen=True)
class Project:
    name: str
    tip: str
    source_suffix: str
    gate: tuple[str, ...]
    # This finds the name of each failure in the gate's output.
    failure_pattern: str


PROJECTS = (
    Project(
        name="click",
        tip="2c8cd3ac958a7eb316d67f2d316c27086c4c0369",
        source_suffix=".py",
        # Collecting that file takes as long as running all the other tests.
        gate=("python", "-m", "pytest", "--ignore=tests/test_stream_lifecycle.py"),
        failure_pattern=r"^(?:FAILED|ERROR) (.+?)(?: - .*)?$",
    ),
    Project(
        name="pflag",
        tip="5fdac2d16c16d60605cb8baa887e8c5c38ef623f",
        source_suffix=".go",
        gate=("go", "test", "./..."),
        failure_pattern=r"^\s*--- FAIL: (\S+)",
    ),
    Project(
        name="qs",
        tip="3a890d4ecd3deb72a45d90be36f4f8c5970467c7",
        source_suffix=".js",
        # Its package script runs this under nyc, which writes to the home directory.
        gate=("tape", "test/**/*.js"),
        failure_pattern=r"^not ok \d+ (.*)$",
    ),
    Project(
        name="tomli",
        tip="920e20b1cf495b63f6d4a6aa3cd5e4ff25f5f5a7",
        source_suffix=".py",
        gate=("python", "-m", "unittest"),
        failure_pattern=r"^(?:FAIL|ERROR): (.*)$",
    ),
)


class Ending(StrEnum):
    READY = "ready"
    QUESTIONS = "questions"
    STOPPED = "stopped"
    STOPPED_UNSOUND = "stopped_unsound"


@dataclass
class Outcome:
    ending: Ending
    implementer_runs: int
    question_kinds: list[str] = field(default_factory=list)
    # This is why the campaign stopped, or what failed after its work was finished.
    problem: str | None = None

    def is_a_fault(self) -> bool:
        return self.problem is not None and self.ending != Ending.STOPPED_UNSOUND


def guess_scope(message: str, files: list[str], source_suffix: str) -> list[str]:
    """Returns all source files, with each top folder and each other file whose name is a word of the message."""
    words = set(re.findall(r"\w+", message.lower()))
    scope = {f"**/*{source_suffix}"}
    for file in map(PurePosixPath, files):
        top_folder = file.parts[0]
        if len(file.parts) > 1 and top_folder.lower() in words:
            scope.add(f"{top_folder}/**")
        elif file.suffix != source_suffix and file.stem.lower() in words:
            scope.add(str(file))
    return sorted(scope)


class Replay:
    """Replays one commit in a repository of its own, with a scratch home and none of the caller's variables."""

    def __init__(self, program: Path, clone: Path, results: Path, project: Project, commit: str) -> None:
        self.program = program
        self.clone = clone
        self.project = project
        self.commit = commit
        self.name = f"{project.name}-{commit[:10]}"
        self.outcome_file = results / f"{self.name}.json"
        self.transcript = results / f"{self.name}.log"
        self.scratch = results / self.name
        self.repository = self.scratch / "repository"
        self.agent_log = self.scratch / "tmp" / "agent-runs"
        self.environment = {
            "PATH": f"{self.scratch / 'bin'}:{clone / 'node_modules' / '.bin'}",
            "HOME": str(self.scratch / "home"),
            "TMPDIR": str(self.scratch / "tmp"),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "GOCACHE": str(results / "go-cache"),
            "NODE_PATH": str(clone / "node_modules"),
            "PYTHONPATH": "src",
        }

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            command,
            cwd=self.repository,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        with self.transcript.open("a") as transcript:
            print("$", *command, file=transcript)
            print(f"{done.stderr}{done.stdout}exit {done.returncode}\n", file=transcript)
        return done

    def autopilot(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return self.run(str(self.program), *arguments)

    def git(self, *arguments: str) -> str:
        command = ["git", *arguments]
        return subprocess.check_output(command, cwd=self.repository, env=self.environment, text=True)

    def paths(self, subcommand: str, *arguments: str) -> list[str]:
        return self.git(subcommand, "--name-only", "-z", *arguments).split("\0")[:-1]

    def status(self) -> Any:
        return json.loads(self.autopilot("status", "--json").stdout)

    def agent_runs(self) -> list[str]:
        return self.agent_log.read_text().split()

    def make_scratch(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
        for folder in ("bin", "home", "tmp", "repository"):
            (self.scratch / folder).mkdir(parents=True)
        self.transcript.write_text("")
        self.agent_log.write_text("")
        (self.scratch / "home" / ".gitconfig").write_text("[user]\nname = Replay\nemail = replay@example.invalid\n")

        for tool in TOOLS:
            if found := shutil.which(tool):
                (self.scratch / "bin" / tool).symlink_to(found)
        # Python does not find its virtual environment through a link, so these get a script each.
        for tool in TOOLCHAINS:
            found = shutil.which(tool) or sys.exit(f"{tool} is not on the path")
            launcher = self.scratch / "bin" / tool
            launcher.write_text(f'#!/bin/sh\nexec {shlex.quote(found)} "$@"\n')
            launcher.chmod(0o755)

    def make_repository(self) -> None:
        """Checks out the parent, and commits a config on it because `verify` reads only a committed one."""
        self.git("clone", "--quiet", "--no-checkout", str(self.clone), ".")
        self.git("checkout", "--quiet", "-B", "main", f"{self.commit}^")
        self.git("remote", "remove", "origin")

        agent = [sys.executable, str(Path(__file__).with_name("replay_agent.py")), str(self.scratch / "script.json")]
        config = self.repository / ".autopilot" / "config.toml"
        config.parent.mkdir()
        config.write_text(
            f'[profiles.scripted]\nkind = "command"\ncommand = {json.dumps(agent)}\n'
            f'[[gates]]\nname = "test"\ncommand = {json.dumps(self.project.gate)}\n'
            "[workspace]\nsetup = []\npython_env = false\n"
        )
        self.git("add", "--force", str(config))
        self.git("commit", "--quiet", "--message", "Configure git autopilot")

    def write_agent_script(self, message: str) -> None:
        parent = f"{self.commit}^"
        old_files = self.paths("ls-tree", "-r", parent)
        scope = guess_scope(message, old_files, self.project.source_suffix)

        changed = self.paths("diff", "--no-renames", parent, self.commit)
        pathspecs = [f":(glob){pattern}" for pattern in scope]
        in_scope = self.paths("diff", "--no-renames", parent, self.commit, "--", *pathspecs)
        deviations = []
        for path in changed:
            is_existing_test = path in old_files and TEST_FILE.search(path)
            if path not in in_scope or is_existing_test or DEFINITION_FILE.search(path):
                deviations.append(path)

        patch = self.scratch / "commit.patch"
        self.git("diff", "--binary", "--no-renames", f"--output={patch}", parent, self.commit)
        task = {"id": "replay", "objective": message, "acceptance": [message.splitlines()[0]], "scope": scope}
        script = {
            "task": task,
            "patch": str(patch),
            "changed": changed,
            "deviations": deviations,
            "log": str(self.agent_log),
        }
        (self.scratch / "script.json").write_text(json.dumps(script))

    def run_campaign(self, message: str) -> Outcome:
        goal = self.scratch / "goal.txt"
        goal.write_text(message)
        for step in (("do", "--plan-only", "--file", str(goal)), ("approve", "--yes"), ("run",)):
            done = self.autopilot(*step)
            if done.returncode != 0:
                break

        status = self.status()
        campaign = status.get("campaign") or {}
        blocker = campaign.get("blocker") or {}
        implementer_runs = self.agent_runs().count("implementer")
        is_ready = campaign.get("state") == "ready"
        if not is_ready and blocker.get("type") != "questions_open":
            return self.stopped(json.dumps(blocker) if blocker else done.stderr.strip())
        # A scripted judge passes a part of the work too, so the files are compared.
        if differing := self.paths("diff", "--no-renames", self.commit, campaign["branch"], "--", ":!.autopilot"):
            return self.stopped(f"{len(differing)} files differ from the real commit's, such as {differing[0]}")

        if is_ready:
            return Outcome(Ending.READY, implementer_runs, problem=self.accept_and_verify())
        kinds = [question["kind"] for question in status["questions"]]
        return Outcome(Ending.QUESTIONS, implementer_runs, kinds, self.answer_yes() or self.accept_and_verify())

    def stopped(self, cause: str) -> Outcome:
        ending = Ending.STOPPED if self.is_sound() else Ending.STOPPED_UNSOUND
        return Outcome(ending, self.agent_runs().count("implementer"), problem=cause)

    def answer_yes(self) -> str | None:
        """Returns what went wrong, if anything did."""
        runs_before = self.agent_runs()
        if code := self.autopilot("decide", "--yes").returncode:
            return f"decide exits {code}"
        if self.status()["campaign"]["state"] != "ready":
            return "the campaign is not ready after decide"
        if self.agent_runs() != runs_before:
            return "decide ran an agent"
        return None

    def accept_and_verify(self) -> str | None:
        """Returns what went wrong, if anything did."""
        base = self.git("rev-parse", "main").strip()
        if code := self.autopilot("accept").returncode:
            return f"accept exits {code}"
        if code := self.autopilot("verify", f"{base}..main").returncode:
            return f"verify exits {code}"
        return None

    def is_sound(self) -> bool:
        """Reports whether the gate, run without the program, has no failure on the commit that its parent lacks."""
        return self.gate_failures(self.commit) <= self.gate_failures(f"{self.commit}^")

    def gate_failures(self, revision: str) -> set[str]:
        self.git("checkout", "--quiet", "--force", "--detach", revision)
        done = self.run(*self.project.gate)
        self.git("clean", "--quiet", "-dfx")
        self.git("checkout", "--quiet", "--force", "main")
        if done.returncode == 0:
            return set()
        names = re.findall(self.project.failure_pattern, done.stdout + done.stderr, re.MULTILINE)
        return set(names) or {"a failure with no name"}

    def outcome(self) -> Outcome:
        if self.outcome_file.exists():
            return Outcome(**json.loads(self.outcome_file.read_text()))

        self.make_scratch()
        self.make_repository()
        message = self.git("log", "-1", "--format=%B", self.commit).strip()
        self.write_agent_script(message)
        outcome = self.run_campaign(message)

        self.outcome_file.write_text(json.dumps(asdict(outcome)))
        print(self.name, outcome.ending, *sorted(set(outcome.question_kinds)), outcome.problem or "", file=sys.stderr)
        if outcome.problem is None:
            shutil.rmtree(self.scratch)
        return outcome


def count(outcome: Outcome) -> dict[str, int]:
    kinds = set(outcome.question_kinds)
    return {
        "Commits": 1,
        "Ready": outcome.ending == Ending.READY,
        "With a question": outcome.ending == Ending.QUESTIONS,
        "On scope": "scope" in kinds,
        "On a test": "test" in kinds,
        "On a gate or CI": "definition" in kinds,
        "With a question if unread": bool(kinds - {"scope"}),
        "Sent back": outcome.implementer_runs > 1,
        "Stopped, sound": outcome.ending == Ending.STOPPED,
        "Stopped, unsound": outcome.ending == Ending.STOPPED_UNSOUND,
    }


def print_table(replays: list[Replay], outcomes: list[Outcome]) -> None:
    rows: dict[str, Counter[str]] = {replay.project.name: Counter() for replay in replays}
    rows["All"] = Counter()
    for replay, outcome in zip(replays, outcomes, strict=True):
        for row in (replay.project.name, "All"):
            for column, number in count(outcome).items():
                rows[row][column] += number

    columns = list(rows["All"])
    print("| Project |", " | ".join(columns), "|")
    print("|---|" + "--:|" * len(columns))
    for name, counts in rows.items():
        print(f"| {name} |", " | ".join(str(counts[column]) for column in columns), "|")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", metavar="PROGRAM", type=Path, help="a built git-autopilot")
    parser.add_argument("clones", metavar="CLONES", type=Path)
    parser.add_argument("results", metavar="RESULTS", type=Path)
    parser.add_argument("--count", type=int, default=26, help="how many first-parent commits of each project")
    parser.add_argument("--skip", type=int, default=0, help="how many of the newest to leave out")
    parser.add_argument("--jobs", type=int, default=1, help="how many to replay at once")
    return parser.parse_args()


def main(arguments: argparse.Namespace) -> int:
    replays = []
    for project in PROJECTS:
        clone = arguments.clones.resolve() / project.name
        span = [f"--skip={arguments.skip}", f"--max-count={arguments.count}", project.tip]
        history = subprocess.check_output(["git", "rev-list", "--first-parent", *span], cwd=clone, text=True)
        for commit in history.split():
            replays.append(Replay(arguments.program.resolve(), clone, arguments.results.resolve(), project, commit))

    with ThreadPoolExecutor(arguments.jobs) as pool:
        outcomes = list(pool.map(Replay.outcome, replays))

    print_table(replays, outcomes)
    for replay, outcome in zip(replays, outcomes, strict=True):
        if outcome.problem is not None:
            print(f"{replay.name}, {outcome.ending}: {outcome.problem}")
    return int(any(outcome.is_a_fault() for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main(parse_arguments()))
