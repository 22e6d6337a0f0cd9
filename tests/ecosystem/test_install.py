"""The program works when it is installed the way that users install it, away from its sources."""

import json
import shutil

import pytest
from harness import CHECKOUT, install, tools


def from_package(scratch):
    target = scratch / "target"
    install.call("cargo", "package", "--locked", "--no-verify", "--allow-dirty", "--target-dir", target, cwd=CHECKOUT)
    # Fresh times, or cargo would take an earlier build in the shared target directory for this one.
    install.call("tar", "--touch", "-xf", next(target.glob("package/*.crate")), "-C", scratch)
    return ["--path", next(scratch.glob("git-autopilot-*"))]


def from_git_url(scratch):
    install.call("git", "init", "--quiet", "--bare", "--initial-branch=main", scratch / "origin.git")
    install.call("git", "-C", scratch / "origin.git", "fetch", "--update-shallow", CHECKOUT, "HEAD:refs/heads/main")
    return ["--git", (scratch / "origin.git").as_uri(), "git-autopilot"]


@pytest.mark.parametrize("source", [from_package, from_git_url])
def test_the_demo_runs_after_cargo_install(machine, source):
    scratch, prefix = machine.root / "source", machine.root / "prefix"
    scratch.mkdir()
    options = ["--debug", "--locked", "--root", prefix, "--target-dir", install.cache() / "install-target"]
    with install.lock("install-target"):
        install.call("cargo", "install", *options, *source(scratch), cwd=machine.root)
    shutil.rmtree(scratch)
    machine.add(tools.Tool([prefix / "bin/git-autopilot"]))

    machine.run(["git", "autopilot", "demo", "demo"])

    status = json.loads(machine.run(["git", "autopilot", "-C", "demo", "status", "--json"]).stdout)
    assert status["campaign"]["state"] == "ready"
    assert {task["state"] for task in status["tasks"]} == {"landed"}
