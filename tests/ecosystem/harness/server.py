"""The first process in a server's namespaces. It says when the port answers, and ends everything when stdin closes."""

import os
import socket
import subprocess
import sys
import time

from .init import raise_loopback


def answers(port: int) -> bool:
    with socket.socket() as handle:
        return handle.connect_ex(("127.0.0.1", port)) == 0


def main() -> None:
    if os.getpid() != 1:
        sys.exit("this must start in namespaces of its own")
    port, *argv = sys.argv[1:]
    raise_loopback()
    server = subprocess.Popen(argv, cwd=os.environ["HOME"], stdin=subprocess.DEVNULL, stdout=sys.stderr)
    # Only there to end a hang.
    deadline = time.monotonic() + 600
    while not answers(int(port)):
        if server.poll() is not None or time.monotonic() > deadline:
            sys.exit(f"nothing listens on port {port}")
        time.sleep(0.1)
    print("listening", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
