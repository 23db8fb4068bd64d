#!/bin/sh
# The end of an interactive task's task.sh, which process 1 runs before it notes the start. What comes before it sets
# co_control, co_task_folder, and co_variables, which is the text of the task's variables.
# shellcheck disable=SC2154,SC2317,SC2034,SC2030,SC2031

for co_tool in base64 cat cp dd head ln mkfifo mv readlink sha256sum tail tee tr wc; do
  command -v "$co_tool" >/dev/null || { echo "An interactive task needs $co_tool, which the image lacks." >&4; exit 125; }
done
cd "$co_control" && mkdir -m 700 calls commands inbox outbox && mkfifo stdout.pipe stderr.pipe || exit 125
exec 7<>stdout.pipe 8<>stderr.pipe
co_now
# A command is no child of process 1, and must get the same folders.
{
  echo "umask $(umask); co_due=$((co_ms + co_deadline)) $co_variables"
  [ "$HOME" != "${co_control%/*}/home" ] || echo "export HOME=$HOME"
  [ "$TMPDIR" != "${co_control%/*}/tmp" ] || echo "export TMPDIR=$TMPDIR"
} >"$co_task_folder/session.sh" || exit 125
ln -s "$co_task_folder" task && cd / || exit 125

co_runs() { [ -n "$1" ] && kill -0 "$1"; }

# Copies the commands' output to the engine's log.
co_relay() { while cat; [ $? -gt 128 ]; do :; done; }

# Runs the script $1.sh for an engine that refuses an exec. A shell makes whatever it starts with & ignore SIGINT for
# good. So the script runs in a pipeline whose last member kills the subshell that would wait for it.
co_start_call() (
  read -r co_self co_rest </proc/self/stat
  # shellcheck disable=SC2216 # kill is in the pipeline for its place, and reads nothing.
  {
    read -r co_self co_rest </proc/self/stat
    (trap - HUP INT QUIT TERM USR1 USR2 PIPE; exec sh "$1.sh") >"$1.draft-$co_self"
    mv "$1.draft-$co_self" "$1.answer"
  } </dev/null | kill -KILL "$co_self"
) 3>&- 4>&- 6<&- 7<&- 8<&-

# USR1 says that a call or the deadline has come. It also wakes each second, since the task can kill any of its helpers.
co_task() {
  co_stdout_relay='' co_stderr_relay='' co_idle=
  trap 'kill -KILL $co_idle' USR1
  while :; do
    sleep 1 &
    co_idle=$!
    if co_overdue; then
      co_await_grace "$co_idle" "$co_stdout_relay" "$co_stderr_relay"
      co_end 137
    fi
    if ! co_runs "$co_stdout_relay"; then
      co_relay <&7 &
      co_stdout_relay=$!
    fi
    if ! co_runs "$co_stderr_relay"; then
      co_relay <&8 >&4 &
      co_stderr_relay=$!
    fi
    # Whoever waits for a call that was killed learns of it from half an answer.
    for co_file in "$co_control"/calls/*.draft-*; do
      [ ! -f "$co_file" ] || co_runs "${co_file##*-}" || mv "$co_file" "${co_file%.*}.answer"
    done
    for co_file in "$co_control"/calls/*.ready; do [ -f "$co_file" ] && rm -f "$co_file" && co_start_call "${co_file%.*}"; done
    while co_runs "$co_idle"; do wait "$co_idle"; done
    co_idle=
  done
}
