"""Split files and jobs through real rclone, against `rclone serve` on loopback."""

import hashlib
import json
import random

import pytest
from harness import tools
from harness.machine import Machine

PORT = 8080
URL = f"http://127.0.0.1:{PORT}"
KEYS = {"ACCESS_KEY_ID": "test-access-key", "SECRET_ACCESS_KEY": "test-secret-key"}
SERVERS = {
    "webdav": ([], {"URL": URL}),
    "s3": ([f"--auth-key={','.join(KEYS.values())}"], {"PROVIDER": "Rclone", "ENDPOINT": URL} | KEYS),
}
CONTENT = random.Random(1).randbytes(3_500_000)
STORE = ["--store", "far:bucket/store"]

# Kills a command once a file has grown, while the bandwidth limit holds it in the middle of a part.
KILL_HALF_WAY = """
watched=$1; shift
RCLONE_BWLIMIT=1M "$@" & command=$!
until [ -n "$(find "$watched" -size +1200000c 2>/dev/null)" ] || [ -e "$watched/part-00002" ]; do
    kill -0 $command || exit 1
    sleep 0.05
done
kill -9 $command
while readlink /proc/[0-9]*/exe | grep -q /bin/rclone; do sleep 0.1; done
"""


@pytest.fixture(params=SERVERS)
def served(request, tmp_path_factory):
    """The directory behind the remote `far:`, the server's network, and the remote's settings."""
    server, (options, settings) = Machine(tmp_path_factory.mktemp("server")), SERVERS[request.param]
    server.add(tools.rclone())
    (server.root / "files/bucket").mkdir(parents=True)
    serve = ["rclone", "serve", request.param, server.root / "files", f"--addr=127.0.0.1:{PORT}"]
    with server.serving([*serve, *options], PORT) as network:
        yield server.root / "files/bucket", network, settings | {"TYPE": request.param}


@pytest.fixture
def bucket(served):
    return served[0]


@pytest.fixture
def machine(tmp_path, served):
    machine = Machine(tmp_path, served[1])
    machine.add(tools.rclone(), tools.Tool(env={f"RCLONE_CONFIG_FAR_{key}": text for key, text in served[2].items()}))
    return machine


def data(machine, *arguments, expect=0):
    return json.loads(machine.run(["git-autopilot", "data", *arguments, *STORE, "--json"], expect=expect).stdout)


def put(machine, path, content):
    """Through the server, which would not notice a file that changed under it."""
    (machine.root / "upload").write_bytes(content)
    machine.run(["rclone", "copyto", "--ignore-times", "upload", f"far:bucket/{path}"])


def test_an_object_is_split_verified_and_joined_through_kills_and_damage(machine, bucket):
    data(machine, "verify", "sets/big", expect=2)
    assert data(machine, "ls", "sets")["files"] == []
    assert list(bucket.iterdir()) == []

    put(machine, "raw.bin", CONTENT)
    split, parts = ["split", "far:bucket/raw.bin", "sets/big", "--part-size=1MB"], bucket / "store/sets/big"
    machine.run(["sh", "-c", KILL_HALF_WAY, "sh", parts, "git-autopilot", "data", *split, *STORE])
    assert "not finished" in data(machine, "verify", "sets/big", expect=1)["error"]["message"]
    resumed = data(machine, *split)
    assert (resumed["reused"], resumed["sha256"]) in [(n, hashlib.sha256(CONTENT).hexdigest()) for n in (2, 3)]
    assert data(machine, "ls")["files"] == [{"key": "sets/big", "form": "split", "size": len(CONTENT), "parts": 4}]

    put(machine, "store/sets/big/part-00001", bytes([CONTENT[1_000_000] ^ 1]) + CONTENT[1_000_001:2_000_000])
    machine.run(["rclone", "deletefile", "far:bucket/store/sets/big/part-00003"])
    assert data(machine, "verify", "sets/big", expect=1)["damaged"] == [
        {"part": "part-00001", "problem": "wrong_digest"},
        {"part": "part-00003", "problem": "missing"},
    ]
    data(machine, "join", "sets/big", "back", expect=1)
    assert data(machine, *split)["reused"] == 2
    assert data(machine, "verify", "sets/big")["ok"]

    join = ["join", "sets/big", "back"]
    machine.run(["sh", "-c", KILL_HALF_WAY, "sh", "back.joining", "git-autopilot", "data", *join, *STORE])
    assert not (machine.root / "back").exists()
    assert data(machine, *join)["reused"] > 0
    assert (machine.root / "back").read_bytes() == CONTENT

    put(machine, "raw.bin", b"x" + CONTENT[1:])
    assert "has changed" in data(machine, *split, expect=2)["error"]["message"]


def test_a_jobs_inputs_outputs_and_log_pass_through_the_store(repo):
    repo.git("config", "receive.autogc", "false")
    repo.commit({".autopilot/config.toml": '[jobs]\nstore = "far:bucket"\n'})
    put(repo.machine, "table é.csv", b"a,b\n")
    line = "mkdir out; cp in 'out/copy 1'; touch out/empty; echo done"
    repo.autopilot("job", "submit", "--id=one", "--input=table é.csv:in", "--output=out", "--", "sh", "-c", line)
    repo.autopilot("worker", "run", "--once", "--trust-anyone")
    assert repo.autopilot("job", "logs", "one").stdout == "done\n"
    repo.autopilot("job", "fetch", "one")
    assert {file.name: file.read_text() for file in (repo.path / "one/out").iterdir()} == {
        "copy 1": "a,b\n",
        "empty": "",
    }
