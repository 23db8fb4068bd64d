import { transformSync } from 'esbuild';
import { expect, test } from 'vitest';
import { mutantsOf, mutated, shuffled } from '../../scripts/mutants/mutate.js';
import { kindsOf } from '../../scripts/mutants/names.js';

const mutantsIn = (source) => mutantsOf('sample.ts', source, kindsOf([source]));
const sourcesFrom = (source) => mutantsIn(source).map((mutant) => mutated(source, mutant));

test.for([
  ['const x = a < b;', ['const x = (true);', 'const x = (false);', 'const x = (a <= b);', 'const x = (a >= b);']],
  ['const x = a === b;', ['const x = (true);', 'const x = (false);', 'const x = (a !== b);']],
  ['const x = a && b;', ['const x = (true);', 'const x = (false);', 'const x = (a || b);']],
  ['const x = a ?? b ?? c;', ['const x = ((a ?? b) && c);', 'const x = (a && b) ?? c;']],
  ['const x = !a;', ['const x = (a);']],
  ['const x = a - b;', ['const x = (a + b);']],
  ['const x = true;', ['const x = (false);']],
  ['const x = a.some(b);', ['const x = (a.every(b));']],
  ['const x = Math.min(a, b);', ['const x = (Math.max(a, b));']],
  ['if (a) b();', ['if ((true)) b();', 'if ((false)) b();', 'if (a) ;']],
  ['const x = { a, ...b };', ['const x = { ...b };', 'const x = { a, };']],
  ['const x = [a, b];', ['const x = [b];', 'const x = [a, ];']],
])('%s has the expected mutants, and each parses', ([source, expected]) => {
  expect(sourcesFrom(source)).toEqual(expected);
  for (const text of expected) transformSync(text, { loader: 'ts' });
});

test('a name is replaced by another of its own kind', () => {
  const source = `
    type Status = 'failed' | 'complete';
    type Reply = { kind: 'failed' } | { kind: 'created' };
    const eventTypes = { 'task.sent': a, 'task.ended': a, 'run.ended': a };
    const states = { open: { description: 'Open.', on: { go: 'shut' } }, shut: { description: 'Shut.' } };
    x.status = a ? 'failed' : 'complete';
    x.kind = a ? 'failed' : 'created';
    send('task.sent', 'other');`;
  const renamed = mutantsIn(source).filter(({ to }) => to.startsWith("'"));
  expect(renamed.map(({ line, from, to }) => `${line} ${from} ${to}`)).toEqual([
    "5 'shut' 'open'",
    "6 'failed' 'complete'",
    "6 'complete' 'failed'",
    "7 'failed' 'created'",
    "7 'created' 'failed'",
    "8 'task.sent' 'task.ended'",
  ]);
});

test('types, imports and prose are never mutated', () => {
  const source = `
    import { a } from 'open';
    export { b } from 'shut';
    type State = 'open' | 'shut';
    interface Row { readonly on: true; readonly pair: ['open', 'shut'] }
    true satisfies State extends string ? true : false;
    const state: State = a as 'open';
    const words = { description: 'open', detail: a ?? b, message: a + b, note: 'It is open.' };
    const text = a ? 'it is open' : \`it is \${a || 'shut'}\`;
    record.detail = a ?? b;`;
  expect(mutantsIn(source)).toEqual([]);
  expect(sourcesFrom("throw new Error(a ?? 'b');")).toEqual([';']);
});

test('an unrelated edit changes neither the ids of mutants nor their order in the shuffle', () => {
  const source = 'const x = [a < b, a < b, !c];';
  const ids = (text, seed) => shuffled(mutantsIn(text), seed).map(({ id }) => id);
  const before = ids(source, 1);
  expect(new Set(before).size).toBe(12);
  expect(ids(`const y = d + e;\n${source}`, 1).filter((id) => before.includes(id))).toEqual(before);
  expect(ids(source, 2)).not.toEqual(before);
});
