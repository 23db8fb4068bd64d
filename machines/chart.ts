import { type AnyStateMachine, and, or, setup, stateIn } from 'xstate';
import { hostAndDependencies, type ResourceShape } from '../events/request.js';
import { mapValues } from '../util/map-values.js';
import { artifactsRegion } from './artifacts-region.js';
import { type Region, statesTagged } from './region.js';
import { resourceRegion } from './resource-region.js';
import { taskRegion } from './task-region.js';
import { usageRegion } from './usage-region.js';

/** The resources of the default chart. Each depends on the one before. */
export const defaultResources: readonly ResourceShape[] = [
  { resource: 'key', kind: 'owned', dependsOn: [] },
  { resource: 'host', kind: 'owned', dependsOn: ['key'] },
  { resource: 'runner', kind: 'owned', dependsOn: ['host'] },
];

export function regionsOf(resources: readonly ResourceShape[]): Readonly<Record<string, Region>> {
  return {
    task: taskRegion,
    artifacts: artifactsRegion,
    ...Object.fromEntries(resources.map((shape) => [shape.resource, resourceRegion(shape)])),
    usage: usageRegion,
  };
}

/** A guard as data: every one of these regions is in one of its listed states. */
export type Condition = Readonly<Record<string, readonly string[]>>;

/** The chart's guards by name. They read the states of other regions, and never a payload. */
export function conditionsOf(resources: readonly ResourceShape[]): Readonly<Record<string, Condition>> {
  const present = (names: readonly string[]): Condition => Object.fromEntries(names.map((name) => [name, ['present']]));
  const outcomes = statesTagged(taskRegion, 'settled');
  const saved = statesTagged(artifactsRegion, 'settled');
  const savedOrHeld = [...saved, ...statesTagged(artifactsRegion, 'resting')];
  const held = hostAndDependencies(resources);

  const conditions: Record<string, Condition> = {
    everyResourceIsPresent: present(resources.map(({ resource }) => resource)),
    taskIsReady: { task: ['ready'] },
    taskAwaitsReport: { task: ['running', 'watching', 'overdue'] },
    taskIsOverdue: { task: ['overdue'] },
    taskIsBeingShutOut: { task: ['claiming'] },
    taskHasOutcome: { task: outcomes },
    everythingIsSettled: {
      artifacts: saved,
      ...Object.fromEntries(resources.map((shape) => [shape.resource, statesTagged(resourceRegion(shape), 'settled')])),
    },
  };
  for (const { resource, dependsOn } of resources) {
    conditions[`${resource}IsWanted`] = { usage: ['reserved'], task: ['provisioning'], ...present(dependsOn) };
    conditions[`${resource}MayGo`] = { artifacts: held.has(resource) ? saved : savedOrHeld };
  }
  return conditions;
}

/** XState's `can` takes a transition with no target for a refusal, so one that stays put names its own state. */
function withTargets(region: Region): object {
  const states = mapValues(region.states, (state, name) => ({
    ...state,
    on: mapValues(state.on ?? {}, (to) => (typeof to === 'string' ? to : { target: name, ...to })),
  }));
  return { ...region, states };
}

/**
 * The lifecycle as one parallel XState machine, with a region for the task, the artifacts, each resource and usage.
 * It has no context, actions or timers. A resource's events carry its name, as in `host.seenAbsent`.
 */
export function createChart(resources: readonly ResourceShape[] = defaultResources): AnyStateMachine {
  const guards = mapValues(conditionsOf(resources), (condition) =>
    and(Object.entries(condition).map(([region, states]) => or(states.map((state) => stateIn({ [region]: state }))))),
  );
  const config = { id: 'run', type: 'parallel', states: mapValues(regionsOf(resources), withTargets) };
  // The regions are built from the caller's resource names, which XState's literal types cannot follow.
  return setup({ guards }).createMachine(config as never) as unknown as AnyStateMachine;
}
