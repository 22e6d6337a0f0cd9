"""The npm packages. None has an install script.

Each platform has a package that holds the program, and works by itself. The package `git-autopilot` is for a registry.
It lists those as optional dependencies, of which npm takes the one that fits, and its command starts that one's.
"""

import json
from pathlib import Path

from archive import write_tarball
from release import CHECKOUT, NAME, PLATFORMS, File, Platform, Release, System, executable

COMMAND = f"bin/{NAME}"


def write_platform_package(release: Release, directory: Path) -> Path:
    platform = release.platform
    fields: dict[str, object] = {
        "os": [platform.system.value],
        "cpu": [platform.npm_cpu],
    }
    if platform.system is System.LINUX:
        fields["libc"] = ["glibc"]
    return write_package(release, directory, package_name(platform), executable(release.program), fields)


def write_launcher_package(release: Release, directory: Path) -> Path:
    dependencies = {package_name(platform): release.version for platform in PLATFORMS}
    launcher = executable(CHECKOUT / "packaging/npm_launcher.sh")
    return write_package(release, directory, NAME, launcher, {"optionalDependencies": dependencies})


def package_name(platform: Platform) -> str:
    return f"{NAME}-{platform.system.value}-{platform.npm_cpu}"


def write_package(release: Release, directory: Path, name: str, command: File, fields: dict[str, object]) -> Path:
    man_pages = release.man_pages_in("man")
    manifest = {
        "name": name,
        "version": release.version,
        "description": release.description,
        "license": release.license_name,
        "bin": {NAME: COMMAND},
        "man": list(man_pages),
        **fields,
    }
    files = {
        "package.json": File(json.dumps(manifest, indent=2).encode()),
        **release.licenses,
        COMMAND: command,
        **man_pages,
    }
    return write_tarball(directory / f"{name}-{release.version}.tgz", "package", files)
