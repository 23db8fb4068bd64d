import type { NewEvent } from '../../events/event.js';
import { regionsOf } from '../../machines/chart.js';
import { chartEventType } from '../../machines/position.js';
import { initialState, type RunState } from '../../machines/step.js';
import { allTransitions, transitionName } from '../chart-proof.js';
import type { Scenario } from '../scenario.js';
import type { Simulation } from '../simulate.js';
import { planOf } from '../system/model.js';
import { search } from '../system/search.js';
import { chain, inTurn, modelOf, type Resources, type Search, shapesOf } from '../system/searches.js';
import { toScenario } from '../system/to-scenario.js';
import { type TraceStep, traceOf } from '../system/trace.js';

type Value = RunState['position']['value'];

/** One way through the lifecycle, which the real core takes against the fake world. */
export interface Path {
  /** The transition that it was made to cover, such as `host.deleting on host.deleteRejected`. */
  readonly title: string;
  /** From `run.requested` on. Feed `event` to `step`, or send `chartEvent` to an actor of the chart, and expect `value`. */
  readonly steps: readonly { readonly event: NewEvent; readonly chartEvent: string; readonly value: Value }[];
  /** The same faults for `simulate`. Its `expect` is what closeout's own controller makes of them. */
  readonly scenario: Scenario;
  /** That scenario takes the transition in the title. False where it needs an order of replies that a scenario lacks. */
  readonly scenarioCovers: boolean;
}

/** Paths that between them take every transition that can happen. */
export interface Coverage {
  readonly paths: readonly Path[];
  readonly covered: readonly string[];
  /** Transitions of the chart that these providers and this kind of task never give rise to. */
  readonly impossible: readonly string[];
}

/** The transitions that an event takes from a state: one in each region that listens for it there. */
function taken(all: ReadonlySet<string>, from: Value, event: NewEvent): string[] {
  const type = chartEventType(event);
  return Object.entries(from)
    .map(([region, state]) => transitionName(region, state, type))
    .filter((name) => all.has(name));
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
    value = { ...value, ...Object.fromEntries(event.transitions.map(({ region, to }) => [region, to])) };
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
  const lagging = { readLagMs: 60_000 };
  const windowed = { ...lagging, createWindowMs: 900_000 };
  const interactive = { ...chain(true, windowed, windowed, windowed), interactive: true };
  return [...inTurn('', chain(false), ['task', 'artifacts']), ...inTurn('', interactive, ['task'])];
}

/** Generates paths that cover every transition, for a key, a host and a runner or for your own resources. */
export async function coveringPaths(
  options: { readonly resources?: Resources; readonly interactive?: boolean } = {},
): Promise<Coverage> {
  const custom = options.resources && modelOf(options.resources, options.interactive);
  const searches = custom ? inTurn('', custom, ['task', 'artifacts']) : defaultSearches();
  const all = allTransitions(regionsOf(shapesOf(custom ?? chain(false))));
  const covered = new Set<string>();
  const paths: Path[] = [];

  for (const one of searches) {
    const firstPaths = new Map<string, number[]>();
    await search(one.model, one.space(), {
      invariants: [],
      maxStates: Infinity,
      onVisit({ last, state }, path) {
        if (last?.event === undefined) return;
        const from = { ...state.position.value };
        for (const move of last.transitions ?? []) from[move.region] = move.from;
        for (const name of taken(all, from, last.event)) if (!firstPaths.has(name)) firstPaths.set(name, path());
      },
    });
    // The last to be found have the longest paths, which take many of the others on their way.
    for (const [title, path] of [...firstPaths].reverse()) {
      if (covered.has(title)) continue;
      const made = await pathOf(one, title, traceOf(one.model, one.space(), path), all);
      for (const name of takenBy(all, initialState(planOf(one.model)).position.value, made.steps)) covered.add(name);
      paths.push(made);
    }
  }
  return { paths, covered: [...covered].sort(), impossible: [...all].filter((name) => !covered.has(name)) };
}
