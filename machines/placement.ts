import type { NewEvent } from '../events/event.js';
import { planAfter } from '../events/placement.js';
import { type Plan, plannedOf } from '../events/request.js';
import { initialState, type RunState } from './state.js';

// Many machines serve one backend name, each with an engine or a folder of its own. So a queued run has no place until a
// worker begins it, and that worker's first event replaces the producer's inventory with its own.

/** It was enqueued, and no driver has had it. */
export function isUnbegun({ context }: RunState): boolean {
  return context.queue === 'to-begin';
}

/** The state in which an event is taken. Null if it would place a run that may have resources somewhere already. */
export function stateFor(state: RunState, event: NewEvent): RunState | null {
  const plan = planAfter(state.plan, event);
  if (plan === state.plan) return state;
  if (!isUnbegun(state)) return null;
  const placed = initialState(plan);
  const requested = placed.position.follow('run.requested');
  return requested && { ...placed, position: requested.to };
}

/** What keeps a controller from beginning a queued run. */
export interface Hindrance {
  readonly detail: string;
  /** It has nothing to do with the request, as when an engine is down, so another worker or a later try may succeed. */
  readonly passes: boolean;
}

/**
 * The events that follow a queued run's placement, or `leave` if it stays in the queue. A worker in an outage would
 * otherwise fail the whole queue, faster than the others could run it.
 */
export function beginning(state: RunState, now: number, hindrance: Hindrance | undefined): NewEvent[] | 'leave' {
  if (hindrance === undefined) return [];
  if (hindrance.passes && now < state.context.tooLateAt) return 'leave';
  return [{ type: 'task.unavailable', data: { detail: hindrance.detail } }];
}

/** The end of a queued run that no driver had while its deadline still fitted. It names the wait as the cause. */
export function unbegunInTime(state: RunState, now: number): NewEvent[] {
  if (!isUnbegun(state) || now < state.context.tooLateAt) return [];
  return [
    { type: 'task.unavailable', data: { detail: `no worker for ${state.plan.request.backend} began it in time` } },
  ];
}

/** Whether a resource is a folder on another machine. Machines made from one image have the same id, and so scope. */
export function isOnOtherMachine(plan: Plan, resource: string, machine: string): boolean {
  return plannedOf(plan, resource).scope.startsWith('local:') && (plan.machine ?? machine) !== machine;
}

/** A controller that would take a run over. */
export interface Taker {
  readonly machine: string;
  readonly isWorker: boolean;
  /** Its own backend has the resource's address, which it did not just read from the log. */
  readonly hasAddress: boolean;
}

/**
 * Whether to take a run over although nothing answers at a resource's address. Where the run began, that is an outage,
 * which a driver must record. Anywhere else in a pool, the instance may be healthy and only out of this machine's reach.
 */
export function takesUnanswered({ machine }: Plan, taker: Taker): boolean {
  if (machine === undefined) return taker.hasAddress || !taker.isWorker;
  return taker.hasAddress && taker.machine === machine;
}
