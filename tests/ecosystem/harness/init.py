"""The first process in a run's namespaces. It reads a job on stdin, runs it beside the model, and reports on stdout."""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from dataclasses import asdict
from pathlib import Path

from .model import Server
from .script import Scene

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def raise_loopback() -> None:
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def other_processes() -> list[str]:
    """Whatever else lives in this PID namespace. A zombie has no command line."""
    lines = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if entry.name != "1" and (line := (entry / "cmdline").read_bytes()):
                lines.append(line.replace(b"\0", b" ").decode(errors="replace"))
        except (FileNotFoundError, ProcessLookupError):
            pass
    return lines


def main() -> None:
    if os.getpid() != 1:
        sys.exit("this must start in namespaces of its own")
    job = json.load(sys.stdin)
    raise_loopback()
    model = Server([Scene(**scene) for scene in job["scenes"]])
    threading.Thread(target=model.serve_forever, daemon=True).start()
    # Files and not pipes, which a process that was left behind would hold open.
    with tempfile.TemporaryFile("w+", errors="replace") as out, tempfile.TemporaryFile("w+", errors="replace") as err:
        process = subprocess.Popen(
            job["argv"], cwd=job["cwd"], env=job["env"], stdin=subprocess.DEVNULL, stdout=out, stderr=err
        )
        try:
            code = process.wait(job["timeout"])
        except subprocess.TimeoutExpired:
            code = None
        report = {"code": code, "left": other_processes(), "exchanges": [asdict(e) for e in model.exchanges]}
        out.seek(0)
        err.seek(0)
        json.dump(report | {"stdout": out.read(), "stderr": err.read()}, sys.stdout)


if __name__ == "__main__":
    main()
