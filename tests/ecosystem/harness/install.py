"""Installs packages into the cache. Only this module uses the network and the user's registry settings."""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


def host_program(name: str) -> Path:
    found = shutil.which(name)
    if found is None:
        raise FileNotFoundError(f"this test needs `{name}` on PATH")
    return Path(found)


def call(*argv: str | Path, cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
    """Runs a program in the user's own environment, so never use it for the product or an agent."""
    done = subprocess.run(
        [host_program(str(argv[0])), *argv[1:]],
        cwd=cwd,
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise RuntimeError(f"{argv} exited with {done.returncode}:\n{done.stdout[-6000:]}\n{done.stderr[-6000:]}")
    return done.stdout


def cache() -> Path:
    return Path(os.environ["ECOSYSTEM_CACHE"]).resolve()


@contextmanager
def lock(name: str) -> Iterator[None]:
    cache().mkdir(parents=True, exist_ok=True)
    with open(cache() / f"{name}.lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def cached(kind: str, specs: Sequence[str], fill: Callable[[Path], object]) -> Path:
    """A directory that `fill` has completed once for these specs, however many tests ask at a time."""
    digest = hashlib.sha256("\0".join(specs).encode()).hexdigest()[:8]
    name = re.sub(r"\W+", "-", f"{kind} {specs[0]} {digest}")
    prefix, stamp = cache() / name, cache() / f"{name}.done"
    with lock(name):
        if not (stamp.exists() and prefix.exists()):
            stamp.unlink(missing_ok=True)
            shutil.rmtree(prefix, ignore_errors=True)
            prefix.mkdir()
            fill(prefix)
            stamp.touch()
    return prefix


def npm(*specs: str, scripts: bool = False) -> Path:
    """The directory of the packages' programs."""

    def fill(prefix: Path) -> None:
        call("npm", "install", "--prefix", prefix, f"--ignore-scripts={str(not scripts).lower()}", *specs)

    return cached("npm", specs, fill) / "node_modules/.bin"


def npm_tarball(spec: str) -> Path:
    """A package as the registry serves it, for a project to depend on offline."""
    return next(cached("tarball", [spec], lambda prefix: call("npm", "pack", spec, cwd=prefix)).glob("*.tgz"))


def pip(*specs: str) -> Path:
    """The directory of the packages' programs."""

    def fill(prefix: Path) -> None:
        call(sys.executable, "-m", "venv", prefix)
        call(prefix / "bin/pip", "install", *specs)

    return cached("pip", specs, fill) / "bin"


def wheels(python: Path, *specs: str) -> Path:
    """A directory of the packages' wheels and those of their dependencies."""
    download = [str(python), "-m", "pip", "download", "--only-binary=:all:"]
    return cached("wheels", [*specs, str(python)], lambda prefix: call(*download, "--dest", prefix, *specs))


def sdist(spec: str) -> Path:
    """A Python project's unpacked source distribution."""

    def fill(prefix: Path) -> None:
        name = spec.partition("==")[0]
        call(sys.executable, "-m", "pip", "download", "--no-deps", f"--no-binary={name}", "--dest", prefix, spec)
        (prefix / "source").mkdir()
        call("tar", "-xf", next(prefix.glob("*.tar.gz")), "--strip-components=1", "-C", prefix / "source")

    return cached("sdist", [spec], fill) / "source"


def conda(*specs: str) -> Path:
    """The prefix of an environment from conda-forge."""

    def fill(prefix: Path) -> None:
        where = ["--root-prefix", str(cache() / "mamba"), "--prefix", str(prefix / "env")]
        call("micromamba", "create", "--yes", *where, "--override-channels", "--channel", "conda-forge", *specs)

    return cached("conda", specs, fill) / "env"


def debian(*packages: str) -> Path:
    """The root under which the packages and all that they depend on are unpacked. The release fixes the versions."""

    def fill(prefix: Path) -> None:
        apt = prefix / "apt"
        for directory in ("lists", "archives"):
            (apt / directory / "partial").mkdir(parents=True)
        (apt / "status").touch()
        settings = [f"Dir::State::lists={apt}/lists", f"Dir::State::status={apt}/status", f"Dir::Cache={apt}"]
        options = [word for setting in settings for word in ("-o", setting)]
        call("apt-get", *options, "update")
        call("apt-get", *options, "install", "--yes", "--download-only", "--no-install-recommends", *packages)
        for archive in (apt / "archives").glob("*.deb"):
            call("dpkg-deb", "--extract", archive, prefix / "root")
        shutil.rmtree(apt)

    return cached("debian", packages, fill) / "root"
