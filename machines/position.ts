import { type ActorLogic, type AnyMachineSnapshot, type AnyStateMachine, initialTransition, transition } from 'xstate';
import { type EventOf, isOf, type NewEvent, type Transition } from '../events/event.js';
import type { ResourceShape } from '../events/request.js';
import type { ChartEvent, ChartValue } from './chart.js';
import { afterMoves, conditionsOf, createChart, regionsOf } from './chart.js';
import type { Region, Tag } from './region.js';
import type { ResourceEvent, ResourceState } from './resource/states.js';

/** An accepted event: where it leads, and the regions that it moves. */
export interface Edge {
  readonly to: Position;
  readonly transitions: readonly Transition[];
}

interface Chart {
  readonly machine: AnyStateMachine;
  /** The machine with its first snapshot at hand. XState's `transition` asks for that each time, which is most of its cost. */
  readonly logic: ActorLogic<AnyMachineSnapshot, { readonly type: ChartEvent }>;
  readonly regions: Readonly<Record<string, Region>>;
  readonly positions: Map<string, Position>;
  /** For each event, the regions that hear it, and those that their guards for it read. No other has a say. */
  readonly concerned: ReadonlyMap<string, ReadonlySet<string>>;
  /** What XState has answered, by the event and the states of the regions that it concerns. Null is a refusal. */
  readonly moves: Map<string, readonly Transition[] | null>;
}

function concernedIn(resources: readonly ResourceShape[]): Chart['concerned'] {
  const conditions = conditionsOf(resources);
  const concerned = new Map<string, Set<string>>();
  for (const [region, { states }] of Object.entries(regionsOf(resources))) {
    for (const [type, to] of Object.values(states).flatMap(({ on = {} }) => Object.entries(on))) {
      const read = typeof to === 'string' ? [] : Object.keys(conditions[to.guard ?? ''] ?? {});
      concerned.set(type, new Set([...(concerned.get(type) ?? []), region, ...read]));
    }
  }
  return concerned;
}

/** One state of the whole chart. The chart is finite, so each edge is computed by XState once and then remembered. */
export class Position {
  /** The state of each region. */
  readonly value: ChartValue;
  readonly #chart: Chart;
  readonly #tags: ReadonlyMap<string, readonly Tag[] | undefined>;
  readonly #edges = new Map<ChartEvent, Edge | null>();

  private constructor(chart: Chart, value: ChartValue) {
    this.#chart = chart;
    this.value = Object.freeze(value);
    this.#tags = new Map(
      Object.entries(chart.regions).map(([region, { states }]) => [region, states[value[region] ?? '']?.tags]),
    );
  }

  static readonly #initial = new Map<string, Position>();

  /** @internal */
  static initial(resources: readonly ResourceShape[]): Position {
    const key = resources
      .map(({ resource, kind, dependsOn, deleteAfter }) => `${resource}:${kind}:${dependsOn}:${deleteAfter ?? ''}`)
      .join(' ');
    let position = Position.#initial.get(key);
    if (position === undefined) {
      const machine = createChart(resources);
      const [first] = initialTransition(machine);
      const logic: Chart['logic'] = {
        getInitialSnapshot: () => first,
        getPersistedSnapshot: (snapshot) => snapshot,
        transition: machine.transition,
      };
      const [regions, concerned] = [regionsOf(resources), concernedIn(resources)];
      const chart = { machine, logic, regions, concerned, positions: new Map(), moves: new Map() };
      position = Position.#intern(chart, first.value);
      Position.#initial.set(key, position);
    }
    return position;
  }

  static #intern(chart: Chart, value: ChartValue): Position {
    const key = Object.keys(chart.regions)
      .map((region) => value[region])
      .join();
    const position = chart.positions.get(key) ?? new Position(chart, value);
    chart.positions.set(key, position);
    return position;
  }

  /** @internal Null if the chart refuses the event. */
  follow(type: ChartEvent): Edge | null {
    let edge = this.#edges.get(type);
    if (edge === undefined) {
      const { concerned, moves } = this.#chart;
      const regions = [...(concerned.get(type) ?? [])];
      const key = `${type} ${regions.map((region) => this.value[region])}`;
      if (!moves.has(key)) moves.set(key, this.#ask(type));
      const transitions = moves.get(key);
      edge = transitions
        ? { to: Position.#intern(this.#chart, afterMoves(this.value, transitions)), transitions }
        : null;
      this.#edges.set(type, edge);
    }
    return edge;
  }

  #ask(type: ChartEvent): readonly Transition[] | null {
    const { machine, logic, regions } = this.#chart;
    const snapshot = machine.resolveState({ value: this.value, context: {} });
    // An accepted self-transition gives the same snapshot as a refusal does, so only `can` tells them apart.
    if (!snapshot.can({ type })) return null;
    const [{ value }] = transition(logic, snapshot, { type });
    const transitions = Object.keys(regions)
      .map((region) => Object.freeze({ region, from: this.value[region] ?? '', to: value[region] ?? '' }))
      .filter(({ from, to }) => from !== to);
    return Object.freeze(transitions);
  }

  /** @internal The position with these regions moved, or null if the chart has no such state. */
  moved(states: Readonly<Record<string, string>>): Position | null {
    const { regions } = this.#chart;
    if (Object.entries(states).some(([region, state]) => regions[region]?.states[state] === undefined)) return null;
    return Position.#intern(this.#chart, { ...this.value, ...states } as ChartValue);
  }

  /** @internal The state of a resource's region. */
  of(resource: string): ResourceState {
    return this.value[resource] as ResourceState;
  }

  /** @internal */
  is(region: string, tag: Tag): boolean {
    return this.#tags.get(region)?.includes(tag) ?? false;
  }
}

const chartTypes = new Map<string, Map<string, ChartEvent>>();

/** The chart's name for a resource's event. It is remembered, since a new string would be hashed at every look-up. */
export function typeFor(name: string, type: EventOf<'resource'>['type']): ChartEvent {
  let types = chartTypes.get(name);
  if (types === undefined) {
    types = new Map();
    chartTypes.set(name, types);
  }
  let chartType = types.get(type);
  if (chartType === undefined) {
    chartType = `${name}.${type.slice('resource.'.length) as ResourceEvent}`;
    types.set(type, chartType);
  }
  return chartType;
}

/** The chart's name for a stored event: `resource.seenAbsent` for the host is `host.seenAbsent`. */
export function chartEventType(event: NewEvent): ChartEvent {
  return isOf('resource', event) ? typeFor(event.data.name, event.type) : event.type;
}
