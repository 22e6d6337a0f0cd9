#!/bin/sh
# Written by `git autopilot hooks install`, shim 1. `git autopilot hooks uninstall` puts back what was here.

input=$(cat)
with_input() {
    if [ -n "$input" ]; then printf '%s\n' "$input" | "$@"; else "$@" </dev/null; fi
}

earlier="${0%/*}/../hooks.before-autopilot/@HOOK@"
if [ -x "$earlier" ]; then
    with_input "$earlier" "$@" || exit
fi

if ! command -v git-autopilot >/dev/null; then
    echo "git-autopilot is not on PATH, so its @HOOK@ check is skipped" >&2
    exit 0
fi
with_input git-autopilot hooks run @HOOK@@FLAGS@ -- "$@"
