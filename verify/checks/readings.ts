import { type Schedule, scheduleOf } from '../../machines/activity.js';
import { waitOrLeave } from '../../machines/handover.js';
import { pending } from '../../machines/pending.js';
import { isAtRest, isClosed, unconfirmedScopes } from '../../machines/queries.js';
import { type Retry, retryOf } from '../../machines/retry.js';
import type { RunState } from '../../machines/state.js';

/** All that the built-in invariants see of a run's context, and of the decisions that read it. */
export interface Readings {
  readonly now: number;
  readonly isOpenAtRest: boolean;
  /** The schedule if the driver leaves, and if it dies. */
  readonly left: Schedule;
  readonly died: Schedule;
  readonly unconfirmedScopes: readonly string[];
  /** The resources whose retry-after has not ended. */
  readonly paused: readonly string[];
  /** A read of the host is owed, or a call to it is in flight. */
  readonly isHostBusy: boolean;
  readonly isParkedDriverLeaving: boolean;
  readonly retry: Retry | undefined;
  readonly retriesWithoutFunction: boolean;
}

export function readingsOf(state: RunState): Readings {
  const { now, resources } = state.context;
  const left = scheduleOf(state, now, false);
  const paused: string[] = [];
  for (const name in resources) if ((resources[name]?.notBeforeAt ?? 0) > now) paused.push(name);
  return {
    now,
    isOpenAtRest: !isClosed(state) && isAtRest(state),
    left,
    died: scheduleOf(state, now, true),
    unconfirmedScopes: unconfirmedScopes(state),
    paused,
    isHostBusy: resources.host !== undefined && (resources.host.suspect || resources.host.inFlight !== null),
    isParkedDriverLeaving: left.parkedUntil !== undefined && waitOrLeave(state, pending(state), now, {}) === 'leave',
    retry: retryOf(state, { hasFunction: true }),
    retriesWithoutFunction: retryOf(state, { hasFunction: false }) !== undefined,
  };
}
