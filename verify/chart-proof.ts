import { getAdjacencyMap } from '@xstate/graph';
import type { AnyMachineSnapshot } from 'xstate';
import type { ResourceShape } from '../events/request.js';
import { createChart, regionsOf } from '../machines/chart.js';
import type { Region } from '../machines/region.js';

type Regions = Readonly<Record<string, Region>>;
type Value = Readonly<Record<string, string>>;

export const chartProperties = {
  'timeout-never-succeeds': 'No path through a timeout reaches success',
  'closes-only-when-settled': 'No path closes a run with an unsettled resource',
  'everything-reachable': 'Every state and every transition is reachable',
  'no-dead-end': 'Every state has a way to a closed run that needs no further write-off',
} as const;

export interface ChartProof {
  readonly states: number;
  readonly transitions: number;
  /** `events` is a shortest path to the problem. */
  readonly problems: readonly {
    readonly property: keyof typeof chartProperties;
    readonly message: string;
    readonly events: readonly string[];
  }[];
}

/** How a transition is named: the region, the state that it leaves, and the chart's event. */
export function transitionName(region: string, state: string, event: string): string {
  return `${region}.${state} on ${event}`;
}

export function allTransitions(regions: Regions): Set<string> {
  const names = Object.entries(regions).flatMap(([region, { states }]) =>
    Object.entries(states).flatMap(([state, { on = {} }]) =>
      Object.keys(on).map((event) => transitionName(region, state, event)),
    ),
  );
  return new Set(names);
}

interface Vertex {
  readonly snapshot: AnyMachineSnapshot;
  readonly value: Value;
  readonly edges: { readonly event: string; readonly to: Vertex }[];
  readonly sources: Vertex[];
  via?: { readonly event: string; readonly from: Vertex };
}

/** Every reachable state, nearest first. A transition that stays put adds none, so the library is offered the others. */
function traverse(resources: readonly ResourceShape[], regions: Regions): Vertex[] {
  const names = Object.keys(regions);
  const keyOf = ({ value }: AnyMachineSnapshot): string => names.map((region) => value[region]).join();
  const moving = ({ value }: AnyMachineSnapshot): { type: string }[] => {
    const listed = names.flatMap((region) => Object.entries(regions[region]?.states[value[region]]?.on ?? {}));
    const types = listed.filter(([, to]) => typeof to === 'string' || to.target !== undefined).map(([type]) => type);
    return [...new Set(types)].map((type) => ({ type }));
  };
  const map = getAdjacencyMap(createChart(resources), {
    events: moving,
    serializeState: keyOf,
    serializeEvent: ({ type }) => type,
  });

  const found = Object.values(map) as {
    state: AnyMachineSnapshot;
    transitions: Record<string, { state: AnyMachineSnapshot }>;
  }[];
  const vertices = new Map<string, Vertex>(
    found.map(({ state }) => [keyOf(state), { snapshot: state, value: state.value, edges: [], sources: [] }]),
  );
  for (const { state, transitions } of found) {
    const from = vertices.get(keyOf(state)) as Vertex;
    for (const [event, next] of Object.entries(transitions)) {
      const to = vertices.get(keyOf(next.state)) as Vertex;
      if (to === from) continue;
      from.edges.push({ event, to });
      to.via ??= { event, from };
      if (!event.endsWith('.writtenOff')) to.sources.push(from);
    }
  }
  return [...vertices.values()];
}

function closure(start: readonly Vertex[], next: (vertex: Vertex) => readonly Vertex[]): Set<Vertex> {
  const reached = new Set(start);
  for (const vertex of reached) for (const other of next(vertex)) reached.add(other);
  return reached;
}

function pathTo({ via }: Vertex): string[] {
  return via === undefined ? [] : [...pathTo(via.from), via.event];
}

function unreachable(vertices: readonly Vertex[], regions: Regions): string[] {
  const left = allTransitions(regions);
  for (const [region, { states }] of Object.entries(regions))
    for (const state of Object.keys(states)) left.add(`${region}.${state}`);
  for (const { snapshot, value, edges } of vertices) {
    for (const [region, state] of Object.entries(value)) {
      left.delete(`${region}.${state}`);
      for (const [event, to] of Object.entries(regions[region]?.states[state]?.on ?? {})) {
        const name = transitionName(region, state, event);
        if (!left.has(name)) continue;
        const target = typeof to === 'string' ? to : to.target;
        const isTaken =
          target && target !== state
            ? edges.some((edge) => edge.event === event && edge.to.value[region] === target)
            : snapshot.can({ type: event });
        if (isTaken) left.delete(name);
      }
    }
  }
  return [...left];
}

/** Level 1: every reachable state and transition of the chart, through `@xstate/graph`, with no depth limit. */
export function proveChart(resources: readonly ResourceShape[]): ChartProof {
  const regions = regionsOf(resources);
  const vertices = traverse(resources, regions);
  const problems: ChartProof['problems'][number][] = [];
  const report = (property: keyof typeof chartProperties, message: string, vertex: Vertex | undefined): void => {
    if (vertex !== undefined) problems.push({ property, message, events: pathTo(vertex) });
  };

  const timedOut = vertices.flatMap(({ edges }) =>
    edges.filter(({ event }) => /^task\.(timedOut|overran)$/.test(event)).map(({ to }) => to),
  );
  const afterTimeout = closure(timedOut, ({ edges }) => edges.map(({ to }) => to));
  report(
    'timeout-never-succeeds',
    'success follows a timeout',
    [...afterTimeout].find(({ value }) => value.task === 'succeeded'),
  );

  // Named here and not read from the chart's own tags, so that a wrong tag cannot pass itself.
  const settled = ['gone', 'notAttempted', 'notCreated', 'absentAfterExpiry', 'writtenOff'];
  const closed = vertices.filter(({ value }) => value.usage === 'released' || value.usage === 'reconciled');
  const leaky = closed.find(({ value }) => resources.some(({ resource }) => !settled.includes(value[resource] ?? '')));
  report('closes-only-when-settled', 'the run is closed with an unsettled resource', leaky);

  const closing = closure(closed, ({ sources }) => sources);
  report(
    'no-dead-end',
    'the run cannot close from here',
    vertices.find((vertex) => !closing.has(vertex)),
  );

  const missing = unreachable(vertices, regions);
  if (missing.length > 0)
    problems.push({ property: 'everything-reachable', message: `unreachable: ${missing.join(', ')}`, events: [] });
  return { states: vertices.length, transitions: vertices.reduce((sum, { edges }) => sum + edges.length, 0), problems };
}
