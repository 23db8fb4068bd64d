#!/bin/sh
# The start of the kit's program, which program.ts joins from the files in this folder. It is run as
#   sh PROGRAM ROOT CALL VERB ARGUMENT...
# This file holds what every verb needs: answers, uploads, and work that outlasts its call.
#
# Every variable starts with co_, because assigning to one that the sandbox exports would change it for the task.
# shellcheck disable=SC2034,SC2154

co_program=$0 co_root=$1 co_call=$2
shift 2
co_control=$co_root/control co_workspace=$co_root/workspace
co_inline_bytes=12288
co_drop=
# shellcheck source=/dev/null
[ -r "$co_control/user" ] && . "$co_control/user"

# Ends a verb with a refusal, which promises that nothing happened.
co_refuse() {
  echo "$*"
  exit 3
}

# Runs a test until it holds, for $1 milliseconds at most. The pauses grow with the wait.
co_within() {
  co_now
  set -- "$co_ms" "$@"
  until co_within_try "$@"; do
    co_now
    [ $((co_ms - $1)) -lt "$2" ] || return 1
    co_as_seconds $((co_ms - $1 > 2000 ? 200 : (co_ms - $1) / 10 + 3))
    sleep "$co_seconds"
  done
}
co_within_try() {
  shift 2
  "$@"
}

# Runs a verb in a process that outlives this call. A shell makes whatever it starts with & ignore SIGINT for good, so
# the process is the first of a pipeline, whose last member kills the shell that would wait for it.
co_detach() {
  # shellcheck disable=SC2016,SC2046
  {
    sh -c '"$@" </dev/null >/dev/null 2>&1 | kill -KILL $$' closeout $(command -v setsid) sh "$co_program" "$co_root" "$co_call" "$@"
  } >/dev/null 2>&1
  return 0
}

# Prints bytes that link.ts has sent, which are in the argument itself or were uploaded in parts.
co_received() {
  case $1 in
    inline:) ;;
    inline:*) printf %s "${1#inline:}" | base64 -d ;;
    *) cat "$co_control/inbox/${1%:*}".* ;;
  esac
}

# Runs a verb once every upload that it names is seen to be whole. Status 5 means that one is not, and nothing was done.
co_checked() {
  for co_argument; do
    case $co_argument in upload-*) ;; *) continue ;; esac
    co_sum=$(co_received "$co_argument" | sha256sum)
    [ "${co_sum%% *}" = "${co_argument#*:}" ] || return 5
  done
  "$@"
}

# Names a file of the outbox in an answer. A small one is in the line itself, and any other is left to be downloaded.
co_blob() {
  if [ "$(wc -c <"$1")" -le "$co_inline_bytes" ]; then
    printf 'inline:%s\n' "$(base64 <"$1" | tr -d '\n')"
    rm -f "$1"
  else
    co_sum=$(sha256sum <"$1") && echo "${1##*/}:${co_sum%% *}"
  fi
}

# A name in the outbox that no other process has, not even one that repeats this call.
co_outfile() { co_out=$co_control/outbox/$co_call-$$-$1; }

co_verb_forget() { for co_name; do rm -f "$co_control/outbox/$co_name"; done; }

# Prints a verb's answer. The length and the last word show an answer that was cut short.
co_answer() {
  co_body=$(co_checked "$@")
  co_status=$?
  for co_argument; do case $co_argument in upload-*) rm -f "$co_control/inbox/${co_argument%:*}".* ;; esac done
  [ $co_status = 0 ] || co_body=$(printf %s "$co_body" | tail -c 1500 | base64)
  printf '\n@closeout %s %s %s\n%s\n%s\n' "$co_call" $co_status ${#co_body} "$co_body" "$co_call"
}

# Runs a verb that may be slow, or that must not run twice, in a process of its own. Repeating the call waits for that
# process, and gives the same answer. Status 4 means that it is still at work.
co_job() {
  co_dir=$co_control/jobs/$co_call
  [ -L "$co_dir.claim" ] || co_detach work "$@"
  if co_within 5000 co_job_is_over; then
    [ -s "$co_dir.errors" ] && tail -c 1000 "$co_dir.errors" >&2
    cat "$co_dir.answer" 2>/dev/null || co_answer co_job_died
  else
    co_answer exit 4
  fi
}
co_job_is_over() { [ -f "$co_dir.answer" ] || { [ -L "$co_dir.claim" ] && ! co_is_held "$co_dir.claim"; }; }
co_job_died() {
  echo 'The work ended with no answer. The disk may be full.'
  return 1
}

co_work() {
  co_result=$co_control/jobs/$co_call
  co_claim "$co_result.claim" || exit
  co_verb=$1
  shift
  co_answer "co_verb_$co_verb" "$@" >"$co_result.draft" 2>"$co_result.errors" && mv "$co_result.draft" "$co_result.answer"
}

co_main() {
  co_verb=$1
  shift
  case $co_verb in
    job | work | supervise | phases | run_command | as_task) "co_$co_verb" "$@" ;;
    *) co_answer "co_verb_$co_verb" "$@" ;;
  esac
}
