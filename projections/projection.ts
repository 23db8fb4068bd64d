import { type Draft, produce } from 'immer';
import { CloseoutError } from '../events/errors.js';
import type { TimedEvent } from '../events/event.js';
import { planAfter } from '../events/placement.js';
import type { Plan } from '../events/request.js';

/** A fold over one run's events. `apply` changes an immer draft. */
export interface Projection<Value> {
  initial(plan: Plan): Value;
  apply(draft: Draft<Value>, event: TimedEvent, plan: Plan): void;
}

export function planOf(events: readonly TimedEvent[]): Plan {
  const first = events[0];
  if (first?.type !== 'run.requested') throw new CloseoutError('damaged', 'The log does not start with run.requested.');
  return planAfter(first.data, events[1]);
}

/** A fold in place, with no draft. It is for the built-in projections, whose initial value nothing else holds. */
export function folded<Value>(projection: Projection<Value>, events: readonly TimedEvent[], plan: Plan): Value {
  const value = projection.initial(plan);
  for (const event of events) projection.apply(value as Draft<Value>, event, plan);
  return value;
}

/** Folds a run's events, from its first, into a frozen value. */
export function project<Value>(projection: Projection<Value>, events: readonly TimedEvent[]): Value {
  const plan = planOf(events);
  return advance(projection, projection.initial(plan), events, plan);
}

/** Carries a projection's value on by more events, and leaves the old value as it was. */
export function advance<Value>(
  projection: Projection<Value>,
  value: Value,
  events: readonly TimedEvent[],
  plan: Plan,
): Value {
  return produce(value, (draft) => {
    for (const event of events) projection.apply(draft, event, plan);
  });
}
