"""The program works when it is installed the way that users install it, away from its sources.

The sources always lie at the same place, so that cargo builds only what has changed since the last run.
"""

import json
import tarfile

import pytest
from harness import CHECKOUT, install, tools

# Other tests run cargo in the same target directory, and this one replaces the program there.
pytestmark = pytest.mark.xdist_group("cargo")

# The libraries keep the tests' profile, so they are not compiled again. The program's own profile differs, so cargo
# cannot take the checkout's build for that of the package.
QUICK_BUILD = ["--debug", "--config=profile.dev.debug=false"]

MADE_BY_CARGO = {".cargo_vcs_info.json", "Cargo.toml.orig"}


def unpack_the_package(source, scratch):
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


def read_metadata(directory):
    return json.loads(install.call("cargo", "metadata", "--locked", "--no-deps", "--format-version=1", cwd=directory))


def test_the_demo_runs_after_cargo_install(machine):
    source, prefix = install.cache() / "install/package", machine.root / "prefix"
    target = read_metadata(CHECKOUT)["target_directory"]
    options = [*QUICK_BUILD, "--locked", "--root", prefix, "--target-dir", target, "--path", source]
    with install.lock("install"):
        source.mkdir(parents=True, exist_ok=True)
        unpack_the_package(source, machine.root / "scratch")
        install.call("cargo", "install", *options, cwd=machine.root)
        machine.add(tools.Tool([prefix / "bin/git-autopilot"]))
        # An empty directory is mounted over the sources, for this run alone.
        machine.add(tools.host("mount"))
        machine.run(["sh", "-ec", 'mount -t tmpfs tmpfs "$0"; git autopilot demo demo', source])

    status = json.loads(machine.run(["git", "autopilot", "-C", "demo", "status", "--json"]).stdout)
    assert status["campaign"]["state"] == "ready"
    assert {task["state"] for task in status["tasks"]} == {"landed"}


def test_a_clone_has_every_file_that_the_package_has():
    """The package is enough to install from, so `cargo install --git` works if git tracks all of it."""
    listing = install.call("cargo", "package", "--locked", "--allow-dirty", "--list", cwd=CHECKOUT)
    packaged = set(listing.splitlines()) - MADE_BY_CARGO
    tracked = set(install.call("git", "ls-files", cwd=CHECKOUT).splitlines())

    assert {"Cargo.lock", "src/main.rs"} <= packaged
    assert packaged - tracked == set()
