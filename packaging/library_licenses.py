"""The licences of the libraries that are compiled into the program. Most ask for their text to go with every copy."""

import json
import re
import subprocess
from pathlib import Path

LICENSE_FILE = re.compile(r"licen[cs]e|copying|copyright|notice", re.IGNORECASE)


def text(checkout: Path, rust_target: str) -> str:
    """Gives each text once, under the libraries that it is for."""
    libraries_by_text: dict[str, list[str]] = {}
    linked = linked_libraries(checkout, rust_target)
    metadata = json.loads(cargo(checkout, "metadata", "--format-version=1", f"--filter-platform={rust_target}"))
    for package in metadata["packages"]:
        title = f"{package['name']} v{package['version']}"
        if title not in linked or package["source"] is None:
            continue
        without_a_text = f"Published under {package['license']}, with no text of its own: {package['repository']}"
        for notice in notices_in(Path(package["manifest_path"]).parent) or [without_a_text]:
            libraries_by_text.setdefault(notice, []).append(title)

    sections = [f"==== {', '.join(libraries)}\n\n{notice}\n" for notice, libraries in libraries_by_text.items()]
    return "\n".join(sections)


def linked_libraries(checkout: Path, rust_target: str) -> set[str]:
    """Leaves out what only the tests, the build scripts and the macros use."""
    listing = cargo(checkout, "tree", "--edges=normal,no-proc-macro", "--prefix=none", f"--target={rust_target}")
    return {" ".join(line.split()[:2]) for line in listing.splitlines()}


def notices_in(folder: Path) -> list[str]:
    files = [path for path in sorted(folder.iterdir()) if path.is_file() and LICENSE_FILE.match(path.name)]
    return [file.read_text(encoding="utf-8", errors="replace").strip() for file in files]


def cargo(checkout: Path, *arguments: str) -> str:
    return subprocess.check_output(["cargo", "--locked", "--quiet", *arguments], cwd=checkout, encoding="utf-8")
