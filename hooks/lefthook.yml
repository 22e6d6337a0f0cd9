# Merge into lefthook.yml, then run `lefthook install`:
pre-commit:
  commands:
    autopilot:
      run: 'if command -v git-autopilot >/dev/null; then git-autopilot hooks run pre-commit; else echo "git-autopilot is not on PATH, so its check is skipped"; fi'
pre-push:
  commands:
    autopilot:
      use_stdin: true
      # lefthook skips a command that gets no files, as when a push only deletes some. This always gives it one.
      files: git rev-parse --path-format=relative --git-path HEAD
      run: 'if command -v git-autopilot >/dev/null; then git-autopilot hooks run pre-push; else echo "git-autopilot is not on PATH, so its check is skipped"; fi # {files}'
