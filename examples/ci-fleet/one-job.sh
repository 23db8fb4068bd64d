#!/bin/sh
# Runs GitHub's runner, given as the arguments, and passes only if it ran a job to the end.
# The runner's own exit code cannot show that: run.sh exits 0 after a fatal error, and when it refuses to run as root.
{
  "$@"
  echo "$?" >runner.code
} | tee runner.log

code=$(cat runner.code) || exit 1
[ "$code" = 0 ] || exit "$code"
# A job that fails or is cancelled is the workflow's result, and GitHub shows it. An abandoned one was lost by the runner.
grep -Eq 'Job .* completed with result: (Succeeded|Failed|Canceled|Skipped)' runner.log && exit 0
echo 'The runner ended without completing a job.' >&2
exit 1
