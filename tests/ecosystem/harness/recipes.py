"""Runs the jobs of the CI recipes as a forge's runner does, with the shell steps that their YAML holds."""

import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from . import CHECKOUT, install, tools
from .machine import Machine, write_files
from .script import Json

TOKEN = "token-of-the-job"

# The stand-in for `gh api PATH --jq FILTER` answers from a folder of replies.
GH = f"""#!/bin/sh -e
[ "$GH_TOKEN $1 $3" = "{TOKEN} api --jq" ]
exec jq --raw-output "$4" "$REPLIES/$2.json"
"""
CARGO = '#!/bin/sh\necho "cargo $*"\n'

# What actions/checkout does with `fetch-depth: 0`.
GITHUB_CHECKOUT = """
git init --quiet
git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
git fetch --quiet origin '+refs/heads/*:refs/remotes/origin/*' "$GITHUB_REF"
git checkout --quiet --detach "$GITHUB_SHA"
"""
GITLAB_CHECKOUT = """
git init --quiet
git remote add origin "$CI_PROJECT_URL.git"
git fetch --quiet origin '+refs/heads/*:refs/remotes/origin/*' "$CI_COMMIT_SHA"
git checkout --quiet --detach "$CI_COMMIT_SHA"
"""

SOURCE = {"AUTOPILOT_SOURCE": "https://example.com/git-autopilot.git", "AUTOPILOT_REV": "0123abc"}


@cache
def recipe(name: str) -> Any:
    # check-jsonschema brings a parser of YAML 1.2, in which `on` is a word and not a truth value.
    python = tools.check_jsonschema().programs[0].with_name("python")
    to_json = "import json, sys, ruamel.yaml; print(json.dumps(ruamel.yaml.YAML(typ='safe').load(open(sys.argv[1]))))"
    return json.loads(install.call(python, "-c", to_json, CHECKOUT / "hooks" / name))


@dataclass(frozen=True)
class Job:
    passed: bool
    log: str
    # What a gate saw of the environment, if one ran.
    seen_by_gate: str | None


class Runner:
    """A fresh machine for one job. It has no key, and no name for git."""

    def __init__(self, root: Path) -> None:
        root.mkdir()
        self.machine = Machine(root)
        self.machine.add(tools.host("jq", "sort", "tail"))
        write_files(self.machine.home, {".gitconfig": "[maintenance]\nauto = false\n"})
        for name, script in {"gh": GH, "cargo": CARGO}.items():
            write_files(self.machine.bin, {name: script})
            (self.machine.bin / name).chmod(0o755)
        self.workspace = root / "workspace"
        self.workspace.mkdir()
        self.log = ""

    def run(self, script: str, env: dict[str, str], directory: Path | None = None) -> bool:
        variables = [f"{name}={value}" for name, value in env.items()]
        # A step may fail, so its status is printed last.
        step = ["sh", "-c", 'bash -eo pipefail -c "$0" 2>&1; echo "$?"', script]
        printed = self.machine.run(["env", *variables, *step], directory or self.workspace).stdout
        self.log += printed
        return printed.splitlines()[-1] == "0"

    def job(self, passed: bool) -> Job:
        trace = Path(self.machine.env["TMPDIR"]) / "seen-by-gate"
        return Job(passed, self.log, trace.read_text() if trace.exists() else None)


def evaluate(expression: str, contexts: Json) -> str | bool:
    """Knows as much of GitHub's expressions as the recipe uses, and refuses the rest."""
    if " && " in expression and " || " not in expression:
        return all(evaluate(part, contexts) for part in expression.split(" && "))
    if " || " in expression and " && " not in expression:
        return next(filter(None, (evaluate(part, contexts) for part in expression.split(" || "))), "")
    if comparison := re.fullmatch(r"(\S+) ([!=]=) '([^']*)'", expression):
        name, operator, literal = comparison.groups()
        return (evaluate(name, contexts) == literal) == (operator == "==")
    assert re.fullmatch(r"[\w.-]+", expression), f"cannot evaluate {expression}"
    context, *keys = expression.split(".")
    value = contexts[context]
    for key in keys:
        value = (value or {}).get(key)
    return str(value or "")


def expand(text: str, contexts: Json) -> str:
    return re.sub(r"\$\{\{ (.*?) \}\}", lambda found: str(evaluate(found[1], contexts)), text)


def run_github_job(root: Path, name: str, github: Json, replies: Path, is_cached: bool = True) -> Job | None:
    """Returns nothing if the event does not start the job. `github` is the context of that name."""
    workflow = recipe("github-actions.yml")
    job = workflow["jobs"][name]
    outputs: Json = {}
    contexts = {"github": github | {"token": TOKEN}, "steps": outputs, "runner": {"temp": str(root / "tmp")}}
    if github["event_name"] not in workflow["on"] or ("if" in job and not evaluate(job["if"], contexts)):
        return None

    runner = Runner(root)
    output_file = root / "outputs"
    env = {f"GITHUB_{key.upper()}": github[key] for key in ("event_name", "ref", "repository", "server_url", "sha")}
    env |= workflow["env"] | SOURCE | {"GITHUB_OUTPUT": str(output_file), "REPLIES": str(replies)}
    for step in job["steps"]:
        if "if" in step and not evaluate(step["if"], contexts):
            continue
        output_file.write_text("")
        match step.get("uses"):
            case "actions/checkout@v4":
                assert step["with"] == {"fetch-depth": 0}
                assert runner.run(GITHUB_CHECKOUT, env), runner.log
            case "actions/cache/restore@v4":
                output_file.write_text("cache-hit=true\n" if is_cached else "")
            case "actions/cache/save@v4":
                assert runner.job(True).seen_by_gate is None, "the change's code ran before the program was saved"
            case _:
                assert "${{" not in step["run"], "an event's text must reach a script only as a variable"
                own_env = {key: expand(value, contexts) for key, value in step.get("env", {}).items()}
                directory = expand(step.get("working-directory", str(runner.workspace)), contexts)
                if not runner.run(step["run"], env | own_env, Path(directory)):
                    return runner.job(False)
        if "id" in step:
            outputs[step["id"]] = {"outputs": dict(line.split("=", 1) for line in output_file.read_text().splitlines())}
    return runner.job(True)


def gitlab_rule_holds(condition: str, predefined: dict[str, str]) -> bool:
    """Knows as much of GitLab's conditions as the recipe uses, and refuses the rest."""
    for part in condition.split(" && "):
        comparison = re.fullmatch(r'\$(\w+) == (?:\$(\w+)|"([^"]*)")', part)
        assert comparison, f"cannot evaluate {part}"
        name, other_name, literal = comparison.groups()
        if predefined.get(name) != (predefined[other_name] if other_name else literal):
            return False
    return True


def gitlab_jobs_started_by(predefined: dict[str, str]) -> list[Json]:
    jobs = recipe("gitlab-ci.yml").values()
    return [job for job in jobs if any(gitlab_rule_holds(rule["if"], predefined) for rule in job["rules"])]


def run_gitlab_job(root: Path, predefined: dict[str, str], filled_in: dict[str, str] = SOURCE) -> Job:
    """Runs the one job that such a pipeline has."""
    (job,) = gitlab_jobs_started_by(predefined)
    runner = Runner(root)
    assert job["variables"]["GIT_DEPTH"] == "0"
    assert runner.run(GITLAB_CHECKOUT, predefined), runner.log
    # GitLab gives all the lines of a script to one shell.
    return runner.job(runner.run("\n".join(job["script"]), job["variables"] | filled_in | predefined))
