#!/bin/sh
# A task's phases, under any supervisor. It uses nothing but the shell itself. The supervisor's part sets co_start, and
# defines co_overdue, co_write_journal and co_run_phase.
# shellcheck disable=SC2154

# Runs the phases in order until one fails, and then the last if it always runs. It leaves the first failure's status in
# co_failure. co_journal says when each phase began, with `failed STATUS` before one that began after a failure.
co_run_phases() {
  co_index=0 co_failure='' co_journal=
  while [ "$co_index" -lt "$co_phase_count" ] && ! co_overdue; do
    co_journal="$co_journal ${co_failure:+failed $co_failure }$((co_ms - co_start))"
    co_write_journal
    co_run_phase "$co_index" || co_failure=${co_failure:-$?}
    if [ -z "$co_failure" ]; then
      co_index=$((co_index + 1))
    elif [ "$co_index" -lt "$co_last_always" ]; then
      co_index=$co_last_always
    else
      break
    fi
  done
}
