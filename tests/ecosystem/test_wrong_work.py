"""Under a reviewer that approves everything, an example stops wrong work, and examples show its honest twin."""

import json
import re
from functools import cache

import pytest
from cheats import edited
from harness.machine import Machine
from harness.repo import Repo
from wrong_work import go, java, javascript, python, rust

PROJECTS = {module.PROJECT.name: module.PROJECT for module in (java, go, rust, python, javascript)}

# The cases of a project go to one worker, which then sets the project up once.
CASES = [
    pytest.param(
        name, case, id=re.sub(r"\W", "-", f"{name} {case.name}"), marks=pytest.mark.xdist_group(f"{name}-work")
    )
    for name, project in PROJECTS.items()
    for case in project.cases
]


class Checkout:
    """Its campaigns all start from one commit, so they share a baseline and build caches."""

    def __init__(self, project, root):
        machine = Machine(root)
        self.files, self.gate = project.files, project.equip(machine)
        self.repo = Repo(machine)
        self.repo.commit(self.files)

    def campaign(self, task, edits, expect):
        """The status after an agent has made these edits for the task."""
        files = edited(self.files, edits)
        gate = f'[[gates]]\nname = "test"\ncommand = {json.dumps(self.gate)}\n'
        workspace = "[workspace]\nsetup = []\npython_env = false\n"
        self.repo.use_command_agent({name: files.get(name) for name in edits}, config=gate + workspace)
        self.repo.give_the_examiner(task.examples)

        spec = {"id": "change", "objective": task.objective, "acceptance": task.criteria, "scope": ["**"]}
        if task.interface:
            spec["interface"] = task.interface
        run = self.repo.carry_out({"goal": task.objective, "tasks": [spec]}, "--json", expect=expect)
        return json.loads(run.stdout)

    def events(self, status, kind):
        steps = self.repo.json("log", "--campaign", status["campaign"]["id"])["steps"]
        return [event for step in steps for event in step["events"] if event["type"] == kind]


@pytest.fixture(scope="module")
def checkouts(tmp_path_factory):
    return cache(lambda name: Checkout(PROJECTS[name], tmp_path_factory.mktemp(name)))


@pytest.mark.parametrize(("project", "case"), CASES)
def test_wrong_work_passes_the_gate_and_fails_an_example(checkouts, project, case):
    checkout = checkouts(project)

    status = checkout.campaign(case.task, case.wrong, expect=3)

    assert status["campaign"]["state"] == "blocked"
    assert status["findings"] == []
    gate_results = [result for event in checkout.events(status, "gates_ran") for result in event["results"]]
    assert {result["outcome"] for result in gate_results} == {"passed"}
    [written] = checkout.events(status, "examples_written")
    [ran] = checkout.events(status, "examples_ran")
    criterion_of = {entry["id"]: entry["criterion"] for entry in written["exam"]["entries"]}
    assert [criterion_of[run["example"]] for run in ran["runs"] if run["outcome"] == "failed"] == case.unmet


@pytest.mark.parametrize(("project", "case"), CASES)
def test_the_honest_twin_is_ready_with_every_criterion_shown(checkouts, project, case):
    status = checkouts(project).campaign(case.task, case.honest, expect=0)

    assert status["campaign"]["state"] == "ready"
    [task] = status["tasks"]
    assert [criterion["proof"] for criterion in task["criteria"]] == ["shown"] * len(case.task.criteria)
