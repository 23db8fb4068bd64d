import { expect, test } from 'vitest';
import { libraryStatesOf } from '../../bench/library-search.js';
import { advance, pending } from '../../dist/core.js';
import { assembleRecord, factsProjection } from '../../dist/projections/completion.js';
import { invariants } from '../../dist/verify/invariants.js';
import { Memo } from '../../dist/verify/system/memo.js';
import { search } from '../../dist/verify/system/search.js';
import { modelOf, ordered, sessionOn, streaming } from '../../dist/verify/system/searches.js';
import { together } from '../../dist/verify/system/spaces.js';
import { Lists, Table } from '../../dist/verify/system/table.js';

test('values share an object only if they are equal at every depth', () => {
  const fields = () => [
    null,
    undefined,
    NaN,
    Infinity,
    0,
    '0',
    'a-1',
    'a-2',
    [],
    {},
    [0],
    { 0: 0 },
    [[0]],
    [[1]],
    [[0], 0],
    [[0, 0]],
  ];
  const values = () => [{}, { a: 1, b: 1 }, { b: 1, a: 1 }, ...fields().map((a) => ({ a }))];
  const memo = new Memo();
  const first = values();
  expect(first.map((value) => first.indexOf(memo.one(value)))).toEqual([...first.keys()]);
  expect(values().map((value) => first.indexOf(memo.one(value)))).toEqual([...first.keys()]);
  expect(memo.one({ a: new Set([1]) })).not.toBe(memo.one({ a: new Set([2]) }));
});

test('lists share a number only if their keys are the same', () => {
  const keys = [0, 1, -1, 0.5, 2 ** 30, 2 ** 32, '0', '', null, undefined, false, true, {}, {}];
  const all = keys.flatMap((one) => keys.flatMap((other) => keys.map((third) => [one, other, third])));
  const lists = new Lists();
  expect(all.map((list) => lists.of(list))).toEqual([...all.keys()]);
  expect(all.toReversed().map((list) => lists.of([...list]))).toEqual([...all.keys()].reverse());
});

test('a table that starts afresh while it makes a value never gives that value for another key', () => {
  const table = new Table(3);
  const sumTo = (last) => table.at([last], () => (last === 0 ? 0 : last + sumTo(last - 1)));
  expect([7, 0, 1, 2, 3, 7, 6].map(sumTo)).toEqual([28, 0, 1, 3, 6, 28, 21]);
});

test.for([
  ['an order of deletes', ordered],
  ['a session', sessionOn('stays')],
])(
  'with %s, each record that the search folds part by part is the one that the whole fold gives',
  async ([, model]) => {
    const factsBehind = new Map();
    const steps = new Set();
    const onVisit = ({ state: { plan }, projection, last }) => {
      factsBehind.set(projection.record, projection.facts);
      const step = last?.projected;
      if (step === undefined || step.event.type === 'run.requested' || steps.has(step)) return;
      steps.add(step);
      const at = step.after.updatedAt;
      const facts = advance(factsProjection, factsBehind.get(step.before), [{ ...step.event, at }], plan);
      expect(JSON.stringify(step.after)).toBe(JSON.stringify(assembleRecord(plan, facts, at, at)));
    };
    await search(model, together(1, false), { invariants: [], maxStates: 1e4, onVisit });
    expect(steps.size).toBeGreaterThan(300);
  },
);

test.for([
  ['a stream', streaming()],
  ['two resources', modelOf({ key: {}, host: { dependsOn: ['key'] } })],
])(
  'with %s, the search meets the same states and moments as @xstate/graph does with nothing remembered',
  async ([, model]) => {
    const textOf = (state, record, event) => JSON.stringify([state.position.value, pending(state), record, event]);

    const walked = new Set();
    const visit = ({ state, projection, last }) =>
      walked.add(textOf(state, last?.projected.after ?? projection.record, last?.event));
    const libraryStates = libraryStatesOf(model, together(1, false), { remembers: false, visit });

    const met = new Set();
    const spy = { name: 'spy', check: ({ state, record, event }) => void met.add(textOf(state, record, event)) };
    const { states } = await search(model, together(1, false), { invariants: [...invariants, spy], maxStates: 1e4 });
    expect(states).toBe(libraryStates);
    expect(met.size).toBe(walked.size);
    expect([...walked].filter((moment) => !met.has(moment))).toEqual([]);
  },
);
