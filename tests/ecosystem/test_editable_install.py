"""With the project installed editable in the user's active environment, gates still test the snapshot."""

import json

import pytest
from harness import tools
from harness.repo import one_task

PYPROJECT = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "sample"
version = "1.0"
"""
TEST = "from sample import double\n\ndef test_double():\n    assert double(3) == 6\n"
GOOD, ALSO_GOOD, BROKEN = (f"def double(n):\n    return {body}\n" for body in ("n + n", "2 * n", "n"))


@pytest.fixture(params=["src/sample/__init__.py", "sample/__init__.py"], ids=["src", "flat"])
def module(request, machine, repo):
    machine.add(tools.python())
    ignore = ".venv/\n*.egg-info/\n__pycache__/\n"
    repo.commit({"pyproject.toml": PYPROJECT, "tests/test_sample.py": TEST, request.param: GOOD, ".gitignore": ignore})
    venv = repo.path / ".venv"
    repo.run("python3", "-m", "venv", venv)
    machine.env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{machine.env['PATH']}"}
    repo.run("pip", "install", "--quiet", "pytest", "--editable", ".")
    imported = machine.run(["python", "-c", "import sample; print(sample.__file__)"]).stdout
    assert imported == f"{repo.path / request.param}\n"
    return request.param


def test_the_snapshot_decides_and_not_the_checkout(repo, module):
    # Unlike the detected `python -m pytest`, the `pytest` program does not put its working directory on the path.
    for program in (None, "pytest", f"{repo.path}/.venv/bin/pytest"):
        config = f'[[gates]]\nname = "test"\ncommand = {json.dumps([program])}\n' if program else ""

        repo.use_command_agent({module: BROKEN}, config=config)
        repo.run("pytest")
        repo.carry_out(one_task(module), expect=3)
        [result] = repo.gate_results("change")
        assert result["outcome"] == "failed" and "assert 3 == 6" in result["excerpt"], program
        assert repo.tasks() == {"change": ("parked", 1)}
        repo.autopilot("abandon")

        repo.use_command_agent({module: ALSO_GOOD}, config=config)
        repo.write({module: BROKEN})
        repo.run("pytest", expect=1)
        repo.carry_out(one_task(module))
        [result] = repo.gate_results("change")
        assert (result["outcome"], result["command"]) == ("passed", program or "python -m pytest")
        assert repo.git("show", f"{repo.ready_branch()}:{module}") == ALSO_GOOD
        repo.autopilot("abandon")
        repo.write({module: GOOD})
