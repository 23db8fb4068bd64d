import { type Controller, createController } from '../controller/controller.js';
import type { RunRequest, TaskFunction } from '../controller/requests/request.js';
import type { ControllerOptions } from '../controller/runtime/options.js';
import { ProviderError } from '../events/errors.js';
import type { RunEvent } from '../events/event.js';
import { type FakeBackend, fakeSystem, type WorldSummary } from '../fake-backend/backend.js';
import { type VirtualClock, virtualClock } from '../fake-backend/clock.js';
import { defaultFaultMs } from '../fake-backend/faults.js';
import type { RunRecord } from '../projections/record.js';
import { memoryStore } from '../stores/memory/index.js';
import type { Store } from '../stores/store.js';
import { sleep } from '../util/clock.js';
import { converge } from './converge.js';
import { Crashable } from './crashable.js';
import { type Invariant, invariants, liveness } from './invariants.js';
import { Monitor, type Violation } from './monitor.js';
import { type CheckedScenario, checkScenario, mismatches, type Scenario, type Step } from './scenario.js';

/** How to run a scenario. */
export interface SimulateOptions {
  /** An empty store. By default, one in memory. */
  readonly store?: Store;
  /** Makes the controller, again after each crash. Pass your own, to put a service's wrapper of it under test. */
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

function requestOf({ request, task = {} }: CheckedScenario, id: string, monitor: Monitor): RunRequest {
  const { commands, exitCode = 0 } = task;
  const interactive: TaskFunction = async (sandbox) => {
    try {
      for (let sent = 0; sent < (commands ?? 0); sent++) await sandbox.exec(['step', String(sent + 1)]);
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
  const work = commands !== undefined ? { task: interactive } : request?.phases ? {} : { argv: ['task'] };
  const deadlineMs = 120_000;
  return { ...work, deadlineMs, artifacts: ['report.json'], maxArtifactBytes: 2 ** 20, input: null, ...request, id };
}

interface Setup {
  readonly scenario: CheckedScenario;
  readonly clock: VirtualClock;
  readonly backend: FakeBackend;
  readonly system: Crashable;
  readonly monitor: Monitor;
  startRun(controller: Controller): Promise<unknown>;
}

async function perform({ scenario, clock, backend, system, monitor, startRun }: Setup, step: Step): Promise<boolean> {
  const firstRun = idOf(scenario, 1);
  switch (step.do) {
    case 'heal':
      backend.heal();
      return true;
    case 'wait':
      await sleep(clock, step.ms);
      return true;
    case 'converge': {
      backend.heal();
      const problem = await converge(system, clock);
      if (problem !== undefined) monitor.report(liveness.name, problem);
      return problem === undefined;
    }
    case 'cleanup':
      return system.toRest((controller) => controller.cleanup());
    case 'resolve-attempt':
      return system.toRest((controller) => controller.resolveAttempt(firstRun));
    case 'abandon-artifacts':
      return system.toRest((controller) => controller.abandonArtifacts(firstRun));
    case 'write-off':
      return system.toRest((controller) => controller.writeOff(firstRun, step.reason ?? 'written off by the scenario'));
    case 'reconcile-usage':
      return system.toRest((controller) => controller.reconcileUsage(firstRun, step.micros));
    case 'new-run':
      return system.toRest(startRun);
  }
}

function setUp(scenario: CheckedScenario, options: SimulateOptions): Setup {
  const clock = virtualClock();
  const { durationMs = 5000, commands = 1 } = scenario.task ?? {};
  const { backend, live } = fakeSystem({
    ...scenario,
    clock,
    command: () => ({ durationMs: Math.ceil(durationMs / commands) }),
    onCall({ fault, runId }) {
      if (fault?.fault === 'crash-before' || fault?.fault === 'crash-after') system.crash(fault.ms ?? defaultFaultMs);
      // The scenario's own wait sees the run to rest, and sees any error on the way.
      if (fault?.fault === 'cancel' && runId !== undefined) system.controller.cancel(runId).catch(() => {});
    },
  });
  const monitor = new Monitor(live, [...invariants, ...(options.invariants ?? [])]);
  const store = clock.still(options.store ?? memoryStore());
  const system = new Crashable({
    backend,
    store,
    clock,
    create: options.createController ?? createController,
    committed: (event) => monitor.committed(event),
  });
  let runs = 0;
  const startRun = (controller: Controller): Promise<unknown> =>
    controller.run(requestOf(scenario, idOf(scenario, ++runs), monitor));
  return { scenario, clock, backend, system, monitor, startRun };
}

/** Runs the real controller against a scripted fake world, on a virtual clock, and checks every invariant on the way. */
export async function simulate(given: Scenario, options: SimulateOptions = {}): Promise<Simulation> {
  const scenario = checkScenario(given);
  const setup = setUp(scenario, options);
  // However it ends, no timer of the controller's is left to keep the virtual clock turning.
  return play(setup).finally(() => setup.system.crash(0));
}

async function play(setup: Setup): Promise<Simulation> {
  const { scenario, system, monitor, backend } = setup;

  await system.toRest((controller) =>
    Promise.all(Array.from({ length: scenario.runs ?? 1 }, () => setup.startRun(controller))),
  );
  const afterwards: Simulation['afterwards'][number][] = [];
  for (const step of scenario.afterwards ?? []) {
    afterwards.push({ do: step.do, ok: await perform(setup, step) });
    monitor.checkAll();
  }

  const { controller } = system;
  const firstRun = idOf(scenario, 1);
  const output = {
    record: await controller.record(firstRun),
    events: await controller.events(firstRun),
    world: backend.world(),
    afterwards,
  };
  const { violations } = monitor;
  const unmet = mismatches(scenario.expect ?? {}, { ...output, violations });
  return {
    title: scenario.title ?? null,
    ok: unmet.length + violations.length === 0,
    ...output,
    mismatches: unmet,
    violations,
  };
}
