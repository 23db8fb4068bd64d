import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { durationMs, micros, moment, pairs, pathPairs, sizeBytes } from '../../cli/flags/values.js';
import { buildProgram } from '../../cli/program.js';
import { money } from '../../cli/text/words.js';

test('a duration has a unit on each number', () => {
  const good = ['90s', '1.5m', '1h30m', '1h 30m', '250ms', '7d', '2 minutes'];
  expect(good.map(durationMs)).toEqual([90_000, 90_000, 5_400_000, 5_400_000, 250, 604_800_000, 120_000]);
  for (const text of ['90', '1h30', '', 'soon', '-5s', '1,5m', '5 parsecs 2s', '1:30', '1M']) {
    expect(() => durationMs(text), text).toThrow('unit');
  }
});

test('a moment is so long ago, or a date that is local unless it has a zone', () => {
  expect(['2026-03-01', '2026-03-01 09:30', '2026-03-01T09:30+02:00'].map(moment)).toEqual([
    new Date(2026, 2, 1).getTime(),
    new Date(2026, 2, 1, 9, 30).getTime(),
    Date.UTC(2026, 2, 1, 7, 30),
  ]);
  for (const text of ['', '30', 'March', '2026-02-30', '2026-13-01', '2026-03-01T25:00', '01/03/2026'])
    expect(() => moment(text), text).toThrow('a duration or a date');
});

test('a size is in bytes, or in powers of 1024', () => {
  expect(['0', '4096', '1.5kB', '512m', '64 MiB', '2GB'].map(sizeBytes)).toEqual([
    0,
    4096,
    1536,
    2 ** 29,
    2 ** 26,
    2 ** 31,
  ]);
  for (const text of ['', 'MB', '-1', '12 apples', '1,5GB', '1.5']) expect(() => sizeBytes(text), text).toThrow('size');
});

test('an amount is read exactly, and prints as it was read', () => {
  expect(['0.07', '12', '.5', '1.005', '0.000001', '2.50000000'].map(micros)).toEqual([
    70_000, 12e6, 5e5, 1_005_000, 1, 25e5,
  ]);
  for (const text of ['', '.', '1,50', '$3', '-1', '1e3', '0.0000001'])
    expect(() => micros(text), text).toThrow('amount');
  const roundTrip = fc.property(fc.integer({ min: 0, max: 1e15 - 1 }), (amount) => micros(money(amount)) === amount);
  fc.assert(roundTrip, { seed: 1 });
});

test('a value may hold "=", a path too, and no name comes twice', () => {
  expect([pairs('A=b=c'), pairs('A='), pathPairs('a=b.txt=ff')]).toEqual([
    [['A', 'b=c']],
    [['A', '']],
    [['a=b.txt', 'ff']],
  ]);
  expect(() => pairs('A=2', pairs('A=1'))).toThrow('twice');
  expect(() => pairs('=1')).toThrow('name');
});

test('the reference names every command and flag', () => {
  const page = readFileSync(new URL('../../docs/cli.md', import.meta.url), 'utf8');
  const names = buildProgram().commands.flatMap((command) => [
    `\`${command.name()}`,
    ...command.options.map(({ long }) => long),
  ]);
  expect(names.filter((name) => !new RegExp(`${name}[ \`]`).test(page))).toEqual([]);
});
