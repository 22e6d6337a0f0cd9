"""A model server that plays scenes. A conversation's own history says which step is next, so agents can overlap."""

import json
import re
import socket
import threading
import time
import uuid
from dataclasses import asdict, dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from . import script, wires
from .script import Json, Scene

# Each run has a network namespace of its own, so the port is always free.
ADDRESS = ("127.0.0.1", 8642)
URL = f"http://{ADDRESS[0]}:{ADDRESS[1]}"


# What a program is given when it takes its prompt only as an argument.
POINTER = re.compile(r"^Read all of this file.*?: (/.*)$", re.M)


@dataclass(frozen=True)
class Exchange:
    wire: str
    prompt: str
    tool_results: list[str]
    step: Json | None


class Server(ThreadingHTTPServer):
    def __init__(self, listener: int, scenes: list[Json], exchanges: list[Json]) -> None:
        super().__init__(ADDRESS, Handler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.exchanges = socket.socket(fileno=listener), exchanges
        self.scenes = [Scene(**scene) for scene in scenes]
        self.limit_ends: int | None = None

    def play(self, prompt: str, results: list[str]) -> tuple[str, list[str], Json | None]:
        """The prompt, the results of the scene's steps so far, and its next step."""
        if pointer := POINTER.search(prompt):
            if not results:
                return prompt, results, script.read(pointer[1])
            prompt, results = re.sub(r"^ *\d+\t", "", results[0], flags=re.M), results[1:]
        return prompt, results, self.next_step(prompt, len(results))

    def next_step(self, prompt: str, steps_done: int) -> Json | None:
        scene = next((scene for scene in self.scenes if all(phrase in prompt for phrase in scene.when)), None)
        if scene is None:
            return None
        step = scene.steps[steps_done] if steps_done < len(scene.steps) else script.say({"summary": "scripted"})
        if step["do"] == "limit":
            self.limit_ends = self.limit_ends or int(time.time()) + step["seconds"]
            step = step if time.time() < self.limit_ends else step["then"]
        return step | {"verdict": script.verdict(prompt, step["findings"])} if step["do"] == "judge" else step


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Server

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def send(self, status: int, content_type: str, body: str, headers: Json | None = None) -> None:
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, str(value))
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def refuse(self, status: int, kind: str, headers: Json | None = None) -> None:
        error = {"type": "error", "error": {"type": kind, "message": f"scripted {kind}"}}
        self.send(status, "application/json", json.dumps(error), headers)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        path = self.path.partition("?")[0]
        wire = next((wire for end, wire in wires.BY_PATH_END.items() if path.endswith(end)), None)
        if wire is None:
            return self.refuse(404, "not_found_error")
        request = json.loads(body)
        prompt, results, step = self.server.play(wire.prompt(request), wire.tool_results(request))
        self.server.exchanges.append(asdict(Exchange(wire.name, prompt, results, step)))
        if step is None:
            return self.refuse(400, "invalid_request_error")
        if step["do"] == "refuse":
            return self.refuse(step["status"], step["kind"])
        if step["do"] == "limit":
            limit = {"status": "rejected", "reset": self.server.limit_ends, "representative-claim": "five_hour"}
            return self.refuse(429, "rate_limit_error", {f"anthropic-ratelimit-unified-{k}": limit[k] for k in limit})
        events = list(wire.events(request, step, uuid.uuid4().hex))
        if events[0].get("object") == "chat.completion":
            return self.send(200, "application/json", json.dumps(events[0]))
        frames = [(f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events]
        self.send(200, "text/event-stream", "".join(frames))


def serve(listener: int, scenes: list[Json], exchanges: list[Json]) -> None:
    """Answers in the background on a socket that is already listening, and adds each answer to `exchanges`."""
    threading.Thread(target=Server(listener, scenes, exchanges).serve_forever, daemon=True).start()
