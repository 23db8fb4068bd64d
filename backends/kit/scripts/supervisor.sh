#!/bin/sh
# The supervisor, and the verbs that start, read and end it. Its task is a folder that control.ts has made, in which
# task.sh sets the variables of scripts.ts, and defines co_assets.
#
# The symlink `ending` says why and when the task ended. Whoever makes it first decides.
# shellcheck disable=SC2154,SC2034

co_is_ending() { [ -L "$co_control/ending" ]; }
co_is_claimed() { [ -L "$co_control/claim" ]; }
co_is_over() { ! co_is_held "$co_control/claim"; }
# The spools hold nothing back.
co_flush_output() { :; }

co_end() {
  co_now
  ln -s "$co_ms $1 ${2:-0}" "$co_control/ending" 2>/dev/null
  co_is_over || kill -USR1 "$co_holder" 2>/dev/null
}

co_overdue() {
  co_now
  [ $((co_ms - co_start)) -ge "$co_deadline" ] || co_is_ending
}

# The journal only grows, so it is written over in place, and a kill never leaves it empty.
co_write_journal() { echo "$co_journal" 1<>"$co_control/phases"; }

co_run_phase() (
  co_exec "${co_task_mark}000000000" "$co_control/task/phase-$1.sh" >"$co_control/stdout.pipe" 2>"$co_control/stderr.pipe"
)

# The runner of a task that started at $1.
co_phases() {
  co_claim "$co_control/runner" && co_load_task || exit
  trap : HUP INT QUIT TERM USR1 USR2
  exec <"$co_control/task/stdin" 5<>"$co_control/stdout.pipe" 6<>"$co_control/stderr.pipe"
  co_start=$1
  co_run_phases
  co_end exited "$co_failure"
}

co_check_asset() {
  co_sum=$([ -f "$1" ] && sha256sum <"$1")
  [ "${co_sum%% *}" = "$2" ] || co_changed=$((co_changed + 1))
}

# Prints the envelope that protocol/envelope.ts would make, in the one spelling that events/envelope.ts accepts.
co_envelope() {
  # shellcheck disable=SC2046
  set -- $(readlink "$co_control/ending")
  co_total=$(($1 - co_start)) co_cause=$2 co_code=$3
  [ $co_total -lt 0 ] && co_total=0
  [ $co_total -ge "$co_deadline" ] && co_total=$co_deadline co_cause=deadline

  read -r co_journal <"$co_control/phases"
  # shellcheck disable=SC2086
  set -- $co_journal
  [ $# = 0 ] || shift
  co_phase=0 co_from=0 co_times='' co_earlier=
  while [ $# != 0 ]; do
    co_index=$((co_phase + 1))
    if [ "$1" = failed ]; then
      # The first failure stays the outcome, whatever becomes of the phase that always runs.
      co_cause=exited co_code=$2 co_earlier="\"failedPhase\":$co_phase," co_index=$co_last_always
      shift 2
    fi
    co_to=$(($1 > co_total ? co_total : $1))
    shift
    while [ $co_phase -lt "$co_index" ]; do
      co_times=$co_times$((co_to - co_from)), co_from=$co_to co_phase=$((co_phase + 1))
    done
  done
  co_times=$co_times$((co_total - co_from)) co_index=$((co_phase + 1))
  while [ $co_index -lt "$co_phase_count" ]; do co_times=$co_times,0 co_index=$((co_index + 1)); done

  co_state=failed co_exit=null co_signal=$co_last_signal co_reason=$co_cause
  if [ "$co_cause" = deadline ]; then
    co_state=timeout
  elif [ "$co_cause" = exited ] && [ "$co_code" -gt 128 ] && [ "$co_code" -le 192 ]; then
    co_reason=signal co_signal=$((co_code - 128))
  elif [ "$co_cause" != stopped ]; then
    co_reason=exit-code co_exit=$co_code co_signal=null
    [ "$co_code" = 0 ] && co_state=ok co_reason=none
  fi
  [ "$co_changed" != 0 ] && [ $co_state != timeout ] && co_state=integrity co_reason=asset-changed
  # shellcheck disable=SC2086
  set -- $co_tree
  printf '{"version":1,"status":"%s","reason":"%s","phase":%s,%s"exitCode":%s,"signal":%s,"totalMs":%s,"phaseMs":[%s],' \
    $co_state "$co_reason" $co_phase "$co_earlier" "$co_exit" "$co_signal" "$co_total" "$co_times"
  printf '"changedAssets":%s,"survivors":%s,"containment":"best-effort"}\n' "$co_changed" $#
}

co_supervise() {
  co_sleeper=
  trap '' HUP INT QUIT TERM PIPE
  trap 'kill -KILL $co_sleeper' USR1
  cd "$co_control" || exit
  co_claim claim || { rm -rf "$1"; exit; }
  co_now
  co_start=$co_ms
  # A task that fills the disk must still get its envelope, and its files listed.
  dd if=/dev/zero of=reserve bs=65536 count=16
  : >phases && mv "$1/plan.json" . && mkdir stdout stderr && mkfifo stdout.pipe stderr.pipe || exit
  for co_file in "$1"/secret-*; do [ -f "$co_file" ] && mv "$co_file" "../secrets/${co_file#*/secret-}"; done
  # A task can open /dev/stderr only if the pipe is its own.
  [ -z "$co_owner" ] || chown -R "$co_owner" stdout.pipe stderr.pipe "$1/stdin" ../secrets || exit
  co_spool stdout 67108864 <stdout.pipe &
  co_stdout_spool=$!
  co_spool stderr 67108864 <stderr.pipe &
  co_stderr_spool=$!
  exec 5>stdout.pipe 6>stderr.pipe
  ln -s "$1" task && co_load_task || exit
  # The signals that this process ignores would be ignored by the task too.
  [ "$co_phase_count" = 0 ] || (trap - HUP INT QUIT TERM PIPE; co_detach phases "$co_start" 5>&- 6>&-)

  # It wakes each second by itself, in case a signal came between the look and the wait, or the folder or the runner has gone.
  while [ -L claim ] && ! co_is_ending; do
    co_now
    co_left=$((co_start + co_deadline - co_ms))
    [ $co_left -gt 0 ] || { co_end deadline; break; }
    [ ! -L runner ] || co_is_held runner || co_end lost
    co_as_seconds $((co_left > 1000 ? 1000 : co_left))
    sleep "$co_seconds" 5>&- 6>&- &
    co_sleeper=$!
    co_is_ending || { wait $co_sleeper && co_sleeper=; }
  done
  trap '' USR1
  [ -z "$co_sleeper" ] || kill -KILL "$co_sleeper"
  case $(readlink ending) in *exited* | *finished*) co_grace=300 ;; *) co_grace=2000 ;; esac
  co_end_tree "$co_task_mark" $co_grace
  exec 5>&- 6>&-
  co_within 2000 co_spools_are_done
  # Root enters no folder that the task has made, where a survivor could swap in a symlink.
  rm -f reserve ../secrets/* task/env.sh task/stdin
  # Only the process that ran the phases knew how they ended.
  case $(readlink ending) in *lost*) exit ;; esac
  co_changed=0
  co_assets
  co_envelope >envelope.draft && chmod 400 envelope.draft && mv envelope.draft envelope.json
}

co_has_started() { co_is_claimed && { [ -L "$co_control/task" ] || co_is_over; }; }

# Starts the task that was sent as $1, unless the claim is taken, and reports.
co_verb_start() {
  if ! co_is_claimed; then
    mkdir "$co_control/task-$co_call" && co_received "$1" | tar -xf - -C "$co_control/task-$co_call" || return
    co_detach supervise "task-$co_call"
  fi
  co_within 20000 co_has_started && co_verb_report 0
}

# Waits up to $1 ms for the end. An envelope counts only once its supervisor has gone.
co_verb_report() {
  case $(readlink "$co_control/claim") in '' | stop) echo not-started; return ;; esac
  co_within "$1" co_is_over || { echo running; return; }
  echo ended
  for co_file in plan.json envelope.json; do
    printf 'inline:%s\n' "$(head -c 8192 "$co_control/$co_file" 2>/dev/null | base64 | tr -d '\n')"
  done
}

co_verb_finish() {
  co_need_session
  co_end finished "$1"
  co_verb_report 5000
}

# Races the supervisor for the claim. Unless $1 is unstarted-only, a task that has started is ended.
co_verb_stop() {
  ln -s stop "$co_control/claim" 2>/dev/null
  co_is_claimed || return
  [ "$(readlink "$co_control/claim")" = stop ] && echo shut-out && return
  echo started
  [ "$1" = unstarted-only ] && return
  co_end stopped
  co_is_over || kill -CONT "$co_holder"
  co_within 12000 co_is_over || kill -KILL "$co_holder"
  # A supervisor that was killed has left its task running.
  [ -f "$co_control/envelope.json" ] && grep -q '"survivors":0,' "$co_control/envelope.json" && return
  if co_load_task; then co_end_tree "$co_task_mark" 2000; fi
}
