#!/bin/sh
# Follows the kit's scripts for commands, and stands in for the kit's supervisor, whose work process 1 does.
# shellcheck disable=SC2154,SC2034,SC1091

co_program=$co_control/task/program.sh co_owner=
# An engine carries an answer of any size, so nothing is left to be downloaded.
co_inline_bytes=1073741824

co_load_task() { . "$co_control/task/session.sh"; }
co_is_ending() { co_now && [ "$co_ms" -ge "$co_due" ]; }
# Nothing runs in a container that has ended.
co_is_over() { false; }

# Docker's log holds a line back until it is complete. A note completes it, and frames.ts takes the note out again.
co_flush_output() {
  for co_stream in stdout stderr; do
    [ ! -s "$co_stream/$co_origin" ] || printf '\036closeout flush\n' >"$co_control/$co_stream.pipe"
  done
}

co_verb_write() {
  co_need_running
  { [ ! -L "$co_workspace" ] && cd "$co_workspace"; } || co_refuse 'The workspace is no longer a plain folder.'
  co_received "$1" | co_task_write "$2"
}

co_main "$@"
