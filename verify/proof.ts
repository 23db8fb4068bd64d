import { availableParallelism } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { CloseoutError, refuseUnknown } from '../events/errors.js';
import { type ChartProof, chartProperties, proveChart } from './chart-proof.js';
import { invariants as builtIn, type Invariant, liveness } from './invariants.js';
import type { Scenario } from './scenario.js';
import { SecondThread } from './second-thread.js';
import { searchSweep } from './sweep-search.js';
import type { Model } from './system/model.js';
import { tries } from './system/model.js';
import { type SearchResult, search } from './system/search.js';
import {
  chain,
  groupsOf,
  hostless,
  modelOf,
  ordered,
  quickSearches,
  type Resources,
  type Search,
  searchesOf,
  shapesOf,
  staged,
} from './system/searches.js';
import { toScenario } from './system/to-scenario.js';
import { linesOf, traceOf, upToViolation } from './system/trace.js';
import { builtInTimedRuns, playTimed, timedRunsOf } from './timed-runs.js';

const defaultMaxStates = 15_000_000;

/** What to verify. */
export interface VerifyOptions {
  /** Search every mix of three faults with all resources together, and not only every pair. It takes many minutes. */
  readonly deep?: boolean;
  /** By default, a key, a host and a runner with several kinds of provider, a shared resource, and a set with no host. */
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

/** The states that this search and `@xstate/graph` each found in one space. */
export interface Rates {
  readonly states: number;
  readonly libraryStates: number;
  readonly statesPerSecond: number;
  readonly libraryStatesPerSecond: number;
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
  /** Always null: the benchmark compares the rates. */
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
  // A scenario always has a host, so none can replay a run that has none.
  if (!model.providers.host) return { invariant, message, timeline: linesOf(steps), scenario: {}, reproduces: false };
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

/** What one stage of the proof found. */
interface Finding {
  readonly counterexample: Counterexample | null;
  readonly violated: readonly string[];
  readonly exhaustive: boolean;
}

const nothing: Finding = { counterexample: null, violated: [], exhaustive: true };

function broken(counterexample: Counterexample): Finding {
  return { counterexample, violated: [counterexample.invariant], exhaustive: false };
}

/** A search of some of the resources has no record of the others, so an invariant that reads one cannot be asked there. */
function wherePossible(invariant: Invariant): Invariant {
  const check: Invariant['check'] = (moment) => {
    try {
      return invariant.check(moment);
    } catch (error) {
      if (error instanceof TypeError) return undefined;
      throw error;
    }
  };
  return { ...invariant, check };
}

/** One proof in the making: its options, and the size of each search so far. */
export class Prover {
  readonly searches: Proof['searches'][number][] = [];
  timedRuns = 0;
  readonly #options: VerifyOptions;
  readonly #custom: Model | undefined;

  constructor(options: VerifyOptions) {
    this.#options = options;
    this.#custom = options.resources && modelOf(options.resources, options.interactive);
    if (this.#custom) shapesOf(this.#custom);
  }

  async #progress(search: string, states = 0): Promise<void> {
    this.#options.onProgress?.({ search, states });
    await setImmediate();
  }

  /** Level 1. */
  async charts(): Promise<Proof['chart']> {
    const charts: ChartProof[] = [];
    for (const shapes of (this.#custom ? groupsOf(this.#custom) : [chain(true), staged, ordered, hostless]).map(
      shapesOf,
    )) {
      const name = `chart: ${shapes.map(({ resource }) => resource).join(', ')}`;
      await this.#progress(name);
      const proof = proveChart(shapes);
      charts.push(proof);
      this.searches.push({ name, states: proof.states, transitions: proof.transitions });
    }
    return chartResults(charts);
  }

  async #search(one: Search): Promise<Finding> {
    const { invariants: given = [], maxStates = defaultMaxStates } = this.#options;
    const { name, model, space, stuck } = one;
    const isPart = Object.keys(model.providers).length < Object.keys(this.#custom?.providers ?? {}).length;
    const extra = isPart ? given.map(wherePossible) : given;
    const onProgress = (states: number): Promise<void> => this.#progress(name, states);
    const result = await search(model, space(), { invariants: [...builtIn, ...extra], maxStates, stuck, onProgress });
    const { states, transitions } = result;
    this.searches.push({ name, states, transitions });
    const counterexample = await counterexampleOf(one, result, extra);
    const violated = result.violations.map(({ invariant }) => invariant);
    return { counterexample, violated, exhaustive: result.exhaustive && counterexample === null };
  }

  async #sweep(): Promise<Finding> {
    const name = 'sweep: any faults in the removal of an orphan';
    await this.#progress(name);
    const { violation, ...size } = searchSweep();
    this.searches.push({ name, ...size });
    // A scenario has no orphan, so none can replay this.
    return violation ? broken({ ...violation, scenario: {}, reproduces: false }) : nothing;
  }

  async #timed(): Promise<Finding> {
    if (this.#custom && !this.#custom.providers.host) return nothing;
    for (const run of this.#custom ? timedRunsOf(this.#custom) : builtInTimedRuns()) {
      if (this.timedRuns++ % 32 === 0) await this.#progress('timed runs of the controller');
      const found = await playTimed(run);
      if (found === undefined) continue;
      return broken({
        ...found,
        scenario: { title: `${found.invariant}: ${found.message}`, ...found.scenario },
        reproduces: true,
      });
    }
    return nothing;
  }

  /** Level 2 and the timed runs, up to the first violation. A search that holds in `second` is not repeated. */
  async system(second?: SecondThread): Promise<Finding> {
    const stages = searchesOf(this.#custom, this.#options.deep ?? false).map((one, index) => async () => {
      const size = await second?.sizeOf(index, (states) => this.#progress(one.name, states));
      if (size === undefined) return this.#search(one);
      this.searches.push({ name: one.name, ...size });
      return nothing;
    });
    // The built-in proof has its long searches last. With a user's resources, a search gives the shorter counterexample.
    stages.splice(
      this.#custom ? stages.length : quickSearches,
      0,
      () => this.#timed(),
      () => this.#sweep(),
    );
    for (const stage of stages) {
      const finding = await stage();
      if (!finding.exhaustive) return finding;
    }
    return nothing;
  }
}

/** Proves the chart, and then the real core against the fake world's ground truth. It stops at the first violation. */
export async function verify(options: VerifyOptions = {}): Promise<Proof> {
  const { deep = false, invariants: extra = [], maxStates = defaultMaxStates } = options;
  if (!Array.isArray(extra) || extra.some((one) => typeof one?.name !== 'string' || typeof one.check !== 'function')) {
    throw new CloseoutError('bad-request', 'invariants must be an array, each with a name and a check function.');
  }
  refuseUnknown('verify', options, ['deep', 'resources', 'interactive', 'invariants', 'maxStates', 'onProgress']);
  const startedAt = performance.now();
  const prover = new Prover(options);
  // A user's invariant is a function, which cannot be sent to another thread.
  const isShared = options.resources === undefined && extra.length === 0 && availableParallelism() > 1;
  const second = isShared ? new SecondThread(deep, maxStates) : undefined;
  const both = async () => ({ chart: await prover.charts(), ...(await prover.system(second)) });
  const { chart, exhaustive, violated, counterexample } = await both().finally(() => second?.stop());
  const { searches, timedRuns } = prover;
  return {
    ok: exhaustive && chart.every(({ holds }) => holds),
    exhaustive,
    bounds: { tries, faultsInEachRegion: 'unlimited', faultsTogether: deep ? 3 : 2, time: 'abstract' },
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
    rates: null,
    counterexample,
  };
}
