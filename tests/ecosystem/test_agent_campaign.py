"""Each real agent program takes a goal to `ready` on a third-party project, with nothing configured."""

import shutil

import pytest
from harness import install, tools, wires
from harness.script import IMPLEMENTER, PLANNER, REVIEWER, Scene, approving, judge, read, replace, say, shell, write

MODULE = "inflection/__init__.py"
PERSON = "_irregular('person', 'people')"
CHERUB = "_irregular('cherub', 'cherubim')"
INITIALS = "inflection/initials.py"
CARELESS = '    return "".join(word[0] for word in text.split(" "))'
CAREFUL = '    return "".join(word[0] for word in text.split())'
GUIDE = "``cherub`` has an irregular plural, and ``initials`` abbreviates a phrase.\n"

FINDING = {
    "severity": "P1",
    "category": "correctness",
    "path": INITIALS,
    "line": 2,
    "problem": "Two spaces in a row raise IndexError",
    "evidence": "initials('a  b')",
    "fix": "Split on any run of spaces",
}


def task(name, objective, scope, depends_on=()):
    return {"id": name, "objective": objective, "acceptance": [objective], "scope": scope, "depends_on": depends_on}


PLAN = {
    "tasks": [
        task("plural", "The plural of cherub is cherubim", [MODULE]),
        task("initials", "A function gives the initials of a phrase", [INITIALS]),
        task("guide", "The docs describe both", ["docs/news.rst"], ["plural", "initials"]),
    ]
}

# Each correction is played only if the prompt carries the gate's output or the finding.
SCENES = [
    Scene([PLANNER], [read("README.rst"), say(PLAN)]),
    Scene(
        [IMPLEMENTER, "# Task `plural`", "FAILED test_inflection.py::"],
        [read(MODULE), replace(MODULE, CHERUB, f"{PERSON}\n{CHERUB}"), shell("python -m pytest -q")],
    ),
    Scene([IMPLEMENTER, "# Task `plural`"], [read(MODULE), replace(MODULE, PERSON, CHERUB)]),
    Scene(
        [IMPLEMENTER, "# Task `initials`", FINDING["problem"]], [read(INITIALS), replace(INITIALS, CARELESS, CAREFUL)]
    ),
    Scene([IMPLEMENTER, "# Task `initials`"], [write(INITIALS, f"def initials(text: str) -> str:\n{CARELESS}\n")]),
    Scene([IMPLEMENTER, "# Task `guide`"], [write("docs/news.rst", GUIDE), shell("sleep 3600 >/dev/null 2>&1 &")]),
    Scene([REVIEWER, f"+{CARELESS}"], [read(INITIALS), judge(FINDING)]),
    *approving(),
]


@pytest.mark.parametrize("agent", tools.AGENTS)
def test_a_goal_becomes_three_gated_and_reviewed_commits(machine, repo, agent):
    machine.add(tools.AGENTS[agent](), tools.python())
    machine.scenes = SCENES
    source = install.sdist("inflection==0.6.1")
    shutil.copytree(source, repo.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.egg-info", "PKG-INFO"))
    repo.commit()

    run = repo.autopilot("do", "Add the plural of cherub and a function for initials, and document them", "--yes")

    branch = repo.ready_branch()
    assert repo.tasks() == {"plural": ("landed", 2), "initials": ("landed", 2), "guide": ("landed", 1)}
    assert repo.git("rev-list", "--count", f"HEAD..{branch}") == "3\n"
    assert repo.changed_on(branch) == ["docs/news.rst", MODULE, INITIALS]
    assert repo.git("show", f"{branch}:{MODULE}") == (source / MODULE).read_text().replace(
        PERSON, f"{PERSON}\n{CHERUB}"
    )
    assert CAREFUL in repo.git("show", f"{branch}:{INITIALS}")
    assert repo.git("show", f"{branch}:docs/news.rst") == GUIDE

    failed, corrected, *_ = repo.gate_results("plural")
    assert (failed["command"], failed["outcome"], corrected["outcome"]) == ("python -m pytest", "failed", "passed")
    own_test_runs = [e.tool_results[2] for e in run.exchanges if len(e.tool_results) == 3]
    assert len(own_test_runs) == 1 and " passed" in own_test_runs[0] and "failed" not in own_test_runs[0]

    status = repo.json("status")
    [finding] = status["findings"]
    assert (finding["problem"], finding["severity"], finding["status"]) == (FINDING["problem"], "P1", "fixed")
    assert finding["resolution"]["verified_by"]["role"] == "reviewer"
    assert finding["resolution"]["diff_hash"] != finding["diff_hash"]

    runs = [event["run"] for event in repo.events("agent_ran")]
    assert {run["profile"] for run in runs} == {agent}
    assert sorted(run["role"] for run in runs) == [
        "auditor",
        "critic",
        *["examiner"] * 3,
        *["implementer"] * 5,
        "planner",
        *["reviewer"] * 5,
    ]
    spend, answers = status["campaign"]["spend"], len(run.exchanges)
    assert spend["input_tokens"] == answers * wires.FRESH
    assert spend["cached_tokens"] == answers * wires.CACHED
    assert spend["output_tokens"] == answers * wires.OUTPUT
    # Codex reports no price.
    assert spend["unpriced_runs"] == (len(runs) if agent == "codex" else 0)
