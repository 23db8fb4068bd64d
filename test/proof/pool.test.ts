import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';

const root = fileURLToPath(new URL('../..', import.meta.url));
const rules = join(root, 'machines/placement.ts');

/** Runs the check in a process of its own, with one edit to the rules of placement. */
async function checkWith(mostCommits: number, from = '', to = '') {
  const source = await readFile(rules, 'utf8');
  expect(source).toContain(from);
  // A bundle has to lie inside the package, to find its dependencies.
  await mkdir(join(root, '.cache'), { recursive: true });
  const scratch = await mkdtemp(join(root, '.cache', 'pool-'));
  onTestFinished(() => rm(scratch, { recursive: true }));
  const outfile = join(scratch, 'check.mjs');
  const seed = (bundle) =>
    bundle.onLoad({ filter: /placement\.ts$/ }, ({ path }) =>
      path === rules ? { contents: source.replace(from, to), loader: 'ts' } : undefined,
    );
  await build({
    entryPoints: [join(root, 'test/proof/pool-check.ts')],
    outfile,
    bundle: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
    logLevel: 'error',
    plugins: [{ name: 'seed', setup: seed }],
  });
  return JSON.parse(
    (await promisify(execFile)(process.execPath, [outfile, `${mostCommits}`], { timeout: 150_000 })).stdout,
  );
}

test('wherever its worker dies, a queued run stays with the instances that it was bound to', async () => {
  const { crashes, violations } = await checkWith(Infinity);
  expect(violations).toEqual([]);
  expect(crashes).toBeGreaterThan(20);
});

test.for([
  ['a run that has begun can be placed again', 'if (!isUnbegun(state)) return null;', ''],
  ['a worker in an outage takes a run from the queue', 'hindrance.passes &&', 'false &&'],
  ['a run that its worker refuses does not say why', 'hindrance.passes &&', ''],
  ['a worker that is a clone of the machine drives the run', '(plan.machine ?? machine) !== machine', 'false'],
  ['a worker that has no engine at the same address drives the run', ' && taker.machine === machine', ''],
  ['a worker that shares the machine, and cannot reach the logged address drives the run', 'taker.hasAddress && ', ''],
])('the check finds it when %s', async ([violation, from, to]) => {
  expect((await checkWith(2, from, to)).violations).toContain(violation);
});
