// The programs in test/fixtures/released/ are written for 0.1.0, and are never edited. If one fails, so do users' programs.
import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { root, runScript } from '../embed/run-example.js';

test.each([
  ['a hand-written backend and every hook', 'backend.js'],
  ['a hand-written store', 'store.js'],
  ['the actor', 'actor.js'],
  ['the pure core', 'core.js'],
  ['the command line', 'cli.js'],
])('a program that uses %s still works', async (_, file) => {
  const { code, stderr } = await runScript(`test/fixtures/released/${file}`);
  expect(code, stderr).toBe(0);
});

test.each([
  ['implements the contracts', 'consumer.ts'],
  ['wraps a controller', 'wrappers.ts'],
])('a TypeScript program that %s still compiles', (_, file) => {
  const flags = '--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --types node'.split(' ');
  const { status, stdout } = spawnSync('node_modules/.bin/tsc', [...flags, `test/fixtures/released/${file}`], {
    cwd: root,
    encoding: 'utf8',
  });
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
});
