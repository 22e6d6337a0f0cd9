- id: autopilot-pre-commit
  name: no open blocking findings
  entry: sh -c 'if command -v git-autopilot >/dev/null; then git-autopilot hooks run pre-commit "$@"; else echo "git-autopilot is not on PATH, so its check is skipped"; fi' --
  language: system
  stages: [pre-commit]
  always_run: true
  pass_filenames: false
  verbose: true
- id: autopilot-pre-push
  name: guarded branches are verified
  entry: sh -c 'if command -v git-autopilot >/dev/null; then git-autopilot hooks run pre-push "$@"; else echo "git-autopilot is not on PATH, so its check is skipped"; fi' --
  language: system
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  verbose: true
