# Add to .gitlab-ci.yml, fill in the two values under `variables`, and require pipelines to succeed before a merge.
# Only signed evidence counts here, so each author runs `git autopilot init` first.
autopilot-verify:
  # A rebase or a merge makes a new tree, so the gates run here. The image needs cargo and your own toolchain.
  image: &autopilot-image rust:1.95
  variables: &autopilot-variables
    GIT_DEPTH: "0"
    # The git URL that you install git-autopilot from, and a commit there.
    # These are not in the project's settings, because a pipeline in a fork gets none of those.
    AUTOPILOT_SOURCE: ""
    AUTOPILOT_REV: ""
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    # Away from the checkout, whose cargo config belongs to the change.
    - &autopilot-install |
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
        own_commit=${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}
        git autopilot verify "target/tip..$own_commit" --fetch "$target" --fetch "$fork"
        echo "NOT checked: no gate has run on the merged tree. This pass is for the fork's own commit, $own_commit."
        echo "The job autopilot-verify-merged runs the gates on the default branch after the merge."
      fi
    - |
      if [ "$fork" != "$target" ]; then
        echo "The default branch's job does not read forks. Before the merge, have a maintainer keep the evidence:"
        echo "  git autopilot sync --adopt $fork"
      fi

# This job runs only code that is on the default branch. It reads the evidence that this project has.
autopilot-verify-merged:
  image: *autopilot-image
  variables: *autopilot-variables
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - *autopilot-install
    # What the push adds is judged by the policy from before it.
    - |
      base=""
      if [ -n "${CI_COMMIT_BEFORE_SHA//0/}" ]; then
        # After a force push, no branch has the earlier tip.
        git cat-file -e "$CI_COMMIT_BEFORE_SHA" || git fetch origin "$CI_COMMIT_BEFORE_SHA"
        base=$CI_COMMIT_BEFORE_SHA
      fi
      if [ -z "$base" ] || [ -z "$(git ls-tree "$base" .autopilot/config.toml)" ]; then
        # A first push is judged from the commit that brought the policy.
        base=$(git rev-list --first-parent "$CI_COMMIT_SHA" -- .autopilot/config.toml | tail -n 1)
      fi
      range="${base:?no policy is committed: run git autopilot init, and commit it}..$CI_COMMIT_SHA"
      commits=$(git rev-list --count "$range")
    - |
      if [ "$commits" = 0 ]; then
        echo "This push adds no commit to judge."
      elif ! git autopilot verify "$range" --fetch origin --rerun; then
        echo "No fork was read. If this came from one, run 'git autopilot sync --adopt FORK_URL', and retry this job."
        exit 1
      fi
