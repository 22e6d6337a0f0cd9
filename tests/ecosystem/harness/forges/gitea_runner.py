"""Plays a runner of Gitea Actions, so that a real job fails and leaves a real log."""

import json
import time
from typing import Any

from ..gitea import ADDRESS, run_beside
from ..machine import TIMEOUT_SECONDS
from ..script import Json
from .real_gitea import GiteaProject

LABEL = "scripted"
WORKFLOW = {
    ".gitea/workflows/ci.yml": f"""
name: CI
on: pull_request
jobs:
  test:
    runs-on: {LABEL}
    steps:
      - run: make test
"""
}


class Runner:
    def __init__(self, project: GiteaProject) -> None:
        self.project = project
        self.headers = ["Content-Type: application/json"]
        token = project.api("POST", "actions/runners/registration-token")["token"]
        runner = self.call("Register", {"name": LABEL, "token": token, "labels": [LABEL]})["runner"]
        self.headers += [f"X-Runner-UUID: {runner['uuid']}", f"X-Runner-Token: {runner['token']}"]

    def call(self, procedure: str, message: Json) -> Any:
        command = ["curl", "--silent", "--show-error", "--fail-with-body", "--data", json.dumps(message)]
        command += [word for header in self.headers for word in ("--header", header)]
        url = f"http://{ADDRESS}/api/actions/runner.v1.RunnerService/{procedure}"
        return json.loads(run_beside(self.project.server, [*command, url]))

    def fail_next_job(self, log: str) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (task := self.call("FetchTask", {}).get("task")):
            assert time.monotonic() < deadline, "no job came"
            time.sleep(0.2)
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        rows = [{"time": now, "content": line} for line in log.splitlines()]
        self.call("UpdateLog", {"taskId": task["id"], "rows": rows, "noMore": True})
        self.call("UpdateTask", {"state": {"id": task["id"], "result": "RESULT_FAILURE", "stoppedAt": now}})
