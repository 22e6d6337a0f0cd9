"""The wheel. It holds no Python code: an installer puts the program itself in `bin`, and the pages in `share/man`."""

import base64
import hashlib
import re
import stat
import zipfile
from pathlib import Path

from release import COMPRESSION_LEVEL, NAME, CannotPack, File, Release, System, executable, output_of

# The release workflow builds for this version of macOS, with MACOSX_DEPLOYMENT_TARGET.
OLDEST_MACOS = "11_0"


def write(release: Release, directory: Path) -> Path:
    stem = f"{NAME.replace('-', '_')}-{release.version}"
    tag = f"py3-none-{platform_tag(release)}"
    files = {
        f"{stem}.data/scripts/{NAME}": executable(release.program),
        **release.man_pages_in(f"{stem}.data/data/share/man/man1"),
        **{f"{stem}.dist-info/licenses/{name}": file for name, file in release.licenses.items()},
        f"{stem}.dist-info/METADATA": metadata(release),
        f"{stem}.dist-info/WHEEL": text_file("Wheel-Version: 1.0", "Root-Is-Purelib: false", f"Tag: {tag}"),
    }
    record_name = f"{stem}.dist-info/RECORD"
    files[record_name] = record(files, record_name)

    path = directory / f"{stem}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, file in files.items():
            entry = zipfile.ZipInfo(name)
            # A zip file keeps the Unix mode in the upper half of this field.
            entry.external_attr = (stat.S_IFREG | file.mode) << 16
            wheel.writestr(entry, file.contents, zipfile.ZIP_DEFLATED, COMPRESSION_LEVEL)
    return path


def platform_tag(release: Release) -> str:
    """Names the oldest system that the program runs on, so that pip refuses it on an older one."""
    machine = release.platform.machine
    if release.platform.system is System.MACOS:
        return f"macosx_{OLDEST_MACOS}_{machine}"
    return f"manylinux_2_{newest_glibc_needed(release.program)}_{machine}"


def newest_glibc_needed(program: Path) -> int:
    """Returns the 17 of glibc 2.17."""
    needs = output_of("readelf", "--version-info", "--wide", program)
    minor_versions = re.findall(r"Name: GLIBC_2\.(\d+)", needs)
    if not minor_versions:
        raise CannotPack(f"{program} is not linked with glibc, and the packages for Linux are only for that")
    return max(int(minor) for minor in minor_versions)


def metadata(release: Release) -> File:
    return text_file(
        "Metadata-Version: 2.4",
        f"Name: {NAME}",
        f"Version: {release.version}",
        f"Summary: {release.description}",
        f"License-Expression: {release.license_name}",
        *(f"License-File: {name}" for name in release.licenses),
    )


def record(files: dict[str, File], own_name: str) -> File:
    """Lists every file with its digest and size. The list names itself too, without either."""
    rows = []
    for name, file in files.items():
        digest = hashlib.sha256(file.contents).digest()
        encoded = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        rows.append(f"{name},sha256={encoded},{len(file.contents)}")
    return text_file(*rows, f"{own_name},,")


def text_file(*lines: str) -> File:
    return File("".join(f"{line}\n" for line in lines).encode())
