import { constants } from 'node:os';
import type { RunRecord, TaskRecord } from '../../projections/record.js';

function ownCode({ signal, exitCode, outOfMemory }: TaskRecord): number {
  const { signals } = constants;
  const number = signal === null ? 0 : (signals[signal as keyof typeof signals] ?? Number(signal.slice('SIG'.length)));
  if (number > 0) return 128 + number;
  // A shell keeps only the low byte, and a failure must not wrap round to 0.
  return (exitCode ?? 0) & 255 || (outOfMemory ? 128 + signals.SIGKILL : 125);
}

/** What `run` exits with: the first of these that applies. */
export function exitCodeOf({ cleanup, task, phase }: RunRecord): number {
  if (cleanup.status !== 'verified') return 125;
  if (task.outcome === 'cancelled') return 130;
  if (task.reason === 'timeout') return 124;
  if (task.outcome === 'failure') return ownCode(task);
  return phase === 'complete' ? 0 : 125;
}
