import type { NewEvent } from '../events/event.js';
import { policy } from '../events/policy.js';
import { isFar } from './call-state.js';
import type { ResourceContext } from './resource/context.js';
import type { RunState } from './state.js';
import { type RunContext, resourceContext } from './state.js';

/** What an operator, or a worker, can ask of a run that rests. */
export type Decision =
  | { readonly do: 'cleanup' | 'resolve-attempt' | 'abandon-artifacts' }
  | { readonly do: 'write-off'; readonly reason: string };

/** When an unanswered create can no longer land, so that empty searches settle it. */
function resolvableAt(context: RunContext, { landsByAt, visibleAt }: ResourceContext): number {
  return landsByAt ?? Math.max(context.resolvableAt, visibleAt);
}

/** The events that carry out a decision at `now`, to be stepped in order. None if the run does not allow it. */
export function decide(state: RunState, decision: Decision, now: number): NewEvent[] {
  const { plan, position, context } = state;
  const names = plan.inventory.map(({ resource }) => resource);
  const mayCall = (name: string): boolean => !isFar(resourceContext(context, name).notBeforeAt, now);
  const isWaiting = (name: string): boolean => position.of(name) === 'waiting';
  const held = position.is('artifacts', 'resting');
  const abandon: NewEvent[] = held ? [{ type: 'artifacts.abandoned', data: {} }] : [];

  switch (decision.do) {
    case 'cleanup': {
      const events = names
        .filter(
          (name) => (position.is(name, 'resting') || (isWaiting(name) && now >= context.expiresAt)) && mayCall(name),
        )
        .map((name): NewEvent => ({ type: 'resource.woken', data: { name } }));
      return held && mayCall('host') ? [{ type: 'artifacts.woken', data: {} }, ...events] : events;
    }
    case 'resolve-attempt':
      return names
        .filter((name) => position.of(name) === 'unconfirmed' && mayCall(name))
        .filter((name) => now >= resolvableAt(context, resourceContext(context, name)))
        .map((name) => ({ type: 'resource.resolveRequested', data: { name } }));
    case 'abandon-artifacts':
      return abandon;
    case 'write-off': {
      const { reason } = decision;
      const open = names.filter(
        (name) => position.is(name, 'resting') || isWaiting(name) || (held && position.of(name) === 'present'),
      );
      return [...abandon, ...open.map((name): NewEvent => ({ type: 'resource.writtenOff', data: { name, reason } }))];
    }
  }
}

/** When a resting run is next worth waking: after a pause, or sooner if waiting ends, but never before a retry-after. */
export function wakeAt(state: RunState): number {
  const { plan, position, context } = state;
  const { now } = context;
  const moments: number[] = [];
  const consider = (name: string, turningPoint: number): void => {
    const soonest = turningPoint > now ? Math.min(turningPoint, now + policy.restMs) : now + policy.restMs;
    moments.push(Math.max(soonest, resourceContext(context, name).notBeforeAt));
  };
  if (position.is('artifacts', 'resting')) consider('host', context.expiresAt);
  for (const { resource: name } of plan.inventory) {
    if (position.of(name) === 'waiting') consider(name, context.expiresAt);
    if (!position.is(name, 'resting')) continue;
    consider(name, position.of(name) === 'unconfirmed' ? resolvableAt(context, resourceContext(context, name)) : 0);
  }
  return Math.min(...moments);
}

/** The event that cancels a run. Undefined if it is cancelled already. */
export function cancellation(state: RunState): NewEvent | undefined {
  if (state.context.cancelled) return undefined;
  return { type: state.position.is('task', 'settled') ? 'run.cancelledLate' : 'task.cancelled', data: {} };
}
