import type { NewEvent } from '../events/event.js';
import { type Ledger, ledgerOf, type ResourceLedger } from './ledger.js';
import { isFar } from './pace.js';
import type { RunState } from './step.js';

/** What an operator, or a worker, can ask of a run that rests. */
export type Decision =
  | { readonly do: 'cleanup' | 'resolve-attempt' | 'abandon-artifacts' }
  | { readonly do: 'write-off'; readonly reason: string };

/** When an unanswered create can no longer land, so that one more empty search settles it. */
function resolvableAt(ledger: Ledger, { landsByAt, visibleAt }: ResourceLedger): number {
  return landsByAt ?? Math.max(ledger.resolvableAt, visibleAt);
}

/** The events that carry out a decision at `now`, to be stepped in order. None if the run does not allow it. */
export function decide(state: RunState, decision: Decision, now: number): NewEvent[] {
  const { plan, position, ledger } = state;
  const names = plan.inventory.map(({ resource }) => resource);
  const mayCall = (name: string): boolean => !isFar(ledgerOf(ledger, name).notBeforeAt, now);
  const held = position.is('artifacts', 'resting');
  const abandon: NewEvent[] = held ? [{ type: 'artifacts.abandoned', data: {} }] : [];

  switch (decision.do) {
    case 'cleanup': {
      const events = names
        .filter((name) => position.is(name, 'resting') && mayCall(name))
        .map((name): NewEvent => ({ type: 'resource.woken', data: { name } }));
      return held && mayCall('host') ? [{ type: 'artifacts.woken', data: {} }, ...events] : events;
    }
    case 'resolve-attempt':
      return names
        .filter((name) => position.of(name) === 'unconfirmed' && mayCall(name))
        .filter((name) => now >= resolvableAt(ledger, ledgerOf(ledger, name)))
        .map((name) => ({ type: 'resource.resolveRequested', data: { name } }));
    case 'abandon-artifacts':
      return abandon;
    case 'write-off': {
      const { reason } = decision;
      const open = names.filter((name) => position.is(name, 'resting') || (held && position.of(name) === 'present'));
      return [...abandon, ...open.map((name): NewEvent => ({ type: 'resource.writtenOff', data: { name, reason } }))];
    }
  }
}

/** When a resting run is next worth waking: after `pauseMs`, or sooner if waiting ends, but never before a retry-after. */
export function wakeAt(state: RunState, pauseMs: number): number {
  const { plan, position, ledger } = state;
  const { now } = ledger;
  const moments: number[] = [];
  const consider = (name: string, turningPoint: number): void => {
    const soonest = turningPoint > now ? Math.min(turningPoint, now + pauseMs) : now + pauseMs;
    moments.push(Math.max(soonest, ledgerOf(ledger, name).notBeforeAt));
  };
  if (position.is('artifacts', 'resting')) consider('host', ledger.expiresAt);
  for (const { resource: name } of plan.inventory) {
    if (!position.is(name, 'resting')) continue;
    consider(name, position.of(name) === 'unconfirmed' ? resolvableAt(ledger, ledgerOf(ledger, name)) : 0);
  }
  return Math.min(...moments);
}

/** The event that cancels a run. Undefined if it is cancelled already. */
export function cancellation(state: RunState): NewEvent | undefined {
  if (state.ledger.cancelled) return undefined;
  return { type: state.position.is('task', 'settled') ? 'run.cancelledLate' : 'task.cancelled', data: {} };
}
