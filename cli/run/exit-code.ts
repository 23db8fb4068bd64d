import { constants } from 'node:os';
import { runExitCode } from '../../projections/exit-code.js';
import type { RunRecord } from '../../projections/record.js';

/** A signal's number is this machine's, and one that has no name is written as `SIG35`. */
export function signalNumber(name: string): number {
  const { signals } = constants;
  return signals[name as keyof typeof signals] ?? Number(name.slice('SIG'.length));
}

/** What `run` exits with. */
export function exitCodeOf(record: RunRecord): number {
  const { signal } = record.task;
  return runExitCode(record, signal === null ? 0 : signalNumber(signal));
}
