import { existsSync, readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { localBackend } from '../../backends/local/index.js';
import { createController } from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';
import { folderWith } from '../local/sandbox.js';
import { filesSuite } from './suite.js';

filesSuite((root) => localBackend({ root }), { trees: 15 });

/** Makes `d/top.log`, and a file and a folder whose paths are longer than the system can open. */
const deep = `mkdir "d"; chdir "d"; open F, ">top.log";
  until (length(getcwd) > 3900) { mkdir "x" x 100; chdir "x" x 100 }
  open F, ">", "f" x 250; mkdir "g" x 250`;

async function run(script, request) {
  const controller = createController({ backend: localBackend({ root: folderWith() }), store: memoryStore() });
  onTestFinished(() => controller.close());
  const { artifacts, cleanup } = await controller.run({
    argv: ['perl', '-MCwd', '-e', script],
    input: null,
    ...request,
  });
  expect(cleanup.status).toBe('verified');
  return { ...artifacts, reasons: artifacts.items.map(({ path, reason }) => [basename(path).slice(0, 7), reason]) };
}

test('a folder whose name is not UTF-8 is named, where a glob could match inside it', async () => {
  const { reasons } = await run('mkdir "b\\377"; open F, ">$_" for "a.log", "b\\377/c.log", "d\\377"', {
    artifacts: ['**/*.log'],
  });
  expect(reasons).toEqual([
    ['a.log', null],
    ['b\uFFFD', 'unreadable'],
  ]);
});

test('what lies too deep to be opened is named, and costs no other file', async () => {
  expect((await run(deep, { artifacts: ['d'] })).reasons).toEqual([
    ['top.log', null],
    ['fffffff', 'not-a-plain-file'],
    ['ggggggg', 'not-a-plain-file'],
  ]);
});

test('a checkpoint names what another run would not get: a path that is too long, and a name or link that is no text', async () => {
  const script = `symlink "t\\377", "a"; open F, ">b\\357\\277\\275"; ${deep}`;
  expect((await run(script, { checkpoint: 'always' })).checkpoint).toMatchObject({
    status: 'collected',
    detail: expect.stringMatching(/: a, b\uFFFD, d\/x[x/]+, d\/x[x/]+$/),
  });
});

test("the artifacts reach their folder without waiting until the host's removal is confirmed", async () => {
  const out = folderWith();
  const backend = localBackend({ root: folderWith() });
  const { host } = backend.providers;
  const wasThere = [];
  async function inspect(id, context) {
    const found = await host.inspect(id, context);
    if (found === null) wasThere.push(await vi.waitUntil(() => existsSync(join(out, 'a')), 30_000).catch(() => false));
    return found;
  }
  const providers = { ...backend.providers, host: { ...host, inspect } };
  const controller = createController({ backend: { ...backend, providers }, store: memoryStore() });
  onTestFinished(() => controller.close());
  const record = await controller.run({ argv: ['touch', 'a'], input: null, artifacts: ['a'] }, { out });
  expect([record.phase, wasThere[0], readdirSync(out)]).toEqual(['complete', true, ['a']]);
});
