import { afterAll, expect, test } from 'vitest';
import { dockerHost } from '../../../backends/docker/index.js';
import { resourceName } from '../../../controller/requests/plan.js';
import { user } from '../../cli/home.js';
import { startEngine } from './engine.js';

const engine = await startEngine();
afterAll(engine.stop);
const inContainer = ['--backend', 'docker', '--image', engine.image];
const withEngine = { env: { DOCKER_HOST: engine.dockerHost } };

test('a task runs in a container with its input, secret and user, and the container is seen gone', async (t) => {
  const me = user(t, { ...withEngine.env, TOKEN: 'hunter-secret' });
  me.write('input/source', 'copied ');
  const flags = [
    '--in',
    'input',
    '--secret',
    'TOKEN',
    '--user',
    'app',
    '--network',
    'none',
    '--artifact',
    'r',
    '--out',
    'out',
  ];
  const script = 'echo "is $TOKEN"; { cat source; id -un; } >r; exit 3';
  const { code, stdout } = await me.closeout('run', ...inContainer, ...flags, '--', 'sh', '-c', script);
  expect([code, stdout]).toEqual([3, expect.stringMatching(/^is \*\*\*\n.*✓ host +removed/s)]);
  expect([me.read('out/r'), await engine.containers()]).toEqual(['copied app\n', []]);
});

test('--memory and --cpus are logged as the host’s params', async (t) => {
  const me = user(t, withEngine.env);
  await me.closeout('run', '--id', 'a', ...inContainer, '--memory', '64m', '--cpus', '1.5', 'true');
  const [requested] = (await me.json('events', 'a')).value;
  expect(requested.data.request.params).toEqual({ host: { image: engine.image, memoryBytes: 2 ** 26, cpus: 1.5 } });
  expect(await engine.containers()).toEqual([]);
});

test.for([
  ['cleanup', [], 'sleep 2', 'success'],
  ['cancel', ['left'], 'sleep 600', 'cancelled'],
] as const)(
  'after a crash, %s finds the engine in the log, whatever DOCKER_HOST is',
  async ([command, args, script, outcome], t) => {
    const me = user(t);
    const running = me.start(
      ['run', '--id', 'left', '--temp-key', ...inContainer, 'sh', '-c', `echo started; ${script}`],
      withEngine,
    );
    await running.said('started');
    running.child.kill('SIGKILL');
    await running.done;
    expect(await me.closeout(command, ...args)).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(`task +${outcome}`),
    });
    expect([await engine.containers(), me.leftovers()]).toEqual([[], []]);
  },
);

test('cleanup sweeps an engine that a recent run used, with no flag', async (t) => {
  const me = user(t);
  await me.start(['run', '--id', 'a', ...inContainer, 'true'], withEngine).done;
  const [requested] = (await me.json('events', 'a')).value;
  const labels = { ...requested.data.labels, run: 'unheard-of', expiry: '1' };
  const intent = { name: resourceName(labels, 'host'), labels, idempotencyKey: 'x', expiresAt: 1000, dependencies: {} };
  const { signal } = new AbortController();
  const context = { signal, unwanted: signal, params: {}, progress() {}, count() {} };
  const { id } = await dockerHost({ dockerHost: engine.dockerHost, image: engine.image }).create(intent, context);

  expect(await me.json('cleanup')).toMatchObject({
    code: 0,
    value: { sweep: { orphans: [{ id, status: 'removed' }] } },
  });
  expect(await engine.containers()).toEqual([]);
});

test('self-test passes an image that fits the pin, names a mismatch, and leaves no container', async (t) => {
  const me = user(t, withEngine.env);
  const { code, value } = await me.json('self-test', '--image', engine.image);
  const pinned = (id: string) => me.closeout('self-test', '--image', engine.image, '--pin-runtime', id);
  expect([code, (await pinned(value.handshake.runtimeId)).code]).toEqual([0, 0]);
  expect(await pinned('other')).toMatchObject({ code: 1, stdout: expect.stringContaining('but other is pinned') });
  expect(await engine.containers()).toEqual([]);
});
