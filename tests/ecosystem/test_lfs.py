"""Git LFS: workspaces get the real content, and commits get pointers."""

from harness import install, tools
from harness.repo import Repo, one_task

GATE = """
[[gates]]
name = "test"
shell = "grep -q weights model.bin"
"""


def test_a_campaign_changes_a_large_file(machine, repo):
    machine.add(tools.Tool([install.conda("git-lfs=3.7.1") / "bin/git-lfs"]))
    repo.git("lfs", "install")
    repo.git("lfs", "track", "*.bin")
    repo.commit({"model.bin": "first weights\n"})
    repo.use_command_agent({"model.bin": "new weights\n"}, config=GATE)

    repo.carry_out(one_task("model.bin"))

    branch = repo.ready_branch()
    assert repo.changed_on(branch) == ["model.bin"]
    assert repo.git("show", f"{branch}:model.bin").startswith("version https://git-lfs")
    repo.autopilot("accept")
    assert (repo.path / "model.bin").read_text() == "new weights\n"


def test_sync_sends_the_content_of_a_large_file(machine, repo):
    machine.add(tools.Tool([install.conda("git-lfs=3.7.1") / "bin/git-lfs"]))
    remote = Repo(machine, "remote.git", ["init", "--bare"])
    remote.git("config", "receive.autogc", "false")
    repo.git("lfs", "install")
    repo.git("lfs", "track", "*.bin")
    repo.commit({"model.bin": "first weights\n", ".autopilot/config.toml": GATE})
    repo.git("remote", "add", "origin", remote.path.as_uri())
    repo.git("push", "origin", "main")
    repo.use_command_agent({"model.bin": "new weights\n"})
    repo.carry_out(one_task("model.bin"))

    repo.autopilot("sync")

    sent = {file.read_text() for file in (remote.path / "lfs/objects").rglob("*") if file.is_file()}
    assert sent == {"first weights\n", "new weights\n"}
