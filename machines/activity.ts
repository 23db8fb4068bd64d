import { policy } from '../events/policy.js';
import { wakeAt } from './operator.js';
import { awaitsReply, pending } from './pending.js';
import { isAtRest, isClosed, isParked } from './queries.js';
import type { RunState } from './state.js';

/** What is stored with each append, so that a run's activity is known without reading its log. */
export interface Schedule {
  /** Cleanup is neither verified nor written off. */
  readonly open: boolean;
  /** Open, and no region can move: it needs reconciliation. */
  readonly resting: boolean;
  /** When a run that has no driver is next worth driving, in epoch milliseconds. Null if it is closed or driven. */
  readonly dueAt: number | null;
  /** Until when the run is left to the worker that is to come for it. Null if none is. */
  readonly queuedUntil: number | null;
  /** Until when it is a session that needs no driver. */
  readonly parkedUntil?: number;
}

/** Who has an open run. A stuck one moves no further until an operator, or a worker that finds it, takes it up. */
export type Activity = 'driven' | 'queued' | 'parked' | 'stuck';

/** A run's schedule at `now`, with its driver staying or leaving. */
export function scheduleOf(state: RunState, now: number, driven: boolean): Schedule {
  const open = !isClosed(state);
  if (!open || driven) return { open, resting: false, dueAt: null, queuedUntil: null };
  if (isAtRest(state)) return { open, resting: true, dueAt: wakeAt(state), queuedUntil: null };

  const { queue, tooLateAt, expiresAt } = state.context;
  // The reply to a call in flight leaves with the driver, so the next one has work at once.
  const dueAt = awaitsReply(state) ? now : Math.max(now, Math.min(expiresAt, ...pending(state).map(({ at }) => at)));
  const queuedUntil = { none: null, 'to-begin': tooLateAt, 'to-resume': dueAt + policy.restMs }[queue];
  return { open, resting: false, dueAt, queuedUntil, ...(isParked(state) && { parkedUntil: dueAt }) };
}

/** A run is queued or parked only because its log says so, and never because it has no driver. */
export function activityOf(
  { queuedUntil, parkedUntil = 0 }: Pick<Schedule, 'queuedUntil' | 'parkedUntil'>,
  hasDriver: boolean,
  now: number,
): Activity {
  if (hasDriver) return 'driven';
  if (now < parkedUntil) return 'parked';
  return queuedUntil !== null && now < queuedUntil ? 'queued' : 'stuck';
}
