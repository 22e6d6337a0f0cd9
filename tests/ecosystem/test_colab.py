"""The Colab notebook's cells, run as a script against a real forge. Colab's own module is a stand-in."""

import base64
import hashlib
import json
from pathlib import Path

import pytest
from harness import tools
from harness.gitea import ADDRESS, Gitea
from harness.machine import Machine, write_files
from harness.repo import Repo

NOTEBOOK = json.loads((Path(__file__).parents[2] / "docs/colab-worker.ipynb").read_text())


@pytest.fixture
def gitea(tmp_path_factory):
    with Gitea(tmp_path_factory.mktemp("gitea")).running() as server:
        yield server


def run_notebook(colab, secrets, settings, expect=0):
    first, *rest = ["".join(cell["source"]) for cell in NOTEBOOK["cells"] if cell["cell_type"] == "code"]
    script = "\n".join([first, *(f"{name} = {value!r}" for name, value in settings.items()), *rest])
    stand_in = f"drive = None\nuserdata = {secrets!r}\n"
    write_files(colab.root, {"notebook.py": script, "google/colab.py": stand_in})
    return colab.run(["python3", "notebook.py"], expect=expect)


def test_the_notebook_runs_a_pinned_build_with_a_token_that_cannot_write_the_project(gitea, tmp_path_factory):
    owner, worker = gitea.add_user("owner"), gitea.add_user("worker")
    project, jobs = owner.create_repository(), owner.create_repository()
    owner.api("PUT", f"repos/{jobs}/collaborators/worker", {"permission": "write"})
    laptop, colab = (Machine(tmp_path_factory.mktemp(name), gitea.machine.network) for name in ("laptop", "colab"))
    laptop.add(tools.host("ssh-keygen"))
    laptop.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key"])
    repo = Repo(laptop)
    repo.git("config", "autopilot.signingKey", str(laptop.root / "key"))
    repo.git("remote", "add", "jobs", owner.url(jobs))
    repo.commit({"notes.txt": "notes\n", ".autopilot/config.toml": '[jobs]\nrepository = "jobs"\nstore = "../drive"\n'})
    repo.git("push", owner.url(project), "main")
    line = 'cat notes.txt ~/.config/git-autopilot/signing-key > out; echo "token: $JOBS_TOKEN" >> out; sleep 3'
    repo.autopilot("job", "submit", "--id=one", "--output=out", "--", "sh", "-c", line)

    # Ubuntu 22.04's git is older than the rest of this tool needs.
    colab.add(tools.interpreter(), tools.git("2.34.1"), tools.host("ssh-keygen"))
    build = (colab.bin / "git-autopilot").resolve()
    (colab.bin / "git-autopilot").unlink()
    trust = [repo.json("job", "status", "one")["signed_by"]]
    settings = {"REPOSITORY": f"http://{ADDRESS}/{jobs}.git", "GIT_USER": "worker", "TRUST": trust, "IDLE": "1ms"}
    laptop.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "worker-key"])
    secrets = {"JOBS_TOKEN": worker.token, "KEY": base64.b64encode((laptop.root / "worker-key").read_bytes()).decode()}
    settings["KEY_SECRET"] = "KEY"
    refused = run_notebook(colab, secrets, settings | {"PROGRAMS": {"git-autopilot": (str(build), "0" * 64)}}, 1)
    assert "does not have the pinned SHA-256" in refused.stderr
    assert repo.json("job", "status", "one")["state"] == "queued"

    (colab.bin / "bwrap").unlink()
    pinned = (build.as_uri(), hashlib.sha256(build.read_bytes()).hexdigest())
    run_notebook(colab, secrets, settings | {"PROGRAMS": {"git-autopilot": pinned}})
    repo.autopilot("job", "fetch", "one")
    assert (repo.path / "one/out").read_text() == "notes\ntoken: \n"
    repo.git("fetch", "jobs", "refs/va-autopilot/jobs/one")
    assert "result.sig.json" in repo.git("ls-tree", "FETCH_HEAD")
    repo.run("git", "push", worker.url(project), "main:other", expect=128)
    assert "va-autopilot" not in repo.git("ls-remote", owner.url(project))
