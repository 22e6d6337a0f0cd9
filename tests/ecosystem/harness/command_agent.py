"""An agent of kind `command`. Its argument is a JSON list of the files to write or delete on each attempt."""

import json
import os
import sys
from pathlib import Path


def main() -> None:
    if os.environ["AUTOPILOT_ROLE"] == "implementer":
        attempts = json.loads(Path(sys.argv[1]).read_text())
        for name, text in attempts[int(os.environ["AUTOPILOT_ATTEMPT"]) - 1].items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                Path(name).unlink()
            else:
                Path(name).write_text(text)
        return
    context = json.loads(Path(os.environ["AUTOPILOT_CONTEXT_FILE"]).read_text())
    criteria = [{"id": criterion["id"], "met": True, "evidence": "scripted"} for criterion in context["criteria"]]
    print(json.dumps({"verdict": "pass", "summary": "scripted", "criteria": criteria, "findings": []}))


if __name__ == "__main__":
    main()
