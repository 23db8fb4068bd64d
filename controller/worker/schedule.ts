import type { RunRecord } from '../../projections/record.js';
import type { Head } from '../../stores/store.js';
import { backoffMs } from '../../util/backoff.js';
import { restingScopes } from '../runtime/alerts.js';

/** What a run's job remembers from turn to turn. Losing it costs a few early wakes, and nothing else. */
export interface Turns {
  /** How often the run has come to rest. */
  readonly rests?: number;
  /** A call that succeeds in one of these scopes wakes the run early. */
  readonly scopes?: readonly string[];
  /** How many early wakes in a row have been in vain. */
  readonly inVain?: number;
  /** The number that this early wake is in its row. Absent if the run's own timer woke it. */
  readonly early?: number;
  /** How many turns in a row have thrown. */
  readonly failures?: number;
  /** The length of the run's log when it was last reported as stuck out of reach. */
  readonly stuckSeq?: number;
  /** The run's id, if the job waits for a parked session's time to run out. */
  readonly parked?: string;
}

export interface Wake {
  readonly afterMs: number;
  readonly data: Turns;
}

const firstRestMs = 60_000;
const firstFailureMs = 5000;
const longestPauseMs = 4 * 3_600_000;
/** A run that is stuck for a reason of its own must not be woken by every success beside it. */
const mostEarlyWakes = 3;

/** Jitter spreads the runs of one outage over time, so that one of them is always about to try. */
function pauseMs(firstMs: number, doublings: number): number {
  return backoffMs({ firstMs, maxMs: longestPauseMs, jitter: 0.25 }, doublings, Math.random());
}

/** When an open run is next worth a turn. `lookAgainMs` is the wait for one that has another driver. */
export function nextWake(head: Head, record: RunRecord, turns: Turns, now: number, lookAgainMs: number): Wake {
  const { rests = 0, early } = turns;
  const dueInMs = (head.summary?.dueAt ?? now) - now;
  if (head.lease !== null) return { afterMs: lookAgainMs, data: { rests, early } };
  if (head.summary?.parkedUntil !== undefined) return { afterMs: dueInMs, data: { parked: head.stream } };
  if (!head.summary?.resting) return { afterMs: dueInMs, data: { rests, early } };

  // At these moments a held host is torn down, or a create can be resolved, however often the run has rested.
  const turningPoints = [record.expiresAt, ...record.next.flatMap(({ notBefore }) => notBefore ?? [])]
    .map((moment) => Date.parse(moment) - now)
    .filter((inMs) => inMs > 0);
  const inVain = early ?? 0;
  return {
    // A retry-after can end in the instant between the turn and this, and must not make a loop of turns.
    afterMs: Math.max(dueInMs, 1000, Math.min(pauseMs(firstRestMs, rests), ...turningPoints)),
    data: { rests: rests + 1, inVain, scopes: inVain < mostEarlyWakes ? restingScopes(record) : [] },
  };
}

/** An early wake that is in vain does not lengthen the pause. */
export function earlyWake({ rests = 1, inVain = 0 }: Turns): Wake {
  return { afterMs: 0, data: { rests: rests - 1, early: inVain + 1 } };
}

export function wakeAfterFailure(turns: Turns): Wake {
  const { failures = 0 } = turns;
  return { afterMs: pauseMs(firstFailureMs, failures), data: { ...turns, failures: failures + 1 } };
}
