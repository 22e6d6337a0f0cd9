# Copy to .github/workflows/autopilot.yml, fill in the two values under `env`, and make `verify` a required check.
# Only signed evidence counts here, so each author runs `git autopilot init` first.
# GitHub Enterprise Server has no YAML aliases: there, put a copy of each step in the place of its `*name`.
name: autopilot

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

# These are not repository variables, because a pull request from a fork gets none of those.
env:
  # The git URL that you install git-autopilot from, and a commit there.
  AUTOPILOT_SOURCE: ""
  AUTOPILOT_REV: ""

permissions:
  contents: read
  pull-requests: read

defaults:
  run:
    shell: bash

jobs:
  # This job runs the change's code. Give it no secret, and no permission to write.
  verify:
    runs-on: ubuntu-latest
    steps:
      - &checkout
        uses: actions/checkout@v4
        with:
          fetch-depth: 0

      - &find-the-range
        name: Find the range
        id: range
        env:
          TARGET: ${{ github.event.pull_request.base.ref || github.event.merge_group.base_ref }}
          TIP: ${{ github.event.pull_request.head.sha || github.sha }}
          BEFORE: ${{ github.event.before }}
        run: |
          if [[ $GITHUB_EVENT_NAME != push ]]; then
            # The base in a pull request's event may be stale, and a merge group's is the entry ahead of it.
            base=$(git rev-parse --verify "refs/remotes/origin/${TARGET#refs/heads/}")
          elif [[ $BEFORE =~ ^0+$ ]]; then
            base=""
          else
            # After a force push, no branch has the earlier tip.
            git cat-file -e "$BEFORE" || git fetch --quiet origin "$BEFORE"
            base=$BEFORE
          fi
          if [[ $GITHUB_EVENT_NAME == push ]] && [[ -z $base || -z $(git ls-tree "$base" .autopilot/config.toml) ]]; then
            # A first push is judged from the commit that brought the policy.
            base=$(git rev-list --first-parent "$TIP" -- .autopilot/config.toml | tail -n 1)
          fi
          commits=$(git rev-list --count "${base:?no policy is committed: run git autopilot init, and commit it}..$TIP")
          printf '%s\n' "base=$base" "tip=$TIP" "commits=$commits" >>"$GITHUB_OUTPUT"

      - &find-the-forks
        name: Find the forks that hold evidence
        id: forks
        env:
          GH_TOKEN: ${{ github.token }}
          RANGE: ${{ steps.range.outputs.base }}..${{ steps.range.outputs.tip }}
          SOURCE: ${{ github.event.pull_request.head.repo.full_name }}
        run: |
          list_the_source_repositories() {
            case $GITHUB_EVENT_NAME in
            pull_request)
              echo "$SOURCE"
              ;;
            merge_group)
              # Each entry of the queue has a branch that is named for its pull request.
              git for-each-ref --merged "${RANGE#*..}" --no-merged "${RANGE%..*}" refs/remotes/origin/gh-readonly-queue |
                sed -n 's|.*/pr-\([0-9]*\)-[0-9a-f]*$|\1|p' |
                xargs -r -I NUMBER gh api "repos/$GITHUB_REPOSITORY/pulls/NUMBER" --jq '.head.repo.full_name // empty'
              ;;
            push)
              git rev-list --first-parent --max-count=250 "$RANGE" |
                xargs -r -I COMMIT gh api "repos/$GITHUB_REPOSITORY/commits/COMMIT/pulls" \
                  --jq '.[] | select(.merged_at) | .head.repo.full_name // empty'
              ;;
            esac
          }
          sources=$(list_the_source_repositories | sort -u)
          forks=()
          for source in $sources; do
            if [[ $source == "$GITHUB_REPOSITORY" ]]; then
              continue
            elif git ls-remote "$GITHUB_SERVER_URL/$source.git" HEAD >/dev/null; then
              forks+=("$GITHUB_SERVER_URL/$source.git")
            else
              echo "::warning::The fork $source cannot be read. Have its evidence synced with this repository."
            fi
          done
          echo "urls=${forks[*]}" >>"$GITHUB_OUTPUT"

      - &restore
        id: cache
        uses: actions/cache/restore@v4
        with: &cache
          path: ~/.cargo/bin/git-autopilot
          key: git-autopilot-${{ runner.os }}-${{ env.AUTOPILOT_REV }}

      - &install
        name: Install git-autopilot
        if: steps.cache.outputs.cache-hit != 'true'
        # Away from the checkout, whose cargo config belongs to the change.
        working-directory: ${{ runner.temp }}
        run: |
          cargo install --locked --git "${AUTOPILOT_SOURCE:?fill it in at the top of this workflow}" \
            --rev "${AUTOPILOT_REV:?fill it in at the top of this workflow}"

      # The program is saved before any of the change's code has run.
      - if: steps.cache.outputs.cache-hit != 'true'
        uses: actions/cache/save@v4
        with: *cache

      # An update or a merge makes a new tree, so the gates run here. Install your toolchain at this point.

      - name: Verify the pull request or the merge group
        if: github.event_name != 'push'
        env: &range-and-forks
          BASE: ${{ steps.range.outputs.base }}
          TIP: ${{ steps.range.outputs.tip }}
          FORKS: ${{ steps.forks.outputs.urls }}
        run: &verify |
          read -ra forks <<<"$FORKS"
          git autopilot verify "$BASE..$TIP" --fetch origin "${forks[@]/#/--fetch=}" --rerun --format github

      # A force push that only takes commits away leaves nothing to judge.
      - name: Verify what was merged
        if: github.event_name == 'push' && steps.range.outputs.commits != '0'
        env: *range-and-forks
        run: *verify

  # This job copies a merged fork's signed evidence here, to outlive the fork. It runs none of the change's code.
  keep-evidence:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: read
    steps:
      - *checkout
      - *find-the-range
      - *find-the-forks
      - *restore
      - *install

      - name: Adopt the forks' evidence
        env: *range-and-forks
        run: |
          for fork in $FORKS; do
            git autopilot sync origin --adopt "$fork" --policy-from "$BASE"
          done
