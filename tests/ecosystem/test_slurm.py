"""Gates and jobs on a real one-node Slurm, with its pre-emption and its time limits."""

import hashlib
import re
import time
from pathlib import Path

import pytest
from harness import tools
from harness.machine import TIMEOUT_SECONDS, Machine
from harness.repo import one_task
from harness.slurm import Slurm

pytestmark = pytest.mark.xdist_group("slurm")

MANUAL = (Path(__file__).parents[2] / "docs/remote-work.md").read_text()
EXAMPLE = MANUAL.split("```python\n")[1].split("```")[0]

GATE = """
[[gates]]
name = "train"
runs_on = "gpu"
shell = "echo $SLURM_JOB_ID $CUDA_VISIBLE_DEVICES > where; cat notes.txt > metrics; ! grep broken notes.txt"
timeout = "10m"
outputs = ["where", "metrics"]
resources = { cpus = 1, memory = "200MiB", disk = "10MiB" }

[jobs]
runner = "slurm"
sbatch_for = { gpu = ["--comment=for gpu jobs"] }
"""


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with Slurm(tmp_path_factory.mktemp("slurm")).running() as cluster:
        yield cluster


@pytest.fixture
def machine(tmp_path, slurm):
    machine = Machine(tmp_path, slurm.machine.network)
    machine.add(slurm.clients, tools.interpreter())
    # The housekeeping that follows a push detaches, and would count as a process left behind.
    machine.run(["git", "config", "--global", "receive.autogc", "false"])
    return machine


def until(what, holds):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not holds():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.5)


def batch(repo, number):
    return dict(re.findall(r"(\S+?)=(\S*)", repo.run("scontrol", "show", "job", str(number)).stdout))


def count_with_the_manuals_example(repo, steps, *options):
    repo.commit({"count.py": EXAMPLE, ".autopilot/config.toml": f"[jobs]\nsbatch = {list(options)}\n"})
    flags = ["--slurm", "--id=count", f"--env=STEPS={steps}", "--output=result.txt", "--checkpoint-interval=1s"]
    repo.autopilot("job", "submit", *flags, "--", "python3", "count.py")
    until("a checkpoint", lambda: repo.json("job", "status", "count")["checkpoint"])


def assert_resumed(repo, steps):
    repo.autopilot("job", "fetch", "count")
    total, step = map(int, re.findall(r"\d+", (repo.path / "count/result.txt").read_text()))
    assert total == steps * (steps + 1) // 2
    assert 0 < step < steps


def test_a_campaigns_gate_runs_on_slurm_and_verify_accepts_its_evidence(machine, repo):
    machine.add(tools.host("ssh-keygen"))
    repo.write({"notes.txt": "old\n", ".autopilot/config.toml": GATE})
    # The batch job signs its result with the key that this makes.
    repo.autopilot("init")
    repo.commit()
    repo.use_command_agent({"notes.txt": "broken\n"}, {"notes.txt": "new\n"})
    repo.carry_out(one_task("notes.txt"))
    assert [result["outcome"] for result in repo.gate_results("change")] == ["failed", "passed"]

    (line,) = repo.json("verify", f"main..{repo.ready_branch()}")["gates"]
    remote = line["result"]["remote"]
    assert line["status"] == "exact"
    assert remote["outputs"][0]["sha256"] == hashlib.sha256(b"new\n").hexdigest()
    (number,) = repo.json("job", "status", remote["job"])["slurm_jobs"]
    repo.autopilot("job", "fetch", remote["job"], "../got")
    assert (repo.path / "../got/where").read_text() == f"{number} 0\n"
    asked = {"TresPerNode": "gres:gpu:1", "MinMemoryNode": "200M", "MinTmpDiskNode": "10M", "TimeLimit": "00:35:00"}
    assert batch(repo, number).items() >= (asked | {"Comment": "for"}).items()


def test_a_job_requeues_itself_before_its_time_limit_with_nobody_following_it(repo):
    # Slurm looks at time limits every 30 seconds, so the first attempt must not end by itself.
    repo.commit({"count.py": EXAMPLE, ".autopilot/config.toml": "[jobs]\nsbatch = ['--time=1']\n"})
    line = "python3 count.py && { [ $AUTOPILOT_JOB_ATTEMPT != 1 ] || sleep 600; }"
    flags = ["--slurm", "--id=count", "--env=STEPS=2", "--output=result.txt", "--checkpoint-interval=1h"]
    repo.autopilot("job", "submit", *flags, "--", "sh", "-c", line)
    until("its end", lambda: repo.json("job", "status", "count")["state"] not in ("queued", "running"))
    job = repo.json("job", "fetch", "count") | repo.json("job", "status", "count")
    assert (repo.path / "count/result.txt").read_text() == "3, resumed after step 2\n"
    (number,) = job["slurm_jobs"]
    assert int(batch(repo, number)["Restarts"]) == len(job["attempts"]) - 1 > 0


def test_a_job_that_was_pre_empted_is_submitted_again_and_resumes(repo):
    count_with_the_manuals_example(repo, 16)
    repo.run("sbatch", "--wait", "--partition=urgent", "--cpus-per-task=4", "--output=/dev/null", "--wrap=true")
    assert repo.json("job", "watchdog", "--every=500ms")["resubmitted"] == ["count"]
    first, _ = repo.json("job", "status", "count", "--wait")["slurm_jobs"]
    assert batch(repo, first)["JobState"] == "PREEMPTED"
    assert_resumed(repo, 16)


def test_cancelling_on_either_side_ends_both_and_refused_options_leave_no_job(repo):
    repo.commit({"notes.txt": "", ".autopilot/config.toml": "[jobs]\nrunner = 'slurm'\n"})
    refused = repo.autopilot("job", "submit", "--gpus=2", "--", "true", expect=5)
    assert "sbatch failed" in refused.stderr
    assert repo.json("job", "status")["jobs"] == []

    for name in ("runs", "waits"):
        repo.autopilot("job", "submit", f"--id={name}", "--class=gpu", "--", "sleep", "600")
    until("the first to start", lambda: repo.json("job", "status", "runs")["state"] == "running")
    waits = repo.json("job", "status", "waits")
    assert "is PENDING" in waits["detail"]
    repo.run("scancel", str(waits["slurm_jobs"][0]))
    assert repo.json("job", "status", "waits", "--wait", expect=1)["state"] == "cancelled"
    (number,) = repo.json("job", "cancel", "runs")["slurm_jobs"]
    until("Slurm to end it", lambda: batch(repo, number)["JobState"] == "CANCELLED")


def test_a_node_that_cannot_run_the_job_fails_it_with_the_workers_words(repo):
    repo.commit({"notes.txt": ""})
    flags = ["--slurm", "--wait", "--json", "--retries=1", "--gpu-memory=80GiB"]
    failed = repo.autopilot("job", "submit", *flags, "--", "true", expect=1)
    assert "after 2 submissions" in failed.stdout
    assert "80.0 GiB of GPU memory" in failed.stdout
