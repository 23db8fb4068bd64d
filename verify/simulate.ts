import { type Controller, createController } from '../controller/controller.js';
import type { RunRequest, TaskFunction } from '../controller/requests/request.js';
import type { ControllerOptions, RunCallbacks } from '../controller/runtime/options.js';
import type { SandboxSession } from '../controller/sessions/session.js';
import { CloseoutError, ProviderError } from '../events/errors.js';
import type { RunEvent } from '../events/event.js';
import { defaultLatencyMs, type FakeBackend, fakeSystem, type WorldSummary } from '../fake-backend/backend.js';
import { type VirtualClock, virtualClock } from '../fake-backend/clock.js';
import { defaultFaultMs } from '../fake-backend/faults.js';
import type { RunRecord } from '../projections/record.js';
import { memoryStore } from '../stores/memory/index.js';
import type { Store } from '../stores/store.js';
import { sleep } from '../util/clock.js';
import { converge } from './converge.js';
import { Fleet } from './fleet.js';
import { type Invariant, invariants, liveness } from './invariants.js';
import { Monitor, type Violation } from './monitor.js';
import { Order } from './order.js';
import { ReturnedRecords } from './returned-records.js';
import {
  type CheckedScenario,
  checkScenario,
  type Disruption,
  mismatches,
  type OrderAction,
  type Scenario,
  type Step,
} from './scenario.js';
import { namedSecret, SecretSearch } from './secrets.js';
import { SharedStore } from './shared-store.js';
import { unrulyBackend } from './unruly-backend.js';

/** How to run a scenario. */
export interface SimulateOptions {
  /** An empty store. By default, one in memory. */
  readonly store?: Store;
  /**
   * Makes the controller, again after each crash or shutdown. Pass your own, to put a service's wrapper of it under test:
   * the records that it returns are compared with the log.
   */
  readonly createController?: (options: ControllerOptions) => Controller;
  /** Checked beside the built-in ones. */
  readonly invariants?: readonly Invariant[];
}

/** What a scenario came to. */
export interface Simulation {
  readonly title: string | null;
  /** Its `expect` held, and so did every invariant. */
  readonly ok: boolean;
  /** The record and the events of the first run. */
  readonly record: RunRecord;
  readonly events: readonly RunEvent[];
  readonly world: WorldSummary;
  /** `ok` is false if the step was refused. */
  readonly afterwards: readonly { readonly do: Step['do']; readonly ok: boolean }[];
  readonly mismatches: readonly string[];
  readonly violations: readonly Violation[];
}

function idOf({ request }: CheckedScenario, nth: number): string {
  if (typeof request?.id !== 'string') return `run-${nth}`;
  return nth === 1 ? request.id : `${request.id}-${nth}`;
}

function secretNamesOf({ request }: CheckedScenario): string[] {
  return Array.isArray(request?.secrets) ? request.secrets.map(String).filter((name) => /^\w+$/.test(name)) : [];
}

function requestOf(scenario: CheckedScenario, id: string, monitor: Monitor): RunRequest {
  const { request, task = {} } = scenario;
  const { commands, exitCode = 0, throws, leavesCommands, session } = task;
  const quoted = scenario.quotesSecrets ? secretNamesOf(scenario).map(namedSecret) : [];
  const interactive: TaskFunction = async (sandbox) => {
    try {
      for (let sent = 0; sent < (commands ?? 0); sent++) {
        const running = sandbox.exec(['step', String(sent + 1), ...quoted]);
        if (leavesCommands) running.catch(() => {});
        else await running;
      }
      if (throws) throw new Error(['the function failed', ...quoted].join(' with '));
    } catch (error) {
      monitor.functionEnded(
        sandbox.runId,
        error instanceof ProviderError && error.kind !== 'refused' ? 'platform' : 'failed',
      );
      throw error;
    }
    monitor.functionEnded(sandbox.runId, exitCode === 0 ? 'passed' : 'failed');
    return exitCode ?? false;
  };
  const work = commands !== undefined ? { task: interactive } : request?.phases || session ? {} : { argv: ['task'] };
  const deadlineMs = 120_000;
  return { ...work, deadlineMs, artifacts: ['report.json'], maxArtifactBytes: 2 ** 20, input: null, ...request, id };
}

/** Every hook that a caller can give, each failing as the scenario says. */
function hooksOf({ hooks }: CheckedScenario): { ofController: Partial<ControllerOptions>; ofRun: RunCallbacks } {
  if (hooks === undefined) return { ofController: {}, ofRun: {} };
  const error = new Error('the hook failed');
  const fail = (): never => {
    if (hooks === 'throw') throw error;
    return Promise.reject(error) as never;
  };
  const observers = [fail, () => ({ event: fail, call: fail, stopped: fail }), () => ({ call: () => fail })];
  return {
    ofController: { onAlert: fail, onOperation: fail, observers },
    ofRun: { onEvent: fail, onOutput: fail, onProgress: fail },
  };
}

interface Setup {
  readonly scenario: CheckedScenario;
  readonly clock: VirtualClock;
  readonly backend: FakeBackend;
  readonly store: SharedStore;
  readonly fleet: Fleet;
  readonly monitor: Monitor;
  readonly secrets: SecretSearch;
  readonly order: Order;
  readonly callbacks: RunCallbacks;
  /** Resolves once the first run is in the log. */
  readonly logged: Promise<void>;
  /** Starts a new run, or joins the nth. */
  run(controller: Controller, nth?: number): Promise<unknown>;
}

async function perform({ scenario, clock, backend, fleet, monitor, run }: Setup, step: Step): Promise<boolean> {
  const firstRun = idOf(scenario, 1);
  switch (step.do) {
    case 'heal':
      backend.heal();
      return true;
    case 'wait':
      await sleep(clock, step.ms);
      await fleet.rest();
      return true;
    case 'converge': {
      backend.heal();
      const problem = await converge(fleet);
      if (problem !== undefined) monitor.report(liveness.name, problem);
      return problem === undefined;
    }
    case 'cleanup':
      return fleet.toRest((controller) => fleet.cleanup(controller));
    case 'resolve-attempt':
      return fleet.toRest((controller) => controller.resolveAttempt(firstRun));
    case 'abandon-artifacts':
      return fleet.toRest((controller) => controller.abandonArtifacts(firstRun));
    case 'write-off':
      return fleet.toRest((controller) => controller.writeOff(firstRun, step.reason ?? 'written off by the scenario'));
    case 'reconcile-usage':
      return fleet.toRest((controller) => controller.reconcileUsage(firstRun, step.micros));
    case 'new-run':
      return fleet.toRest(run);
  }
}

async function disrupt({ scenario, store, fleet, callbacks, run }: Setup, step: Disruption): Promise<unknown> {
  if (step.do === 'store-outage') return store.fail(step.ms, step.losesAnswer ?? false);
  if (step.do === 'set-clock') {
    fleet.offsetMs = step.offsetMs;
    return undefined;
  }
  const { by = 1 } = step;
  switch (step.do) {
    case 'shutdown':
      return fleet.shutDown(by, step.graceMs ?? 0, step.awayMs ?? defaultFaultMs);
    case 'cleanup':
      return fleet.act(by, (controller) =>
        fleet.cleanup(controller, { quick: step.quick, onEvent: callbacks.onEvent }),
      );
    case 'new-run':
      return fleet.act(by, run);
    case 'join':
      return fleet.act(by, (controller) => run(controller, step.run ?? 1));
    case 'resume':
      return fleet.act(by, (controller) => controller.resume(idOf(scenario, step.run ?? 1), callbacks));
    case 'cancel':
      return fleet.act(by, (controller) => controller.cancel(idOf(scenario, step.run ?? 1)));
  }
}

/** Makes a call in the scenario's session. One that the host fails is part of the scenario. */
function inSession(scenario: CheckedScenario, call: (sandbox: SandboxSession) => Promise<unknown>) {
  return async (controller: Controller): Promise<unknown> =>
    call(await controller.attach(idOf(scenario, 1))).catch((error: unknown) => {
      if (!(error instanceof ProviderError)) throw error;
    });
}

function act({ scenario, backend, fleet }: Setup, action: OrderAction): unknown {
  if (action.do === 'heal') return backend.heal();
  const { by = 1 } = action;
  switch (action.do) {
    case 'cancel':
      return fleet.act(by, (controller) => controller.cancel(idOf(scenario, 1)));
    case 'shutdown':
      return fleet.shutDown(by, 0, defaultFaultMs);
    case 'cleanup':
      // The fleet's check of a cleanup would take a parked session for a stuck run.
      return fleet.act(by, (controller) => (scenario.task?.session ? controller.cleanup() : fleet.cleanup(controller)));
    case 'exec':
      return fleet.act(
        by,
        inSession(scenario, (sandbox) => sandbox.exec(['step'])),
      );
    case 'list-files':
      return fleet.act(
        by,
        inSession(scenario, (sandbox) => sandbox.listFiles()),
      );
  }
}

async function finishSession({ scenario, fleet, monitor }: Setup): Promise<void> {
  const exitCode = scenario.task?.exitCode ?? 0;
  const finish = (sandbox: SandboxSession): Promise<unknown> => {
    monitor.functionEnded(sandbox.runId, exitCode === 0 ? 'passed' : 'failed');
    return sandbox.finish({ exitCode });
  };
  await fleet.toRest(inSession(scenario, finish));
}

function setUp(scenario: CheckedScenario, options: SimulateOptions): Setup {
  const clock = virtualClock();
  const { durationMs = 5000, commands = 1 } = scenario.task ?? {};
  const fake = fakeSystem({
    ...scenario,
    clock,
    command: () => ({ durationMs: Math.ceil(durationMs / commands), stdout: scenario.task?.output ?? '' }),
    onCall({ fault, runId }) {
      if (fault?.fault === 'crash-before' || fault?.fault === 'crash-after')
        fleet.crash(fleet.writerOf(runId), fault.ms ?? defaultFaultMs);
      if (fault?.fault === 'cancel' && runId !== undefined) void fleet.act(1, (controller) => controller.cancel(runId));
    },
  });
  fake.live.clockJumps = scenario.meanwhile?.some((step) => step.do === 'set-clock') ?? false;
  const named = secretNamesOf(scenario);
  const backend = unrulyBackend(fake.backend, fake.live, scenario, named);
  const monitor = new Monitor(fake.live, [...invariants, ...(options.invariants ?? [])]);
  const order = new Order(scenario.order ?? [], clock, Math.max(...(scenario.latenciesMs ?? [defaultLatencyMs])));
  fake.live.turnOf = (on) => order.turnOf(on);
  const returned = new ReturnedRecords((message) => monitor.report('returns-the-truth', message));

  let isLogged = (): void => {};
  const logged = new Promise<void>((resolve) => {
    isLogged = resolve;
  });
  const store = new SharedStore(clock.still(options.store ?? memoryStore()), clock, (event) => {
    monitor.committed(event);
    returned.committed(event);
    order.committed(event);
    if (event.seq === 1) isLogged();
  });
  const { ofController, ofRun: callbacks } = hooksOf(scenario);
  const { controllers = 1, maxCallsPerScope, losesSecrets, providers = {} } = scenario;
  const fleet = new Fleet({
    size: controllers,
    store,
    clock,
    maxSilenceMs: Number(scenario.request?.deadlineMs ?? 0) + 3 * 3_600_000,
    create: (given) => returned.watch((options.createController ?? createController)(given)),
    options: (replacesAnother) => ({
      backend,
      owner: 'simulation',
      secrets: (name) => (replacesAnother && losesSecrets ? undefined : namedSecret(name)),
      // A refused retry and a failing hook are expected in some scenarios.
      onError() {},
      ...(maxCallsPerScope && { maxCallsPerScope }),
      ...ofController,
    }),
    hidden: (message) => monitor.report('nothing-hidden', message),
  });

  let runs = 0;
  const { session } = scenario.task ?? {};
  const begin = (controller: Controller, request: RunRequest): Promise<unknown> =>
    session
      ? controller.open({ ...request, ...session }, { onEvent: callbacks.onEvent })
      : controller.run(request, callbacks);
  const run = (controller: Controller, nth = ++runs): Promise<unknown> =>
    begin(controller, requestOf(scenario, idOf(scenario, nth), monitor)).catch((error: unknown) => {
      // The request was good enough for the first controller, so only the lost secrets can be wrong with it.
      const lacksSecrets =
        losesSecrets && store.runs.size > 0 && error instanceof CloseoutError && error.code === 'bad-request';
      throw lacksSecrets ? new CloseoutError('not-allowed', error.message) : error;
    });
  const withSecrets = Object.keys(providers).filter(
    (name) => providers[name]?.oneTimeSecret || providers[name]?.rereadableSecret,
  );
  const secrets = new SecretSearch(store.reliable, named, withSecrets);
  return { scenario, clock, backend, store, fleet, monitor, secrets, order, callbacks, logged, run };
}

/** Runs the real controller against a scripted fake world, on a virtual clock, and checks every invariant on the way. */
export async function simulate(given: Scenario, options: SimulateOptions = {}): Promise<Simulation> {
  const scenario = checkScenario(given);
  const setup = setUp(scenario, options);
  // However it ends, no timer of a controller's is left to keep the virtual clock turning.
  return play(setup).finally(() => setup.fleet.killAll());
}

async function checkSecrets({ secrets, monitor }: Setup): Promise<void> {
  const problem = await secrets.find();
  if (problem !== undefined) monitor.report('no-secret-in-the-log', problem);
}

/** Starts the runs, plays what happens meanwhile, and waits until all is at rest. It gives what it could not play. */
async function playRuns(setup: Setup): Promise<string[]> {
  const { scenario, clock, fleet, order, logged, run } = setup;
  const started = Promise.all(Array.from({ length: scenario.runs ?? 1 }, (_, index) => fleet.act(index + 1, run)));
  await Promise.race([logged, started]);
  const unplayed = order.play((action) => void act(setup, action));
  await Promise.all(
    (scenario.meanwhile ?? []).map(async (step) => {
      await sleep(clock, step.atMs);
      await disrupt(setup, step);
      await fleet.checkList();
      await checkSecrets(setup);
    }),
  );
  await unplayed;
  await fleet.rest();
  if (scenario.task?.session) await finishSession(setup);
  return unplayed;
}

async function play(setup: Setup): Promise<Simulation> {
  const { scenario, fleet, monitor, backend } = setup;
  async function check(): Promise<void> {
    monitor.checkAll();
    await fleet.checkLists();
    await checkSecrets(setup);
  }

  const unplayed = await playRuns(setup);
  await check();
  const afterwards: Simulation['afterwards'][number][] = [];
  for (const step of scenario.afterwards ?? []) {
    afterwards.push({ do: step.do, ok: await perform(setup, step) });
    await check();
  }

  const { controller } = fleet;
  const firstRun = idOf(scenario, 1);
  const output = {
    record: await controller.record(firstRun),
    events: await controller.events(firstRun),
    world: backend.world(),
    afterwards,
  };
  const { violations } = monitor;
  const unmet = [...unplayed, ...mismatches(scenario.expect ?? {}, { ...output, violations })];
  return {
    title: scenario.title ?? null,
    ok: unmet.length + violations.length === 0,
    ...output,
    mismatches: unmet,
    violations,
  };
}
