"""What every package is made from: the program, its man pages, its platform and the facts in Cargo.toml."""

import os
import platform
import re
import subprocess
import tempfile
import tomllib
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import library_licenses

CHECKOUT = Path(__file__).resolve().parents[1]
NAME = "git-autopilot"

# The zlib default. Level 9 takes several times as long, for a package that is hardly smaller.
COMPRESSION_LEVEL = 6


class CannotPack(Exception):
    """A problem that the person who packs can mend. The message says how."""


class System(Enum):
    """The values are npm's names."""

    LINUX = "linux"
    MACOS = "darwin"


@dataclass(frozen=True)
class Platform:
    system: System
    # As `uname -m` prints it. A wheel's tag uses the same name.
    machine: str
    npm_cpu: str
    rust_target: str


PLATFORMS = [
    Platform(System.LINUX, "x86_64", "x64", "x86_64-unknown-linux-gnu"),
    Platform(System.LINUX, "aarch64", "arm64", "aarch64-unknown-linux-gnu"),
    Platform(System.MACOS, "x86_64", "x64", "x86_64-apple-darwin"),
    Platform(System.MACOS, "arm64", "arm64", "aarch64-apple-darwin"),
]


@dataclass(frozen=True)
class File:
    contents: bytes
    mode: int = 0o644


def executable(path: Path) -> File:
    return File(path.read_bytes(), 0o755)


@dataclass(frozen=True)
class Release:
    version: str
    description: str
    license_name: str
    # The keys are file names, here and below.
    licenses: dict[str, File]
    platform: Platform
    program: Path
    man_pages: dict[str, File]

    def man_pages_in(self, directory: str) -> dict[str, File]:
        return {f"{directory}/{name}": page for name, page in self.man_pages.items()}


def read_release(program: Path) -> Release:
    if not program.is_file():
        raise CannotPack(f"there is no program at {program}: run `cargo build --release --locked`, or give --program")

    package = tomllib.loads((CHECKOUT / "Cargo.toml").read_text(encoding="utf-8"))["package"]
    version = package["version"]
    if not re.fullmatch(r"\d+\.\d+\.\d+", version):
        raise CannotPack(f"the version must be three numbers, which Cargo, pip and npm read alike, but it is {version}")

    built_version = output_of(program, "--version").strip()
    if built_version != f"{NAME} {version}":
        raise CannotPack(f"{program} is `{built_version}`, but Cargo.toml says {version}: build it again")

    target = this_platform()
    return Release(
        version=version,
        description=package["description"],
        license_name=package["license"],
        licenses={
            "LICENSE": File((CHECKOUT / "LICENSE").read_bytes()),
            "LICENSES-OF-LIBRARIES": File(library_licenses.text(CHECKOUT, target.rust_target).encode()),
        },
        platform=target,
        program=program,
        man_pages=render_man_pages(program),
    )


def this_platform() -> Platform:
    system = platform.system().lower()
    machine = platform.machine()
    for known in PLATFORMS:
        if known.system.value == system and known.machine == machine:
            return known
    raise CannotPack(f"there is no package for {system} on {machine}: use `cargo install --locked --path .`")


def render_man_pages(program: Path) -> dict[str, File]:
    with tempfile.TemporaryDirectory() as directory:
        output_of(program, "man", "--out", directory)
        return {page.name: File(page.read_bytes()) for page in sorted(Path(directory).iterdir())}


def output_of(*command: str | Path) -> str:
    # The output is parsed, so it must not be translated.
    environment = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"}
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if finished.returncode != 0:
        raise CannotPack(f"{command[0]} exited with {finished.returncode}: {finished.stderr.strip()}")
    return finished.stdout
