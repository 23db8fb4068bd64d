import fc from 'fast-check';
import { callsOf, providersOf } from '../../fake-backend/backend.js';
import type { ScriptedFault } from '../../fake-backend/faults.js';
import { mapValues } from '../../util/map-values.js';
import { type Disruption, nonsenseNames, type Scenario } from '../scenario.js';

type Providers = NonNullable<Scenario['providers']>;

const some = { requiredKeys: [] as never[], noNullPrototype: true };
const times = fc.constantFrom(undefined, 2, 5, 'always' as const);
const after = fc.constantFrom(undefined, undefined, 1, 2);
const sometimes = fc.constantFrom(undefined, true);

/** Moments while a run starts, while its task of 5 s runs, while it is torn down, and in its long waits. */
const atMs = fc.oneof(
  fc.integer({ min: 1, max: 300 }),
  fc.integer({ min: 1, max: 9000 }),
  fc.integer({ min: 5000, max: 5600 }),
  fc.integer({ min: 1, max: 200_000 }),
);
const by = fc.constantFrom(1, 2);
const outage = { ms: fc.constantFrom(1, 300, 4000, 30_000, 600_000), losesAnswer: sometimes };
const shutdown = {
  by,
  graceMs: fc.constantFrom(undefined, 100, 10_000),
  awayMs: fc.constantFrom(undefined, 0, 60_000, 1_200_000),
};

/** One thing that happens to the controllers, as one or two steps. */
const disruption: fc.Arbitrary<Disruption[]> = fc.oneof(
  fc.record({ atMs, ...shutdown }).map((step): Disruption[] => [{ do: 'shutdown', ...step }]),
  fc.record({ atMs, ...outage }).map((step): Disruption[] => [{ do: 'store-outage', ...step }]),
  fc
    .tuple(atMs, fc.record(outage), fc.record(shutdown), fc.constantFrom(0, 200))
    .map(([at, out, down, laterMs]): Disruption[] => [
      { do: 'store-outage', atMs: at, ...out },
      { do: 'shutdown', atMs: at + laterMs, ...down },
    ]),
  fc
    .tuple(
      atMs,
      fc.constantFrom(-500, -10_000, -3_600_000, -30 * 86_400_000, 3000),
      fc.constantFrom(undefined, 50, 3000, 100_000),
    )
    .map(([at, offsetMs, forMs]): Disruption[] => [
      { do: 'set-clock', atMs: at, offsetMs },
      ...(forMs === undefined ? [] : [{ do: 'set-clock', atMs: at + forMs, offsetMs: 0 } as const]),
    ]),
  fc.tuple(fc.record({ do: fc.constantFrom('join', 'resume', 'cancel'), atMs, by, run: fc.constantFrom(1, 2) })),
  fc.tuple(fc.record({ do: fc.constant('cleanup'), atMs, by, quick: sometimes })),
  fc.tuple(fc.record({ do: fc.constant('new-run'), atMs, by })),
);

function extrasFor(given: Scenario['providers']) {
  const all = Object.entries(providersOf(given));
  const names = all.map(([name]) => name);
  const name = fc.constantFrom(...names);
  const owned = fc.constantFrom(...all.filter(([, { shared }]) => !shared).map(([one]) => one));
  const calls = all.flatMap(([one, traits]) =>
    [...callsOf(one, { ...traits, namesInstance: true }), 'secrets'].map((call) => `${one}.${call}`),
  );
  const broken = fc.constantFrom(
    'unavailable',
    'refused',
    'request-lost',
    'response-lost',
    'hang',
    'crash-after',
    'cancel',
  );
  const fault: fc.Arbitrary<ScriptedFault> = fc.oneof(
    fc.record({
      on: fc.constantFrom('host.exec', 'host.finish'),
      fault: fc.oneof(broken, fc.constant('vanished')),
      times,
      after,
    }),
    // A takeover asks this before it logs anything, so a controller that always dies there never gets further.
    fc.record({
      on: name.map((one) => `${one}.identify`),
      fault: broken,
      times: fc.constantFrom(undefined, 2, 20),
      after,
    }),
    fc.record({
      on: fc.tuple(name, fc.constantFrom('read', 'confirm')).map((on) => on.join('.')),
      fault: fc.constant('other-instance'),
      times,
      after,
    }),
    // Errors in a teardown are what a later driver has to mask.
    fc.record({ on: owned.map((one) => `${one}.delete`), fault: broken, times }),
  );
  return fc.record(
    {
      meanwhile: fc.array(disruption, { maxLength: 4 }),
      controllers: fc.constant(2),
      maxCallsPerScope: fc.constantFrom(1, 2),
      hooks: fc.constantFrom('throw', 'reject'),
      retry: fc.constant(true),
      interactive: fc.record({ commands: fc.constantFrom(1, 3), throws: fc.constantFrom(undefined, undefined, true) }),
      secrets: fc.record({ named: sometimes, losesSecrets: sometimes, rereadable: fc.subarray(names) }),
      nonsense: fc.array(
        fc.record({ on: fc.constantFrom(...calls), answer: fc.constantFrom(...nonsenseNames), times, after }),
        { maxLength: 2 },
      ),
      namesInstance: fc.subarray(names),
      /** Each is deleted after the next. */
      deleteOrder: fc.shuffledSubarray(names),
      faults: fc.array(fault, { maxLength: 3 }),
      /** A listing skips a resource once at most, and for less than the gap between two searches. */
      files: fc.record({
        checkpoint: fc.constantFrom(undefined, 'always', 'failure'),
        faults: fc.array(
          fc.record({
            on: fc.constantFrom('host.readFiles', 'host.readWorkspace'),
            fault: fc.oneof(broken, fc.constant('corrupt')),
            times,
            after,
          }),
          { maxLength: 2 },
        ),
      }),
      skipped: fc.record({ name: owned, ms: fc.constantFrom(15, 1900), after }),
    },
    { ...some, requiredKeys: ['meanwhile', 'faults'] },
  );
}

/**
 * A clock that moves ahead, even to be put right, cuts short the waits for a resource to show. So a scenario has either
 * such a move or something to wait for.
 */
function withinAssumptions(scenario: Scenario, given: Scenario['providers']): Scenario {
  const { meanwhile = [], providers = {}, faults = [] } = scenario;
  const jumps = meanwhile.filter((step) => step.do === 'set-clock');
  if (jumps.length <= 1 && jumps.every(({ offsetMs }) => offsetMs <= 0)) return scenario;
  if (Object.values(given ?? {}).some((traits) => traits?.readLagMs))
    return { ...scenario, meanwhile: meanwhile.filter((step) => step.do !== 'set-clock') };
  return {
    ...scenario,
    providers: mapValues(providers, (traits) => traits && { ...traits, readLagMs: undefined }),
    faults: faults.filter(({ fault }) => fault !== 'late' && fault !== 'skipped'),
  };
}

/** Adds trouble around the controller to generated scenarios. What `given` states of a provider stays. */
export function widened(scenarios: fc.Arbitrary<Scenario>, given: Scenario['providers']): fc.Arbitrary<Scenario> {
  const isOrdered = Object.values(given ?? {}).some((traits) => traits?.deleteAfter);
  return fc.tuple(scenarios, extrasFor(given)).map(([base, extras]): Scenario => {
    const {
      controllers,
      maxCallsPerScope,
      hooks,
      retry,
      interactive,
      secrets,
      deleteOrder = [],
      skipped,
      files,
    } = extras;
    const providers: Providers = { ...base.providers };
    for (const [name, traits] of Object.entries(providers)) {
      if (traits === null) continue;
      const next = deleteOrder.includes(name) && !isOrdered ? deleteOrder[deleteOrder.indexOf(name) + 1] : undefined;
      providers[name] = {
        namesInstance: extras.namesInstance?.includes(name) || undefined,
        rereadableSecret: (secrets?.rereadable.includes(name) && !traits.shared && !traits.oneTimeSecret) || undefined,
        readsInBulk: (name === 'host' && files && true) || undefined,
        deleteAfter: next === undefined ? undefined : [next],
        ...traits,
      };
    }
    function canHappen({ on, fault }: { readonly on: string; readonly fault?: string }): boolean {
      const [name = '', call] = on.split('.');
      if (call === 'secrets') return providers[name]?.rereadableSecret === true;
      return (call !== 'identify' && fault !== 'other-instance') || providers[name]?.namesInstance === true;
    }
    const skips: ScriptedFault[] = skipped
      ? [
          { on: `${skipped.name}.create`, fault: 'response-lost' },
          { on: `${skipped.name}.list`, fault: 'skipped', ms: skipped.ms, after: skipped.after },
        ]
      : [];
    const meanwhile = extras.meanwhile.flat().map((step) => ({
      ...step,
      ...('by' in step && { by: controllers && step.by }),
      ...('run' in step && { run: Math.min(step.run ?? 1, base.runs ?? 1) }),
    }));
    const scenario: Scenario = {
      ...base,
      request: {
        ...(retry && { retry }),
        ...(secrets?.named && { secrets: ['TOKEN'] }),
        ...(files && { artifacts: ['report.json', { path: 'logs', required: false }] }),
        ...(files?.checkpoint && { checkpoint: files.checkpoint }),
      },
      task: {
        ...base.task,
        ...interactive,
        ...(secrets && { output: 'started' }),
        ...(files && { files: { ...(base.task?.files ?? { 'report.json': '{}' }), 'logs/a': 'a', 'logs/b': 'b' } }),
      },
      providers,
      faults: [...(base.faults ?? []), ...extras.faults.filter(canHappen), ...skips, ...(files?.faults ?? [])],
      nonsense: extras.nonsense?.filter(canHappen),
      quotesSecrets: secrets && true,
      losesSecrets: secrets?.losesSecrets,
      controllers,
      maxCallsPerScope,
      hooks,
      meanwhile,
    };
    return JSON.parse(JSON.stringify(withinAssumptions(scenario, given)));
  });
}
