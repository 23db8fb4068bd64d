import type { Failure } from '../events/command.js';
import { pendingForArtifacts } from './artifacts/pending.js';
import type { CallState } from './call-state.js';
import { atOnce, type Due } from './due.js';
import { interpret } from './interpret.js';
import { pendingForResource } from './resource/pending.js';
import type { RunState } from './state.js';
import { resourceContext } from './state.js';
import { pendingWithoutHost } from './task/hostless.js';
import { hostLost, pendingForTask } from './task/pending.js';

const driverDied: Failure = { kind: 'unknown', message: 'the controller stopped before the reply came' };

/** A crash is a lost reply, so recovery takes the path that every failed call takes. */
function awaited(state: RunState, region: string, { inFlight }: CallState): Due[] | undefined {
  if (inFlight === null) return undefined;
  if (!inFlight.lost) return [];
  return atOnce(region, interpret(state, { region, call: inFlight.call }, { kind: 'failed', error: driverDied }));
}

/** Whether a reply is on its way that the run must wait for. A task that has an outcome waits for few of its own. */
export function awaitsReply(state: RunState): boolean {
  const { position, context } = state;
  const { inFlight, owesLastAsk } = context.task;
  if (inFlight !== null && (!position.is('task', 'settled') || inFlight.call === 'stage' || owesLastAsk)) return true;
  return (
    context.artifacts.inFlight !== null || Object.values(context.resources).some(({ inFlight }) => inFlight !== null)
  );
}

/**
 * What is due, and when. A driver takes one entry that is due, steps its event, makes its call if it has one, and asks
 * again. With nothing listed and no call awaited, the run is at rest or closed.
 */
export function pending(state: RunState): Due[] {
  const { plan, position, context } = state;
  if (position.value.usage !== 'reserved') return [];

  const forTask = context.resources.host ? pendingForTask : pendingWithoutHost;
  const due = [
    ...(hostLost(state) ?? awaited(state, 'task', context.task) ?? forTask(state)),
    ...(awaited(state, 'artifacts', context.artifacts) ?? pendingForArtifacts(state)),
  ];
  for (const planned of plan.inventory) {
    const name = planned.resource;
    if (position.is(name, 'settled')) continue;
    due.push(...(awaited(state, name, resourceContext(context, name)) ?? pendingForResource(state, planned)));
  }
  if (position.follow('usage.released') !== null) due.push(...atOnce('usage', { type: 'usage.released', data: {} }));
  return due.every(({ passive }) => passive) && !awaitsReply(state) ? [] : due;
}
