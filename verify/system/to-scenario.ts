import { hash } from 'node:crypto';
import type { Fault, ScriptedFault } from '../../fake-backend/faults.js';
import type { Scenario } from '../scenario.js';
import { type SimulateOptions, type Simulation, simulate } from '../simulate.js';
import { artifacts, deadlineMs, files, type Model, tries } from './model.js';
import { shapesOf } from './searches.js';
import type { TraceStep } from './trace.js';

/** A path has an order and no durations, so a scenario has to guess some. These are the guesses, likeliest first. */
interface Timing {
  /** A scenario can only cancel at a call. This says whether that is the call before the path's cancellation, or after. */
  readonly cancelsEarly: boolean;
  readonly lateMs: number;
  readonly taskMs: number | undefined;
}

const timings: readonly Timing[] = [undefined, 1, 600_000].flatMap((taskMs) =>
  [600_000, 15, 3000].flatMap((lateMs) => [false, true].map((cancelsEarly) => ({ cancelsEarly, lateMs, taskMs }))),
);

interface Call {
  readonly on: string;
  fault: Fault | undefined;
}

function callsOf(model: Model, steps: readonly TraceStep[], { cancelsEarly, lateMs }: Timing): Call[] {
  const calls: Call[] = [];
  let unattached: Fault | undefined;
  const execute = (): Call | undefined => calls.find(({ on }) => on === 'host.execute');
  const add = (on: string, given: Fault | undefined): void => {
    const fault = given?.fault === 'late' ? { ...given, ms: lateMs } : given;
    calls.push({ on, fault: fault ?? unattached });
    if (fault === undefined) unattached = undefined;
  };
  const attach = (call: Call | undefined, fault: Fault): void => {
    if (call !== undefined && call.fault === undefined) call.fault = fault;
    else unattached = fault;
  };

  let awaitsTask = false;
  for (const { note, events } of steps) {
    if (note.kind === 'call') add(note.on, note.fault);
    else if (note.kind === 'ending' && note.fault) {
      attach(execute(), { fault: 'response-lost' });
      if (!['request-lost', 'response-lost', 'late'].includes(note.fault.fault)) add('host.report', note.fault);
    } else if (note.kind === 'cancel')
      attach(awaitsTask ? execute() : cancelsEarly ? calls.at(-1) : undefined, { fault: 'cancel' });
    else if (note.kind === 'crash') {
      const [first] = note.calls;
      if (first === undefined) attach(awaitsTask ? execute() : undefined, { fault: 'crash-after' });
      else add(first, { fault: note.fault.fault === 'crash-before' ? 'crash-before' : 'crash-after' });
    }
    if (note.kind === 'call' || note.kind === 'ending')
      awaitsTask = events.length === 0 || (awaitsTask && note.kind === 'call');
  }
  // A cancellation that comes before any call is attached to the run's first call.
  const [first] = shapesOf(model);
  if (unattached && calls.length === 0)
    add(`${first?.resource}.${first?.kind === 'shared' ? 'capture' : 'create'}`, undefined);
  else if (unattached) attach(calls.at(-1), unattached);
  return calls;
}

function faultsOf(calls: readonly Call[]): ScriptedFault[] {
  const clean = new Map<string, number>();
  return calls.flatMap(({ on, fault }) => {
    const after = clean.get(on) ?? 0;
    clean.set(on, fault ? 0 : after + 1);
    return fault ? [{ on, ...fault, ...(after > 0 && { after }) }] : [];
  });
}

function scenarioOf(model: Model, steps: readonly TraceStep[], timing: Timing): Scenario {
  let task: NonNullable<Scenario['task']> = { files, ...(model.interactive && { commands: 1 }) };
  if (timing.taskMs !== undefined) task = { ...task, durationMs: timing.taskMs, overruns: true };
  const afterwards: NonNullable<Scenario['afterwards']> = [];
  let waited = false;
  for (const { note } of steps) {
    if (note.kind === 'call' || note.kind === 'ending' || note.kind === 'function') task = { ...task, ...note.task };
    waited ||= note.kind === 'time' || note.kind === 'world';
    if (note.kind !== 'operator') continue;
    if (waited || note.decision.do === 'resolve-attempt') afterwards.push({ do: 'wait', ms: 3_700_000 });
    afterwards.push(
      note.decision.do === 'reconcile-usage' ? { do: 'reconcile-usage', micros: 1 } : { do: note.decision.do },
    );
    waited = false;
  }
  if (waited) afterwards.push({ do: 'wait', ms: 3_700_000 });

  const own = Object.entries(model.providers).map(([name, traits]) => [name, { tries, lookalikes: 3, ...traits }]);
  const providers = { key: null, runner: null, ...Object.fromEntries(own) };
  // A wait outlasts the usual lifetime, so a path on which that does not end gets a longer one.
  const waits = afterwards.some((step) => step.do === 'wait');
  const expires = steps.some(({ note }) =>
    note.kind === 'time'
      ? note.what.includes('lifetime')
      : note.kind === 'operator' && note.decision.do === 'resolve-attempt',
  );
  const lifetime: Scenario['request'] = waits && !expires ? { lifetimeMs: 86_400_000 } : {};
  return {
    request: {
      deadlineMs,
      artifacts: artifacts.map((spec) => ({ ...spec, sha256: hash('sha256', String(files[spec.path])) })),
      ...lifetime,
      ...(model.checkpoint && { checkpoint: model.checkpoint }),
      ...(model.retry && { retry: true }),
    },
    task,
    providers,
    faults: faultsOf(callsOf(model, steps, timing)),
    afterwards,
  };
}

/** The model's providers and request, with nothing going wrong. */
export function plainScenario(model: Model): Scenario {
  return scenarioOf(model, [], { cancelsEarly: false, lateMs: 0, taskMs: undefined });
}

/** A scenario for a path, and its simulation. `shows` is false if no timing that was tried made the real controller follow it. */
export async function toScenario(
  model: Model,
  steps: readonly TraceStep[],
  goal: {
    readonly last?: Scenario['afterwards'];
    readonly options?: SimulateOptions;
    /** Tried if the likeliest timing does not show the goal, and before the others. */
    readonly fallback?: Scenario | undefined;
    /** Only the likeliest timing is tried. */
    readonly isHopeless?: boolean;
    shows(simulation: Simulation): boolean;
  },
): Promise<{ readonly scenario: Scenario; readonly simulation: Simulation | undefined; readonly shows: boolean }> {
  const [likeliest, ...others] = timings.map((timing) => scenarioOf(model, steps, timing));
  const guesses = [likeliest, ...(goal.fallback ? [goal.fallback] : []), ...(goal.isHopeless ? [] : others)];
  const texts = new Set(guesses.map((scenario) => JSON.stringify(scenario)));
  const tried: Awaited<ReturnType<typeof toScenario>>[] = [];
  for (const text of texts) {
    const scenario: Scenario = JSON.parse(text);
    scenario.afterwards?.push(...(goal.last ?? []));
    // A defective core can make the controller itself fail, and the path is still worth saving.
    const simulation = await simulate(scenario, goal.options).catch(() => undefined);
    if (simulation && goal.shows(simulation)) return { scenario, simulation, shows: true };
    tried.push({ scenario, simulation, shows: false });
  }
  return tried[0] ?? { scenario: {}, simulation: undefined, shows: false };
}
