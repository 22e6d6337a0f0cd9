"""The dashboard and the HTML report in headless Chromium. With SCREENSHOTS=DIR, pictures are saved there."""

import json
import os
from pathlib import Path

import pytest
from harness import install, tools
from harness.live import started, use_shell_agent
from playwright.sync_api import expect, sync_playwright

HOSTILE = "<img src=x onerror=window.hit=1><script>window.hit=1</script>\"'><svg onload=window.hit=1>{{7*7}}"

AT_WORK = r"""
paid() { spend "\"cost_usd\":$1,\"input_tokens\":41200,\"output_tokens\":2900"; }
implementer() {
    mkdir -p src; sleep 1
    case $TASK$ATTEMPT in
        parser1) printf 'def split_key(line):\n    key, value = line.split("=")\n    return key.strip(), value\n';;
        parser*) printf 'def split_key(line):\n    key, value = line.split("=", 1)\n    return key.strip(), value\n';;
        manual*) wait_for go; echo "# $TASK";;
        *) echo "# $TASK";;
    esac > src/$TASK.py
    echo '{"assumptions":["Keys are compared with case"]}' | paid 0.42
}
reviewer() {
    sleep 0.6
    if [ $TASK$ATTEMPT = parser1 ]; then
        verdict fail open '{"severity":"P1","path":"src/parser.py","line":2,"fix":"Split at the first one only",
            "problem":"A value that holds an equals sign raises an error","evidence":"url=/a?b=c has three parts"}'
    else pass; fi | tr -d '\n' | paid 0.11
}
"""

TASKS = {"parser": [], "errors": [], "writer": [], "migrate-tool": ["parser", "writer"], "manual": ["parser", "errors"]}

expect.set_options(timeout=120_000)


@pytest.fixture
def page(machine):
    machine.add(tools.host("paste"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=install.host_program("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        complaints = []
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("console", lambda line: "Content Security" in line.text and complaints.append(line.text))
        yield page
        browser.close()
    assert not complaints


def picture(page, name, **options):
    if directory := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(directory) / f"{name}.png", **options)


def plan(repo, goal, tasks):
    specs = [
        {"id": id, "objective": f"Write {id}", "acceptance": ["Done"], "scope": [scope], "depends_on": after}
        for id, scope, after in tasks
    ]
    file = repo.machine.root / "plan.json"
    file.write_text(json.dumps({"goal": goal, "tasks": specs}))
    return "do", "--yes", "--plan", str(file)


def test_it_follows_a_running_campaign_with_no_reload(repo, page):
    world = use_shell_agent(repo, AT_WORK)
    tasks = [(id, f"src/{id}.py", after) for id, after in TASKS.items()]
    with started(repo, "dashboard") as server:
        url, requests = server.stdout.readline().strip(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        page.evaluate("window.sameLoad = true")
        expect(page.locator("h1")).to_have_text("No campaign yet")
        with started(repo, *plan(repo, "Support quoted keys in the config format", tasks)) as driver:
            expect(page.locator("#task-migrate-tool")).to_have_class("landed")
            expect(page.locator("#task-manual")).to_have_class("implementing")
            expect(page.locator("#state")).to_have_text("running")
            picture(page, "running")
            for _ in range(20):
                if page.evaluate("document.activeElement.id") != "task-parser":
                    page.keyboard.press("Tab")
            page.locator("#file-1").evaluate("fold => fold.open = false")
            (world / "go").touch()
            expect(page.locator("#state")).to_have_text("ready")
            assert driver.wait() == 0
        expect(page.locator(".decision h2")).to_contain_text("Accept it into main")
        expect(page.locator("#spend")).to_contain_text("$3.18 of $25")
        assert page.locator(".track").count() >= 3
        assert page.evaluate("[window.sameLoad, document.activeElement.id]") == [True, "task-parser"]
        assert not page.locator("#file-1").evaluate("fold => fold.open")

        page.keyboard.press("Enter")
        page.locator("#attempt-1").press("Enter")
        expect(page.locator(".line:has(+ .finding)")).to_contain_text('line.split("=")')
        for scheme, width, background in [("light", 1280, "244, 245, 247"), ("dark", 375, "20, 23, 28")]:
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            expect(page.locator("body")).to_have_css("background-color", f"rgb({background})")
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            picture(page, f"{scheme}-{width}", full_page=True)
        assert all(request.startswith(url.split("?")[0]) for request in requests)
    expect(page.locator("#connection")).to_have_text("not connected")


def test_hostile_text_stays_text_on_the_page_and_in_the_report(repo, page):
    name = HOSTILE.replace("/", "")
    finding = {"severity": "P2", "path": name, "line": 1, "problem": f"problem{HOSTILE}", "evidence": HOSTILE}
    roles = """
implementer() { cp "$WORLD/text" "$(cat "$WORLD/name")"; }
reviewer() { verdict pass open "$(cat "$WORLD/finding")"; }
"""
    world = use_shell_agent(repo, roles)
    for file, text in {"text": f"line{HOSTILE}", "name": name, "finding": json.dumps(finding)}.items():
        (world / file).write_text(text)
    repo.autopilot(*plan(repo, f"goal{HOSTILE}", [("a", "**", [])]))
    repo.autopilot("pitfall", "add", "--attempted", f"pitfall{HOSTILE}", "--hypothesis", HOSTILE)
    report = repo.machine.root / "report.html"
    report.write_text(repo.autopilot("report", "--format", "html").stdout)

    def holds_as_text(*texts):
        for text in texts:
            expect(page.locator("body")).to_contain_text(text)
        assert page.locator("img, svg[onload], main script").count() == 0
        assert page.evaluate("window.hit") is None

    with started(repo, "dashboard") as server:
        page.goto(server.stdout.readline().strip())
        expect(page.locator("#connection")).to_have_text("live")
        holds_as_text("goal<img src=x", name, f"+line{HOSTILE}", f"problem{HOSTILE}", f"pitfall{HOSTILE}")
    page.goto(report.as_uri())
    holds_as_text(f"goal{HOSTILE}", f"problem{HOSTILE}", name)
    picture(page, "report", full_page=True)
