import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { afterAll, expect, test } from 'vitest';
import { chartProperties } from '../../verify/chart-proof.js';
import { invariants, liveness } from '../../verify/invariants.js';
import { simulate } from '../../verify/simulate.js';
import { isThorough } from '../thorough.js';
import { defects } from './defects.js';

const root = fileURLToPath(new URL('../..', import.meta.url));
// A bundle has to lie inside the package, to find its dependencies.
await mkdir(join(root, '.cache'), { recursive: true });
const scratch = await mkdtemp(join(root, '.cache', 'defects-'));
afterAll(() => rm(scratch, { recursive: true }));

const slug = (name) => name.replace(/\W+/g, '-').replace(/^-/, '');

/** Runs `verify` in a process of its own, on the source with the defect in it. */
async function verifyWith({ name, edits, resources = { host: {} }, interactive }) {
  const unused = new Set(edits);
  const seed = (bundle) =>
    bundle.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
      let contents = await readFile(path, 'utf8');
      for (const edit of edits.filter(([file, from]) => path === join(root, file) && contents.includes(from))) {
        contents = contents.replace(edit[1], edit[2]);
        unused.delete(edit);
      }
      return { contents, loader: 'ts' };
    });
  const outfile = join(scratch, `${slug(name)}.mjs`);
  const contents = `import { verify } from './verify/proof.ts';
    console.log(JSON.stringify(await verify(${JSON.stringify({ resources, interactive })})));`;
  await build({
    stdin: { contents, resolveDir: root },
    outfile,
    bundle: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
    logLevel: 'error',
    plugins: [{ name: 'seed', setup: seed }],
  });
  expect([...unused], 'edits that no longer fit the source').toEqual([]);
  return JSON.parse((await promisify(execFile)(process.execPath, [outfile], { timeout: 100_000 })).stdout);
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
