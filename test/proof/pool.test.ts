import { expect, test } from 'vitest';
import { runSeeded } from './seeded.js';

/** Runs the check with one edit to the rules of placement. */
function checkWith(mostCommits: number, from = '', to = '') {
  return runSeeded("import './test/proof/pool-check.ts';", [['machines/placement.ts', from, to]], [`${mostCommits}`]);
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
