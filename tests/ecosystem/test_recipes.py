"""The CI recipes that users copy pass on everyday pull requests, and fail on anything that nobody reviewed."""

import json

import pytest
from harness import CHECKOUT, tools
from harness.local_forge import NO_COMMIT, PROJECT, WAYS_TO_MERGE, LocalForge
from harness.machine import Machine
from harness.recipes import TOKEN, gitlab_jobs_started_by, recipe
from harness.repo import GOAL, Repo

FORK, OTHER_FORK = "contributor/project", "another/project"
GATE = """[[gates]]
name = "test"
shell = 'env > "$TMPDIR/seen-by-gate"; ! { test -e left.txt && test -e right.txt; }'
"""
LINES = "".join(f"line {number}\n" for number in range(20))
EDITED = {"list.txt": LINES.replace("line 0\n", "first\n")}
MOVED = {"list.txt": LINES.replace("line 19\n", "last\n")}
UNREVIEWED = {"list.txt": LINES.replace("line 10\n", "never reviewed\n")}
WORK = {"edit": [EDITED], "add": [{"added.txt": "added\n"}]}
PLAN = {
    "goal": GOAL,
    "tasks": [
        {"id": "edit", "objective": "Edit the list", "acceptance": ["It is edited"], "scope": ["list.txt"]},
        {"id": "add", "objective": "Add a file", "acceptance": ["It is there"], "scope": ["added.txt"]},
    ],
}


@pytest.fixture
def forge(repo):
    repo.commit({"list.txt": LINES})
    repo.write({".autopilot/config.toml": repo.command_profile(WORK) + GATE})
    repo.machine.add(tools.host("ssh-keygen"))
    repo.autopilot("init")
    repo.commit()
    return LocalForge(repo)


def by_hand(forge, source, *changes):
    """A pull request whose commits were reviewed one by one. Each has an author of its own, with the same key."""
    author = forge.author
    for name in author.git("for-each-ref", "--format=%(refname)", "refs/va-autopilot", "refs/notes").split():
        author.git("update-ref", "-d", name)
    author.git("switch", "--quiet", "--detach", "main")
    for files in changes or (EDITED, {"added.txt": "added\n"}):
        author.commit(files)
        author.autopilot("review", "HEAD~..HEAD")
    author.autopilot("check")
    return forge.open_pull_request(source)


def by_campaign(forge, source):
    forge.author.carry_out(PLAN)
    return forge.open_pull_request(source, forge.author.json("status")["campaign"]["branch"])


def move_main(forge):
    """Someone changes the file that the pull requests change."""
    forge.push(forge.commit_on(forge.tip(), MOVED))


def slip_in_a_commit(forge, request):
    forge.scratch.git("checkout", "--quiet", "--detach", request.head)
    text = (forge.scratch.path / "list.txt").read_text()
    forge.move_head(request, forge.commit_on(request.head, {"list.txt": text.replace("line 10\n", "slipped in\n")}))


def assert_green(job):
    assert job.passed, job.log
    assert "Verified" in job.log


def assert_red_for_want_of_a_review(job):
    assert not job.passed, job.log
    assert "has no review" in job.log or "has changed since it was reviewed" in job.log, job.log


def test_actionlint_passes_the_github_workflow(machine, repo):
    machine.add(tools.actionlint())
    workflow = (CHECKOUT / "hooks/github-actions.yml").read_text()
    repo.write({".github/workflows/autopilot.yml": workflow})
    assert repo.run("actionlint").stdout == ""

    # The same run does read the expressions and the scripts.
    broken = workflow.replace("runner.os", "runner.oz").replace('"$BEFORE"', "$BEFORE")
    repo.write({".github/workflows/autopilot.yml": broken})
    complaints = repo.run("actionlint", expect=1).stdout
    assert "[expression]" in complaints and "[shellcheck]" in complaints


def test_the_gitlab_job_fits_gitlabs_schema(machine, repo):
    machine.add(tools.check_jsonschema())
    job = (CHECKOUT / "hooks/gitlab-ci.yml").read_text()
    repo.write({"sound.yml": job, "misspelt.yml": job.replace("rules:", "rule:")})
    check = ["check-jsonschema", "--builtin-schema", "vendor.gitlab-ci"]

    repo.run(*check, "sound.yml")
    assert "'rule' was unexpected" in repo.run(*check, "misspelt.yml", expect=1).stdout


def test_the_job_that_runs_the_change_can_only_read_and_needs_nothing_that_a_fork_lacks():
    workflow = recipe("github-actions.yml")

    assert set(workflow["on"]) == {"pull_request", "merge_group", "push"}
    assert set(workflow["permissions"].values()) == {"read"}
    assert "permissions" not in workflow["jobs"]["verify"]
    assert "secrets." not in json.dumps(workflow) and "vars." not in json.dumps(workflow)
    # GitHub counts a required check that was skipped as passed.
    assert not {"if", "needs"} & set(workflow["jobs"]["verify"])


@pytest.mark.parametrize(
    ("way", "source", "propose"),
    [
        ("merge", PROJECT, by_campaign),
        ("merge", FORK, by_hand),
        ("rebase", PROJECT, by_hand),
        ("rebase", FORK, by_campaign),
    ],
)
def test_a_pull_request_passes_after_update_branch_and_after_its_squash(forge, way, source, propose):
    request = propose(forge, source)
    assert_green(forge.github_job(forge.pull_request_event(request)))
    move_main(forge)
    forge.update_branch(request, way)
    updated = request.head

    event = forge.pull_request_event(request)
    job = forge.github_job(event, is_cached=False)

    assert_green(job)
    assert "cargo install --locked --git https://example.com/git-autopilot.git --rev 0123abc" in job.log
    assert TOKEN not in job.seen_by_gate
    assert forge.github_job(event, "keep-evidence") is None
    slip_in_a_commit(forge, request)
    assert_red_for_want_of_a_review(forge.github_job(forge.pull_request_event(request)))
    forge.move_head(request, updated)
    assert_green(forge.github_job(forge.merge("squash", request)))


@pytest.mark.parametrize("propose", [by_hand, by_campaign])
@pytest.mark.parametrize("way", WAYS_TO_MERGE)
def test_a_forks_merge_passes_and_still_does_once_the_fork_is_deleted(forge, way, propose):
    request = propose(forge, FORK)
    move_main(forge)
    event = forge.merge(way, request)
    assert_green(forge.github_job(event))

    kept = forge.github_job(event, "keep-evidence")
    forge.delete_fork(FORK)

    assert kept.passed, kept.log
    assert kept.seen_by_gate is None
    assert_green(forge.github_job(event))


@pytest.mark.parametrize("way", WAYS_TO_MERGE)
def test_a_merge_with_a_commit_that_was_slipped_in_fails(forge, way):
    request = by_hand(forge, FORK)
    slip_in_a_commit(forge, request)
    move_main(forge)
    event = forge.merge(way, request)

    assert forge.github_job(event, "keep-evidence").passed
    assert_red_for_want_of_a_review(forge.github_job(event))


def test_evidence_that_cannot_be_reached_is_never_green(forge):
    request = by_hand(forge, FORK)
    unreadable = forge.pull_request_event(request)
    event = forge.merge("squash", request)
    assert not forge.github_job(event, api_is_down=True).passed

    forge.delete_fork(FORK)

    assert_red_for_want_of_a_review(forge.github_job(event))
    job = forge.github_job(unreadable)
    assert f"::warning::The fork {FORK} cannot be read" in job.log
    assert_red_for_want_of_a_review(job)


def test_a_strangers_pull_request_passes_on_a_maintainers_review(forge, tmp_path):
    (tmp_path / "stranger").mkdir()
    stranger = Repo(Machine(tmp_path / "stranger"), made_by=["clone", forge.url(PROJECT)])
    stranger.commit(EDITED)
    stranger.autopilot("review", "HEAD")
    maintainer, forge.author = forge.author, stranger
    request = forge.open_pull_request(FORK)
    unsigned = forge.github_job(forge.pull_request_event(request))
    assert not unsigned.passed and "does not count" in unsigned.log

    maintainer.git("fetch", "--quiet", "origin", "refs/pull/1/head:proposed")
    maintainer.autopilot("review", "main..proposed")
    maintainer.autopilot("sync")

    assert_green(forge.github_job(forge.pull_request_event(request)))
    move_main(forge)
    event = forge.merge("squash", request)
    forge.delete_fork(FORK)
    assert_green(forge.github_job(event))


@pytest.mark.parametrize("way", WAYS_TO_MERGE)
def test_a_merge_group_passes_only_if_every_pull_request_in_it_does(forge, way):
    requests = [
        by_hand(forge, FORK),
        by_hand(forge, PROJECT, {"own.txt": "own\n"}),
        by_hand(forge, OTHER_FORK, {"other.txt": "other\n"}),
    ]
    move_main(forge)
    reviewed = requests[0].head
    assert_green(forge.github_job(forge.merge_group_event(way, *requests)))

    # The queue can be set to merge a group on the checks of its last entry alone.
    slip_in_a_commit(forge, requests[0])
    assert_red_for_want_of_a_review(forge.github_job(forge.merge_group_event(way, *requests)))

    forge.move_head(requests[0], reviewed)
    assert_green(forge.github_job(forge.merge(way, *requests)))


def test_pull_requests_that_break_a_gate_only_together_fail_in_the_queue(forge):
    requests = [by_hand(forge, PROJECT, {name: "fine alone\n"}) for name in ("left.txt", "right.txt")]

    job = forge.github_job(forge.merge_group_event("merge", *requests))

    assert not job.passed and "gate `test`" in job.log and "did not pass" in job.log


def test_a_first_push_is_judged_from_the_commit_that_brought_the_policy(forge):
    without_a_policy = forge.author.commit_id("main~")
    only_the_policy = forge.push(forge.tip())
    assert forge.github_job(only_the_policy | {"event": {"before": NO_COMMIT}}).passed
    reviewed = forge.push(by_hand(forge, PROJECT).head)
    for before in (NO_COMMIT, without_a_policy):
        assert_green(forge.github_job(reviewed | {"event": {"before": before}}))

    unreviewed = forge.push(forge.commit_on(forge.tip(), UNREVIEWED))
    assert_red_for_want_of_a_review(forge.github_job(unreviewed | {"event": {"before": NO_COMMIT}}))

    job = forge.github_job(forge.push(without_a_policy) | {"event": {"before": NO_COMMIT}})
    assert not job.passed and "no policy is committed: run git autopilot init" in job.log


def test_a_force_push_is_judged_by_what_it_adds(forge):
    start, reviewed = forge.tip(), by_hand(forge, PROJECT).head
    move_main(forge)

    assert_green(forge.github_job(forge.push(reviewed)))
    assert_red_for_want_of_a_review(forge.github_job(forge.push(forge.commit_on(start, UNREVIEWED))))
    rewound = forge.push(start)
    assert forge.github_job(rewound).passed
    assert not forge.github_job(rewound | {"event": {"before": "1" * 40}}).passed


@pytest.mark.parametrize(("source", "way"), [(PROJECT, "merge"), (FORK, "rebase")])
def test_a_merge_request_passes_in_its_own_project_after_an_update(forge, source, way):
    request = by_hand(forge, source)
    assert_green(forge.gitlab_job(request, runs_in=source))
    move_main(forge)
    forge.update_branch(request, way)

    assert_green(forge.gitlab_job(request, runs_in=source))
    slip_in_a_commit(forge, request)
    assert_red_for_want_of_a_review(forge.gitlab_job(request, runs_in=source))


def test_a_fork_cannot_choose_the_policy_of_its_pipeline(forge):
    request = by_hand(forge, FORK)
    lax = forge.commit_on(request.head, {".autopilot/config.toml": '[verify]\nrequire = ["gates"]\n' + GATE})
    forge.scratch.git("push", "--quiet", forge.url(FORK), f"+{lax}:refs/heads/main")
    forge.move_head(request, forge.commit_on(lax, UNREVIEWED))

    assert_red_for_want_of_a_review(forge.gitlab_job(request, runs_in=FORK))


def merged_result(forge, request, way, onto):
    if way == "squash":
        # GitLab squashes the branch where it began, and merges that commit.
        return onto, forge.combine("merge", forge.combine("squash", request.head, request.first_base), onto)
    return onto, forge.combine(way, request.head, onto)


@pytest.mark.parametrize("way", WAYS_TO_MERGE)
def test_each_car_of_a_merge_train_passes_and_a_forks_code_does_not_run_in_the_target_project(forge, way):
    from_fork = by_hand(forge, FORK, {"other.txt": "other\n"}, {"more.txt": "more\n"})
    own = by_hand(forge, PROJECT)
    move_main(forge)
    first_car = merged_result(forge, from_fork, way, forge.tip())

    of_the_fork = forge.gitlab_job(from_fork, PROJECT, first_car)
    of_the_project = forge.gitlab_job(own, PROJECT, merged_result(forge, own, way, first_car[1]))

    assert_green(of_the_fork)
    assert of_the_fork.seen_by_gate is None
    assert "NOT checked: no gate has run on the merged tree" in of_the_fork.log
    assert f"git autopilot sync --adopt {forge.url(FORK)}" in of_the_fork.log
    assert "NOT checked" not in of_the_project.log and "--adopt" not in of_the_project.log
    assert_green(of_the_project)
    assert of_the_project.seen_by_gate is not None
    for request in (from_fork, own):
        slip_in_a_commit(forge, request)
        job = forge.gitlab_job(request, PROJECT, merged_result(forge, request, way, forge.tip()))
        assert_red_for_want_of_a_review(job)


@pytest.mark.parametrize("way", WAYS_TO_MERGE)
def test_gitlab_passes_a_forks_merge_once_its_evidence_is_adopted(forge, way):
    request = by_hand(forge, FORK)
    move_main(forge)
    push = forge.merge(way, request)
    job = forge.gitlab_job_after(push)
    assert_red_for_want_of_a_review(job)
    assert "sync --adopt" in job.log

    forge.scratch.autopilot("sync", "--adopt", forge.url(FORK), "--policy-from", push["event"]["before"])
    forge.delete_fork(FORK)

    assert_green(forge.gitlab_job_after(push))


def test_gitlab_finds_after_the_merge_that_a_fork_breaks_a_gate_only_on_the_merged_tree(forge):
    own = by_hand(forge, PROJECT, {"left.txt": "fine alone\n"})
    from_fork = by_hand(forge, FORK, {"right.txt": "fine alone\n"})
    assert_green(forge.gitlab_job_after(forge.merge("merge", own)))
    assert_green(forge.gitlab_job(from_fork, PROJECT, merged_result(forge, from_fork, "merge", forge.tip())))
    forge.scratch.autopilot("sync", "--adopt", forge.url(FORK))

    job = forge.gitlab_job_after(forge.merge("merge", from_fork))

    assert not job.passed and "gate `test`" in job.log and "did not pass" in job.log
    assert "has no review" not in job.log


def test_gitlab_judges_a_first_push_and_a_force_push_to_the_default_branch_only(forge):
    start, reviewed = forge.tip(), by_hand(forge, PROJECT).head
    move_main(forge)

    forced = forge.push(reviewed)
    assert_green(forge.gitlab_job_after(forced))
    assert_green(forge.gitlab_job_after(forced | {"event": {"before": NO_COMMIT}}))
    assert_red_for_want_of_a_review(forge.gitlab_job_after(forge.push(forge.commit_on(start, UNREVIEWED))))
    assert forge.gitlab_job_after(forge.push(start)).passed
    other_branch = {"CI_PIPELINE_SOURCE": "push", "CI_COMMIT_BRANCH": "topic", "CI_DEFAULT_BRANCH": "main"}
    assert gitlab_jobs_started_by(other_branch) == []


def test_a_recipe_that_was_not_filled_in_says_so(forge):
    job = forge.gitlab_job(by_hand(forge, PROJECT), PROJECT, filled_in={})

    assert not job.passed and "AUTOPILOT_SOURCE: fill it in" in job.log
