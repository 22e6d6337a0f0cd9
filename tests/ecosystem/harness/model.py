"""A model server that plays scenes. A conversation's own history says which step is next, so agents can overlap."""

import json
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from . import script, wires
from .script import Json, Scene

# Each run has a network namespace of its own, so the port is always free.
ADDRESS = ("127.0.0.1", 8642)
URL = f"http://{ADDRESS[0]}:{ADDRESS[1]}"


@dataclass(frozen=True)
class Exchange:
    wire: str
    prompt: str
    tool_results: list[str]
    step: Json | None


class Server(ThreadingHTTPServer):
    def __init__(self, scenes: list[Scene]) -> None:
        super().__init__(ADDRESS, Handler)
        self.scenes = scenes
        self.exchanges: list[Exchange] = []

    def next_step(self, prompt: str, steps_done: int) -> Json | None:
        scene = next((scene for scene in self.scenes if all(phrase in prompt for phrase in scene.when)), None)
        if scene is None:
            return None
        step = scene.steps[steps_done] if steps_done < len(scene.steps) else script.say({"summary": "scripted"})
        return step | {"verdict": script.verdict(prompt, step["findings"])} if step["do"] == "judge" else step


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Server

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def send(self, status: int, content_type: str, body: str) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def refuse(self, status: int, kind: str) -> None:
        error = {"type": "error", "error": {"type": kind, "message": f"scripted {kind}"}}
        self.send(status, "application/json", json.dumps(error))

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        wire = wires.BY_PATH.get(self.path.partition("?")[0])
        if wire is None:
            return self.refuse(404, "not_found_error")
        request = json.loads(body)
        prompt, results = wire.prompt(request), wire.tool_results(request)
        step = self.server.next_step(prompt, len(results))
        self.server.exchanges.append(Exchange(wire.name, prompt, results, step))
        if step is None:
            return self.refuse(400, "invalid_request_error")
        if step["do"] == "refuse":
            return self.refuse(step["status"], step["kind"])
        events = wire.events(request, step, uuid.uuid4().hex)
        self.send(200, "text/event-stream", "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events))
