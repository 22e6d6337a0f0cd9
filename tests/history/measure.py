#!/usr/bin/env python3
"""Counts the commits of five public projects that the integrity checks block, and those that they block wrongly.

Usage: measure.py PROGRAM CLONES

PROGRAM is a built git-autopilot. CLONES is a directory that holds a clone of each project under the project's name.
A blocked commit with no line in labels.tsv is printed with its findings, and counts as wrongly blocked.
"""

import csv
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

LIMIT_PERCENT = 2
CATEGORIES = ("test-integrity", "gate-integrity", "test-detection")
# Non-merge commits, counted back from each tip.
SAMPLES = {"held out": slice(0, 150), "tuning": slice(150, 350)}


@dataclass(frozen=True)
class Project:
    name: str
    tip: str
    gates: tuple[str, ...]


PROJECTS = (
    Project("clap", "6982fb1c98c7247e38a6d4f04191b94e30497e7b", ("cargo test --workspace --no-fail-fast",)),
    Project("click", "2c8cd3ac958a7eb316d67f2d316c27086c4c0369", ("python -m pytest",)),
    Project(
        "commander.js",
        "ba6d13ddb4243e5913367734f8c159089ffe7834",
        ("npm run test", "npm run lint", "npm run typecheck"),
    ),
    Project("cobra", "adbc8813901bba65827259daa8e22ff94ec1f30e", ("go test ./...",)),
    Project("jsoup", "46b620860af930eedc193a705eaf7cea5aec89a6", ("mvn --batch-mode clean test",)),
)


class Checker:
    """Runs the program on one project, with an empty home and nothing but git on the path."""

    def __init__(self, program: Path, clone: Path, project: Project, scratch: Path) -> None:
        git = shutil.which("git") or sys.exit("git is not on the path")
        (scratch / "git").symlink_to(git)
        config = scratch / "config.toml"
        gates = (f'[[gates]]\nname = "gate{n}"\nshell = "{line}"\n' for n, line in enumerate(project.gates))
        config.write_text("".join(gates))
        self.command = [str(program), "-C", str(clone), "--config", str(config), "check", "--no-gates", "--json"]
        self.environment = {"PATH": str(scratch), "HOME": str(scratch)}

    def findings(self, commit: str) -> list[str]:
        done = subprocess.run([*self.command, commit], env=self.environment, capture_output=True, text=True)
        if done.returncode not in (0, 1):
            sys.exit(f"cannot check {commit}: {done.stdout}{done.stderr}")
        return [
            f"{finding['path']}:{finding['line']}: {finding['problem']}"
            for finding in json.loads(done.stdout)["findings"]
            # Any edit to a CI file blocks, by rule, so there is no judgement in it to measure.
            if finding["category"] in CATEGORIES and "policy or CI" not in finding["problem"]
        ]


def read_labels() -> dict[str, str]:
    with Path(__file__).with_name("labels.tsv").open(newline="") as file:
        return {row["commit"]: row["block"] for row in csv.DictReader(file, delimiter="\t")}


def measure(checker: Checker, commits: list[str], labels: dict[str, str]) -> Counter[str]:
    counts = Counter(commits=len(commits))
    for commit in commits:
        if findings := checker.findings(commit):
            counts.update(blocked=1, wrong=int(labels.get(commit) != "right"))
            if commit not in labels:
                print(f"{commit} has no label", *findings, sep="\n  ")
    return counts


def describe(counts: Counter[str]) -> str:
    shares = (f"{counts[key]} {key} ({counts[key] / counts['commits']:.1%})" for key in ("blocked", "wrong"))
    return f"{counts['commits']} commits, {', '.join(shares)}"


def main(program: Path, clones: Path) -> int:
    labels = read_labels()
    totals: dict[str, Counter[str]] = {sample: Counter() for sample in SAMPLES}
    for project in PROJECTS:
        clone = clones / project.name
        log = ["git", "-C", str(clone), "rev-list", "--no-merges", project.tip]
        history = subprocess.check_output(log, text=True).split()
        with tempfile.TemporaryDirectory() as scratch:
            checker = Checker(program, clone, project, Path(scratch))
            for sample, span in SAMPLES.items():
                counts = measure(checker, history[span], labels)
                totals[sample].update(counts)
                print(f"{project.name}, {sample}: {describe(counts)}")
    for sample, counts in totals.items():
        print(f"All, {sample}: {describe(counts)}")
    return int(any(100 * counts["wrong"] >= LIMIT_PERCENT * counts["commits"] for counts in totals.values()))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()))
