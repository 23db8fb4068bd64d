/** The folder that holds all that closeout puts in a container. Anyone may add to it, as to /tmp. */
export const ROOT = '/closeout';
export const WORKSPACE = `${ROOT}/workspace`;
export const CONTROL = `${ROOT}/control`;
/** Written once, at boot. Its time ties the container's monotonic clock to the engine's clock. */
export const BOOTED = `${ROOT}/booted`;
/** When each phase began, in milliseconds after the start. */
export const JOURNAL = `${CONTROL}/phases`;

/** It is also the container's stop signal: the request that starts the task is the one that sets the engine's timer. */
export const START_SIGNAL = 'SIGUSR1';
export const SHUT_OUT_SIGNAL = 'SIGUSR2';
/** From SIGTERM at the deadline to SIGKILL. */
export const GRACE_MS = 2000;
/** /proc/uptime counts in hundredths. With this margin, a task that the timer stops is late by the engine's clock too. */
const MARGIN_MS = 30;
/** Starts each line that the supervisor writes among the task's output. */
export const NOTE_PREFIX = '\x1ecloseout ';
/** How much of each stream an interactive command gives back, and room for the note that ends it. */
export const TAIL_BYTES = 2 ** 20;
export const KEPT_BYTES = TAIL_BYTES + 2 ** 16;
export const SYSTEM_PATH = '/usr/bin:/bin';

const SIGNALS = 'HUP INT QUIT TERM USR1 USR2 PIPE';

// Every variable starts with co_, because assigning to one that the image exports would change it for the task.
const FUNCTIONS = `
co_note() { printf '\\036closeout %s\\n' "$*"; }
co_now() { read -r co_ms co_rest </proc/uptime; co_ms=$((\${co_ms%.*} * 1000 + 1\${co_ms#*.}0 - 1000)); }
co_overdue() { co_now; [ "$co_ms" -ge "$co_due" ]; }
co_sleep_until() {
  while co_now; [ "$co_ms" -lt "$1" ]; do
    co_part=$((1000 + ($1 - co_ms) % 1000))
    sleep "$((($1 - co_ms) / 1000)).\${co_part#1}" || sleep 1
  done
}
co_timer() {
  co_sleep_until "$co_due"; kill -TERM -1; kill -CONT -1
  co_sleep_until "$((co_due + ${GRACE_MS}))"; kill -KILL -1
}
co_write_journal() { [ -f ${JOURNAL} ] && echo "$co_journal" >${JOURNAL}; }
co_end() {
  kill -KILL -1
  co_write_journal
  [ "$1" = 0 ] && co_overdue && exit 143
  exit "$1"
}
co_become() {
  co_overdue && exit 143
  trap - ${SIGNALS}
  cd "${WORKSPACE}/$1" || exit 127
  PATH=$co_path
  co_exports
  eval "$2"
  shift 2
  exec "$@"
}
co_phase() {
  co_now; co_journal="$co_journal $((co_ms - co_start))"; co_write_journal
  (co_become . '' "$@") </dev/null 2>&4 3>&- 4>&- || co_end $?
}`;

// A shell makes whatever it starts with & ignore SIGINT for good. So a command runs in a pipeline whose last member
// kills the subshell that would wait for it. tee writes the file before the log, so a note in the log is in the file.
const SESSION_FUNCTIONS = `
co_command() (
  co_id=$1; co_dir=${CONTROL}/$1; shift
  mkdir -p "$co_dir"
  read -r co_self co_rest </proc/self/stat
  { {
    { (co_become "$@") 2>&5 3>&- 4>&- 5>&-; co_code=$?; co_note done "$co_id" "$co_code"; co_note done "$co_id" "$co_code" >&5; } |
      tee /dev/fd/3 >"$co_dir/stdout" 5>&-
  } 5>&1 | tee /dev/fd/4 >"$co_dir/stderr"; } </dev/null | kill -KILL "$co_self"
)
co_collect() {
  for co_file in ${CONTROL}/$1/stdout ${CONTROL}/$1/stderr; do
    tail -c ${KEPT_BYTES} "$co_file" >"$co_file.tail" && mv -f "$co_file.tail" "$co_file"
  done </dev/null
  co_note collected "$1"
}
co_forget() { rm -rf "${CONTROL}/$1" "${ROOT}/$1"; }
co_serve() {
  until (while IFS= read -r co_line; do eval "$co_line"; done; exit 0); do
    co_overdue && break
    co_note lost
  done
  wait
  co_end 137
}`;

// The first of the two signals is the exclusive claim. The padding is more than a pipe holds: once it is written, the
// engine has the start note, and a task that reads its own output pipe is too late to take it.
const MAIN = `
co_newline='
'
co_path=$PATH; PATH=$PATH:${SYSTEM_PATH}
for co_tool in id mkdir rm sleep; do
  command -v "$co_tool" >/dev/null || { echo "$co_tool is missing." >&2; exit 125; }
done
mkdir -p ${WORKSPACE} ${CONTROL} ${ROOT}/home ${ROOT}/tmp && : >${JOURNAL} || exit 125
[ -d "$HOME" ] && [ -w "$HOME" ] && [ "$HOME" != / ] || export HOME=${ROOT}/home
[ -d "$TMPDIR" ] || export TMPDIR=${ROOT}/tmp
exec 3>&1 4>&2
[ -e ${BOOTED} ] && exit 125
: >${BOOTED}; co_now; co_boot=$co_ms
sleep 2147483647 & co_idle=$!
trap '' ${SIGNALS}
co_claim=
trap 'co_claim=\${co_claim:-start}; kill -KILL "$co_idle"' USR1
trap 'co_claim=\${co_claim:-stop}; kill -KILL "$co_idle"' USR2
co_note ready "$(id -u)" "$(id -g)"
exec 2>/dev/null
wait "$co_idle"
trap '' USR1 USR2
[ "$co_claim" = start ] || exit 125
for co_file in ${CONTROL}/task-*/complete; do break; done
[ -f "$co_file" ] || exit 125
. "\${co_file%/*}/task.sh"
rm -f ${CONTROL}/task-*/task.sh
co_now; co_start=$co_ms; co_due=$((co_start + co_deadline + ${MARGIN_MS})); co_journal=
co_note start "$((co_start - co_boot))" "$co_facts"
printf '\\036closeout padding%65536s\\n' ''
co_timer >/dev/null 3>&- 4>&- &
co_task
co_end 0`;

// The kernel closes /proc/1/mem, /proc/1/fd and ptrace to a process whose user cannot read its program. Root reads all.
const LAUNCH = `
if [ "$(PATH=$PATH:${SYSTEM_PATH}; id -u)" != 0 ]; then
  (PATH=$PATH:${SYSTEM_PATH}; cp /bin/sh ${ROOT}/sh && chmod 100 ${ROOT}/sh) || exit 125
  exec ${ROOT}/sh -c "$1" closeout
fi
exec /bin/sh -c "$1" closeout`;

/**
 * Process 1 of the container, in POSIX shell. Nothing inside can kill or stop it, its exit status is the task's, and
 * when it exits the kernel kills all that is left.
 */
export const ENTRYPOINT = ['/bin/sh', '-c', LAUNCH, 'closeout', FUNCTIONS + SESSION_FUNCTIONS + MAIN];
