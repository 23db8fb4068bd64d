import { type AnyMachineSnapshot, type AnyStateMachine, initialTransition, transition } from 'xstate';
import { type EventOf, isOf, type NewEvent, type Transition } from '../events/event.js';
import type { ResourceShape } from '../events/request.js';
import type { ChartEvent, ChartValue } from './chart.js';
import { createChart, regionsOf } from './chart.js';
import type { Region, Tag } from './region.js';
import type { ResourceEvent, ResourceState } from './resource/states.js';

/** An accepted event: where it leads, and the regions that it moves. */
export interface Edge {
  readonly to: Position;
  readonly transitions: readonly Transition[];
}

interface Chart {
  readonly machine: AnyStateMachine;
  readonly regions: Readonly<Record<string, Region>>;
  readonly positions: Map<string, Position>;
}

/** One state of the whole chart. The chart is finite, so each edge is computed by XState once and then remembered. */
export class Position {
  /** The state of each region. */
  readonly value: ChartValue;
  readonly #chart: Chart;
  readonly #snapshot: AnyMachineSnapshot;
  readonly #tags: ReadonlyMap<string, readonly Tag[] | undefined>;
  readonly #edges = new Map<ChartEvent, Edge | null>();

  private constructor(chart: Chart, snapshot: AnyMachineSnapshot) {
    this.#chart = chart;
    this.#snapshot = snapshot;
    this.value = Object.freeze(snapshot.value);
    this.#tags = new Map(
      Object.entries(chart.regions).map(([region, { states }]) => [region, states[snapshot.value[region]]?.tags]),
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
      const chart = { machine, regions: regionsOf(resources), positions: new Map() };
      position = Position.#intern(chart, initialTransition(machine)[0]);
      Position.#initial.set(key, position);
    }
    return position;
  }

  static #intern(chart: Chart, snapshot: AnyMachineSnapshot): Position {
    const key = Object.keys(chart.regions)
      .map((region) => snapshot.value[region])
      .join();
    const position = chart.positions.get(key) ?? new Position(chart, snapshot);
    chart.positions.set(key, position);
    return position;
  }

  /** @internal Null if the chart refuses the event. */
  follow(type: ChartEvent): Edge | null {
    let edge = this.#edges.get(type);
    if (edge === undefined) {
      // An accepted self-transition gives the same snapshot as a refusal does, so only `can` tells them apart.
      edge = this.#snapshot.can({ type }) ? this.#compute(type) : null;
      this.#edges.set(type, edge);
    }
    return edge;
  }

  #compute(type: ChartEvent): Edge {
    const to = Position.#intern(this.#chart, transition(this.#chart.machine, this.#snapshot, { type })[0]);
    const transitions = Object.keys(this.#chart.regions)
      .map((region) => Object.freeze({ region, from: this.value[region] ?? '', to: to.value[region] ?? '' }))
      .filter(({ from, to }) => from !== to);
    return { to, transitions: Object.freeze(transitions) };
  }

  /** @internal The position with these regions moved, or null if the chart has no such state. */
  moved(states: Readonly<Record<string, string>>): Position | null {
    const { machine, regions } = this.#chart;
    if (Object.entries(states).some(([region, state]) => regions[region]?.states[state] === undefined)) return null;
    return Position.#intern(this.#chart, machine.resolveState({ value: { ...this.value, ...states }, context: {} }));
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
