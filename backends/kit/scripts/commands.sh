#!/bin/sh
# The commands of a session. Each has a folder, named for its id, with its claim, its output and its result. The symlink
# `cause` says what ended it, and whoever makes it first decides.
# shellcheck disable=SC2154,SC2094,SC2034

co_spooled() { cat /dev/null "$co_dir"/stdout/* "$co_dir"/stderr/* 2>/dev/null | wc -c; }

# With the task's mark and no command's, this process goes with the task at the latest.
co_mark_as_helper() { co_mark "${co_task_mark}000000000"; }

# Leaves a process that holds the command's input open for writing, and is no child of it. The input ends when that does.
co_keep_input() (
  exec </dev/null
  (co_mark_as_helper && read -r _ <>idle.pipe) &
  co_identify $! && ln -s "$co_identity" keeper
)

# Runs the command $1, whose mark ends in $2, for $3 ms or with no timeout if that is 0. Its input is the file or pipe $4.
co_run_command() {
  co_dir=$co_control/commands/$1
  cd "$co_dir" && co_claim claim && co_load_task || exit
  # The output is kept also after a signal to every process.
  trap '' HUP INT QUIT TERM USR1 USR2
  mkdir stdout stderr && mkfifo stdout.pipe stderr.pipe input.pipe idle.pipe || exit
  [ -z "$co_owner" ] || chown "$co_owner" ./*.pipe "$co_call.input"
  # Opened both ways, the task's pipes never block here, even once their reader has gone.
  exec 5<>"$co_control/stdout.pipe" 6<>"$co_control/stderr.pipe"
  tee "$co_control/stdout.pipe" <stdout.pipe | co_spool stdout 8388608 &
  co_stdout_spool=$!
  tee "$co_control/stderr.pipe" <stderr.pipe | co_spool stderr 8388608 &
  co_stderr_spool=$!
  exec 5>&- 6>&-
  trap : HUP INT QUIT TERM USR1 USR2

  co_timer=
  if [ "$3" != 0 ]; then
    {
      co_mark_as_helper
      co_sleeper=
      trap 'kill $co_sleeper; exit' TERM
      # A command may end every sleep that it finds.
      co_now
      co_timeout_at=$((co_ms + $3))
      while [ "$co_ms" -lt $co_timeout_at ]; do
        co_as_seconds $((co_timeout_at - co_ms))
        sleep "$co_seconds" &
        co_sleeper=$!
        wait $co_sleeper
        co_now
      done
      ln -s timed-out cause && co_end_tree "$co_task_mark$2" 2000
    } &
    co_timer=$!
  fi

  (
    # Only the command may hold its input for reading, so that a write fails once it has closed that.
    if [ "$4" = pipe ]; then
      exec 7<>input.pipe <input.pipe 8>input.pipe 7>&-
      co_keep_input || exit 126
    else
      exec <"$co_call.input"
    fi
    co_exec "$co_task_mark$2" "$co_dir/$co_call.sh" >stdout.pipe 2>stderr.pipe
  )
  co_code=$?
  ! co_is_ending || ln -s task-ended cause
  [ "$4" != pipe ] || ! co_is_held keeper || kill "$co_holder"
  if ln -s exited cause; then
    co_cause=exited
    [ -z "$co_timer" ] || kill "$co_timer"
  else
    co_cause=$(readlink cause)
    co_end_tree "$co_task_mark$2" 2000
  fi
  # A child that is left running keeps the pipes open. Then the output is taken as whole once it has paused.
  for _ in 1 2 3 4 5; do
    co_within 150 co_spools_are_done && break
    co_seen=$(co_spooled)
    [ "$co_seen" = "${co_seen_before:-}" ] && break
    co_seen_before=$co_seen
  done
  # What such a child writes later is only the task's output, so the command's is copied as it stands.
  co_spools_are_done || { mkdir draft && cp -R stdout stderr draft && mv draft final; }
  co_flush_output
  rm -f ./*.sh ./*.input
  ln -s "$co_code $co_cause" result
}

co_command_is_claimed() { [ -L "$co_dir/claim" ]; }
co_command_is_over() { [ -L "$co_dir/result" ] || ! co_is_held "$co_dir/claim"; }
co_command_has_news() { [ -L "$co_dir/result" ] || co_either_has_more "$co_dir" "$1" "$2" || co_command_is_over; }

# Starts the command $1 unless it has been, and then does as co_verb_look with the last three arguments. $2 is the hash
# of all that it is, $3 its script and $4 its input, as they were sent. $5 to $7 are for co_run_command.
co_verb_command() {
  co_dir=$co_control/commands/$1 co_digest=
  if ! co_command_is_claimed; then
    co_need_running
    [ "$6" = 0 ] || co_need_scan
    mkdir -p "$co_dir" || return
    ln -s "$2" "$co_dir/digest" 2>/dev/null && co_digest=$2
  fi
  [ "${co_digest:-$(readlink "$co_dir/digest")}" = "$2" ] || co_refuse 'Another command has this id.'
  if ! co_command_is_claimed; then
    # A repeat of this call may run beside it, so each file gets its name only once it is whole.
    co_received "$3" >"$co_dir/$$" && mv "$co_dir/$$" "$co_dir/$co_call.sh" || return
    co_received "$4" >"$co_dir/$$" && mv "$co_dir/$$" "$co_dir/$co_call.input" || return
    [ "$7" != pipe ] || true >"$co_dir/piped" || return
    co_detach run_command "$1" "$5" "$6" "$7"
    co_within 10000 co_command_is_claimed || return
  fi
  co_verb_look "$1" "$8" "$9" "${10}"
}

# The state of the command $1, and its output after the offsets $2 and $3. It waits up to $4 ms for either to change.
co_verb_look() {
  co_dir=$co_control/commands/$1
  co_command_is_claimed || { echo not-started; return; }
  # Most commands end just after their output, and one answer can then give both.
  co_within "$4" co_command_has_news "$2" "$3" && co_within $(($4 > 50 ? 50 : $4)) co_command_is_over
  if co_command_is_over; then echo "ended $(readlink "$co_dir/result" || echo 137 lost)"; else echo running; fi
  [ ! -d "$co_dir/final" ] || co_dir=$co_dir/final
  co_pages "$co_dir" "$2" "$3"
}

# Ends the command $1, whose mark ends in $2, with all that it started. One that has not begun never will.
co_verb_kill() {
  # A supervisor that was killed has left its commands running.
  co_need_session
  co_need_scan
  mkdir -p "$co_control/commands/$1" || return
  ln -s killed "$co_control/commands/$1/cause" 2>/dev/null
  co_end_tree "$co_task_mark$2" 2000
}

# Opening /dev/stdin on a pipe with a name waits for a writer. This stands in for one, and says whether the command is over.
co_release_readers() { [ ! -p "$co_dir/input.pipe" ] || true <>"$co_dir/input.pipe"; co_command_is_over; }

co_has_keeper() { [ -L "$co_dir/keeper" ] || co_command_is_over; }

# Writes what was sent as $2 to the input of the command $1, or ends that input if $2 is end.
co_verb_input() {
  if [ "$2" = end ]; then co_need_session; else co_need_running; fi
  co_dir=$co_control/commands/$1
  [ ! -e "$co_dir/piped" ] || co_within 5000 co_has_keeper
  if [ "$2" = end ]; then
    co_is_held "$co_dir/keeper" || return 0
    kill "$co_holder"
    (co_mark_as_helper && co_within 2147483647 co_release_readers) </dev/null >/dev/null 2>&1 &
    return
  fi
  co_is_held "$co_dir/keeper" || co_refuse "The command's input has ended."
  exec 7<>"$co_dir/input.pipe" 8>"$co_dir/input.pipe" 7>&-
  co_said=$(export LC_ALL=C; co_received "$2" 2>&1 >&8) && return
  # A sandbox may start its commands with SIGPIPE ignored.
  case "$? $co_said" in '141 '* | *'Broken pipe'*) co_refuse "The command's input has ended." ;; esac
  echo "$co_said"
  return 1
}
