"""The CI recipes that users copy."""

from harness import CHECKOUT, tools


def test_actionlint_passes_the_github_workflow(machine, repo):
    machine.add(tools.actionlint())
    workflow = (CHECKOUT / "hooks/github-actions.yml").read_text()
    repo.write({".github/workflows/autopilot.yml": workflow})
    assert repo.run("actionlint").stdout == ""

    # The same run does read the expressions and the scripts.
    repo.write({".github/workflows/autopilot.yml": workflow.replace("vars.", "var.").replace('"$RANGE"', "$RANGE")})
    complaints = repo.run("actionlint", expect=1).stdout
    assert "[expression]" in complaints and "[shellcheck]" in complaints


def test_the_gitlab_job_fits_gitlabs_schema(machine, repo):
    machine.add(tools.check_jsonschema())
    job = (CHECKOUT / "hooks/gitlab-ci.yml").read_text()
    repo.write({"sound.yml": job, "misspelt.yml": job.replace("rules:", "rule:")})
    check = ["check-jsonschema", "--builtin-schema", "vendor.gitlab-ci"]

    repo.run(*check, "sound.yml")
    assert "'rule' was unexpected" in repo.run(*check, "misspelt.yml", expect=1).stdout
