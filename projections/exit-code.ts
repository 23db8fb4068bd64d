import type { RunRecord } from './record.js';

/** A shell's exit code for a process that SIGKILL ended. */
const killed = 137;

/** What `closeout run` exits with: the first of these that applies. `signalNumber` is that of `task.signal`, or 0. */
export function runExitCode({ cleanup, task, phase }: RunRecord, signalNumber: number): number {
  if (cleanup.status !== 'verified') return 125;
  if (task.outcome === 'cancelled') return 130;
  if (task.reason === 'timeout') return 124;
  if (task.outcome !== 'failure') return phase === 'complete' ? 0 : 125;
  if (signalNumber > 0) return 128 + signalNumber;
  // A shell keeps only the low byte, and a failure must not wrap round to 0.
  return (task.exitCode ?? 0) & 255 || (task.outOfMemory ? killed : 125);
}
