import type { NewEvent } from '../../events/event.js';
import { atOnce, type Due } from '../due.js';
import type { RunState } from '../state.js';
import { obstacle, tooLate } from './pending.js';

// With no host, the task is the caller's own use of the resources. It makes no call: it is parked once they all exist,
// and ends when they are released, on a cancel, or at its deadline.

const overran: NewEvent = { type: 'task.overran', data: {} };

/** The next moves of the task's region, in a run with no host. */
export function pendingWithoutHost(state: RunState): Due[] {
  const { position, context } = state;
  if (position.is('task', 'settled')) return [];
  const { session } = context.task;
  if (session !== null) return [{ region: 'task', at: session.deadlineAt, event: overran }];

  const detail = obstacle(state);
  if (detail !== undefined) return atOnce('task', { type: 'task.unavailable', data: { detail } });
  if (position.follow('task.parked') === null) return [tooLate(state)];
  return [
    { region: 'task', at: 0, until: context.tooLateAt, event: { type: 'task.parked', data: {} } },
    tooLate(state),
  ];
}

/** The outcome that a release at `now` gives to a parked run. A release that comes too late is still a timeout. */
export function releaseEvent({ plan, context }: RunState, exitCode: number, now: number): NewEvent {
  const leftMs = (context.task.session?.deadlineAt ?? 0) - now;
  if (leftMs <= 0) return overran;
  const result = { exitCode, signal: null, durationMs: Math.max(0, plan.request.deadlineMs - leftMs) };
  if (exitCode === 0) return { type: 'task.succeeded', data: { result } };
  return { type: 'task.failed', data: { reason: 'exit-code', result } };
}
