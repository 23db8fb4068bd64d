#!/bin/sh
# Process 1 of a container. Nothing inside can kill or stop it, its exit status is the task's, and when it exits the
# kernel kills all that is left. It waits for a signal, and then runs the task.sh that start.ts has written, which
# defines co_deadline, co_facts and co_task. Exit 125 means that no task ran.
#
# Every variable starts with co_, because assigning to one that the image exports would change it for the task.

# ShellCheck sees neither the kit's clock.sh, which comes before this, nor task.sh.
# shellcheck disable=SC2317,SC2154

co_system_path=$1 co_root=$2 co_workspace=$3 co_control=$4 co_booted=$5 co_phases_file=$6
co_grace_ms=$7 co_unstaged=$8
# /proc/uptime counts in hundredths. With this margin, a task that the timer stops is late by the engine's clock too.
co_margin_ms=30

# Writes a line for the controller among the task's output. frames.ts finds it by its prefix.
co_note() { printf '\036closeout %s\n' "$*"; }

co_overdue() {
  co_now
  [ "$co_ms" -ge "$co_due" ]
}

co_sleep_until() {
  while co_now; [ "$co_ms" -lt "$1" ]; do
    co_as_seconds $(($1 - co_ms))
    # POSIX lets sleep refuse a fraction.
    sleep "$co_seconds" || sleep 1
  done
}

co_timer() {
  co_sleep_until "$co_due"
  kill -TERM -1
  kill -CONT -1
  kill -USR1 1
  co_sleep_until "$((co_due + co_grace_ms))"
  kill -KILL -1
}

co_write_journal() { [ -f "$co_phases_file" ] && echo "$co_journal" >"$co_phases_file"; }

# Whether all that still runs is this process, its co_helpers and their children.
co_is_alone() {
  for co_stat in /proc/[0-9]*/stat; do
    read -r co_stat <"$co_stat" || continue
    # shellcheck disable=SC2086
    set -- "${co_stat%% *}" ${co_stat##*) }
    case " $co_helpers " in *" $1 "* | *" $3 "*) ;; *) [ "$1" = 1 ] || [ "$2" = Z ] || return 1 ;; esac
  done
}

# After the deadline, waits for all that the timer has asked to end, but not for itself or the processes $@. Before it
# there is no grace, since the engine would count the time and the memory against a task that has succeeded.
co_await_grace() {
  co_helpers="$co_timer_id $*"
  while co_overdue && [ "$co_ms" -lt $((co_due + co_grace_ms)) ] && ! co_is_alone; do co_sleep_until $((co_ms + 20)); done
}

# Ends the container with status $1. A success after the deadline becomes a death by SIGTERM.
# The exit mark tells report.ts that the status is the task's own. The notes end the last line of each stream for log.ts.
co_end() {
  kill -KILL -1
  co_write_journal
  [ -e "$co_root/exit-$1" ] || true >"$co_root/exit-$1"
  co_note end
  co_note end >&4
  [ "$1" = 0 ] && co_overdue && exit 143
  exit "$1"
}

PATH=$PATH:$co_system_path
for co_tool in id mkdir rm sleep; do
  command -v "$co_tool" >/dev/null || { echo "$co_tool is missing." >&2; exit 125; }
done
[ -d "$co_root" ] || mkdir -m 1777 "$co_root" || exit 125
if [ -e "$co_workspace" ]; then rm -f "$co_unstaged" || exit 125; else : >"$co_unstaged"; fi
mkdir -p "$co_workspace" "$co_control" "$co_root/home" "$co_root/tmp" || exit 125
: >"$co_phases_file" || exit 125
{ [ -d "$HOME" ] && [ -w "$HOME" ] && [ "$HOME" != / ]; } || export HOME="$co_root/home"
[ -d "$TMPDIR" ] || export TMPDIR="$co_root/tmp"
exec 3>&1 4>&2

# The file is there if the container has been started before, or if a stop came before its first start.
[ -e "$co_booted" ] && exit 125
: >"$co_booted"
co_now
co_boot=$co_ms

# USR1 starts the task, and USR2 shuts it out. Only the first to arrive counts.
sleep 2147483647 &
co_idle=$!
trap '' HUP INT QUIT TERM USR1 USR2 PIPE
co_claim=
trap 'co_claim=${co_claim:-start}; kill -KILL "$co_idle"' USR1
trap 'co_claim=${co_claim:-stop}; kill -KILL "$co_idle"' USR2
co_note ready "$(id -u)" "$(id -g)"
exec 2>/dev/null
wait "$co_idle"
trap '' USR1 USR2
[ "$co_claim" = start ] || exit 125

for co_file in "$co_control"/task-*/complete; do break; done
[ -f "$co_file" ] || exit 125
# shellcheck source=/dev/null
. "${co_file%/*}/task.sh"
rm -f "$co_control"/task-*/task.sh
co_now
co_start=$co_ms co_due=$((co_ms + co_deadline + co_margin_ms)) co_journal=
co_note start "$((co_start - co_boot))" "$co_facts"
# The padding is more than a pipe holds. Once it is written, the engine has the start note, and a task that reads its
# own output pipe is too late to take it.
printf '\036closeout padding%65536s\n' ''
co_timer >/dev/null 3>&- 4>&- &
co_timer_id=$!
co_task
