import { type Due, isDue } from './due.js';
import { awaitsReply } from './pending.js';
import { isParked, taskProcess } from './queries.js';
import type { RunState } from './state.js';

/** How long a driver is willing to stay with a run. By default it stays until the run is closed or at rest. */
export interface Patience {
  /** Give the run up, for a later driver, rather than wait longer than this for its next step. */
  readonly maxWaitMs?: number | undefined;
  /** Give the run up on finding its task still running. */
  readonly leavesRunningTask?: boolean;
}

/** Whether another driver could take over now at no cost. A one-time secret cannot be handed on. */
function canChangeDriver(state: RunState): boolean {
  const { position, context } = state;
  const holdsSecret = Object.values(context.resources).some(({ secret }) => secret === 'held');
  const beforeExecute = position.value.artifacts === 'waiting' && !position.is('task', 'settled');
  return !awaitsReply(state) && !(beforeExecute && holdsSecret);
}

/**
 * What a driver does once it has begun all that it can of `listed`, which is `pending(state)`: give the run up, or wait
 * this many milliseconds. With Infinity, only a reply or a place at the gate moves the run on.
 */
export function waitOrLeave(
  state: RunState,
  listed: readonly Due[],
  now: number,
  patience: Patience,
): number | 'leave' {
  if (listed.length === 0 && !awaitsReply(state)) return 'leave';
  if (isParked(state) && !listed.some((due) => isDue(due, now))) return 'leave';
  const waitMs = Math.min(...listed.map(({ at }) => (at > now ? at - now : Infinity)));
  const { maxWaitMs = Infinity, leavesRunningTask = false } = patience;
  const isImpatient =
    taskProcess(state) === 'may-run'
      ? leavesRunningTask && state.context.task.seenRunning && state.context.task.session === null
      : waitMs > maxWaitMs && !listed.some((due) => isDue(due, now));
  return isImpatient && canChangeDriver(state) ? 'leave' : waitMs;
}
