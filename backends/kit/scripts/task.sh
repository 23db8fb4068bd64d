#!/bin/sh
# What is done in a running task, under any supervisor. The supervisor's part defines co_is_ending, co_is_over and
# co_flush_output.
# shellcheck disable=SC2154,SC1091

co_load_task() { [ -f "$co_control/task/task.sh" ] && . "$co_control/task/task.sh"; }

# Ends a verb that needs a session, with one of the reasons in protocol/no-session.ts.
co_no_session() {
  echo "$1"
  exit 7
}

co_need_session() {
  co_load_task || co_no_session not-started
  [ "$co_phase_count" = 0 ] || co_no_session has-phases
}

co_need_running() {
  co_need_session
  if co_is_ending || co_is_over; then co_no_session ended; fi
}

# Replaces this subshell with the task's script $2, under the mark $1. The mark comes before the look at `ending`, so
# either this sees that the task has ended, or the supervisor's scan sees this. No variable of the task's reaches root.
co_exec() {
  co_mark "$1"
  co_is_ending && exit 143
  [ -L "${2%/*}/cause" ] && exit 143
  trap - HUP INT QUIT TERM USR1 USR2 PIPE
  cd "$co_workspace" || exit 126
  exec 3<"$co_control/task/env.sh" 4<"$2" 5>&- 6>&- 7>&- 8>&- 9>&-
  # A script that could not be read, as at a limit on processes, must not pass for one that did nothing.
  # shellcheck disable=SC2016,SC2046
  set -- $(command -v setsid) sh -c 'co_script=$(cat <&3 && cat <&4) && eval "$co_script"; exit 126' closeout
  case $co_drop in co_su*) $co_drop "$@" ;; esac
  # shellcheck disable=SC2086
  exec $co_drop "$@"
}

# Writes standard input to the file $1, with its folders, and through no symlink.
co_task_write() {
  co_rest=${1#./} co_cannot="Cannot write \"${1#./}\":"
  while case $co_rest in */*) ;; *) false ;; esac do
    co_name=./${co_rest%%/*} co_rest=${co_rest#*/}
    [ ! -L "$co_name" ] || co_refuse "$co_cannot a symlink is in the way."
    [ -e "$co_name" ] || mkdir "$co_name"
    cd -P "$co_name" || co_refuse "$co_cannot it is not a file that the task may write."
  done
  [ ! -L "./$co_rest" ] || co_refuse "$co_cannot a symlink is in the way."
  { { [ -f "./$co_rest" ] || [ ! -e "./$co_rest" ]; } && true >"./$co_rest"; } ||
    co_refuse "$co_cannot it is not a file that the task may write."
  cat >"./$co_rest"
}
