import { CloseoutError } from '../events/errors.js';
import { formatVersion, type NewEvent, type TimedEvent, type Transition } from '../events/event.js';
import { planAfter } from '../events/placement.js';
import type { RunState } from './state.js';
import { initialState } from './state.js';
import { fold, type Stepped } from './step.js';

/**
 * For each stored format, the states that the chart has renamed since, by their stored name. When a state is renamed
 * or merged, add it here, and old logs keep resuming.
 */
const renamedStates: Readonly<Record<number, Readonly<Record<string, string>>>> = { 1: {}, 2: {} };

/** What `restore` needs of a stored event. */
export type StoredEvent = TimedEvent & { readonly v: number; readonly transitions: readonly Transition[] };

/** An accepted event as a driver stores it. */
export function toStored(event: NewEvent, { state, transitions }: Stepped): StoredEvent {
  return { v: formatVersion, at: new Date(state.context.now).toISOString(), ...event, transitions };
}

/**
 * Rebuilds a run's state from its log. It follows the stored `transitions` and does not ask the chart to accept the
 * events again, so a fix to the chart cannot lock out an old log. A new driver then steps `run.resumed`.
 */
export function restore(events: readonly StoredEvent[]): RunState {
  const first = events[0];
  if (first?.type !== 'run.requested') throw new CloseoutError('damaged', 'The log does not start with run.requested.');

  // Format 1 does not say whether a run was enqueued. One that has taken no step is left to a worker, while it can start.
  const isUnbegun = first.v === 1 && events.length === 1;
  return replay(initialState(isUnbegun ? { ...first.data, queued: true } : planAfter(first.data, events[1])), events);
}

/** Carries a state on by events that are in the log already. */
export function replay(state: RunState, events: readonly StoredEvent[]): RunState {
  const { plan } = state;
  let { context } = state;
  const states: Record<string, string> = {};
  for (const event of events) {
    context = fold(plan, context, event, Date.parse(event.at));
    for (const { region, to } of event.transitions) states[region] = renamedStates[event.v]?.[to] ?? to;
  }

  const position = state.position.moved(states);
  if (position === null) {
    throw new CloseoutError('damaged', `The log ends in states that the chart lacks: ${JSON.stringify(states)}.`);
  }
  return { plan, position, context };
}
