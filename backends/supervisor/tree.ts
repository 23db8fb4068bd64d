import type { Backoff } from '../../util/backoff.js';
import { poll } from '../poll.js';
import { sendSignal } from './processes.js';

/** How long a task has between SIGTERM and SIGKILL. */
export const GRACE_MS = 2000;
/** How long a killed process may take to go, such as from a write to a slow disk. */
const KILL_WAIT_MS = 5000;
const MAX_FREEZE_SCANS = 50;
const SCAN_BACKOFF: Backoff = { firstMs: 2, maxMs: 100 };

/** Ends every process that `scan` finds, now or later. Gives the number that survived. */
export async function stopTree(scan: () => readonly number[], graceMs: number): Promise<number> {
  const frozen = freeze(scan);
  if (frozen.length === 0) return 0;
  for (const pid of frozen) sendSignal(pid, graceMs > 0 ? 'SIGTERM' : 'SIGKILL');
  for (const pid of frozen) sendSignal(pid, 'SIGCONT');
  if ((await untilNone(scan, graceMs)) === 0) return 0;
  return untilNone(() => {
    const left = freeze(scan);
    for (const pid of left) sendSignal(pid, 'SIGKILL');
    return left;
  }, KILL_WAIT_MS);
}

/** A stopped process cannot fork, so a scan that finds nothing new has seen the whole tree. */
function freeze(scan: () => readonly number[]): number[] {
  const frozen = new Set<number>();
  for (let scans = 0; scans < MAX_FREEZE_SCANS; scans++) {
    const fresh = scan().filter((pid) => !frozen.has(pid));
    if (fresh.length === 0) break;
    for (const pid of fresh) {
      sendSignal(pid, 'SIGSTOP');
      frozen.add(pid);
    }
  }
  return [...frozen];
}

/** Scans until no process is left or `waitMs` has passed, and gives the number that are left. */
function untilNone(scan: () => readonly number[], waitMs: number): Promise<number> {
  const until = performance.now() + waitMs;
  return poll(() => {
    const left = scan().length;
    return left === 0 || performance.now() >= until ? left : undefined;
  }, SCAN_BACKOFF);
}
