import { badRequest } from '../../events/errors.js';
import type { NewEvent } from '../../events/event.js';
import { afterMoves, regionsOf } from '../../machines/chart.js';
import { chartEventType } from '../../machines/position.js';
import type { RunState } from '../../machines/state.js';
import { initialState } from '../../machines/state.js';
import { allTransitions } from '../chart-proof.js';
import type { Scenario } from '../scenario.js';
import type { Simulation } from '../simulate.js';
import { planOf } from '../system/model.js';
import { chain, inTurn, modelOf, type Resources, type Search, shapesOf } from '../system/searches.js';
import type { Space } from '../system/spaces.js';
import { focusedOn } from '../system/spaces.js';
import type { System } from '../system/system.js';
import { stepped } from '../system/system.js';
import { toScenario } from '../system/to-scenario.js';
import { type TraceStep, traceOf } from '../system/trace.js';
import { type Place, Survey, taken } from './survey.js';

type Value = RunState['position']['value'];

/** One way through the lifecycle. */
export interface Path {
  /** The transition that it was made to cover, such as `host.deleting on host.deleteRejected`. */
  readonly title: string;
  /** From `run.requested` on. Feed `event` to `step`, or send `chartEvent` to an actor of the chart, and expect `value`. */
  readonly steps: readonly { readonly event: NewEvent; readonly chartEvent: string; readonly value: Value }[];
  /** The same faults for `simulate`. Its `expect` is what closeout's own controller makes of them. */
  readonly scenario: Scenario;
  /**
   * Whether `scenario` takes the transition in the title. False if that needs an order of replies that it cannot fix.
   */
  readonly scenarioCovers: boolean;
}

/** Paths that between them take every transition of the chart. */
export interface Coverage {
  readonly paths: readonly Path[];
  readonly covered: readonly string[];
  /** Transitions whose event never occurs with these providers and this kind of task. None by default. */
  readonly uncovered: readonly string[];
}

function takenBy(
  all: ReadonlySet<string>,
  initial: Value,
  steps: readonly { readonly event: NewEvent; readonly value: Value }[],
): string[] {
  return steps.flatMap(({ event }, index) => taken(all, steps[index - 1]?.value ?? initial, event));
}

function stepsOfSimulation(initial: Value, { events }: Simulation): { event: NewEvent; value: Value }[] {
  let value = initial;
  return events.map((event) => {
    value = afterMoves(value, event.transitions);
    return { event, value };
  });
}

function expectationOf({ record, world }: Simulation): NonNullable<Scenario['expect']> {
  const { phase, task, artifacts, cleanup } = record;
  const resources = Object.fromEntries(
    Object.entries(cleanup.resources).map(([name, { status }]) => [name, { status }]),
  );
  return {
    record: {
      phase,
      task: { outcome: task.outcome, reason: task.reason },
      artifacts: { status: artifacts.status },
      cleanup: { status: cleanup.status, resources },
    },
    world: { alive: { ...world.alive }, executions: world.executions, foreignDeleted: 0 },
  };
}

async function pathOf(
  { model }: Search,
  title: string,
  trace: readonly TraceStep[],
  all: ReadonlySet<string>,
): Promise<Path> {
  const initial = initialState(planOf(model)).position.value;
  const steps = trace
    .flatMap(({ events }) => events)
    .map(({ event, system }) => ({ event, chartEvent: chartEventType(event), value: system.state.position.value }));
  const { scenario, simulation, shows } = await toScenario(model, trace, {
    shows: (result) => takenBy(all, initial, stepsOfSimulation(initial, result)).includes(title),
  });
  return {
    title,
    steps,
    scenario: { title, ...scenario, expect: simulation && expectationOf(simulation) },
    scenarioCovers: shows,
  };
}

function defaultSearches(): Search[] {
  const bound = { namesInstance: true };
  const windowed = { readLagMs: 60_000, createWindowMs: 900_000 };
  const interactive = { ...chain(true, windowed, windowed, windowed), interactive: true };
  return [
    ...inTurn('', chain(false, bound, bound, bound), ['task', 'artifacts']),
    ...inTurn('', interactive, ['task']).slice(-1),
  ];
}

/** The artifacts' moves up to the end of their first stream, which is all that a stream adds to the chart. */
function streamsOnly(): Space {
  const space = focusedOn('host', 'artifacts');
  const isStreaming = ({ calls }: System): boolean => calls.artifacts?.call === 'readFiles';
  return {
    ...space,
    moves: (node) =>
      space
        .moves(node)
        .filter(
          ([{ kind }]) =>
            kind === 'step' || (kind === 'fault' && isStreaming(node.system) && node.system.trouble === 'none'),
        ),
  };
}

/** A session's moves from its start until it is to end, which is all that a session adds to the chart. */
function sessionsOnly(): Space {
  const space = focusedOn('host', 'task');
  return {
    ...space,
    moves(node) {
      const { position, context } = node.system.state;
      if (position.is('task', 'settled') || context.task.functionEnd !== null) return [];
      const mayBranch = position.value.task === 'running' || position.value.task === 'parked';
      const isFresh = node.system.trouble === 'none';
      return space.moves(node).filter(([{ kind }]) => kind === 'step' || (mayBranch && (isFresh || kind !== 'fault')));
    },
  };
}

/**
 * A trace to `place`, followed by `event`. Only a provider that breaks its contract causes some transitions, so no
 * simulated fault leads to them.
 */
function traceWithEvent({ search: { model, space }, path, position }: Place, event: NewEvent): TraceStep[] {
  const trace = traceOf(model, space(), path);
  const isThere = ({ system }: TraceStep['events'][number]): boolean => system.state.position === position;
  const index = trace.findIndex(({ events }) => events.some(isThere));
  const { note, events } = trace[index] as TraceStep;
  const upTo = events.slice(0, events.findIndex(isThere) + 1);
  const system = stepped((upTo.at(-1) as TraceStep['events'][number]).system, event);
  return [...trace.slice(0, index), { note, systems: [], events: [...upTo, { event, transitions: [], system }] }];
}

/** Generates paths that cover every transition, for a key, a host and a runner or for your own resources. */
export async function coveringPaths(
  options: { readonly resources?: Resources; readonly interactive?: boolean } = {},
): Promise<Coverage> {
  const custom = options.resources && modelOf(options.resources, options.interactive);
  if (custom && !custom.providers.host) throw badRequest('Paths are scenarios, so one resource must be called "host".');
  const regions = regionsOf(shapesOf(custom ?? chain(false)));
  const all = allTransitions(regions);
  const survey = new Survey();
  const { providers, interactive } = custom ?? chain(false);
  const bulk = { providers: { ...providers, host: { ...providers.host, readsInBulk: true } }, interactive };
  const streams: Search = { name: '', model: bulk, space: () => streamsOnly() };
  const searches = [...(custom ? inTurn('', custom, ['task', 'artifacts']) : defaultSearches()), streams];
  if (custom === undefined || interactive)
    searches.push({ name: '', model: { providers, interactive: true, session: 'idles' }, space: sessionsOnly });
  for (const one of searches) await survey.add(one, regions, all);

  const covered = new Set<string>();
  const paths: Path[] = [];
  const add = async (one: Search, title: string, trace: readonly TraceStep[]): Promise<void> => {
    const path = await pathOf(one, title, trace, all);
    for (const name of takenBy(all, initialState(planOf(one.model)).position.value, path.steps)) covered.add(name);
    paths.push(path);
  };
  // The transitions found last have the longest paths, which cover many of the others, so they go first.
  for (const [title, { search: one, path }] of [...survey.taken].reverse()) {
    if (!covered.has(title)) await add(one, title, traceOf(one.model, one.space(), path));
  }
  for (const [title, place] of survey.enabled) {
    const event = survey.sample(place.type);
    if (!covered.has(title) && event !== undefined) await add(place.search, title, traceWithEvent(place, event));
  }
  return { paths, covered: [...covered].sort(), uncovered: [...all].filter((name) => !covered.has(name)) };
}
