"""The program works when it is installed the way that users install it, away from its sources."""

import json
import re
import tarfile
from pathlib import Path

import pytest
from harness import CHECKOUT, install, tools

# Other tests run cargo in the same target directory.
pytestmark = pytest.mark.xdist_group("cargo")

MADE_BY_CARGO = {".cargo_vcs_info.json", "Cargo.toml.orig"}


def read_metadata(directory):
    return json.loads(install.call("cargo", "metadata", "--locked", "--no-deps", "--format-version=1", cwd=directory))


def files_of_the_package():
    listing = install.call("cargo", "package", "--locked", "--allow-dirty", "--list", cwd=CHECKOUT)
    return set(listing.splitlines()) - MADE_BY_CARGO


def test_the_demo_runs_after_cargo_install(machine):
    prefix, target = machine.root / "prefix", read_metadata(CHECKOUT)["target_directory"]
    # With the tests' profile, cargo compiles only what differs without their libraries.
    options = ["--debug", "--locked", "--root", prefix, "--target-dir", target, "--path", CHECKOUT]
    install.call("cargo", "install", *options, cwd=machine.root)
    machine.add(tools.Tool([prefix / "bin/git-autopilot"]), tools.host("mount"))

    # An empty directory is mounted over the sources, for this run alone.
    machine.run(["sh", "-ec", 'mount -t tmpfs tmpfs "$0"; git autopilot demo demo', CHECKOUT])

    status = json.loads(machine.run(["git", "autopilot", "-C", "demo", "status", "--json"]).stdout)
    assert status["campaign"]["state"] == "ready"
    assert {task["state"] for task in status["tasks"]} == {"landed"}


def test_the_package_has_every_file_that_the_compiler_reads():
    install.call("cargo", "build", "--locked", cwd=CHECKOUT)
    # Cargo lists them as a rule for Make, in which a space within a path is escaped.
    rule = Path(read_metadata(CHECKOUT)["target_directory"], "debug/git-autopilot.d").read_text()
    _, *paths = re.split(r"(?<!\\)\s+", rule.strip())
    read = {str(Path(path.replace("\\ ", " ")).resolve().relative_to(CHECKOUT)) for path in paths}

    assert {"src/main.rs", "hooks/shim.sh"} <= read
    assert read - files_of_the_package() == set()


def test_the_package_asks_for_the_same_libraries_as_the_checkout(tmp_path):
    install.call("cargo", "package", "--locked", "--no-verify", "--allow-dirty", "--target-dir", tmp_path, cwd=CHECKOUT)
    with tarfile.open(next(tmp_path.glob("package/*.crate"))) as crate:
        crate.extractall(tmp_path / "unpacked", filter="data")
    [source] = (tmp_path / "unpacked").iterdir()

    [packaged], [own] = read_metadata(source)["packages"], read_metadata(CHECKOUT)["packages"]

    assert packaged["dependencies"] == own["dependencies"]
    assert [target["name"] for target in packaged["targets"] if target["kind"] == ["bin"]] == ["git-autopilot"]


def test_a_clone_has_every_file_that_the_package_has():
    """The package is enough to install from, so `cargo install --git` works if git tracks all of it."""
    packaged = files_of_the_package()
    tracked = set(install.call("git", "ls-files", cwd=CHECKOUT).splitlines())

    assert {"Cargo.lock", "src/main.rs"} <= packaged
    assert packaged - tracked == set()


def test_the_tests_turn_on_no_feature_of_a_library_that_the_program_lacks():
    """Otherwise they test other libraries than users get, and the tests above compile much of the program again."""

    def libraries(kinds):
        tree = ["cargo", "tree", "--locked", "--no-dedupe", "--prefix=none", "--format={p} {f}", f"--edges={kinds}"]
        return set(install.call(*tree, cwd=CHECKOUT).splitlines())

    assert libraries("normal,build") - libraries("normal,build,dev") == set()
