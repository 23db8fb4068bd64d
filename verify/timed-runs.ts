import { callsOf } from '../fake-backend/backend.js';
import { faultFits, faultNames, type ScriptedFault } from '../fake-backend/faults.js';
import { fakeInput } from '../fake-backend/world-host.js';
import { memoryStore } from '../stores/memory/index.js';
import type { Store } from '../stores/store.js';
import { timeline } from '../views/timeline.js';
import { pace } from './checks/pace.js';
import type { Violation } from './monitor.js';
import type { Scenario } from './scenario.js';
import { type Simulation, simulate } from './simulate.js';
import type { Model } from './system/model.js';
import { isPassing } from './system/move.js';
import { outlasting, streaming } from './system/searches.js';

// The searches keep no real times and no history, and have one small request. These runs of the real controller make up
// for that: every fault on every call, a few times and for good, and then the request's limits and the long waits.

interface TimedRun {
  readonly scenario: Scenario;
  /** Retries get over all its faults, so it must end as complete with no operator. */
  readonly completes: boolean;
}

/** The fault that makes a run need a call which it otherwise never makes. */
function preludes(resource: string, call: string): ScriptedFault[][] {
  if (call === 'list')
    return (['response-lost', 'request-lost'] as const).map((fault) => [{ on: `${resource}.create`, fault }]);
  if (call === 'report') return [[{ on: 'host.execute', fault: 'response-lost' }]];
  if (call === 'stop') return (['cancel', 'request-lost'] as const).map((fault) => [{ on: 'host.execute', fault }]);
  return [[]];
}

function baseOf({ providers, interactive }: Model): Scenario {
  const rated = Object.entries(providers).map(([name, traits]) => [name, { ...traits, microsPerHour: 1_000_000 }]);
  const task = { output: 'hello', ...(interactive && { commands: 1 }) };
  return {
    providers: { key: null, runner: null, ...Object.fromEntries(rated) },
    task,
    afterwards: [{ do: 'converge' }],
  };
}

/** Each fault that these calls can have. A late call lands within its window, and listings skip a resource only once. */
function faultRuns(model: Model, resource: string, calls: readonly string[]): TimedRun[] {
  const traits = model.providers[resource] ?? {};
  const lateMs = Math.min(3000, (traits.createWindowMs ?? Infinity) / 2);
  const runs: TimedRun[] = [];
  for (const call of calls) {
    const on = `${resource}.${call}`;
    for (const fault of faultNames.filter((name) => faultFits(name, call) && name !== 'busy')) {
      if (fault === 'other-instance' && !traits.namesInstance) continue;
      const repeats = ['unavailable', 'request-lost', 'rate-limited', 'ignored', 'corrupt', 'stale-revision'].includes(
        fault,
      );
      const ms = fault === 'late' ? lateMs : fault === 'slow' ? 200_000 : undefined;
      const variants: Partial<ScriptedFault>[] = repeats ? [{ times: 4 }, { times: 'always' }] : [{}];
      if (fault === 'rate-limited') variants[1] = { ms: 3_600_000 };
      for (const before of preludes(resource, call)) {
        for (const variant of variants) {
          const scripted = { on, fault, ...(ms && { ms }), ...variant };
          // A task function is never called once its opening has failed.
          const isPlain = before.length === 0 || (call === 'report' && !model.interactive);
          const getsOver = isPassing(on, scripted) || fault === 'slow' || (fault === 'ignored' && call !== 'execute');
          const completes = isPlain && getsOver && variant.times !== 'always';
          runs.push({ scenario: { ...baseOf(model), faults: [...before, scripted] }, completes });
        }
      }
    }
  }
  return runs;
}

/** Requests and tasks at the edges of their limits. */
function limitRuns(model: Model): TimedRun[] {
  const files = { 'a/1.txt': 'one', 'a/2.txt': 'two!', 'b.log': 'three' };
  const lost: ScriptedFault = { on: 'host.execute', fault: 'response-lost' };
  const unreadable = (times: ScriptedFault['times']): ScriptedFault => ({
    on: 'host.readFile',
    fault: 'unavailable',
    times,
  });
  const both = ['a/*', { path: 'b.log', required: false }];
  const pastExpiry: Scenario['afterwards'] = [{ do: 'wait', ms: 1_100_000 }, { do: 'cleanup' }, { do: 'converge' }];
  const changes: [Scenario, completes?: true][] = [
    [{}, true],
    [{ request: { artifacts: [] } }, true],
    [
      { task: { files }, request: { artifacts: [...both, 'a/1.txt'], maxArtifactFiles: 3, maxArtifactTotalBytes: 12 } },
      true,
    ],
    [
      {
        task: { files },
        request: { artifacts: [{ path: 'a/*', required: false }, 'a/2.txt', { path: 'none', required: false }] },
      },
      true,
    ],
    [{ task: { files }, request: { artifacts: both }, faults: [unreadable(4)] }, true],
    [{ task: { files }, request: { artifacts: both, maxArtifactFiles: 2 } }, true],
    [{ task: { files }, request: { artifacts: both, maxArtifactFiles: 1 } }],
    [{ task: { files }, request: { artifacts: both, maxArtifactTotalBytes: 6 } }],
    [{ task: { files }, request: { artifacts: ['a/*', { path: 'a/2.txt', maxBytes: 3 }] } }],
    [{ task: { files }, request: { artifacts: both }, faults: [unreadable('always')], afterwards: pastExpiry }],
    [{ task: { files }, request: { artifacts: both }, faults: [unreadable(6)], afterwards: pastExpiry }],
    [{ request: { artifacts: [{ path: 'report.json', required: false }] }, faults: [unreadable('always')] }, true],
    [{ task: { durationMs: 120_000 }, faults: [lost] }, true],
    [{ task: { durationMs: 120_001, overruns: true } }],
    [{ task: { durationMs: 600_000, overruns: true } }],
    [{ task: { durationMs: 600_000, overruns: true }, faults: [lost] }],
    [{ task: { durationMs: 600_000 }, faults: [lost] }],
    [{ task: { exitCode: 256 } }],
    [{ request: { lifetimeMs: 153_000 }, faults: [{ on: 'host.create', fault: 'unavailable', times: 4 }] }],
    [{ request: { lifetimeMs: 153_000 }, faults: [{ on: 'host.stage', fault: 'unavailable', times: 4 }] }],
    [{ request: { retry: true }, faults: [{ on: 'host.execute', fault: 'vanished' }] }],
    [{ afterwards: [{ do: 'reconcile-usage', micros: 5 }] }, true],
  ];
  return changes.map(([change, completes = false]) => ({ scenario: { ...baseOf(model), ...change }, completes }));
}

/** Links, exclusions, old files, checkpoints, and more files than a step has tries. */
function fileRuns(model: Model): TimedRun[] {
  const on = model.providers.host?.readsInBulk ? 'host.readFiles' : 'host.readFile';
  const many = Object.fromEntries(Array.from({ length: 33 }, (_, index) => [`a/${index}`, String(index)]));
  const links = { 'a/1': 'one', 'a/near': { symlink: '1' }, 'a/up': { symlink: '../a/1' } };
  const outward = ['/etc', '../..', 'up/../..'].map((symlink): [Scenario] => [
    { task: { files: { ...links, 'a/out': { symlink } } }, request: { artifacts: ['a'], keepLinks: true } },
  ]);
  const changes: [Scenario, completes?: true][] = [
    ...outward,
    [{ task: { files: links }, request: { artifacts: ['a'] } }],
    [{ task: { files: links }, request: { artifacts: ['a'], keepLinks: true } }, true],
    [
      {
        task: { files: links },
        request: { artifacts: [{ path: 'a/up', sha256: '0'.repeat(64) }, 'a'], keepLinks: true },
      },
    ],
    [{ task: { files: links }, request: { artifacts: ['a', '!a/near', '!a/up'] } }, true],
    ...[fakeInput.text, 'new'].map((text): [Scenario, true] => [
      { task: { files: { [fakeInput.path]: text } }, request: { artifacts: [fakeInput.path], input: { dir: '.' } } },
      true,
    ]),
    [{ task: { files: many }, request: { artifacts: ['a'] }, faults: [{ on, fault: 'refused', times: 8 }] }, true],
    [{ task: { files: many }, request: { artifacts: ['a'] }, faults: [{ on, fault: 'unavailable', after: 4 }] }, true],
    [{ request: { artifacts: [], checkpoint: 'always', maxArtifactTotalBytes: 0 } }, true],
    [{ request: { checkpoint: 'always', maxCheckpointBytes: 100 } }],
    [{ task: { exitCode: 1 }, request: { artifacts: [], checkpoint: 'failure' } }],
    [
      {
        request: { artifacts: [], checkpoint: 'always' },
        faults: [{ on: 'host.listFiles', fault: 'refused', times: 'always' }],
      },
      true,
    ],
    [
      {
        request: { artifacts: [{ path: 'report.json', required: false }], checkpoint: 'always' },
        faults: [{ on: 'host.listFiles', fault: 'refused', times: 'always' }],
      },
    ],
    [{ request: { checkpoint: 'always' }, faults: [{ on: 'host.readWorkspace', fault: 'corrupt', times: 4 }] }, true],
  ];
  if (model.providers.host?.readsInBulk) {
    const broken: ScriptedFault = { on, fault: 'request-lost', times: 'always' };
    changes.push([{ task: { files: many }, request: { artifacts: ['a'] }, faults: [broken] }, true]);
  }
  return changes.map(([change, completes = false]) => ({ scenario: { ...baseOf(model), ...change }, completes }));
}

/** A silent host that begins to wait for its `deleteAfter` while both providers are paused. */
function waitingRuns(model: Model): TimedRun[] {
  const paused = (on: string): ScriptedFault => ({ on, fault: 'rate-limited', ms: 3_600_000 });
  return (model.providers.host?.deleteAfter ?? []).map((other) => ({
    scenario: {
      ...baseOf(model),
      faults: [paused('host.execute'), paused(`${other}.${model.providers[other]?.shared ? 'restore' : 'delete'}`)],
      afterwards: [{ do: 'abandon-artifacts' }, { do: 'converge' }],
    },
    completes: false,
  }));
}

/** The runs for a model: the faults of these resources' calls and, with the host among them, the limits. */
export function timedRunsOf(model: Model, resources: readonly string[] = Object.keys(model.providers)): TimedRun[] {
  const unused = [
    'output',
    'writeFile',
    'readFiles',
    'readWorkspace',
    ...(model.interactive ? [] : ['exec', 'finish']),
  ];
  const runs = resources.flatMap((name) =>
    faultRuns(
      model,
      name,
      callsOf(name, model.providers[name] ?? {}).filter((call) => !unused.includes(call)),
    ),
  );
  return resources.includes('host') && !model.interactive
    ? [...limitRuns(model), ...fileRuns(model), ...waitingRuns(model), ...runs]
    : runs;
}

const lag = { readLagMs: 3000 };

/** Between them: a create with and without a window, a one-time secret, a shared resource, `deleteAfter` and a function. */
export function builtInTimedRuns(): TimedRun[] {
  const host = { dependsOn: [], idempotentCreate: true };
  const interactive: Model = { providers: { host }, interactive: true };
  const beside = (name: string, traits: Model['providers'][string]): TimedRun[] =>
    timedRunsOf({ providers: { host, [name]: { dependsOn: ['host'], ...traits } } }, [name]);
  return [
    ...timedRunsOf({
      providers: { host: { ...host, ...lag, idempotentCreate: false, createWindowMs: 20_000, namesInstance: true } },
    }),
    ...[limitRuns, fileRuns].flatMap((runsOf) => runsOf(streaming())),
    ...faultRuns(interactive, 'host', ['execute', 'exec', 'finish', 'report']),
    ...waitingRuns(outlasting),
    ...beside('runner', { idempotentCreate: false, oneTimeSecret: true }),
    ...faultRuns({ providers: { host: { ...host, oneTimeSecret: true } } }, 'host', ['handshake']),
    ...beside('staging', { shared: true, ...lag }),
    ...faultRuns({ providers: { access: { ...host, deleteAfter: ['host'] }, host: { ...host, ...lag } } }, 'host', [
      'create',
      'delete',
    ]),
  ];
}

async function unfinished(
  { record, events }: Simulation,
  { task }: Scenario,
  { blobs }: Store,
): Promise<Violation | undefined> {
  const kept = Buffer.from((await blobs.getOutput(record.runId)) ?? []).toString();
  const neededHelp = events.some(({ type }) => type === 'resource.woken' || type === 'artifacts.woken');
  if (record.phase === 'complete' && !neededHelp) {
    return kept === (task?.output ?? '')
      ? undefined
      : { invariant: 'does-the-job', message: "the task's output is not kept" };
  }
  const ending = neededHelp ? 'needs an operator' : `ends as ${record.task.reason ?? record.phase}`;
  return { invariant: 'does-the-job', message: `with only faults that retries get over, the run ${ending}` };
}

/** Plays one run on the real controller, and gives its first violation as a counterexample. */
export async function playTimed({
  scenario,
  completes,
}: TimedRun): Promise<(Violation & { scenario: Scenario; timeline: string[] }) | undefined> {
  const store = memoryStore();
  const simulation = await simulate(scenario, { store, invariants: [pace] });
  const violation = simulation.violations[0] ?? (completes ? await unfinished(simulation, scenario, store) : undefined);
  return violation && { ...violation, scenario, timeline: timeline(simulation.events) };
}
