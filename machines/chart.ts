import { type AnyStateMachine, and, or, setup, stateIn } from 'xstate';
import type { EventType, Transition } from '../events/event.js';
import { hostAndDependencies, hostIn, type ResourceShape } from '../events/request.js';
import { mapValues } from '../util/map-values.js';
import type { ArtifactsEvent, ArtifactsState } from './artifacts/states.js';
import { artifactsRegion, hostlessArtifactsRegion } from './artifacts/states.js';
import type { RunGuard, Tag } from './region.js';
import { type Region, statesTagged } from './region.js';
import type { ResourceEvent, ResourceGuard, ResourceState } from './resource/states.js';
import { resourceRegion } from './resource/states.js';
import type { TaskEvent, TaskState } from './task/states.js';
import { hostlessTaskRegion, taskRegion } from './task/states.js';
import type { UsageEvent, UsageState } from './usage/states.js';
import { usageRegion } from './usage/states.js';

/** An event of the chart whose resources have these names, such as `task.staged` or `host.seenAbsent`. */
export type ChartEvent<Name extends string = string> =
  TaskEvent | ArtifactsEvent | UsageEvent | `${Name}.${ResourceEvent}`;

// A stored event that no region accepts does not compile.
true satisfies EventType extends ChartEvent<'resource'> ? true : false;

/** The state of each region, in the chart whose resources have these names. */
export type ChartValue<Name extends string = string> = {
  readonly task: TaskState;
  readonly artifacts: ArtifactsState;
  readonly usage: UsageState;
  readonly host: ResourceState;
} & (string extends Name
  ? Readonly<Record<string, TaskState | ArtifactsState | UsageState | ResourceState>>
  : { readonly [N in Name]: ResourceState });

/** The resources of the default chart. Each depends on the one before. */
export const defaultResources: readonly ResourceShape[] = [
  { resource: 'key', kind: 'owned', dependsOn: [] },
  { resource: 'host', kind: 'owned', dependsOn: ['key'] },
  { resource: 'runner', kind: 'owned', dependsOn: ['host'] },
];

function workRegionsOf(resources: readonly ResourceShape[]): Record<'task' | 'artifacts', Region> {
  return hostIn(resources)
    ? { task: taskRegion, artifacts: artifactsRegion }
    : { task: hostlessTaskRegion, artifacts: hostlessArtifactsRegion };
}

export function regionsOf(resources: readonly ResourceShape[]): Readonly<Record<string, Region>> {
  return {
    ...workRegionsOf(resources),
    ...Object.fromEntries(resources.map((shape) => [shape.resource, resourceRegion(shape)])),
    usage: usageRegion,
  };
}

/** A guard as data: every one of these regions is in one of its listed states. */
export type Condition = Readonly<Record<string, readonly string[]>>;

/** The chart's guards by name. They read the states of other regions, and never a payload. */
export function conditionsOf(resources: readonly ResourceShape[]): Readonly<Record<string, Condition>> {
  const present = (names: readonly string[]): Condition =>
    Object.fromEntries(names.map((name) => [name, ['present' satisfies ResourceState]]));
  const taskIn = (...task: TaskState[]): Condition => ({ task });
  const work = workRegionsOf(resources);
  const saved = statesTagged(work.artifacts, 'settled');
  const savedOrHeld = [...saved, ...statesTagged(work.artifacts, 'resting')];
  const held = hostAndDependencies(resources);

  const conditions: { [Name in RunGuard]?: Condition } & Record<ResourceGuard<string>, Condition> = {
    everyResourceIsPresent: present(resources.map(({ resource }) => resource)),
    ...(hostIn(resources) && {
      taskIsReady: taskIn('ready'),
      taskAwaitsReport: taskIn('running', 'watching', 'outOfContact', 'overdue'),
      taskIsOverdue: taskIn('overdue'),
      taskIsBeingShutOut: taskIn('claiming'),
    }),
    taskHasOutcome: { task: statesTagged(work.task, 'settled') },
    everythingIsSettled: {
      artifacts: saved,
      ...Object.fromEntries(resources.map((shape) => [shape.resource, statesTagged(resourceRegion(shape), 'settled')])),
    },
  };
  for (const { resource, dependsOn } of resources) {
    const usage: UsageState[] = ['reserved'];
    conditions[`${resource}IsWanted`] = { usage, ...taskIn('provisioning'), ...present(dependsOn) };
    conditions[`${resource}MayGo`] = { artifacts: held.has(resource) ? saved : savedOrHeld };
  }
  return conditions;
}

/** XState's `can` takes a transition with no target for a refusal, so one that stays put names its own state. */
function withTargets(region: Region): Region {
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
  return setup({ guards }).createMachine({
    id: 'run',
    type: 'parallel',
    states: mapValues(regionsOf(resources), withTargets),
  });
}

const fixedRegions = new Map(Object.entries({ task: taskRegion, artifacts: artifactsRegion, usage: usageRegion }));
/** A state has the same tags in every resource's region. */
const anyResource = resourceRegion({ resource: 'any', kind: 'shared', dependsOn: [] });

/** The tags of these states together, as the chart's own snapshot has them. */
export function tagsOf(value: Partial<ChartValue>): Set<Tag> {
  return new Set(
    Object.entries(value).flatMap(
      ([region, state = '']) => (fixedRegions.get(region) ?? anyResource).states[state]?.tags ?? [],
    ),
  );
}

/** The state of each region after these moves. The log gives states by name, as text. */
export function afterMoves<Value extends Partial<ChartValue>>(value: Value, moves: readonly Transition[]): Value {
  return { ...value, ...Object.fromEntries(moves.map(({ region, to }) => [region, to])) };
}
