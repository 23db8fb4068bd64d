import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, type TestContext, test } from 'vitest';
import { writeArchive } from '../../../backends/docker/archive.js';
import { endpointOf } from '../../../backends/docker/endpoint.js';
import { Engine } from '../../../backends/docker/engine.js';
import { bin, user } from '../../cli/home.js';
import { startPostgres } from '../postgres/server.js';
import { workerNode } from '../postgres/worker-fleet.js';
import { startEngine, type TestEngine } from './engine.js';
import { contextOf } from './sandbox.js';

const [a, b, postgres] = await Promise.all([startEngine(), startEngine(), startPostgres()]);
afterAll(() => Promise.all([a.stop(), b.stop(), postgres.stop()]));

/** A machine with a name, a state folder and an engine of its own. All of them have their engine at one address. */
function machine(t: TestContext, name: string, engine: TestEngine, shared: NodeJS.ProcessEnv) {
  const me = user(t, { ...shared, DOCKER_HOST: 'unix://engine.sock' });
  symlinkSync(engine.socketPath, join(me.cwd, 'engine.sock'));
  const worker = [workerNode(), bin, 'worker', '--backend', 'docker', '--store', postgres.url];
  return () => {
    const started = me.launch('unshare', ['--uts', 'sh', '-c', 'busybox hostname "$0" && exec "$@"', name, ...worker]);
    const lines = () =>
      started.seen.stderr
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line));
    return { ...started, about: (runId: string) => lines().filter((line) => line.runId === runId) };
  };
}

test('two machines serve one backend, and a run whose worker dies waits for that machine', async (t) => {
  const shared = { CLOSEOUT_STORE: postgres.url, CLOSEOUT_BLOBS: join(user(t).dir, 'blobs') };
  const [startAlpha, startBeta] = [machine(t, 'alpha', a, shared), machine(t, 'beta', b, shared)];
  const producer = user(t, shared);
  const enqueue = (id: string, script: string) =>
    producer.closeout(
      'run',
      '--enqueue',
      '--id',
      id,
      '--backend',
      'docker',
      '--image',
      a.image,
      '--in',
      '.',
      'sh',
      '-c',
      script,
    );

  producer.write('file', 'old\n');
  expect((await enqueue('long', 'cat file; until [ -e /go ]; do sleep 0.2; done; exit 3')).code).toBe(0);
  producer.write('file', 'new\n');
  const alpha = startAlpha();
  await expect
    .poll(async () => (await producer.closeout('logs', 'long')).stdout, { timeout: 120_000, interval: 2000 })
    .toBe('old\n');
  alpha.child.kill('SIGKILL');
  await alpha.done;
  const before = (await producer.json('events', 'long')).value;

  const beta = startBeta();
  await enqueue('short', 'cat file');
  await Promise.all([beta.said('run short ended'), beta.said('run long is stuck')]);
  expect(beta.about('short').at(-1)).toMatchObject({ machine: 'beta', outcome: 'success', cleanup: 'verified' });
  const views = [['list'], ['list', '--stuck'], ['list', '--stuck', '--summary'], ['show', 'long']];
  for (const { stdout } of await Promise.all(views.map((args) => producer.closeout(...args))))
    expect(stdout).toMatch(/no driver.*beg[au]n on alpha|begun on alpha: no driver/);
  expect((await producer.json('events', 'long')).value).toEqual(before);

  const [{ Id: id }] = await a.containers();
  const { signal } = contextOf();
  await writeArchive({ engine: new Engine(endpointOf(a.dockerHost, {})), id, signal }, '/', [
    { header: { name: 'go' } },
  ]);
  const back = startAlpha();
  await back.said('run long ended');
  expect([...alpha.about('long'), ...beta.about('long'), ...back.about('long')]).toMatchObject([
    { event: 'run.begun', machine: 'alpha' },
    {
      event: 'run.stuck',
      machine: 'alpha',
      cause: expect.stringMatching(/on alpha, where it began.* --store postgres:\/\/closeout@/),
    },
    { event: 'run.ended', exitCode: 3, cleanup: 'verified' },
  ]);
  expect([await a.containers(), await b.containers()]).toEqual([[], []]);
});
