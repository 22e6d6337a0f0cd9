# Copy to .github/workflows/autopilot.yml, and make `verify` a required check.
# Set the repository variable AUTOPILOT_SOURCE to the git URL that you install git-autopilot from,
# and AUTOPILOT_REV to a commit there.
# Only signed evidence counts here, so each author runs `git autopilot init` first.
name: autopilot

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0

      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/git-autopilot
          key: git-autopilot-${{ runner.os }}-${{ vars.AUTOPILOT_REV }}

      - if: steps.cache.outputs.cache-hit != 'true'
        # Away from the checkout, whose cargo config belongs to the change.
        working-directory: ${{ runner.temp }}
        env:
          SOURCE: ${{ vars.AUTOPILOT_SOURCE }}
          REV: ${{ vars.AUTOPILOT_REV }}
        run: cargo install --locked --git "$SOURCE" --rev "$REV"

      - name: Verify the pull request
        if: github.event_name == 'pull_request'
        env:
          # A fork keeps its own evidence.
          EVIDENCE: ${{ github.event.pull_request.head.repo.fork && github.event.pull_request.head.repo.clone_url || 'origin' }}
          RANGE: ${{ github.event.pull_request.base.sha }}..${{ github.event.pull_request.head.sha }}
        run: git autopilot verify "$RANGE" --fetch "$EVIDENCE" --format github

      # A merge onto a moved branch makes a new tree, so the gates run here. Install your toolchain first.
      - name: Verify what was merged
        if: github.event_name == 'push' && !github.event.created
        env:
          RANGE: ${{ github.event.before }}..${{ github.sha }}
        run: git autopilot verify "$RANGE" --fetch origin --rerun --format github
