import type { Failure } from '../events/command.js';
import { atOnce, type Due } from './due.js';
import { interpret } from './interpret.js';
import { type Lane, ledgerOf } from './ledger.js';
import { pendingForArtifacts } from './pending-artifacts.js';
import { pendingForResource } from './pending-resource.js';
import { pendingForTask } from './pending-task.js';
import type { RunState } from './step.js';

const driverDied: Failure = { kind: 'unknown', message: 'the controller stopped before the reply came' };

/** A crash is a lost reply, so recovery takes the path that every failed call takes. */
function inFlight(state: RunState, region: string, { flight }: Lane): Due[] | undefined {
  if (flight === null) return undefined;
  if (!flight.lost) return [];
  return atOnce(region, interpret(state, { region, call: flight.call }, { kind: 'failed', error: driverDied }));
}

/**
 * What is due, and when. A driver takes one entry that is due, steps its event, makes its call if it has one, and asks
 * again. With nothing listed and no call awaited, the run is at rest or closed.
 */
export function pending(state: RunState): Due[] {
  const { plan, position, ledger } = state;
  if (position.of('usage') !== 'reserved') return [];

  const due = [
    ...(inFlight(state, 'task', ledger.task) ?? pendingForTask(state)),
    ...(inFlight(state, 'artifacts', ledger.artifacts) ?? pendingForArtifacts(state)),
  ];
  for (const planned of plan.inventory) {
    const name = planned.resource;
    if (position.is(name, 'settled')) continue;
    due.push(...(inFlight(state, name, ledgerOf(ledger, name)) ?? pendingForResource(state, planned)));
  }
  if (position.follow('usage.released') !== null) due.push(...atOnce('usage', { type: 'usage.released', data: {} }));
  return due;
}
