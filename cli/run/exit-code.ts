import { constants } from 'node:os';
import { runExitCode } from '../../projections/exit-code.js';
import type { RunRecord } from '../../projections/record.js';

/** What `run` exits with. A signal's number is this machine's, and one that has no name is written as `SIG35`. */
export function exitCodeOf(record: RunRecord): number {
  const { signals } = constants;
  const { signal } = record.task;
  const number = signal === null ? 0 : (signals[signal as keyof typeof signals] ?? Number(signal.slice('SIG'.length)));
  return runExitCode(record, number);
}
