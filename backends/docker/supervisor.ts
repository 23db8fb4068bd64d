import { CLOCK_SCRIPT, COMMAND_SCRIPTS, PHASES_SCRIPT } from '../kit/program.js';
import { readScript } from '../read-script.js';

/** The folder that holds all that closeout puts in a container. Anyone may add to it, as to /tmp. */
export const ROOT = '/closeout';
export const WORKSPACE = `${ROOT}/workspace`;
export const CONTROL = `${ROOT}/control`;
/** Written once, at boot. Its time ties the container's monotonic clock to the engine's clock. */
export const BOOTED = `${ROOT}/booted`;
/** An empty file for as long as the workspace is the empty one that the supervisor made. */
export const UNSTAGED = `${ROOT}/unstaged`;
/** The journal of the kit's `phases.sh`. */
export const PHASES_FILE = `${CONTROL}/phases`;
/** The status of a container whose process 1 was killed. */
export const KILLED_STATUS = 137;

/** An empty file, which the supervisor makes before it exits with this status, and a stop before it kills. */
export function exitMark(status: number): string {
  return `${ROOT}/exit-${status}`;
}

/**
 * Tells the supervisor to start the task. It is also the container's stop signal, so the request that starts the task
 * is the one that sets the engine's timer.
 */
export const START_SIGNAL = 'SIGUSR1';
export const SHUT_OUT_SIGNAL = 'SIGUSR2';
/** From SIGTERM at the deadline to SIGKILL. */
export const GRACE_MS = 2000;
/** Starts each line that the supervisor writes among the task's output. */
export const NOTE_PREFIX = '\x1ecloseout ';
/** Where the scripts look for basic tools that the image's own PATH lacks. */
export const SYSTEM_PATH = '/usr/bin:/bin';

const read = (name: string): string => readScript(new URL(`./scripts/${name}.sh`, import.meta.url));
const SCRIPTS = {
  emptyWorkspace: read('empty-workspace'),
  toolVersion: read('tool-version'),
  shell: read('shell'),
};

/** What process 1 does in a task with phases. */
export const RUN_PHASES = PHASES_SCRIPT + read('phases');
/** What process 1 does in an interactive task, and the program that runs that task's commands. */
export const SERVE = read('serve');
export const PROGRAM = COMMAND_SCRIPTS + read('program');

/** The command that runs one of the files in `scripts/` in a container. Its first argument is the system's PATH. */
export function scriptArgv(name: keyof typeof SCRIPTS, ...args: readonly string[]): string[] {
  return ['/bin/sh', '-c', SCRIPTS[name], 'closeout', SYSTEM_PATH, ...args];
}

/** The command of a container's process 1. `scripts/supervisor.sh` names the arguments, in this order. */
export const ENTRYPOINT = [
  ...['/bin/sh', '-c', read('entrypoint'), 'closeout', CLOCK_SCRIPT + read('supervisor')],
  ...[SYSTEM_PATH, ROOT, WORKSPACE, CONTROL, BOOTED, PHASES_FILE, String(GRACE_MS), UNSTAGED],
];
