"""The `command` agent that plays every role for replay.py.

Usage: replay_agent.py SCRIPT

SCRIPT is a JSON file with the `task` to plan, the `patch` to apply, the `deviations` to declare, the `changed` paths,
and a `log` file that gets one line for each run.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# The program reads no more declarations than this from one reply.
MAX_DECLARATIONS = 100


def plan(script: Json, context: Json) -> Json:
    task = script["task"]
    # A message such as "Merge stable into main" is refused, because it reads as an order that only a person may give.
    if context.get("objections"):
        task["objective"] = "Change the files as the goal describes."
    return {"tasks": [task]}


def implement(script: Json, context: Json) -> Json:
    if not script["changed"]:
        return {"no_change": "The commit changes no file."}

    # A later attempt finds the earlier work in its workspace.
    if not context.get("continuing"):
        subprocess.run(["git", "apply", "--whitespace=nowarn", script["patch"]], check=True)

    complaints = json.dumps([context.get(key) for key in ("undeclared", "undone", "open_findings")])
    named = [path for path in script["changed"] if path in complaints]
    paths = sorted({*script["deviations"], *named})
    if len(paths) > MAX_DECLARATIONS:
        paths = sorted({Path(path).parts[0] for path in paths})
    deviations = [{"path": path, "reason": "The real commit changes it."} for path in paths]
    return {"summary": "Applied the real commit.", "deviations": deviations}


def approve(context: Json) -> Json:
    criteria = [{"id": criterion["id"], "met": True, "evidence": "Scripted."} for criterion in context["criteria"]]
    findings = context.get("open_findings", [])
    resolutions = [{"id": finding["id"], "status": "fixed", "evidence": "Scripted."} for finding in findings]
    return {"verdict": "pass", "summary": "Scripted.", "criteria": criteria, "findings": [], "resolutions": resolutions}


def reply(role: str, script: Json, context: Json) -> Json:
    match role:
        case "planner":
            return plan(script, context)
        case "implementer":
            return implement(script, context)
        case "examiner":
            return {"examples": []}
        case "framer":
            # A risky change gets a panel, which needs perspectives before anyone can pass it.
            names = ("behaviour", "tests")
            return {"perspectives": [{"name": name, "invariant": name, "question": name} for name in names]}
        case _:
            return approve(context)


def main(script: Json) -> None:
    role = os.environ["AUTOPILOT_ROLE"]
    with open(script["log"], "a") as log:
        print(role, file=log)
    context = json.loads(Path(os.environ["AUTOPILOT_CONTEXT_FILE"]).read_text())
    Path(os.environ["AUTOPILOT_OUTPUT_FILE"]).write_text(json.dumps(reply(role, script, context)))


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
