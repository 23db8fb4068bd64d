import { setImmediate } from 'node:timers/promises';
import { CloseoutError } from '../events/errors.js';
import { type ChartProof, chartProperties, proveChart } from './chart-proof.js';
import { invariants as builtIn, type Invariant, liveness } from './invariants.js';
import type { Scenario } from './scenario.js';
import { searchSweep } from './sweep-search.js';
import { tries } from './system/model.js';
import { compareRates, type Rates } from './system/rate.js';
import { type SearchResult, search } from './system/search.js';
import {
  chain,
  groupsOf,
  modelOf,
  ordered,
  type Resources,
  type Search,
  searchesOf,
  shapesOf,
  staged,
} from './system/searches.js';
import { together } from './system/spaces.js';
import { toScenario } from './system/to-scenario.js';
import { linesOf, traceOf, upToViolation } from './system/trace.js';
import { builtInTimedRuns, playTimed, timedRunsOf } from './timed-runs.js';

/** What to verify. */
export interface VerifyOptions {
  /** Search every mix of three faults with all resources together, and not only single ones. It takes many minutes. */
  readonly deep?: boolean;
  /** By default, a key, a host and a runner with several kinds of provider, and a shared resource. */
  readonly resources?: Resources;
  /** With `resources`: the task is a function. */
  readonly interactive?: boolean;
  /** Checked beside the built-in ones. They must not depend on history, such as times or counts of errors. */
  readonly invariants?: readonly Invariant[];
  /** A search that grows past this is cut short, and the proof fails. Default 15 million. */
  readonly maxStates?: number;
  readonly onProgress?: (progress: { readonly search: string; readonly states: number }) => void;
}

/** The shortest way to a violation, in the search that found it. */
export interface Counterexample {
  readonly invariant: string;
  readonly message: string;
  readonly timeline: readonly string[];
  /** For `closeout simulate`. */
  readonly scenario: Scenario;
  /** The real controller breaks the same invariant in that scenario. False if the path needs a timing that it lacks. */
  readonly reproduces: boolean;
}

/** What `verify` found. */
export interface Proof {
  /** Every search ran to its end, and everything holds. */
  readonly ok: boolean;
  readonly exhaustive: boolean;
  readonly bounds: {
    readonly tries: number;
    readonly faultsInEachRegion: 'unlimited';
    readonly faultsTogether: number;
    readonly time: 'abstract';
  };
  /** Of both levels together. */
  readonly states: number;
  readonly transitions: number;
  readonly seconds: number;
  /** `holds` is null where the proof stopped before it could tell. */
  readonly invariants: readonly { readonly name: string; readonly statement: string; readonly holds: boolean | null }[];
  readonly chart: readonly {
    readonly name: string;
    readonly statement: string;
    readonly holds: boolean;
    readonly detail: string | null;
  }[];
  readonly searches: readonly { readonly name: string; readonly states: number; readonly transitions: number }[];
  /** How many runs of the real controller, on a virtual clock, checked the rules that depend on real times. */
  readonly timedRuns: number;
  readonly rates: Rates | null;
  readonly counterexample: Counterexample | null;
}

async function counterexampleOf(
  { model, space }: Search,
  result: SearchResult,
  extra: readonly Invariant[],
): Promise<Counterexample | null> {
  const [violation] = result.violations;
  if (violation === undefined) return null;
  const { invariant, message } = violation;
  const steps = upToViolation(traceOf(model, space(), result.path), [...builtIn, ...extra]);
  const { scenario, shows } = await toScenario(model, steps, {
    last: invariant === liveness.name ? [{ do: 'converge' }] : [],
    options: { invariants: extra },
    shows: ({ violations }) => violations.some((found) => found.invariant === invariant),
  });
  return {
    invariant,
    message,
    timeline: linesOf(steps),
    scenario: { title: `${invariant}: ${message}`, ...scenario },
    reproduces: shows,
  };
}

function chartResults(proofs: readonly ChartProof[]): Proof['chart'] {
  return Object.entries(chartProperties).map(([name, statement]) => {
    const problem = proofs.flatMap(({ problems }) => problems).find(({ property }) => property === name);
    const detail = problem
      ? [problem.message, ...(problem.events.length > 0 ? [problem.events.join(' → ')] : [])].join(': ')
      : null;
    return { name, statement, holds: problem === undefined, detail };
  });
}

/** Proves the chart, and then the real core against the fake world's ground truth. It stops at the first violation. */
export async function verify(options: VerifyOptions = {}): Promise<Proof> {
  const { deep = false, invariants: extra = [], maxStates = 15_000_000 } = options;
  if (!Array.isArray(extra) || extra.some((one) => typeof one?.name !== 'string' || typeof one.check !== 'function')) {
    throw new CloseoutError('bad-request', 'invariants must be an array, each with a name and a check function.');
  }
  const startedAt = performance.now();
  const custom = options.resources && modelOf(options.resources, options.interactive);
  if (custom) shapesOf(custom);
  const invariants = [...builtIn, ...extra];
  const searches: Proof['searches'][number][] = [];
  const progress = async (name: string, states: number): Promise<void> => {
    options.onProgress?.({ search: name, states });
    await setImmediate();
  };

  const charts: ChartProof[] = [];
  for (const shapes of (custom ? groupsOf(custom) : [chain(true), staged, ordered]).map(shapesOf)) {
    const name = `chart: ${shapes.map(({ resource }) => resource).join(', ')}`;
    await progress(name, 0);
    const proof = proveChart(shapes);
    charts.push(proof);
    searches.push({ name, states: proof.states, transitions: proof.transitions });
  }

  const planned = searchesOf(custom, deep);
  let counterexample: Counterexample | null = null;
  let violated: string[] = [];
  let exhaustive = true;
  for (const one of planned) {
    const { name, model, space, stuck } = one;
    const result = await search(model, space(), {
      invariants,
      maxStates,
      stuck,
      onProgress: (states) => progress(name, states),
    });
    searches.push({ name, states: result.states, transitions: result.transitions });
    violated = result.violations.map(({ invariant }) => invariant);
    counterexample = await counterexampleOf(one, result, extra);
    exhaustive = result.exhaustive && counterexample === null;
    if (!exhaustive) break;
  }

  if (exhaustive) {
    const name = 'sweep: any faults in the removal of an orphan';
    await progress(name, 0);
    const { violation, ...size } = searchSweep();
    searches.push({ name, ...size });
    // A scenario has no orphan, so none can replay this.
    counterexample = violation ? { ...violation, scenario: {}, reproduces: false } : null;
  }

  let timedRuns = 0;
  for (const run of exhaustive && !counterexample ? (custom ? timedRunsOf(custom) : builtInTimedRuns()) : []) {
    if (timedRuns++ % 32 === 0) await progress('timed runs of the controller', 0);
    const found = await playTimed(run);
    if (found === undefined) continue;
    counterexample = {
      ...found,
      scenario: { title: `${found.invariant}: ${found.message}`, ...found.scenario },
      reproduces: true,
    };
    break;
  }
  if (exhaustive && counterexample) violated = [counterexample.invariant];
  exhaustive &&= counterexample === null;

  const chart = chartResults(charts);
  if (exhaustive) await progress('rate beside @xstate/graph', 0);
  const rates = exhaustive ? await compareRates(planned.at(-1)?.model ?? staged, () => together(1, false)) : null;
  return {
    ok: exhaustive && chart.every(({ holds }) => holds),
    exhaustive,
    bounds: { tries, faultsInEachRegion: 'unlimited', faultsTogether: deep ? 3 : 1, time: 'abstract' },
    states: searches.reduce((sum, { states }) => sum + states, 0),
    transitions: searches.reduce((sum, { transitions }) => sum + transitions, 0),
    seconds: Math.round((performance.now() - startedAt) / 100) / 10,
    invariants: [...builtIn, liveness, ...extra].map(({ name, statement }) => ({
      name,
      statement,
      holds: violated.includes(name) ? false : exhaustive || null,
    })),
    chart,
    searches,
    timedRuns,
    rates,
    counterexample,
  };
}
