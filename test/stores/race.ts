import { expect } from 'vitest';
import type { Store } from '../../stores/store.js';
import { script } from './child.js';
import { scanAll } from './samples.js';

/** Starts processes on a store that does not exist yet, all at one moment. `opening` is code that defines `store`. */
export async function expectFairRace(processes: number, opening: string, store: Store) {
  const start = script(`
    import { once } from 'node:events';
    ${opening}
    const id = process.argv[2];
    const append = async (stream, seq, committedMicros, admission) => {
      const summary = { backend: 'fake', open: true, resting: false, dueAt: null, unconfirmedScopes: [], committedMicros };
      return (await store.append({ stream, entries: [{ seq, body: id, hash: id }], summary, lease: null, admission })).status;
    };
    console.log('"ready"');
    await once(process.stdin.resume(), 'end');
    const shared = await append('shared', 1, 0);
    const paid = await append('paid-' + id, 1, 10, { scopes: [], maxUnconfirmed: 0, budgetMicros: 30 });
    for (let seq = 1; seq <= 10; seq++) await append(id, seq, 0);
    console.log(JSON.stringify({ shared, paid, owner: await store.owner() }));
    await store.close();`);
  const children = Array.from({ length: processes }, (_, index) => start([`run-${index}`]));
  await Promise.all(children.map(({ next }) => next()));
  for (const { child } of children) child.stdin.end();
  const answers = await Promise.all(children.map(({ next }) => next()));

  expect(await Promise.all(children.map(({ exited }) => exited))).toEqual(children.map(() => [0, null]));
  expect(new Set(answers.map(({ owner }) => owner))).toEqual(new Set([await store.owner()]));
  expect(answers.filter(({ shared }) => shared === 'committed')).toHaveLength(1);
  expect(answers.filter(({ paid }) => paid === 'committed')).toHaveLength(3);
  expect(await scanAll(store)).toHaveLength(1 + 3 + 10 * processes);
}
