import fc from 'fast-check';
import { callsOf, providersOf } from '../../fake-backend/backend.js';
import { faultFits, faultNames, type ScriptedFault } from '../../fake-backend/faults.js';
import type { FakeFile } from '../../fake-backend/provider-state.js';
import type { Scenario } from '../scenario.js';
import { widened } from './widened.js';

/** What to generate. */
export interface ScenarioOptions {
  /** As in a scenario file. What is not stated here is generated. By default, a key, a host and a runner. */
  readonly providers?: Scenario['providers'];
  /** Default 6. */
  readonly maxFaults?: number;
  /** How many runs may start together. Default 1. */
  readonly maxRuns?: number;
  /**
   * Also generate trouble around the controller: shutdowns, store outages, a second controller, clock jumps, a crowded
   * gate, retries, failing hooks, adapters that talk nonsense or quote secrets, and more traits and faults of providers.
   */
  readonly wide?: boolean;
}

/** The latest that a generated create takes effect. One after its window or the lifetime is outside the guarantees. */
const latestLandingMs = 600_000;
const windowsMs = [undefined, 2000, 900_000];

function faultArbitrary(providers: Scenario['providers']): fc.Arbitrary<ScriptedFault> {
  const ons = Object.entries(providersOf(providers)).flatMap(([name, traits]) =>
    [...callsOf(name, traits), 'read', 'confirm'].map((call) => [name, call] as const),
  );
  return fc
    .record(
      {
        on: fc.constantFrom(...ons),
        fault: fc.constantFrom(...faultNames.filter((name) => name !== 'skipped' && name !== 'other-instance')),
        times: fc.constantFrom(2, 5, 'always' as const),
        after: fc.constantFrom(1, 2),
        ms: fc.constantFrom(15, 3000, 120_000, latestLandingMs, 3_600_000),
      },
      { requiredKeys: ['on', 'fault'], noNullPrototype: true },
    )
    .filter(({ on: [, call], fault }) => faultFits(fault, call))
    .map(({ on, ...rest }) => ({ on: on.join('.'), ...rest }));
}

const some = { requiredKeys: [] as never[], noNullPrototype: true };

const task: fc.Arbitrary<Scenario['task']> = fc.oneof(
  { arbitrary: fc.constant({}), weight: 2 },
  fc.record(
    {
      exitCode: fc.constantFrom(0, 1, 124, null),
      signal: fc.constantFrom(null, null, 'SIGKILL'),
      durationMs: fc.constantFrom(1, 119_999, 125_000, 600_000),
      overruns: fc.boolean(),
      commands: fc.constantFrom(undefined, undefined, 2),
      files: fc.constantFrom<Record<string, FakeFile>>(
        { 'report.json': '{}' },
        {},
        { 'report.json': { symlink: '/' } },
        { 'report.json': { bytes: 2 ** 21 } },
      ),
    },
    some,
  ),
);

const provider = fc.record(
  {
    idempotentCreate: fc.boolean(),
    readLagMs: fc.constantFrom(0, 2000, 60_000),
    createWindowMs: fc.constantFrom(...windowsMs),
    lookalikes: fc.constantFrom(3, 120),
    oneTimeSecret: fc.constantFrom(false, false, true),
  },
  some,
);

const step = fc.oneof(
  fc.constantFrom(
    { do: 'cleanup' },
    { do: 'resolve-attempt' },
    { do: 'abandon-artifacts' },
    { do: 'write-off' },
    { do: 'new-run' },
  ),
  fc.constantFrom({ do: 'wait', ms: 60_000 }, { do: 'wait', ms: 1_200_000 }),
) as fc.Arbitrary<NonNullable<Scenario['afterwards']>[number]>;

function withinAssumptions(fault: ScriptedFault, providers: NonNullable<Scenario['providers']>): ScriptedFault {
  // These calls can be no step of a run and use no tries, so a controller that always dies there never gets further.
  if (/\.(output|identify)$/.test(fault.on) && fault.fault.startsWith('crash-') && fault.times === 'always')
    return { ...fault, times: 5 };
  if (fault.fault !== 'late') return fault;
  const windowMs = providers[fault.on.split('.')[0] ?? '']?.createWindowMs ?? Infinity;
  // A late create lands within half its window, which leaves room for the longest generated latency.
  const limitMs = Math.min(windowMs / 2, fault.times === undefined ? latestLandingMs : 30_000);
  return { ...fault, ms: Math.min(fault.ms ?? 1000, limitMs) };
}

/**
 * Scenarios with generated providers, tasks, faults, crashes, cancellations, schedules and operator steps. Each ends with
 * `converge`, so `simulate` checks every invariant. A shrunk failure is a scenario file as it stands.
 */
export function scenarioArbitrary({
  providers: given,
  maxFaults = 6,
  maxRuns = 1,
  wide = false,
}: ScenarioOptions = {}): fc.Arbitrary<Scenario> {
  const names = Object.keys(providersOf(given));
  const narrow = fc
    .record({
      faults: fc.array(faultArbitrary(given), { maxLength: maxFaults }),
      traits: fc.tuple(...names.map(() => provider)),
      task,
      runs: fc.integer({ min: 1, max: maxRuns }),
      latenciesMs: fc.array(fc.constantFrom(10, 1, 70, 400), { minLength: 1, maxLength: 7 }),
      afterwards: fc.array(step, { maxLength: 3 }),
    })
    .map(({ faults, traits, afterwards, ...rest }): Scenario => {
      const providers = {
        ...given,
        ...Object.fromEntries(names.map((name, index) => [name, { ...traits[index], ...given?.[name] }])),
      };
      const scenario = {
        ...rest,
        providers,
        faults: faults.map((fault) => withinAssumptions(fault, providers)),
        afterwards: [...afterwards, { do: 'converge' }],
      };
      return JSON.parse(JSON.stringify(scenario));
    });
  return wide ? widened(narrow, given) : narrow;
}
