"""A campaign's evidence goes to a real forge, outlives each way of merging, and is judged in fresh clones."""

import pytest
from harness import tools
from harness.gitea import Gitea
from harness.machine import Machine
from harness.repo import GOAL, Repo

pytestmark = pytest.mark.xdist_group("gitea")

GATE = '[[gates]]\nname = "test"\nshell = "grep -q first list.txt"\n'
MIDDLE = "".join(f"line {number}\n" for number in range(20))
WORK = {"edit": [{"list.txt": f"first, edited\n{MIDDLE}last\n"}], "add": [{"added.txt": "added\n"}]}
PLAN = {
    "goal": GOAL,
    "tasks": [
        {"id": "edit", "objective": "Edit the list", "acceptance": ["It is edited"], "scope": ["list.txt"]},
        {"id": "add", "objective": "Add a file", "acceptance": ["It is there"], "scope": ["added.txt"]},
    ],
}
MOVES = {
    "unmoved": None,
    "other_file": {"other.txt": "other\n"},
    "same_file": {"list.txt": f"first\n{MIDDLE}last, edited\n"},
}
# How many commits each way of merging brings to the target.
COMMITS = {"merge": 3, "rebase": 2, "squash": 1}


@pytest.fixture(scope="module")
def gitea(tmp_path_factory):
    with Gitea(tmp_path_factory.mktemp("gitea")).running() as server:
        yield server


@pytest.fixture(scope="module")
def owner(gitea):
    return gitea.add_user("owner")


@pytest.fixture
def machine(tmp_path, gitea):
    return Machine(tmp_path, gitea.machine.network)


@pytest.fixture
def project(repo, owner):
    """The name on the forge of `repo`, which has a policy and more history than any shallow clone takes."""
    name = owner.create_repository()
    repo.run("sh", "-ec", "for n in 1 2 3 4; do git -c maintenance.auto=false commit --allow-empty -qm Earlier; done")
    repo.write({".autopilot/config.toml": repo.command_profile(WORK) + GATE, "list.txt": f"first\n{MIDDLE}last\n"})
    repo.machine.add(tools.host("ssh-keygen"))
    repo.autopilot("init")
    repo.commit()
    repo.git("remote", "add", "origin", owner.url(name))
    repo.git("push", "origin", "main")
    return name


def publish_campaign(repo):
    repo.carry_out(PLAN)
    branch = repo.ready_branch()
    repo.autopilot("sync")
    repo.git("push", "origin", branch)
    return branch


def fresh_clone(gitea, root, url, *options):
    """On a machine of its own, with none of the author's state."""
    root.mkdir()
    return Repo(Machine(root, gitea.machine.network), made_by=["clone", *options, url])


def verdict(clone, *arguments, expect):
    report = clone.json("verify", *arguments, expect=expect)
    assert report["ok"] == (expect == 0)
    return report


def deepen(clone, report):
    program, *arguments = report["problems"][0]["mend"]
    assert program == "git"
    clone.git(*arguments)


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("style", COMMITS)
def test_a_merged_campaign_is_judged_in_fresh_clones(gitea, owner, repo, project, tmp_path, style, move):
    branch = publish_campaign(repo)
    if MOVES[move]:
        repo.commit(MOVES[move])
        repo.git("push", "origin", "main")
    owner.merge(owner.open_pull_request(project, branch), style)
    merged, url = f"{repo.commit_id('main')}..main", owner.url(project)
    status, code = ("rebased", 1) if MOVES[move] else ("exact", 0)

    def judge(clone):
        report = verdict(clone, merged, "--fetch", "origin", expect=code)
        assert report["status"] == status
        assert all(commit["review"] for commit in report["commits"])
        assert [gate["status"] == "exact" for gate in report["gates"]] == [not MOVES[move]]
        return report

    full = fresh_clone(gitea, tmp_path / "full", url)
    assert branch not in full.git("ls-remote", "--heads", "origin")
    assert len(full.git("rev-list", merged).split()) == COMMITS[style]
    assert verdict(full, merged, expect=1)["status"] == "not_fetched"
    report = judge(full)
    if MOVES[move]:
        (problem,) = report["problems"]
        assert problem["mend"][:3] == ["git", "autopilot", "check"]
        full.run(*problem["mend"])
        report = verdict(full, merged, expect=0)
    assert (report["status"], report["level"]) == (status, "recorded" if MOVES[move] else "signed")

    deep_enough = fresh_clone(gitea, tmp_path / "deep_enough", url, f"--depth={COMMITS[style] + 1}")
    assert verdict(deep_enough, merged, expect=1)["status"] == "not_fetched"
    judge(deep_enough)
    assert verdict(deep_enough, merged, "--fetch", "origin", "--rerun", expect=0)["level"] == "rerun"
    assert deep_enough.git("rev-parse", "--is-shallow-repository") == "true\n"

    tip_only = fresh_clone(gitea, tmp_path / "tip_only", url, "--depth=1")
    report = verdict(tip_only, merged, expect=1)
    assert report["status"] == "too_shallow"
    deepen(tip_only, report)
    judge(tip_only)


@pytest.mark.parametrize("style", COMMITS)
def test_fetching_into_a_clone_of_the_tip_gives_no_false_verdict(gitea, owner, repo, project, tmp_path, style):
    branch = publish_campaign(repo)
    repo.commit(MOVES["other_file"])
    repo.git("push", "origin", "main")
    owner.merge(owner.open_pull_request(project, branch), style)
    merged = f"{repo.commit_id('main')}..main"

    clone = fresh_clone(gitea, tmp_path / "clone", owner.url(project), "--depth=1")

    report = verdict(clone, merged, "--fetch", "origin", "--rerun", expect=1)
    assert report["status"] == "too_shallow"
    deepen(clone, report)
    assert verdict(clone, merged, "--fetch", "origin", "--rerun", expect=0)["status"] == "rebased"


@pytest.mark.parametrize("style", COMMITS)
def test_a_commit_added_to_the_pull_request_fails_even_with_green_gates(gitea, owner, repo, project, tmp_path, style):
    branch = publish_campaign(repo)
    repo.git("switch", branch)
    repo.commit({"added.txt": "never reviewed\n"})
    repo.git("push", "origin", branch)
    owner.merge(owner.open_pull_request(project, branch), style)

    clone = fresh_clone(gitea, tmp_path / "clone", owner.url(project))

    report = verdict(clone, f"{repo.commit_id('main')}..main", "--fetch", "origin", "--rerun", expect=1)
    assert report["status"] in ("missing", "changed")
    assert [gate["result"]["outcome"] for gate in report["gates"]] == ["passed"]


def test_a_forks_evidence_is_verified_with_a_read_only_token(gitea, owner, machine, project, tmp_path):
    guest = gitea.add_user("guest")
    owner.api("PUT", f"repos/{project}/collaborators/guest", {"permission": "read"})
    fork = guest.api("POST", f"repos/{project}/forks")["full_name"]
    guest.api("PUT", f"repos/{fork}/collaborators/owner", {"permission": "write"})
    branch = publish_campaign(Repo(machine, "fork", ["clone", guest.url(fork)]))
    number = guest.open_pull_request(project, f"guest:{branch}").rpartition("/")[2]
    reader = gitea.token_of("owner", "read:repository")

    clone = fresh_clone(gitea, tmp_path / "ci", reader.url(project))
    clone.git("fetch", "origin", f"refs/pull/{number}/head:proposed")

    for repository in (project, fork):
        assert "403" in clone.run("git", "push", reader.url(repository), "main:probe", expect=128).stderr
    assert verdict(clone, "main..proposed", "--fetch", "origin", expect=1)["status"] == "missing"
    assert verdict(clone, "main..proposed", "--fetch", reader.url(fork), expect=0)["status"] == "exact"
    assert verdict(clone, "main..proposed", expect=1)["status"] in ("missing", "not_fetched")
    clone.run("grep", "-r", "--exclude=config", "--exclude-dir=logs", reader.token, ".git", expect=1)


@pytest.mark.parametrize("update", ["merge", "rebase"])
def test_a_forks_updated_pull_request_passes_and_its_squash_outlives_the_fork(
    gitea, owner, repo, project, tmp_path, update
):
    guest = gitea.add_user(f"guest-{update}")
    owner.api("PUT", f"repos/{project}/collaborators/{guest.name}", {"permission": "read"})
    fork = guest.api("POST", f"repos/{project}/forks")["full_name"]
    guest.api("PUT", f"repos/{fork}/collaborators/owner", {"permission": "write"})
    repo.git("switch", "--create", "topic")
    for [files] in WORK.values():
        repo.commit(files)
        repo.autopilot("review", "HEAD~..HEAD")
    repo.git("push", guest.url(fork), "topic")
    repo.autopilot("sync", guest.url(fork))
    pull_request = guest.open_pull_request(project, f"{guest.name}:topic")
    repo.git("switch", "main")
    repo.commit(MOVES["same_file"])
    repo.git("push", "origin", "main")

    guest.once_ready("POST", f"{pull_request}/update?style={update}", {})

    clone = fresh_clone(gitea, tmp_path / "ci", owner.url(project))
    clone.git("fetch", owner.url(fork), "topic:proposed")
    clone.git("merge-base", "--is-ancestor", "main", "proposed")
    verdict(clone, "main..proposed", "--fetch", "origin", "--fetch", owner.url(fork), "--rerun", expect=0)

    owner.merge(pull_request, "squash")
    clone.autopilot("sync", "--adopt", owner.url(fork))
    guest.api("DELETE", f"repos/{fork}")

    later = fresh_clone(gitea, tmp_path / "later", owner.url(project))
    assert verdict(later, "main~..main", "--fetch", "origin", "--rerun", expect=0)["status"] == "rebased"
