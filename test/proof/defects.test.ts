import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { chartProperties } from '../../dist/verify/chart-proof.js';
import { invariants, liveness } from '../../dist/verify/invariants.js';
import { simulate } from '../../dist/verify/simulate.js';
import { isThorough } from '../thorough.js';
import { defects } from './defects.js';
import { root, runSeeded } from './seeded.js';

const slug = (name) => name.replace(/\W+/g, '-').replace(/^-/, '');

function verifyWith({ edits, resources = { host: {} }, interactive }) {
  const main = `import { verify } from './verify/proof.ts';
    console.log(JSON.stringify(await verify(${JSON.stringify({ resources, interactive })})));`;
  return runSeeded(main, edits);
}

test('every defect still fits the source', async () => {
  for (const [file, from] of defects.flatMap(({ edits }) => edits))
    expect((await readFile(join(root, file), 'utf8')).includes(from), `${file}: ${from}`).toBe(true);
});

const isFirstOfItsInvariant = (defect) => defect === defects.find(({ caughtBy }) => caughtBy === defect.caughtBy);
const tried = defects.filter((defect) => isThorough || defect.chart || defect.inCi || isFirstOfItsInvariant(defect));

test.for(tried)('the proof fails when $name', async (defect) => {
  const proof = await verifyWith(defect);
  const broken = (results) => results.filter(({ holds }) => holds === false).map(({ name }) => name);
  expect(proof.ok).toBe(false);
  expect(broken(proof.invariants)).toContain(defect.caughtBy);
  if (defect.chart) expect(broken(proof.chart)).toContain(defect.chart);
  // The searches of single faults and of each region come first, and must have passed.
  if (defect.needsPair) expect(proof.searches.at(-1).name).toMatch(/any two faults/);

  const { scenario, timeline, reproduces, invariant, message } = proof.counterexample;
  const saved = `../fixtures/counterexamples/${slug(defect.name)}`;
  await expect(`${[`${invariant}: ${message}`, '', ...timeline].join('\n')}\n`).toMatchFileSnapshot(`${saved}.txt`);
  await expect(`${JSON.stringify(scenario, null, 2)}\n`).toMatchFileSnapshot(`${saved}.json`);
  expect(reproduces, 'the real controller, with the defect, breaks the invariant in the scenario').toBe(
    defect.replays ?? true,
  );
  expect((await simulate(scenario)).violations, 'the shipped code passes the same scenario').toEqual([]);
});

test('every invariant, and every property of the chart, catches at least one defect', () => {
  expect(new Set(defects.map(({ caughtBy }) => caughtBy))).toEqual(
    new Set([...invariants, liveness].map(({ name }) => name)),
  );
  expect(new Set(defects.flatMap(({ chart }) => chart ?? []))).toEqual(new Set(Object.keys(chartProperties)));
});
