"""The first process in a run's namespaces. It reads a job on stdin, runs it beside the model, and reports on stdout.

It starts thousands of times, and the usual modules (`json`, `pathlib`, `socket`, `subprocess`) take longer to import
than most runs last. So it uses only those that are built in.
"""

import _socket
import fcntl
import marshal
import os
import select
import struct
import sys
import time

SIOCSIFFLAGS, IFF_UP = 0x8914, 1
# SIGPIPE and SIGXFSZ, which a child would go on ignoring.
IGNORED_BY_PYTHON = (13, 25)


def raise_loopback() -> None:
    handle = _socket.socket()
    fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    handle.close()


def other_processes() -> list[str]:
    """Whatever else lives in this PID namespace. A zombie has no command line."""
    lines = []
    for entry in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{entry}/cmdline", errors="replace") as file:
                if entry != "1" and (line := file.read()):
                    lines.append(line.replace("\0", " "))
        except (FileNotFoundError, ProcessLookupError):
            pass
    return lines


def start(argv: list[str], env: dict[str, str], out: int, err: int) -> int:
    # This is where the program is looked for.
    os.environ["PATH"] = env["PATH"]
    streams = enumerate([os.open(os.devnull, os.O_RDONLY), out, err])
    redirections = [(os.POSIX_SPAWN_DUP2, source, stream) for stream, source in streams]
    return os.posix_spawnp(argv[0], argv, env, file_actions=redirections, setsigdef=IGNORED_BY_PYTHON)


def text_of(descriptor: int) -> str:
    with open(descriptor, errors="replace") as file:
        file.seek(0)
        return file.read()


def main() -> None:
    if os.getpid() != 1:
        sys.exit("this must start in namespaces of its own")
    job = marshal.loads(sys.stdin.buffer.read())
    raise_loopback()
    listener = _socket.socket()
    listener.setsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEADDR, 1)
    listener.bind(job["model"])
    listener.listen()
    # Files and not pipes, which a process that was left behind would hold open.
    out, err = os.memfd_create("out"), os.memfd_create("err")
    os.chdir(job["cwd"])
    child = start(job["argv"], job["env"], out, err)
    ended, deadline = os.pidfd_open(child), time.monotonic() + job["timeout"]
    exchanges: list[dict[str, object]] = []
    # Most runs ask nothing of the model.
    if listener.fileno() in select.select([ended, listener.fileno()], [], [], job["timeout"])[0]:
        from harness.model import serve

        serve(listener.detach(), job["scenes"], exchanges)
    has_ended = select.select([ended], [], [], max(0, deadline - time.monotonic()))[0]
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) if has_ended else None
    report = {"code": code, "left": other_processes(), "exchanges": exchanges}
    sys.stdout.buffer.write(marshal.dumps(report | {"stdout": text_of(out), "stderr": text_of(err)}))


if __name__ == "__main__":
    main()
