import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { memoryStore } from '../../dist/stores/memory/index.js';
import { sqliteStore } from '../../dist/stores/sqlite/index.js';
import { simulate } from '../../dist/verify/index.js';
import { simulateStrictly } from '../../dist/verify/strictly.js';
import { scenarioArbitrary } from '../../dist/verify/testing/index.js';
import { isThorough } from '../thorough.js';

// Level 3 of the proof. For a longer hunt, set CLOSEOUT_SEED and CLOSEOUT_SCALE, or use "npm run soak".
const seed = Number(process.env.CLOSEOUT_SEED ?? 1);
const scale = Number(process.env.CLOSEOUT_SCALE ?? (isThorough ? 3 : 1));
const scratch = mkdtempSync(join(tmpdir(), 'closeout-generated-'));
afterAll(() => rmSync(scratch, { recursive: true }));

let stores = 0;
const sqlite = () => sqliteStore(join(scratch, `${stores++}.db`));

test.for([
  { name: 'memory', open: memoryStore, numRuns: 20, maxFaults: 10 },
  { name: 'memory, in wide scenarios', open: memoryStore, numRuns: 30, wide: true },
  {
    name: 'memory, with a shared resource',
    open: memoryStore,
    numRuns: 10,
    wide: true,
    providers: { staging: { shared: true } },
  },
  { name: 'SQLite', open: sqlite, numRuns: 6, wide: true },
])(
  'the real controller keeps every invariant on $name',
  { timeout: 120_000 * scale },
  async ({ open, numRuns, providers, maxFaults, wide }) => {
    const seen = new Set();
    const property = fc.asyncProperty(
      scenarioArbitrary({ providers, maxRuns: 3, maxFaults, wide }),
      async (scenario) => {
        const store = open();
        const { violations, events } = await simulateStrictly(scenario, { store }).finally(() => store.close());
        for (const { type } of events) seen.add(type);
        expect(violations).toEqual([]);
      },
    );
    const details = await fc.check(property, { seed, numRuns: numRuns * scale });
    if (details.failed) {
      mkdirSync('.cache', { recursive: true });
      writeFileSync('.cache/shrunk.json', JSON.stringify(details.counterexample?.[0], null, 2));
      throw new Error(`Replay with: closeout simulate .cache/shrunk.json\n${fc.defaultReportMessage(details)}`, {
        cause: details.errorInstance,
      });
    }
    expect([...seen]).toEqual(expect.arrayContaining(['run.resumed', 'resource.gaveUp', 'resource.woken']));
  },
);

test('a failure shrinks to a scenario file with one fault', async () => {
  const invariants = [
    {
      name: 'calm',
      statement: '',
      check: ({ record }) => (record.cleanup.resources.host.errors[0] ? 'a call failed' : undefined),
    },
  ];
  const property = fc.asyncProperty(
    scenarioArbitrary(),
    async (scenario) => (await simulate(scenario, { invariants })).ok,
  );
  const { counterexample } = await fc.check(property, { seed: 1 });
  const file = JSON.stringify(counterexample[0]);

  expect(JSON.parse(file).faults).toHaveLength(1);
  expect((await simulate(JSON.parse(file), { invariants })).violations).toEqual([
    { invariant: 'calm', message: 'a call failed' },
  ]);
});

test('wide scenarios have every kind of trouble, and other scenarios have none of them', () => {
  const kinds = `shutdown graceMs store-outage losesAnswer set-clock join resume quick controllers maxCallsPerScope
    host.finish throws retry hooks nonsense quotesSecrets losesSecrets rereadableSecret namesInstance deleteAfter
    other-instance skipped`.split(/\s+/);
  const foundIn = (options) => {
    const text = JSON.stringify(fc.sample(scenarioArbitrary(options), { seed: 1, numRuns: 200 }));
    return kinds.filter((kind) => text.includes(`"${kind}"`));
  };
  expect(foundIn({ wide: true })).toEqual(kinds);
  expect(foundIn({})).toEqual(['host.finish']);
});
