"""The wheel, the npm packages and the archive are installed by real installers, on a machine without Rust.

They are packed around the program that the other tests use, so nothing is compiled.
"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import CHECKOUT, install, registry, tools
from harness.machine import write_files

# One worker runs them all, so that the program is packed once.
pytestmark = pytest.mark.xdist_group("packages")

PACK = CHECKOUT / "packaging/pack.py"
VERSION = tomllib.loads((CHECKOUT / "Cargo.toml").read_text())["package"]["version"]
PLATFORM_PACKAGE = "git-autopilot-linux-" + {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("packages")
    # Without its debugging information, the program is compressed in half the time.
    install.call("strip", "-o", scratch / "git-autopilot", Path(os.environ["ECOSYSTEM_BIN"]) / "git-autopilot")
    install.call(sys.executable, PACK, "--program", scratch / "git-autopilot", "--out", scratch / "dist")
    return scratch / "dist"


@pytest.fixture
def machine(machine):
    """A machine that has `man`, and does not have the product yet."""
    (machine.bin / "git-autopilot").unlink()
    machine.add(tools.man())
    return machine


def put_on_path(machine, directory):
    machine.env["PATH"] = f"{directory}:{machine.env['PATH']}"


def wheel_in(packages):
    [wheel] = packages.glob("*.whl")
    return wheel


@contextmanager
def npm_registry(machine, packages):
    """Serves the npm packages. Those of the other platforms are missing, which an installer must put up with."""
    served = machine.root / "registry"
    registry.add_npm(served, packages)
    write_files(machine.home, {".npmrc": f"registry={registry.URL}/npm/\naudit=false\nupdate-notifier=false\n"})
    machine.env.pop("npm_config_offline", None)
    server = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", served, str(registry.PORT)]
    with machine.serving(server, registry.PORT):
        yield


def with_pip(machine, packages):
    machine.run([tools.recent_python(), "-m", "venv", "--without-pip", "venv"])
    machine.run([tools.recent_python(), "-m", "pip", "--python=venv", "install", "--no-index", wheel_in(packages)])
    return machine.root / "venv/bin"


def with_pipx(machine, packages):
    machine.add(tools.pipx())
    machine.run(["pipx", "install", wheel_in(packages)])
    return machine.home / ".local/bin"


def with_uv(machine, packages):
    machine.add(tools.uv(), tools.interpreter())
    machine.run(["uv", "tool", "install", wheel_in(packages)])
    return machine.home / ".local/bin"


def with_npm_from_a_file(machine, packages):
    machine.add(tools.npm())
    machine.run(["npm", "install", "--global", "--prefix=prefix", packages / f"{PLATFORM_PACKAGE}-{VERSION}.tgz"])
    return machine.root / "prefix/bin"


def with_npm_from_a_registry(machine, packages, npm=tools.npm):
    machine.add(npm())
    with npm_registry(machine, packages):
        machine.run(["npm", "install", "--global", "--prefix=prefix", "--ignore-scripts", "git-autopilot"])
    return machine.root / "prefix/bin"


def with_npm_12(machine, packages):
    return with_npm_from_a_registry(machine, packages, tools.npm_12)


def with_pnpm_in_a_project(machine, packages):
    machine.add(tools.pnpm())
    project = machine.root / "a project"
    write_files(project, {"package.json": "{}"})
    with npm_registry(machine, packages):
        machine.run(["pnpm", "add", "--save-dev", "git-autopilot"], cwd=project)
    return project / "node_modules/.bin"


def with_tar(machine, packages):
    # Both names are defaults of cargo-binstall, as its SUPPORT.md lists them.
    target = install.call("rustc", "--print", "host-tuple").strip()
    folder = f"git-autopilot-{target}-v{VERSION}"
    machine.add(tools.host("tar", "gzip"))
    machine.run(["tar", "-xzf", packages / f"{folder}.tar.gz"])
    return machine.root / folder


def assert_that_the_demo_lands(machine):
    assert shutil.which("cargo", path=machine.env["PATH"]) is None
    machine.run(["git", "autopilot", "demo", "demo"])
    status = json.loads(machine.run(["git", "autopilot", "-C", "demo", "status", "--json"]).stdout)
    assert status["campaign"]["state"] == "ready"
    assert {task["state"] for task in status["tasks"]} == {"landed"}


def assert_that_help_shows(machine):
    assert "keeps the proof in git" in " ".join(machine.run(["git", "autopilot", "--help"]).stdout.split())
    assert "git autopilot verify main..HEAD" in machine.run(["man", "git-autopilot-verify"]).stdout


@pytest.mark.parametrize("installer", [with_pip, with_pipx, with_npm_from_a_file, with_npm_from_a_registry, with_tar])
def test_the_demo_and_help_work_straight_after_the_install(machine, packages, installer):
    put_on_path(machine, installer(machine, packages))

    assert_that_the_demo_lands(machine)
    assert_that_help_shows(machine)


@pytest.mark.parametrize("installer", [with_uv, with_npm_12, with_pnpm_in_a_project])
def test_an_installer_that_leaves_out_man_pages_needs_one_more_command(machine, packages, installer):
    put_on_path(machine, installer(machine, packages))
    assert_that_the_demo_lands(machine)
    assert "No manual entry" in machine.run(["git", "autopilot", "--help"], expect=16).stderr

    machine.run(["git", "autopilot", "man", "--install"])

    assert_that_help_shows(machine)


def test_the_npm_launcher_becomes_the_program(machine, packages):
    put_on_path(machine, with_npm_from_a_registry(machine, packages))
    (machine.bin / "node").unlink()
    program = machine.root / f"prefix/lib/node_modules/git-autopilot/node_modules/{PLATFORM_PACKAGE}/bin/git-autopilot"

    refused = machine.run(["git-autopilot", "two words *"], expect=2)
    assert "'two words *'" in refused.stderr

    # The process that was started is the one that gets signals, so nothing has to pass them on.
    write_files(program.parent, {program.name: '#!/bin/sh\necho "$$"\n'})
    started, became = machine.run(["sh", "-c", 'echo "$$"; exec git-autopilot']).stdout.split()
    assert started == became

    program.unlink()
    assert f"{PLATFORM_PACKAGE} is missing" in machine.run(["git-autopilot", "status"], expect=5).stderr


def test_the_wheel_is_whole_and_names_the_glibc_that_it_needs(packages, tmp_path):
    programs = install.pip("wheel==0.48.0", "auditwheel==6.8.2")
    wheel = wheel_in(packages)

    # Unpacking checks each file against its digest, which installers do not.
    install.call(programs / "wheel", "unpack", "--dest", tmp_path, wheel)
    audit = " ".join(install.call(programs / "auditwheel", "show", wheel).split())

    assert re.search(r'consistent with the following platform tag: "(\w+)"', audit)[1] == wheel.stem.split("-")[-1]


@pytest.mark.parametrize(
    ("script", "message"),
    [(None, "there is no program at"), ("#!/bin/sh\necho git-autopilot 0.0.0\n", "build it again")],
)
def test_a_missing_or_stale_program_is_not_packed(tmp_path, script, message):
    program = tmp_path / "git-autopilot"
    if script:
        program.write_text(script)
        program.chmod(0o755)

    pack = [sys.executable, PACK, "--program", program, "--out", tmp_path / "dist"]
    refused = subprocess.run(pack, capture_output=True, text=True, check=False)

    assert refused.returncode == 1
    assert message in refused.stderr
    assert not (tmp_path / "dist").exists()


def test_every_package_has_the_licences_of_the_libraries_in_the_program(packages):
    texts = []
    with zipfile.ZipFile(wheel_in(packages)) as wheel:
        texts += [wheel.read(name) for name in wheel.namelist() if name.endswith("/LICENSES-OF-LIBRARIES")]
    for path in [packages / f"{PLATFORM_PACKAGE}-{VERSION}.tgz", *packages.glob("*.tar.gz")]:
        with tarfile.open(path) as tarball:
            names = [name for name in tarball.getnames() if name.endswith("/LICENSES-OF-LIBRARIES")]
            texts += [tarball.extractfile(name).read() for name in names]

    assert len(texts) == 3
    for text in texts:
        assert b"serde_json v" in text
        assert b"Permission is hereby granted" in text
        assert b"proptest v" not in text
