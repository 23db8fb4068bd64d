import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { dockerBackend, dockerHost } from '../../../backends/docker/index.js';
import { createController } from '../../../index.js';
import { sqliteStore } from '../../../stores/sqlite/index.js';
import { callerOf, callsSuite, sh } from '../../sessions/calls-suite.js';
import { startEngine } from './engine.js';
import { openSandbox } from './sandbox.js';

const engine = await startEngine();
afterAll(engine.stop);
const options = { dockerHost: engine.dockerHost, image: engine.image, user: 'app' };

callsSuite(() => [dockerHost(options), dockerHost(options)], { finishSignal: 'SIGKILL' });

test('a session outlives its controller, runs a command once, and leaves no container', async () => {
  function newController() {
    const store = sqliteStore(join(engine.dir, 'runs.db'));
    const backend = dockerBackend({ ...options, root: join(engine.dir, 'keys') });
    const controller = createController({ backend, store, secrets: () => 'hunter-secret' });
    return { controller, close: () => controller.close().then(() => store.close()) };
  }
  const argv = ['sh', '-c', 'echo once >>tally; echo $$ $TOKEN'];
  const first = newController();
  const opened = await first.controller.open({ id: 'chat', input: null, secrets: ['TOKEN'], artifacts: ['tally'] });
  const result = await opened.exec(argv, { id: 'step-1' });
  expect(result).toMatchObject({ exitCode: 0, stdout: expect.stringMatching(/^\d+ \*\*\*\n$/) });
  await opened.spawn(['cat'], { id: 'server' });
  await first.close();

  const second = newController();
  const attached = await second.controller.attach('chat');
  expect(await attached.exec(argv, { id: 'step-1' })).toEqual(result);
  expect(`${await attached.readFile('/closeout/workspace/tally')}`).toBe('once\n');
  const server = await attached.command('server');
  await server.write('still here');
  await server.endInput();
  expect(await server.wait()).toMatchObject({ exitCode: 0, stdout: 'still here' });
  const record = await attached.finish({ out: join(engine.dir, 'out') });
  await second.close();
  expect(record).toMatchObject({ task: { outcome: 'success' }, cleanup: { status: 'verified' } });
  expect(await readFile(join(engine.dir, 'out/tally'), 'utf8')).toBe('once\n');
  expect(await engine.containers()).toEqual([]);
});

test('a container that has ended gives the same masked pages as it did while it ran, with the gap of a flood', async () => {
  const host = dockerHost(options);
  const caller = callerOf(host, (await openSandbox(host)).id);
  await caller.open();
  const line = 'printf "%1000s\\n" "$TOKEN"';
  const before = await caller.run('pages', sh(`yes "$(${line})" | head -n 2500; printf tok >&2; exit 4`));
  expect(before).toMatchObject({ exitCode: 4, stderr: 'tok', stdout: expect.stringMatching(/ \*\*\*\n$/) });
  await caller.page('flood', sh('head -c 30000000 /dev/zero; printf END; touch done'));
  await caller.says('until [ -e done ]; do sleep 0.05; done');
  await caller.finish(0);
  expect(await caller.run('pages')).toEqual(before);
  const late = await caller.page('flood', undefined, '9000000 0');
  expect(late).toMatchObject({ state: 'running', dropped: true });
});

test('a command that ends every sleep of its container ends no input, and brings no timeout forward', async () => {
  const host = dockerHost(options);
  const caller = callerOf(host, (await openSandbox(host)).id);
  await caller.open();
  await caller.start('cat', sh('echo up; cat', { stdin: 'open', timeoutMs: 600_000 }));
  await caller.says('kill $(pidof sleep); usleep 500000');
  await caller.write('cat', 'still here');
  await caller.write('cat', null);
  expect(await caller.run('cat')).toMatchObject({ exitCode: 0, timedOut: false, stdout: 'up\nstill here' });
});
