"""Takes a signal's name, a file and a command. Once the file exists, it signals the command as a terminal would.

It exits as a shell would report the command's end, after allowing time for what the command started to go.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path


def wait_until(is_done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not is_done():
        if time.monotonic() > deadline:
            sys.exit("gave up waiting")
        time.sleep(0.05)


def is_alone() -> bool:
    def is_alive(process: Path) -> bool:
        try:
            return bool((process / "cmdline").read_bytes())
        except (FileNotFoundError, ProcessLookupError):
            return False

    return not any(is_alive(entry) for entry in Path("/proc").glob("[0-9]*") if int(entry.name) not in (1, os.getpid()))


def main() -> None:
    name, marker, *argv = sys.argv[1:]
    process = subprocess.Popen(argv, start_new_session=True)
    wait_until(Path(marker).exists)
    os.killpg(process.pid, signal.Signals[name])
    code = process.wait()
    if code < 0:
        wait_until(is_alone)
    sys.exit(128 - code if code < 0 else code)


if __name__ == "__main__":
    main()
