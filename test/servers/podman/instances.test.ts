import { rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, expect, type TestContext, test } from 'vitest';
import { writeArchive } from '../../../backends/docker/archive.js';
import { endpointOf } from '../../../backends/docker/endpoint.js';
import { Engine } from '../../../backends/docker/engine.js';
import { dockerHost } from '../../../backends/docker/index.js';
import { built, user } from '../../cli/home.js';
import { ifThorough } from '../../thorough.js';
import { startEngine, type TestEngine } from './engine.js';
import { contextOf } from './sandbox.js';

const [a, b] = await Promise.all([startEngine(), startEngine()]);
afterEach(() => Promise.all([a.clear(), b.clear()]));
afterAll(() => Promise.all([a.stop(), b.stop()]));
const inContainer = ['--backend', 'docker', '--image', a.image];

/** A host that names no instance, as in the logs of format 1. */
const unnamed = `import { dockerBackend } from '${built('backends/docker/index.js')}';
const { at, providers, ...backend } = dockerBackend();
export default { ...backend, providers: { ...providers, host: { ...providers.host, instance: undefined } } };`;

/** Kills the controller of the run `left` on engine A, and has B answer at A's address. The task exits 3 once it is let go. */
async function leftOnA(t: TestContext, { isBound = true } = {}) {
  const me = user(t);
  function answerWith({ socketPath }: TestEngine) {
    rmSync(join(me.dir, 'engine.sock'), { force: true });
    symlinkSync(socketPath, join(me.dir, 'engine.sock'));
  }
  answerWith(a);
  const config = isBound ? [] : ['--config', me.write('unnamed.mjs', unnamed)];
  const script = 'echo started; until [ -e /go ]; do sleep 0.1; done; exit 3';
  const running = me.start(['run', '--id', 'left', ...config, ...inContainer, 'sh', '-c', script]);
  await running.said('started');
  running.child.kill('SIGKILL');
  await running.done;
  answerWith(b);
  const [{ Id: id }] = await a.containers();
  const { signal } = contextOf();
  const target = { engine: new Engine(endpointOf(a.dockerHost, {})), id, signal };
  return { me, answerWith, letGo: () => writeArchive(target, '/', [{ header: { name: 'go' } }]) };
}

test('an engine keeps its name across a restart, and another on the same machine has its own', async () => {
  const nameOf = (engine: TestEngine) => dockerHost({ dockerHost: engine.dockerHost }).instance(contextOf());
  const before = await nameOf(a);
  await a.restart();
  expect(await nameOf(a)).toBe(before);
  expect(await nameOf(b)).not.toBe(before);
});

test.for([
  ['bound run', true, /belongs to Podman on .* but Podman on .* answers/],
  ['run that names no instance', false, /does not say which instance has the host/],
] as const)(
  'another engine at the same address leaves a %s alone, and its own finishes it',
  async ([, isBound, why], t) => {
    const { me, answerWith, letGo } = await leftOnA(t, { isBound });
    const before = (await me.json('events', 'left')).value;

    expect((await me.closeout('run', '--id', 'other', ...inContainer, 'true')).code).toBe(0);
    const cleanup = await me.json('cleanup');
    expect(cleanup.value).toMatchObject({
      ok: false,
      failed: [{ runId: 'left', message: expect.stringMatching(why) }],
    });
    expect(cleanup.code).not.toBe(0);
    expect((await me.json('events', 'left')).value).toEqual(before);
    expect((await me.json('list', '--stuck')).value).toMatchObject([{ runId: 'left' }]);
    expect(await a.containers()).toMatchObject([{ State: 'stopping' }]);

    await letGo();
    answerWith(a);
    expect((await me.json('cleanup')).value).toMatchObject({
      ok: true,
      records: [{ runId: 'left', task: { outcome: 'failure', exitCode: 3 }, cleanup: { status: 'verified' } }],
    });
    expect(await a.containers()).toEqual([]);
  },
);

test.for([true, ...ifThorough(false)])(
  'a run whose engine is gone for good is written off, and never verified (bound: %s)',
  async (isBound, t) => {
    const { me } = await leftOnA(t, { isBound });
    await me.closeout('cleanup', '--write-off', 'left', '--reason', 'the machine is gone');
    expect((await me.json('show', 'left')).value.cleanup).toMatchObject({
      status: 'written-off',
      resources: { host: { status: 'written-off' } },
    });
    expect((await me.json('list', '--stuck')).value).toEqual([]);
    expect(await a.containers()).toHaveLength(1);
  },
);
