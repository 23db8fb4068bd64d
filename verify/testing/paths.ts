import { isDeepStrictEqual } from 'node:util';
import { badRequest } from '../../events/errors.js';
import type { NewEvent } from '../../events/event.js';
import type { Plan } from '../../events/request.js';
import { afterMoves, type ChartEvent, regionsOf } from '../../machines/chart.js';
import { chartEventType } from '../../machines/position.js';
import type { RunState } from '../../machines/state.js';
import { initialState } from '../../machines/state.js';
import { step } from '../../machines/step.js';
import { allTransitions } from '../chart-proof.js';
import { answersOf } from '../returned-records.js';
import type { Scenario } from '../scenario.js';
import type { Simulation } from '../simulate.js';
import { planOf } from '../system/model.js';
import { chain, inTurn, modelOf, type Resources, type Search, shapesOf } from '../system/searches.js';
import { focusedOn, type Space, withMoves } from '../system/spaces.js';
import type { System } from '../system/system.js';
import { stepped } from '../system/system.js';
import { plainScenario, toScenario } from '../system/to-scenario.js';
import { type TraceStep, traceOf } from '../system/trace.js';
import { orderedScenario, whyNeverTaken } from './orders.js';
import { type Place, Survey, taken } from './survey.js';

type Value = RunState['position']['value'];

/** One way through the lifecycle. */
export interface Path {
  /** The transition that it was made to cover, such as `host.deleting on host.deleteRejected`. */
  readonly title: string;
  /** From `run.requested` on. Feed `event` to `step`, or send `chartEvent` to an actor of the chart, and expect `value`. */
  readonly steps: readonly { readonly event: NewEvent; readonly chartEvent: string; readonly value: Value }[];
  /** The same transition for `simulate`, if not always by the same way. Its `expect` is what closeout's own controller makes of them. */
  readonly scenario: Scenario;
  /** Whether `scenario` takes the transition in the title. If not, the coverage's `stepsOnly` says why. */
  readonly scenarioCovers: boolean;
}

/** Paths that between them take every transition of the chart. */
export interface Coverage {
  readonly paths: readonly Path[];
  readonly covered: readonly string[];
  /** Transitions whose event never occurs with these providers and this kind of task. None by default. */
  readonly uncovered: readonly string[];
  /** The covered transitions that some path's `steps` take, and no scenario does. */
  readonly stepsOnly: readonly { readonly transition: string; readonly reason: string }[];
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
  return {
    record: answersOf(record),
    world: { alive: { ...world.alive }, executions: world.executions, foreignDeleted: 0 },
  };
}

/** A path, and the transitions that its steps take and that its scenario does. */
async function pathOf(
  { model }: Search,
  title: string,
  trace: readonly TraceStep[],
  { all, anyTraits }: { readonly all: ReadonlySet<string>; readonly anyTraits: boolean },
): Promise<{ readonly path: Path; readonly stepped: string[]; readonly played: string[] }> {
  const initial = initialState(planOf(model)).position.value;
  const steps = trace
    .flatMap(({ events }) => events)
    .map(({ event, system }) => ({ event, chartEvent: chartEventType(event), value: system.state.position.value }));
  const playedBy = (result: Simulation): string[] => takenBy(all, initial, stepsOfSimulation(initial, result));
  const plain = plainScenario(model);
  const { scenario, simulation, shows } = await toScenario(model, trace, {
    fallback: orderedScenario(title, plain, anyTraits),
    isHopeless: whyNeverTaken(title, plain) !== undefined,
    shows: (result) => result.ok && playedBy(result).includes(title),
  });
  const expect = simulation && expectationOf(simulation);
  return {
    path: { title, steps, scenario: { title, ...scenario, expect }, scenarioCovers: shows },
    stepped: takenBy(all, initial, steps),
    played: simulation ? playedBy(simulation) : [],
  };
}

/**
 * Puts the step that takes a path's title into one of the other paths, if it leaves the chart as it was. Then no path has
 * to bear a title that its scenario does not take. False if none of them comes by the right state.
 */
function addToOther(paths: Path[], { title, steps }: Path, all: ReadonlySet<string>): boolean {
  const takesTitle = (from: Value | undefined, event: NewEvent) => from && taken(all, from, event).includes(title);
  const index = steps.findIndex(({ event }, at) => takesTitle(steps[at - 1]?.value, event));
  const [before, own] = [steps[index - 1], steps[index]];
  if (before === undefined || own === undefined || !isDeepStrictEqual(before.value, own.value)) return false;
  for (const [position, other] of paths.entries()) {
    let state = initialState(other.steps[0]?.event.data as Plan);
    for (const [at, { event, value }] of other.steps.entries()) {
      state = step(state, event, 0)?.state ?? state;
      if (!takesTitle(value, own.event) || state.position.follow(own.chartEvent as ChartEvent) === null) continue;
      paths[position] = { ...other, steps: other.steps.toSpliced(at + 1, 0, { ...own, value }) };
      return true;
    }
  }
  return false;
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
  return withMoves(space, (node) =>
    space
      .moves(node)
      .filter(
        ([{ kind }]) =>
          kind === 'step' || (kind === 'fault' && isStreaming(node.system) && node.system.trouble === 'none'),
      ),
  );
}

/** A session's moves from its start until it is to end, which is all that a session adds to the chart. */
function sessionsOnly(): Space {
  const space = focusedOn('host', 'task');
  return withMoves(space, (node) => {
    const { position, context } = node.system.state;
    if (position.is('task', 'settled') || context.task.functionEnd !== null) return [];
    const mayBranch = position.value.task === 'running' || position.value.task === 'parked';
    const isFresh = node.system.trouble === 'none';
    return space.moves(node).filter(([{ kind }]) => kind === 'step' || (mayBranch && (isFresh || kind !== 'fault')));
  });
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

  const [covered, played] = [new Set<string>(), new Set<string>()];
  const paths: Path[] = [];
  const unplayed = new Map<string, Awaited<ReturnType<typeof pathOf>>>();
  const keep = (made: Awaited<ReturnType<typeof pathOf>>): void => {
    for (const name of made.stepped) covered.add(name);
    for (const name of made.played) played.add(name);
    paths.push(made.path);
  };
  const add = async (one: Search, title: string, trace: () => readonly TraceStep[]): Promise<void> => {
    if ((covered.has(title) && played.has(title)) || unplayed.has(title)) return;
    const made = await pathOf(one, title, trace(), { all, anyTraits: custom === undefined });
    if (made.path.scenarioCovers) keep(made);
    else unplayed.set(title, made);
  };
  // The transitions found last have the longest paths, which cover many of the others, so they go first.
  for (const [title, { search: one, path }] of [...survey.taken].reverse())
    await add(one, title, () => traceOf(one.model, one.space(), path));
  for (const [title, place] of survey.enabled) {
    const event = survey.sample(place.type);
    if (event !== undefined) await add(place.search, title, () => traceWithEvent(place, event));
  }
  for (const [title, made] of unplayed) {
    if (covered.has(title)) continue;
    if (addToOther(paths, made.path, all)) covered.add(title);
    else keep(made);
  }

  const plain = plainScenario(custom ?? chain(false));
  const names = [...covered].sort();
  const stepsOnly = names
    .filter((transition) => !played.has(transition))
    .map((transition) => ({
      transition,
      reason: whyNeverTaken(transition, plain) ?? 'no scenario was found that takes it with these providers',
    }));
  return { paths, covered: names, uncovered: [...all].filter((name) => !covered.has(name)), stepsOnly };
}
