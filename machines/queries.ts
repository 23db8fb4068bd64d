import type { Command } from '../events/command.js';
import { awaitsReply, pending } from './pending.js';
import type { RunState } from './state.js';
import { callsOf, resourceContext } from './state.js';

// Questions that a driver asks about a run as a whole.

/** Every resource is verified gone or written off. */
export function isClosed({ position }: RunState): boolean {
  return position.is('usage', 'settled');
}

/** Whether the run still needs what a region's call in flight would do. */
export function isWanted(state: RunState, region: string): boolean {
  const { position, context } = state;
  const call = callsOf(context, region).inFlight?.call;
  if (region === 'task' && context.task.owesLastAsk) return true;
  return !(position.is('task', 'settled') && (region === 'task' || call === 'create' || call === 'change'));
}

/** No region can move: the run is closed, or it needs reconciliation. */
export function isAtRest(state: RunState): boolean {
  return !awaitsReply(state) && pending(state).length === 0;
}

/** The scope of each create that was given up on and is still unconfirmed. */
export function unconfirmedScopes(state: RunState): string[] {
  const { plan, context } = state;
  return plan.inventory.filter(({ resource }) => resourceContext(context, resource).givenUp).map(({ scope }) => scope);
}

/** Where the task's process stands, for a driver that copies its output. `none` also once the host's teardown has begun. */
export function taskProcess(state: RunState): 'none' | 'may-run' | 'ended' {
  const { position, context } = state;
  if (context.task.waitEndsAt === 0 || (position.value.host !== 'present' && position.value.host !== 'waiting'))
    return 'none';
  return position.value.artifacts === 'expected' || position.value.artifacts === 'stopping' ? 'may-run' : 'ended';
}

/** Whether a secret that the task got, or was to get, went with an earlier driver. */
export function hasLostSecret(state: RunState): boolean {
  const { context } = state;
  return Object.values(context.resources).some(({ secret }) => secret === 'lost');
}

/** Whether a call must wait until the task's output is copied. The host has the only copy, so its teardown does. */
export function waitsForOutput({ position }: RunState, { region }: Command): boolean {
  return region === 'host' && position.is('artifacts', 'settled');
}

/** A session or a run with no host waits only for its caller or a time. Then any process may append to its log. */
export function isParked(state: RunState): boolean {
  const { position, context } = state;
  return (
    position.value.task === 'parked' &&
    position.value.host !== 'gone' &&
    !awaitsReply(state) &&
    !context.resources.host?.suspect
  );
}

/** Whether a driver copies the task's output now. A session's is left on the host until its end, so that it needs no poll. */
export function copiesOutput(state: RunState): boolean {
  return (
    taskProcess(state) !== 'none' && (state.plan.request.session === undefined || state.position.is('task', 'settled'))
  );
}
