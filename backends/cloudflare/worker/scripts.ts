// What the Worker itself runs in a container.

/** The main process. As process 1 it must reap orphans, which `wait` does, and has no default way to end on SIGTERM. */
export const ENTRYPOINT = ['sh', '-c', 'trap "exit 0" TERM; while :; do sleep 86400 & wait $!; done'];

// A container is known by a file that holds the start time of its process 1. A new disk lacks the file, and a restart
// on the old disk has another time. Only built-in commands are used, so a container that cannot fork is still known.
const MARKER = '/tmp/.closeout-container';
const STARTED = `started() { at=\${20}; }; read -r at </proc/1/stat && started \${at##*) } || exit`;

/** Marks a container that has just started. It can be repeated. */
export const MARK = ['sh', '-c', `${STARTED}; [ -s ${MARKER} ] || echo "$at" >${MARKER}`];

/** How a guarded command ends in any other container than the marked one. */
export const REPLACED = { exitCode: 125, stderr: 'closeout: this is another container' };

const GUARD = `${STARTED}; [ -f ${MARKER} ] && read -r was <${MARKER} && [ "$was" = "$at" ] && exec "$@"
printf '${REPLACED.stderr}' >&2; exit ${REPLACED.exitCode}`;

export const guarded = (argv: readonly string[]): string[] => ['sh', '-c', GUARD, 'closeout', ...argv];
