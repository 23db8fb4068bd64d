import fc from 'fast-check';
import { expect, test } from 'vitest';
import { RunnerReport } from '../../backends/supervisor/runner-report.js';

const honest = ['phase 0', 'open 0 41', 'close 0 exit 0', 'phase 1', 'open 1 42', 'close 1 signal 35', 'end ok 2 2'];
const textOf = (lines: string[]) => lines.map((line) => `${line}\n`).join('');

function read(input: string | Uint8Array, size = 1000) {
  const report = new RunnerReport();
  Object.assign(report.asked, { phases: 2, commands: 2 });
  const bytes = Buffer.from(input);
  const lines = [];
  for (let at = 0; at < bytes.length; at += size) lines.push(...report.push(bytes.subarray(at, at + size)));
  return { status: report.status, isVoid: report.isVoid, lines };
}

test('an honest report reads the same however it is cut', () => {
  for (const size of [1, 7, 1000]) {
    const { status, lines } = read(textOf(honest), size);
    expect(status).toBe('ok');
    expect(lines[5]).toEqual({ type: 'close', command: 1, exit: { exitCode: null, signal: 35 } });
  }
});

test.each([
  ['an unparsable line', honest.with(1, 'open 0 41 ')],
  ['a word for a timeout', honest.with(6, 'end timeout 2 2')],
  ['a phase out of order', ['phase 1', 'end ok 1 0']],
  ['a phase that was not asked for', honest.toSpliced(6, 1, 'phase 2', 'end ok 3 2')],
  ['a second last line', [...honest, 'end ok 2 2']],
  ['a group left open', honest.toSpliced(5, 1)],
  ['a group closed twice', honest.toSpliced(5, 0, 'close 1 exit 0')],
  ['wrong counters', honest.with(6, 'end ok 2 1')],
  ['an impossible exit code', honest.with(2, 'close 0 exit 256')],
  ['no last line', honest.slice(0, -1)],
])('%s voids the report', (_, lines) => {
  expect(read(textOf(lines)).status).toBeUndefined();
});

test('a line with no end is void within a few bytes, and is not buffered', () => {
  expect(read('9'.repeat(49)).isVoid).toBe(true);
});

test('no bytes crash the parser, and none may be added at either end of a report', () => {
  const property = fc.property(fc.uint8Array({ minLength: 1 }), fc.integer({ min: 1, max: 50 }), (noise, size) => {
    const report = Buffer.from(textOf(honest));
    for (const parts of [[noise], [noise, report], [report, noise]]) {
      expect(read(Buffer.concat(parts), size).status).toBeUndefined();
    }
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test('no line can be dropped, repeated or moved', () => {
  const index = fc.nat(honest.length - 1);
  const property = fc.property(index, index, fc.constantFrom('drop', 'repeat', 'move'), (from, to, change) => {
    const rest = change === 'repeat' ? honest : honest.toSpliced(from, 1);
    const text = textOf(change === 'drop' ? rest : rest.toSpliced(to, 0, honest[from] ?? ''));
    expect(read(text).status).toBe(text === textOf(honest) ? 'ok' : undefined);
  });
  fc.assert(property, { seed: 2, numRuns: 1000 });
});
