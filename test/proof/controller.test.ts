import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { memoryStore } from '../../stores/memory/index.js';
import { sqliteStore } from '../../stores/sqlite/index.js';
import { simulate } from '../../verify/index.js';
import { scenarioArbitrary } from '../../verify/testing/index.js';

// Level 3 of the proof. For a longer hunt, set CLOSEOUT_SEED and CLOSEOUT_SCALE.
const seed = Number(process.env.CLOSEOUT_SEED ?? 1);
const scale = Number(process.env.CLOSEOUT_SCALE ?? 1);
const scratch = mkdtempSync(join(tmpdir(), 'closeout-generated-'));
afterAll(() => rmSync(scratch, { recursive: true }));

let stores = 0;
const sqlite = () => sqliteStore(join(scratch, `${stores++}.db`));

test.for([
  { name: 'memory', open: memoryStore, numRuns: 150, providers: {} },
  { name: 'memory, with a shared resource', open: memoryStore, numRuns: 50, providers: { staging: { shared: true } } },
  { name: 'SQLite', open: sqlite, numRuns: 30, providers: {} },
])(
  'the real controller keeps every invariant on $name',
  { timeout: 120_000 * scale },
  async ({ open, numRuns, providers }) => {
    const seen = new Set();
    const property = fc.asyncProperty(scenarioArbitrary({ providers, maxRuns: 4, maxFaults: 10 }), async (scenario) => {
      const store = open();
      const { violations, events } = await simulate(scenario, { store }).finally(() => store.close());
      for (const { type } of events) seen.add(type);
      expect(violations).toEqual([]);
    });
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
