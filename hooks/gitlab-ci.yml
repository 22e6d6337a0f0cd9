# Add to .gitlab-ci.yml, and require pipelines to succeed before a merge.
# Set the CI variable AUTOPILOT_SOURCE to the git URL that you install git-autopilot from,
# and AUTOPILOT_REV to a commit there.
# Only signed evidence counts here, so each author runs `git autopilot init` first.
autopilot-verify:
  image: rust:1.95
  variables:
    GIT_DEPTH: "0"
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    # Away from the checkout, whose cargo config belongs to the change.
    - (cd / && cargo install --locked --git "$AUTOPILOT_SOURCE" --rev "$AUTOPILOT_REV")
    # Policy comes from the target project, also when the pipeline runs in a fork.
    - git fetch "$CI_MERGE_REQUEST_PROJECT_URL.git" "+refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME:refs/remotes/target/tip"
    - git autopilot verify "target/tip..${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}" --fetch origin
