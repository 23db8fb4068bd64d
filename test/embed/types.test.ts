import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { root } from './run-example.js';

test.each([
  ["an actor's input, snapshot and output keep the names of custom resources in their types", 'actor.ts'],
  ['a misspelt state, event or resource does not compile, and a plain request fits any controller', 'chart.ts'],
])('%s', (_, file) => {
  const flags = '--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --types node'.split(' ');
  const result = spawnSync('node_modules/.bin/tsc', [...flags, `test/embed/types/${file}`], {
    cwd: root,
    encoding: 'utf8',
  });
  expect(result).toMatchObject({ status: 0, stdout: '' });
});
