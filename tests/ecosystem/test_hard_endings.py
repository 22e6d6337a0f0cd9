"""What only a real kernel shows: a flood of output, a child that leaves its session, and a full disk."""

import json
import re
import shlex
import sys

import pytest
from harness import command_agent, tools
from harness.repo import one_task

PEAK_KIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def configure(repo, implementer):
    judging = f"{sys.executable} {command_agent.__file__}"
    agent = f'if [ "$AUTOPILOT_ROLE" = implementer ]; then touch note.txt; {implementer}; else {judging}; fi'
    config = f"""
profiles.script = {{ kind = "command", command = {json.dumps(["sh", "-c", agent])} }}
gates = [{{ name = "test", shell = "test ! -e broken" }}]
"""
    repo.commit({".autopilot/config.toml": config})
    plan = repo.machine.root / "plan.json"
    plan.write_text(json.dumps(one_task("note.txt")))
    return ["git", "autopilot", "do", "--yes", "--plan", str(plan)]


@pytest.mark.parametrize("source", [f"yes {'x' * 20000}", "cat /dev/zero"], ids=["lines", "one line"])
def test_a_gibibyte_of_output_takes_little_memory_and_disk(machine, repo, source):
    machine.add(tools.host("yes", "head"))
    # The code of a debug build fills most of the limit, which the benchmark checks on a release build.
    quiet = int(repo.run(sys.executable, "-c", PEAK_KIB, *configure(repo, "true")).stdout)
    repo.autopilot("abandon")
    start = configure(repo, f"{source} | head -c {1 << 30}")
    assert int(repo.run(sys.executable, "-c", PEAK_KIB, *start).stdout) - quiet < 36 << 10
    assert sum(file.stat().st_size for file in machine.home.rglob("*.log")) < 128 << 20
    assert repo.changed_on(repo.ready_branch()) == ["note.txt"]


def test_a_child_in_its_own_session_ends_with_its_agent(machine, repo):
    machine.add(tools.host("setsid"))
    child = 'setsid sh -c \'touch "$TMPDIR/up"; exec sleep 3600\' & until [ -e "$TMPDIR/up" ]; do sleep 0.1; done'
    # Every run fails if it leaves a process behind.
    repo.run(*configure(repo, child))
    assert repo.changed_on(repo.ready_branch()) == ["note.txt"]


@pytest.mark.parametrize("filled", ["state", "repository"])
def test_a_full_disk_stops_the_run_and_costs_no_attempt(machine, repo, filled):
    machine.add(tools.host("mount"))
    disk = machine.root / "disk"
    start = configure(repo, f'if mkdir "$TMPDIR/once"; then cat /dev/zero > {disk}/filler; echo more; fi')
    move = f"export XDG_STATE_HOME={disk}" if filled == "state" else f"cp -r . {disk}/project; cd {disk}/project"
    # The mount lasts only as long as this one run's namespace.
    script = f"""
        mkdir {disk}; mount -t tmpfs -o size=16m tmpfs {disk}; {move}
        code=0; {shlex.join(start)} >&2 || code=$?
        test $code = 5
        rm {disk}/filler
        git autopilot run --json
        git autopilot fsck >&2; git fsck --strict >&2
    """
    run = repo.run("sh", "-ec", script)
    # The system's own words or ours name the cause, depending on which write was the first to fail.
    assert re.search("No space left|the disk that holds .* is full", run.stderr)
    status = json.loads(run.stdout)
    assert (status["campaign"]["state"], status["tasks"][0]["attempts"]) == ("ready", 1)


def test_a_full_disk_is_named_where_git_gives_no_reason(machine, repo):
    """Git says only that it could not write a ref's lock file. So the disk fills just before git updates a ref."""
    machine.add(tools.host("mount"))
    disk = machine.root / "disk"
    start = configure(repo, "true")
    git = machine.bin / "git"
    real_git = git.resolve()
    git.unlink()
    git.write_text(f"""#!/bin/sh
case "$*" in *update-ref*) cat /dev/zero > {disk}/filler 2> /dev/null ;; esac
exec {real_git} "$@"
""")
    git.chmod(0o755)
    # Git would put its own folder first on PATH, so the product is started without it.
    script = f"""
        mkdir {disk}; mount -t tmpfs -o size=16m tmpfs {disk}; cp -r . {disk}/project; cd {disk}/project
        git-autopilot {shlex.join(start[2:])}
    """
    run = repo.run("sh", "-ec", script, expect=5)
    assert re.search("git update-ref failed: .*the disk that holds .* is full", run.stderr)
    assert "make room" in run.stderr
