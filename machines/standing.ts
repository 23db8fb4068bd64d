import { laneOf, ledgerOf } from './ledger.js';
import { pending } from './pending.js';
import type { RunState } from './step.js';

// Questions that a driver asks about a run as a whole.

/** Every resource is verified gone or written off. */
export function isClosed({ position }: RunState): boolean {
  return position.is('usage', 'settled');
}

/** Whether the run still needs what a region's call in flight would do. */
export function isWanted(state: RunState, region: string): boolean {
  const { position, ledger } = state;
  const call = laneOf(ledger, region).flight?.call;
  return !(position.is('task', 'settled') && (region === 'task' || call === 'create' || call === 'change'));
}

/** Whether a reply is on its way that the run must wait for. Once the task has an outcome, only a copy is. */
export function awaitsReply(state: RunState): boolean {
  const { position, ledger } = state;
  if (ledger.task.flight !== null && (!position.is('task', 'settled') || ledger.task.flight.call === 'stage'))
    return true;
  return ledger.artifacts.flight !== null || Object.values(ledger.resources).some(({ flight }) => flight !== null);
}

/** No region can move: the run is closed, or it needs reconciliation. */
export function isAtRest(state: RunState): boolean {
  return !awaitsReply(state) && pending(state).length === 0;
}

/** Whether another driver could take over now at no cost. A one-time secret cannot be handed on. */
export function canChangeDriver(state: RunState): boolean {
  const { position, ledger } = state;
  const holdsSecret = Object.values(ledger.resources).some(({ secret }) => secret === 'held');
  const beforeExecute = position.of('artifacts') === 'waiting' && !position.is('task', 'settled');
  return !awaitsReply(state) && !(beforeExecute && holdsSecret);
}

/** The scope of each create that was given up on and is still unconfirmed. */
export function unconfirmedScopes(state: RunState): string[] {
  const { plan, ledger } = state;
  return plan.inventory.filter(({ resource }) => ledgerOf(ledger, resource).givenUp).map(({ scope }) => scope);
}

/** Where the task's process stands, for a driver that copies its output. `none` also once the host's teardown has begun. */
export function taskProcess(state: RunState): 'none' | 'may-run' | 'ended' {
  const { position, ledger } = state;
  if (ledger.task.waitEndsAt === 0 || position.of('host') !== 'present') return 'none';
  return position.of('artifacts') === 'expected' || position.of('artifacts') === 'stopping' ? 'may-run' : 'ended';
}

/** Whether a secret that the task got, or was to get, went with an earlier driver. */
export function hasLostSecret(state: RunState): boolean {
  const { ledger } = state;
  return Object.values(ledger.resources).some(({ secret }) => secret === 'lost');
}

/** The artifacts are saved, or lost for good. */
export function isSaved({ position }: RunState): boolean {
  return position.is('artifacts', 'settled');
}
