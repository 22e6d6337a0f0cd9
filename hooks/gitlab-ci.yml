# Add to .gitlab-ci.yml, fill in the two values under `variables`, and require pipelines to succeed before a merge.
# Only signed evidence counts here, so each author runs `git autopilot init` first.
autopilot-verify:
  # A rebase or a merge makes a new tree, so the gates run here. The image needs cargo and your own toolchain.
  image: rust:1.95
  variables:
    GIT_DEPTH: "0"
    # The git URL that you install git-autopilot from, and a commit there.
    # These are not in the project's settings, because a pipeline in a fork gets none of those.
    AUTOPILOT_SOURCE: ""
    AUTOPILOT_REV: ""
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    # Away from the checkout, whose cargo config belongs to the change.
    - |
      (cd / && cargo install --locked --git "${AUTOPILOT_SOURCE:?fill it in under variables}" \
        --rev "${AUTOPILOT_REV:?fill it in under variables}")
    # Policy comes from the target project, also when the pipeline runs in a fork.
    - |
      target="$CI_MERGE_REQUEST_PROJECT_URL.git"
      git fetch "$target" "+refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME:refs/remotes/target/tip"
    # A fork keeps its own evidence, and a maintainer's is in the target project.
    - |
      fork="$CI_MERGE_REQUEST_SOURCE_PROJECT_URL.git"
      if ! git ls-remote "$fork" HEAD >/dev/null; then
        echo "The fork cannot be read. Have its evidence synced with the target project."
        fork=$target
      fi
    - |
      if [ "$CI_PROJECT_ID" = "$CI_MERGE_REQUEST_SOURCE_PROJECT_ID" ]; then
        # In a merge train, the base is the merge request ahead of this one, which has a pipeline of its own.
        git autopilot verify "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-target/tip}..$CI_COMMIT_SHA" \
          --policy-from target/tip --fetch "$target" --fetch "$fork" --rerun
      else
        # This pipeline has the target project's variables and a member's token, so the fork's code must not run.
        # The signed results of the gates on the fork's own commit count instead.
        git fetch "$target" "$CI_MERGE_REQUEST_REF_PATH"
        git autopilot verify "target/tip..${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}" \
          --fetch "$target" --fetch "$fork"
      fi
