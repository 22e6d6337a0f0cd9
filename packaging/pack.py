#!/usr/bin/env python3
"""Packs a built git-autopilot as a wheel, as npm packages and as an archive, and prints their paths.

It compiles nothing. The program must run on this machine, since it writes its own man pages. Cargo finds the licences
of its libraries.
"""

import argparse
import subprocess
import sys
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("pack.py needs Python 3.11 or later")

import archive
import npm_packages
import python_wheel
from release import CHECKOUT, CannotPack, read_release


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--program",
        type=Path,
        default=CHECKOUT / "target/release/git-autopilot",
        help="the program to pack (default: target/release/git-autopilot)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=CHECKOUT / "target/dist",
        help="the directory for the packages (default: target/dist)",
    )
    arguments = parser.parse_args()

    try:
        release = read_release(arguments.program.absolute())
        arguments.out.mkdir(parents=True, exist_ok=True)
        print(python_wheel.write(release, arguments.out))
        print(npm_packages.write_platform_package(release, arguments.out))
        print(npm_packages.write_launcher_package(release, arguments.out))
        print(archive.write(release, arguments.out))
    except (CannotPack, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"pack.py: {error}")


if __name__ == "__main__":
    main()
