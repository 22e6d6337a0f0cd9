"""The program works when it is installed the way that users install it, away from its sources.

The sources always lie at the same place, so that cargo builds only what has changed since the last run.
"""

import json
import tarfile

import pytest
from harness import CHECKOUT, install, tools

QUICK_BUILD = ["--debug", "--config=profile.dev.debug=false", '--config=profile.dev.package."*".opt-level=0']


def from_package(source, scratch):
    install.call("cargo", "package", "--locked", "--no-verify", "--allow-dirty", "--target-dir", scratch, cwd=CHECKOUT)
    with tarfile.open(next(scratch.glob("package/*.crate"))) as crate:
        files = {source / member.name.partition("/")[2]: crate.extractfile(member).read() for member in crate}
    for path in list(source.rglob("*")):
        if path.is_file() and path.read_bytes() != files.get(path):
            path.unlink()
    for path, contents in files.items():
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents)
    return ["--path", source]


def from_git_url(source, scratch):
    install.call("git", "init", "--quiet", "--bare", "--initial-branch=main", source)
    install.call("git", "-C", source, "fetch", "--update-shallow", CHECKOUT, "+HEAD:refs/heads/main")
    return ["--git", source.as_uri(), "git-autopilot"]


@pytest.mark.parametrize("provide", [from_package, from_git_url])
def test_the_demo_runs_after_cargo_install(machine, provide):
    kept, prefix = install.cache() / "install", machine.root / "prefix"
    source = kept / provide.__name__
    options = [*QUICK_BUILD, "--locked", "--root", prefix, "--target-dir", kept / "target"]
    with install.lock("install"):
        source.mkdir(parents=True, exist_ok=True)
        options += provide(source, machine.root / "scratch")
        install.call("cargo", "install", *options, cwd=machine.root)
        machine.add(tools.Tool([prefix / "bin/git-autopilot"]))
        # An empty directory is mounted over the sources, for this run alone.
        machine.add(tools.host("mount"))
        machine.run(["sh", "-ec", 'mount -t tmpfs tmpfs "$0"; git autopilot demo demo', source])

    status = json.loads(machine.run(["git", "autopilot", "-C", "demo", "status", "--json"]).stdout)
    assert status["campaign"]["state"] == "ready"
    assert {task["state"] for task in status["tasks"]} == {"landed"}
