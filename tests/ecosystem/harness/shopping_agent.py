"""An agent of kind `command` that keeps a shopping list, and does only what its prompt tells it.

A goal or a comment that says `add WORD` gets a task which appends that word to `list.txt`. A log that says
`missing file: NAME` gets that file. Its argument is a folder, in which it saves each prompt with its own environment.
"""

import json
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

LIST = Path("list.txt")
WISH = re.compile(r"\badd (\w+) to the list", re.IGNORECASE)
CONFLICT_MARKS = ("<<<<<<<", "=======", ">>>>>>>", "|||||||")

Json = dict[str, Any]


def task_for(word: str) -> Json:
    return {"id": word, "objective": f"Put {word} on the list", "acceptance": [f"It has {word}"], "scope": ["*.txt"]}


def plan(context: Json) -> Json:
    if "items" not in context:
        return {"tasks": [task_for(word) for word in dict.fromkeys(WISH.findall(context["goal"]))]}
    tasks, answers = [], []
    for item in context["items"]:
        if wish := WISH.search(item["text"]):
            tasks.append(task_for(wish[1]))
            answers.append({"id": item["id"], "answer": "It is on the list now.", "task": wish[1]})
        else:
            answer = "No reply" if item["text"].endswith("Thanks!") else "It is a shopping list."
            answers.append({"id": item["id"], "answer": answer, "outcome": "needs_no_task"})
    return {"tasks": tasks, "answers": answers}


def implement(prompt: str) -> Json:
    task = os.environ["AUTOPILOT_TASK"]
    if task.startswith("review-fix"):
        names = re.findall(r"missing file: (\S+)", prompt)
        for name in names:
            Path(name).write_text("mended\n")
        return {"summary": "Mended"} if names else {"no_change": "The log names nothing to mend"}
    lines = [line for line in LIST.read_text().splitlines() if not line.startswith(CONFLICT_MARKS)]
    LIST.write_text("".join(f"{line}\n" for line in dict.fromkeys([*lines, task])))
    return {"summary": "Listed"}


def judge(context: Json) -> Json:
    criteria = [{"id": one["id"], "met": True, "evidence": "scripted"} for one in context.get("criteria", [])]
    return {"verdict": "pass", "summary": "scripted", "criteria": criteria, "findings": [], "resolutions": []}


def main() -> None:
    prompt = sys.stdin.read()
    context_text = Path(os.environ["AUTOPILOT_CONTEXT_FILE"]).read_text()
    role = os.environ["AUTOPILOT_ROLE"]
    with tempfile.NamedTemporaryFile("w", dir=sys.argv[1], prefix=f"{role}-", delete=False) as seen:
        seen.write(f"{prompt}\n{context_text}\n{dict(os.environ)}")

    if role == "planner":
        reply = plan(json.loads(context_text))
    elif role == "implementer":
        reply = implement(prompt)
    else:
        reply = judge(json.loads(context_text))
    print(json.dumps(reply))


if __name__ == "__main__":
    main()
