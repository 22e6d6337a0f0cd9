"""An agent of kind `command`.

Its argument is a JSON list of the files to write or delete on each attempt, or an object with such a list for each
task. As a judge, it objects to a change while a file named `FLAWED` exists. As the examiner, it gives the reply in
`examiner.json`, beside that list. Without that file it answers as a judge, like an agent that does not know the role.
As the implementer, it gives the reply in `implementer.json`, if there is one.
"""

import json
import os
import sys
from pathlib import Path

FLAWED = "flawed.txt"


def implement() -> None:
    script = json.loads(Path(sys.argv[1]).read_text())
    attempts = script[os.environ["AUTOPILOT_TASK"]] if isinstance(script, dict) else script
    for name, text in attempts[int(os.environ["AUTOPILOT_ATTEMPT"]) - 1].items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            Path(name).unlink()
        else:
            Path(name).write_text(text)
    if (reply := Path(sys.argv[1]).with_name("implementer.json")).exists():
        print(reply.read_text())


def judge() -> None:
    context = json.loads(Path(os.environ["AUTOPILOT_CONTEXT_FILE"]).read_text())
    flawed, said = Path(FLAWED).exists(), {"evidence": "scripted"}
    finding = {"severity": "P1", "category": "correctness", "path": FLAWED, "problem": "A flaw", "fix": "Remove it"}
    status = "open" if flawed else "fixed"
    reply = {
        "verdict": "fail" if flawed else "pass",
        "summary": "scripted",
        "criteria": [{"id": criterion["id"], "met": True} | said for criterion in context["criteria"]],
        "findings": [finding | said] if flawed and not context["open_findings"] else [],
        "resolutions": [{"id": earlier["id"], "status": status} | said for earlier in context["open_findings"]],
    }
    print(json.dumps(reply))


def examine() -> None:
    if len(sys.argv) > 1 and (reply := Path(sys.argv[1]).with_name("examiner.json")).exists():
        print(reply.read_text())
    else:
        judge()


if __name__ == "__main__":
    role = os.environ["AUTOPILOT_ROLE"]
    if role == "implementer":
        implement()
    elif role == "examiner":
        examine()
    else:
        judge()
