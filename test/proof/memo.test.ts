import { expect, test } from 'vitest';
import { pending } from '../../dist/core.js';
import { invariants } from '../../dist/verify/invariants.js';
import { Memo } from '../../dist/verify/system/memo.js';
import { follow, rootOf, search } from '../../dist/verify/system/search.js';
import { streaming } from '../../dist/verify/system/searches.js';
import { together } from '../../dist/verify/system/spaces.js';

test('values share an object only if they are equal at every depth', () => {
  const fields = () => [null, undefined, NaN, Infinity, 0, '0', 'a-1', 'a-2', [], {}, [0], { 0: 0 }, [[0]], [[1]]];
  const values = () => [{}, { a: 1, b: 1 }, { b: 1, a: 1 }, ...fields().map((a) => ({ a }))];
  const memo = new Memo();
  const first = values();
  expect(first.map((value) => first.indexOf(memo.one(value)))).toEqual([...first.keys()]);
  expect(values().map((value) => first.indexOf(memo.one(value)))).toEqual([...first.keys()]);
  expect(memo.one({ a: new Set([1]) })).not.toBe(memo.one({ a: new Set([2]) }));
});

test("a user's invariant meets every moment of a walk that follows each move to its end", async () => {
  const model = streaming();
  const textOf = (state, record, event) => JSON.stringify([state.position.value, pending(state), record, event]);

  const walked = new Set();
  const visit = ({ state, projection, last }) =>
    walked.add(textOf(state, last?.projected.after ?? projection.record, last?.event));
  const space = together(1, false);
  const root = rootOf(model, space, visit);
  const nodes = new Map([[space.key(root), root]]);
  for (const node of nodes.values()) {
    for (const option of space.moves(node)) {
      const next = follow(space, option, visit);
      if (next && !nodes.has(space.key(next))) nodes.set(space.key(next), next);
    }
  }

  const met = new Set();
  const spy = { name: 'spy', check: ({ state, record, event }) => void met.add(textOf(state, record, event)) };
  const { states } = await search(model, together(1, false), { invariants: [...invariants, spy], maxStates: 1e4 });
  expect(states).toBe(nodes.size);
  expect(met).toEqual(walked);
});
