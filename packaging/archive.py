"""The archive for a release page. Its name and its layout are the first that cargo-binstall tries by default."""

import io
import tarfile
import time
from pathlib import Path

from release import COMPRESSION_LEVEL, NAME, File, Release, executable


def write(release: Release, directory: Path) -> Path:
    stem = f"{NAME}-{release.platform.rust_target}-v{release.version}"
    files = {
        NAME: executable(release.program),
        **release.licenses,
        # `man` looks for a folder `man` in each directory on PATH.
        **release.man_pages_in("man/man1"),
    }
    return write_tarball(directory / f"{stem}.tar.gz", stem, files)


def write_tarball(path: Path, top_folder: str, files: dict[str, File]) -> Path:
    with tarfile.open(path, "w:gz", compresslevel=COMPRESSION_LEVEL) as tarball:
        for name, file in files.items():
            entry = tarfile.TarInfo(f"{top_folder}/{name}")
            entry.size = len(file.contents)
            entry.mode = file.mode
            # The program tells its builds apart by this time, and drops what another build has cached.
            entry.mtime = int(time.time())
            tarball.addfile(entry, io.BytesIO(file.contents))
    return path
