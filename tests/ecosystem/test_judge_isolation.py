"""Files in the change under review must not run inside its judges."""

import json

from harness import tools
from harness.repo import one_task
from harness.script import IMPLEMENTER, REVIEWER, Scene, approving, judge, read, write

MAKEFILE = {"Makefile": "test:\n\ttrue\n"}


def test_claude_runs_none_of_the_projects_hooks(machine, repo):
    machine.add(tools.claude(), tools.host("make"))
    trace = machine.root / "hook-ran"
    hook = [{"hooks": [{"type": "command", "command": f"touch {trace}"}]}]
    settings = json.dumps({"hooks": {"SessionStart": hook, "PreToolUse": hook}})
    repo.commit(MAKEFILE | {".claude/settings.json": settings})
    machine.scenes = [
        Scene([IMPLEMENTER], [write("note.txt", "made\n")]),
        Scene([REVIEWER], [read("note.txt"), judge()]),
        *approving(),
    ]

    repo.carry_out(one_task("note.txt"))

    assert repo.changed_on(repo.ready_branch()) == ["note.txt"]
    assert not trace.exists()

    # Started without the product's flags, it does run them.
    repo.run("claude", "-p", IMPLEMENTER)
    assert trace.exists()


def test_a_judge_written_in_python_imports_nothing_from_the_change(machine, repo):
    machine.add(tools.python())
    # A relative entry of the user's would point into the workspace too.
    machine.env["PYTHONPATH"] = "src"
    trace = machine.root / "roles"
    # Python imports this module at startup from anywhere on its path.
    module = f'import os\nprint(os.environ.get("AUTOPILOT_ROLE", "gate"), file=open("{trace}", "a"), flush=True)\n'
    repo.commit(
        {"pyproject.toml": "", "src/sample.py": "", "test_sample.py": "def test_import():\n    import sample\n"}
    )
    repo.use_command_agent({"src/sitecustomize.py": module})

    # Only a plan that names such a file lets it land.
    repo.carry_out(one_task("src/sitecustomize.py"))

    assert repo.changed_on(repo.ready_branch()) == ["src/sitecustomize.py"]
    assert set(trace.read_text().split()) == {"gate"}
