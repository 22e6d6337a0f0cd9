"""The hooks as real hook managers run them, set up from what `hooks install` prints."""

import re
import shutil

import pytest
from harness import CHECKOUT, tools
from harness.command_agent import FLAWED
from harness.repo import Repo

GATE = '[[gates]]\nname = "test"\ncommand = ["true"]\n'
INSTALL_PRE_COMMIT = ["pre-commit", "install", "-t", "pre-commit", "-t", "pre-push"]


def snippet_for(repo, manager, options):
    before = sorted((repo.path / ".git/hooks").iterdir())
    printed = repo.json("hooks", "install", *options)
    assert printed["manager"] == manager
    assert sorted((repo.path / ".git/hooks").iterdir()) == before
    assert printed["snippet"] in repo.autopilot("hooks", "install", *options).stdout
    return printed["snippet"]


def husky(repo, *options):
    repo.machine.add(tools.husky())
    repo.run("husky")
    parts = re.findall(r"# Add to ([^\s,:]+).*\n(.+\n)", snippet_for(repo, "husky", options))
    repo.commit(dict(parts))


def lefthook(repo, *options):
    repo.machine.add(tools.lefthook())
    repo.write({"lefthook.yml": ""})
    repo.commit({"lefthook.yml": snippet_for(repo, "lefthook", options)})
    repo.run("lefthook", "install")


def pre_commit(repo, *options):
    repo.machine.add(tools.pre_commit())
    repo.write({".pre-commit-config.yaml": "repos: []\n"})
    repo.commit({".pre-commit-config.yaml": snippet_for(repo, "pre-commit", options)})
    repo.run(*INSTALL_PRE_COMMIT)


def pre_commit_source(repo, *options):
    repo.machine.add(tools.pre_commit())
    source = Repo(repo.machine, "source")
    shutil.copy(CHECKOUT / ".pre-commit-hooks.yaml", source.path)
    source.commit()
    hooks = ", ".join(f"{{id: autopilot-{hook}, args: {list(options)}}}" for hook in ("pre-commit", "pre-push"))
    config = f"repos: [{{repo: '{source.path}', rev: '{source.commit_id()}', hooks: [{hooks}]}}]\n"
    repo.commit({".pre-commit-config.yaml": config})
    repo.run(*INSTALL_PRE_COMMIT, "--install-hooks")


each_manager = pytest.mark.parametrize("manager", [husky, lefthook, pre_commit, pre_commit_source])


def set_up(repo, manager, *options):
    """Returns the remote, which has a policy on main."""
    remote = Repo(repo.machine, "remote.git", ["init", "--bare"])
    remote.git("config", "receive.autogc", "false")
    repo.git("config", "maintenance.auto", "false")
    repo.commit({".autopilot/config.toml": repo.command_profile([]) + GATE})
    manager(repo, *options)
    repo.git("remote", "add", "origin", str(remote.path))
    repo.git("push", "--set-upstream", "origin", "main")
    return remote


def git_says(repo, *arguments, expect=0):
    run = repo.run("git", *arguments, expect=expect)
    return run.stdout + run.stderr


def stage_a_flaw(repo):
    """Returns the id of the finding on it."""
    repo.write({FLAWED: "flawed\n"})
    repo.git("add", FLAWED)
    (finding,) = repo.json("review", "--staged", expect=1)["findings"]
    return finding["id"]


@pytest.mark.parametrize("place", ["checkout", "linked_worktree"])
@each_manager
def test_commits_and_pushes_are_refused_until_the_evidence_is_there(machine, repo, manager, place):
    remote = set_up(repo, manager)
    if place == "linked_worktree":
        repo = Repo(machine, "linked", ["-C", str(repo.path), "worktree", "add", "-b", "work"])
        if manager is husky:
            # Its hooks are ignored files, which each worktree gets from `npm install`.
            repo.run("husky")
    base = repo.commit_id()

    finding = stage_a_flaw(repo)
    assert finding in git_says(repo, "commit", "--message", "Flawed", expect=1)
    assert repo.commit_id() == base
    repo.git("rm", "--force", FLAWED)
    repo.commit({"sound.txt": "sound\n"})

    assert "not verified" in git_says(repo, "push", "origin", "HEAD:main", expect=1)
    # Also when another branch has already taken the same commits there.
    repo.git("push", "origin", "HEAD:unguarded")
    assert "not verified" in git_says(repo, "push", "origin", "HEAD:main", expect=1)
    assert remote.commit_id("main") == base

    repo.autopilot("check")
    repo.autopilot("review")
    repo.git("push", "origin", "HEAD:main")
    assert remote.commit_id("main") == repo.commit_id() != base


@each_manager
def test_a_push_from_another_branch_is_judged(repo, manager):
    set_up(repo, manager)
    repo.git("switch", "--create", "work")
    repo.commit({"sound.txt": "sound\n"})
    repo.git("switch", "main")

    assert "not verified" in git_says(repo, "push", "origin", "work:main", expect=1)


@each_manager
def test_a_change_that_only_deletes_is_judged(repo, manager):
    repo.commit({"old.txt": "old\n", FLAWED: "flawed\n"})
    set_up(repo, manager)
    repo.git("rm", "old.txt")
    # The reviewer sees the flaw in the whole tree.
    (finding,) = repo.json("review", "--staged", expect=1)["findings"]

    assert finding["id"] in git_says(repo, "commit", "--message", "Delete", expect=1)
    repo.git("commit", "--no-verify", "--message", "Delete")
    assert "not verified" in git_says(repo, "push", expect=1)


@each_manager
def test_warn_only_warns_and_lets_the_user_through(repo, manager):
    remote = set_up(repo, manager, "--warn-only")
    finding = stage_a_flaw(repo)

    assert finding in git_says(repo, "commit", "--message", "Flawed")
    assert "not verified" in git_says(repo, "push")
    assert remote.git("show", f"main:{FLAWED}") == "flawed\n"


@each_manager
def test_a_missing_program_lets_the_user_through_with_a_notice(machine, repo, manager):
    remote = set_up(repo, manager)
    stage_a_flaw(repo)
    (machine.bin / "git-autopilot").unlink()

    assert "is not on PATH" in git_says(repo, "commit", "--message", "Flawed")
    assert "is not on PATH" in git_says(repo, "push")
    assert remote.git("show", f"main:{FLAWED}") == "flawed\n"
