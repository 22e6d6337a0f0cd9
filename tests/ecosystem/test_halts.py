"""A full disk and a new host name, which take namespaces to bring about."""

import json
import sys

from harness import command_agent, tools
from harness.repo import one_task

JUDGE = f"{sys.executable} {command_agent.__file__}"


def configure(repo, first_run):
    """The first run writes a line and then does `first_run`. A later one adds a line."""
    work = f'if mkdir "$TMPDIR/once"; then echo first > note.txt; {first_run}; else echo second >> note.txt; fi'
    agent = f'if [ "$AUTOPILOT_ROLE" = implementer ]; then {work}; else {JUDGE}; fi'
    profile = f'profiles.script = {{ kind = "command", command = {json.dumps(["sh", "-c", agent])} }}'
    repo.commit({".autopilot/config.toml": f'{profile}\n[[gates]]\nname = "test"\ncommand = ["true"]\n'})
    (repo.machine.root / "plan.json").write_text(json.dumps(one_task("note.txt")))


def test_after_a_full_disk_the_next_run_goes_on_from_the_work(machine, repo):
    machine.add(tools.host("mount"))
    small = machine.root / "small"
    small.mkdir()
    machine.env |= {"XDG_STATE_HOME": str(small / "state"), "XDG_CACHE_HOME": str(small / "cache")}
    configure(repo, 'cat /dev/zero > "$XDG_CACHE_HOME/filler"')
    script = f"""
        mount -t tmpfs -o size=8m tmpfs {small} && cp -R . {small}/project && cd {small}/project || exit
        git autopilot do --yes --plan {machine.root}/plan.json; echo "halted with $?"
        rm "$XDG_CACHE_HOME/filler"
        git autopilot run && git autopilot fsck && git fsck && git autopilot accept && cat note.txt
    """

    run = repo.run("sh", "-c", script)

    assert "halted with 5" in run.stdout and run.stdout.endswith("first\nsecond\n")


def test_under_a_new_host_name_it_is_the_same_clone(machine, repo):
    machine.add(tools.host("unshare"))
    configure(repo, 'echo \'{"fault": {"kind": "login"}}\' > "$AUTOPILOT_OUTPUT_FILE"')
    repo.autopilot("do", "--yes", "--plan", machine.root / "plan.json", expect=5)
    rename = "import os, socket; socket.sethostname('another'); os.execvp('git', ['git', 'autopilot', 'run'])"

    repo.run("unshare", "--uts", sys.executable, "-c", rename)

    assert not repo.events("took_over")
    assert repo.git("show", f"{repo.ready_branch()}:note.txt") == "first\nsecond\n"
