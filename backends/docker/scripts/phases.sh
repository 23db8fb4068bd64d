#!/bin/sh
# The end of the task.sh of a task with phases, after the kit's phases.sh. The task's scripts are in the variables co_env
# and co_phase_N, and on no disk, so that one phase cannot change a later one. Descriptor 6 is the task's input.
# shellcheck disable=SC2154

co_run_phase() (
  co_overdue && exit 143
  trap - HUP INT QUIT TERM USR1 USR2 PIPE
  exec <&6 2>&4 3>&- 4>&- 6<&-
  eval "co_script=\$co_env\$co_phase_$1"
  cd "$co_workspace" && eval "$co_script"
  exit 126
)

# It ends the container by itself, since format 1's process 1 would take a return for a success.
co_task() {
  co_run_phases
  co_await_grace
  co_end "${co_failure:-0}"
}
