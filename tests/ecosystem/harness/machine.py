"""A sealed stand-in for a user's machine: its own HOME, a PATH of chosen programs, and no network but loopback."""

import marshal
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from . import install, tools
from .model import ADDRESS, Exchange
from .script import Scene

# Only there to end a hang.
TIMEOUT_SECONDS = 600

GIT_CONFIG = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"


@dataclass(frozen=True)
class Run:
    code: int | None
    stdout: str
    stderr: str
    left: list[str]
    exchanges: list[Exchange]


def write_files(root: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def namespaces(network: int | None) -> list[str]:
    """What starts a program in a new PID namespace, on a new network or on that of the process `network`."""
    unshare = [str(install.host_program("unshare")), "--pid", "--mount-proc", "--kill-child"]
    is_root = os.geteuid() == 0
    if network is None:
        return [*unshare, "--net", *([] if is_root else ["--map-root-user"])]
    as_root = [] if is_root else ["--user", "--preserve-credentials"]
    return [str(install.host_program("nsenter")), f"--target={network}", "--net", *as_root, *unshare]


class Machine:
    def __init__(self, root: Path, network: int | None = None) -> None:
        self.network = network
        self.root, self.home, self.bin = root, root / "home", root / "bin"
        for directory in (self.home, self.bin, root / "tmp"):
            directory.mkdir()
        self.env = {"HOME": str(self.home), "PATH": str(self.bin), "TMPDIR": str(root / "tmp"), "LANG": "C.UTF-8"}
        self.scenes: list[Scene] = []
        self.login: list[str] = []
        product = Path(os.environ["ECOSYSTEM_BIN"]) / "git-autopilot"
        self.add(tools.basics(), tools.Tool([product], {"GIT_CONFIG_NOSYSTEM": "1"}, {".gitconfig": GIT_CONFIG}))

    def add(self, *added: tools.Tool) -> None:
        """Makes tools available. A program replaces an earlier one of the same name."""
        for tool in added:
            for program in tool.programs:
                (self.bin / program.name).unlink(missing_ok=True)
                (self.bin / program.name).symlink_to(program.resolve(strict=True))
            self.env |= {name: value.replace("{home}", str(self.home)) for name, value in tool.env.items()}
            write_files(self.home, tool.home_files)

    def become_ordinary_user(self) -> None:
        """Runs programs with user id 1000 and no capabilities. A user namespace makes the files theirs."""
        self.login = [str(install.host_program("unshare")), "--map-user=1000", "--map-group=1000"]

    def run(
        self, argv: Sequence[str | Path], cwd: Path | None = None, expect: int = 0, may_linger: bool = False
    ) -> Run:
        """Runs a program while the model plays `scenes`. It must exit with `expect` and leave no process behind."""
        job = {
            "argv": [str(word) for word in [*self.login, *argv]],
            "cwd": str(cwd or self.root),
            "env": self.env,
            "model": ADDRESS,
            "scenes": [asdict(scene) for scene in self.scenes],
            "timeout": TIMEOUT_SECONDS,
        }
        report = subprocess.run(
            [*namespaces(self.network), sys.executable, "-BPS", Path(__file__).with_name("init.py")],
            input=marshal.dumps(job),
            stdout=subprocess.PIPE,
            env={"PYTHONPATH": str(Path(__file__).parents[1])},
            check=True,
        )
        fields = marshal.loads(report.stdout)
        run = Run(**fields | {"exchanges": [Exchange(**exchange) for exchange in fields["exchanges"]]})
        # pytest shows this when a test fails.
        print("$", *argv, f"\n{run.stderr[-8000:]}{run.stdout[-2000:]}")
        unscripted = [exchange.prompt for exchange in run.exchanges if exchange.step is None]
        assert not unscripted, f"no scene fits this prompt:\n{unscripted[0]}"
        assert run.code == expect, f"{argv} " + ("timed out" if run.code is None else f"exited with {run.code}")
        assert may_linger or not run.left, f"{argv} left processes behind: {run.left}"
        return run

    @contextmanager
    def serving(self, argv: Sequence[str | Path], port: int) -> Iterator[int]:
        """Keeps a server running. This machine's runs share its loopback, as do others given the yielded `network`."""
        command = [*namespaces(None), sys.executable, "-B", "-m", "harness.server", str(port), *map(str, argv)]
        log = self.root / "server.log"
        with (
            log.open("w") as output,
            subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                cwd=Path(__file__).parents[1],
                env=self.env,
            ) as server,
        ):
            assert server.stdout and server.stdout.readline(), f"{argv} did not start:\n{log.read_text()[-4000:]}"
            self.network = server.pid
            try:
                yield server.pid
            finally:
                self.network = None
