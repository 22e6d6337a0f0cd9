import os
import tempfile
from collections import Counter
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness.machine import Machine  # noqa: E402
from harness.repo import Repo  # noqa: E402

MEMORY, DISK = "/dev/shm", tempfile.gettempdir()


@pytest.hookimpl(tryfirst=True)
def pytest_configure():
    # Tests are quicker in memory, but a container may offer too little.
    room = os.statvfs(MEMORY)
    if room.f_bavail * room.f_frsize > 6 << 30 and not room.f_flag & os.ST_NOEXEC:
        tempfile.tempdir = MEMORY


@pytest.fixture
def machine(request, tmp_path):
    # Codex's own sandbox hides what is below /dev.
    if "own_sandbox" in request.node.name:
        with tempfile.TemporaryDirectory(dir=DISK) as root:
            yield Machine(Path(root))
    else:
        yield Machine(tmp_path)


@pytest.fixture(params=["bubblewrap", "Landlock"])
def sandbox(request, machine):
    """The name of the sandbox that the product will find."""
    if request.param == "Landlock":
        (machine.bin / "bwrap").unlink()
    return request.param


@pytest.fixture
def repo(machine):
    return Repo(machine)


def processor_time():
    return sum(os.times()[:4])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    item.processor_time_at_start = processor_time()
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    report.processor_time = processor_time() - item.processor_time_at_start
    return report


def pytest_terminal_summary(terminalreporter):
    """The suite keeps the processors busy, so their time says more about a test's cost than its duration does."""
    by_test = Counter()
    for reports in terminalreporter.stats.values():
        for report in reports:
            if getattr(report, "when", None) == "teardown":
                by_test[report.nodeid.partition("@")[0].partition("[")[0]] += getattr(report, "processor_time", 0)
    terminalreporter.section(f"most of the {by_test.total():.0f} s of processor time")
    for name, seconds in by_test.most_common(20):
        terminalreporter.write_line(f"{seconds:7.1f}s {name}")


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return
    passed, failed, errors, skipped = (len(reporter.stats.get(k, [])) for k in ("passed", "failed", "error", "skipped"))
    reporter.write_line(f"{passed} passed, {failed + errors} failed" + (f", {skipped} skipped" if skipped else ""))
