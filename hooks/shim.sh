#!/bin/sh
# Written by `git autopilot hooks install`, shim 1. `git autopilot hooks uninstall` puts back what was here.

earlier="${0%/*}/../hooks.before-autopilot/@HOOK@"
run() { exec "$@"; }
if [ -x "$earlier" ]; then
    # Both hooks need the input.
    input=$(cat)
    run() {
        if [ -n "$input" ]; then printf '%s\n' "$input" | "$@"; else "$@" </dev/null; fi
    }
    run "$earlier" "$@" || exit
fi

if ! command -v git-autopilot >/dev/null; then
    echo "git-autopilot is not on PATH, so its @HOOK@ check is skipped" >&2
    exit 0
fi
run git-autopilot hooks run @HOOK@@FLAGS@ -- "$@"
