"""The oldest git that is supported, and a recent one."""

import json
import os
import re

import pytest
from harness import CHECKOUT, install, tools

each_version = pytest.mark.parametrize("version", ["2.39", "2.47"])

# The rest of the suite makes the same git calls again, and `cargo test` itself has mostly had a recent git.
CLOSE_TO_GIT = [
    *(f"{name}::" for name in ("accept", "checkout", "hooks", "repositories", "storage", "sync", "workspaces")),
    "--skip=eight_clones",
]


@each_version
def test_the_demo(machine, version):
    machine.add(tools.git(version))
    assert machine.run(["git", "--version"]).stdout.startswith(f"git version {version}.")
    machine.run(["git", "autopilot", "demo", "demo"])
    assert (
        json.loads(machine.run(["git", "autopilot", "-C", "demo", "status", "--json"]).stdout)["campaign"]["state"]
        == "ready"
    )


def is_not_this_machines(version):
    """`cargo test` itself runs the whole suite with this machine's git."""
    return not install.call("git", "--version").startswith(f"git version {version}.")


@pytest.mark.xdist_group("cargo")
@pytest.mark.parametrize(
    ("version", "parts"),
    [case for case in [("2.39", CLOSE_TO_GIT), ("2.47", ["repositories::"])] if is_not_this_machines(case[0])],
)
def test_the_parts_of_the_cargo_suite_that_are_close_to_git(tmp_path, version, parts):
    # That suite seals its own environment, and takes only git from this PATH.
    (tmp_path / "git").symlink_to(tools.git(version).programs[0])
    env = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    assert install.call("sh", "-c", "git --version", env=env).startswith(f"git version {version}.")

    output = install.call("cargo", "test", "--locked", "--test", "cli", "--", *parts, cwd=CHECKOUT, env=env)

    assert sum(int(count) for count in re.findall(r"^test result: ok\. (\d+) passed", output, re.M)) > 0
