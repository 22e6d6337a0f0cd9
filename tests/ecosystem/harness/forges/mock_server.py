"""Serves a mock forge on loopback, where `glab` finds it, and on a socket file, where `gh` does.

Its arguments are the forge's kind, the file of its state, the socket's path and the port.
"""

import json
import re
import socketserver
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from .mock_api import Answer, Call, MockApi
from .mock_github import GitHubApi
from .mock_gitlab import GitLabApi
from .mock_state import State, locked, token_of
from .project import PEOPLE, Fault

APIS: dict[str, type[MockApi]] = {"github": GitHubApi, "gitlab": GitLabApi}


def request_line(call: Call) -> str:
    return f"{call.method} {call.path}?{urlencode(call.query)}".removesuffix("?")


def take_fault(state: State, call: Call) -> Fault | None:
    for injection in state.injections:
        if injection.times != 0 and re.search(injection.on, request_line(call)):
            injection.times = injection.times and injection.times - 1
            return injection.fault
    return None


def answer(api: MockApi) -> Answer:
    fault = take_fault(api.state, api.call) if api.call.person else "bad_login"
    if fault not in (None, "lost_reply"):
        return api.failure(fault)
    api.state.follow_branches(api.ref_folder)
    reply = api.answer()
    return api.failure(fault) if fault else reply


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()
        return body

    def read_call(self) -> Call:
        token = self.headers["Private-Token"] or (self.headers["Authorization"] or "").rpartition(" ")[2]
        person = {token_of(person): person for person in PEOPLE}.get(token, "")
        path, _, query = self.path.partition("?")
        body = self.read_body()
        is_json = "application/json" in (self.headers["Content-Type"] or "")
        return Call(self.command, path, dict(parse_qsl(query)), json.loads(body) if body and is_json else {}, person)

    def serve(self) -> None:
        call = self.read_call()
        with locked(Path(sys.argv[2])) as state:
            reply = answer(APIS[sys.argv[1]](state, call))
        is_text = isinstance(reply.body, str)
        body = (reply.body if is_text else json.dumps(reply.body)).encode()
        headers = {"Content-Type": "text/plain" if is_text else "application/json", "Content-Length": str(len(body))}
        self.send_response(reply.status)
        for name, value in (headers | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = serve

    def address_string(self) -> str:
        return "client"


if __name__ == "__main__":
    threading.Thread(target=socketserver.ThreadingUnixStreamServer(sys.argv[3], Handler).serve_forever).start()
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[4])), Handler).serve_forever()
