import { expect, test } from 'vitest';
import { dockerHost } from '../../../backends/docker/index.js';
import { user } from '../../cli/home.js';
import { startEngine } from '../podman/engine.js';
import { contextOf, openSandbox, resultOf, taskOf } from '../podman/sandbox.js';

test.concurrent.for([
  ['dies', 'SIGKILL', 255],
  ['is shut down', 'SIGTERM', 137],
] as const)(
  'an engine that %s and comes back has lost its tasks, and a run gets its retry',
  async ([, signal, status], t) => {
    const engine = await startEngine();
    t.onTestFinished(engine.stop);
    const host = dockerHost({ dockerHost: engine.dockerHost, image: engine.image });
    const name = await host.instance(contextOf());
    const [ended, interactive] = [await openSandbox(host), await openSandbox(host)];
    await ended.run(taskOf([`exit ${status}`]));
    const session = await interactive.interact();
    const me = user(t, { DOCKER_HOST: engine.dockerHost });
    const flags = ['--id', 'a', '--retry', '--backend', 'docker', '--image', engine.image];
    const running = me.start([
      'run',
      ...flags,
      'sh',
      '-c',
      'case $CLOSEOUT_RUN_ID in a) echo started; sleep 600; esac',
    ]);
    await running.said('started');

    await engine.restart(signal);

    expect(await host.instance(contextOf())).toBe(name);
    expect(resultOf(await ended.report())).toMatchObject({ exitCode: status });
    expect(await session.finish(0)).toMatchObject({ state: 'invalid' });
    expect(await running.done).toMatchObject({ code: 0 });
    expect((await me.json('show', 'a-retry')).value).toMatchObject({ retryOf: 'a', phase: 'complete' });
    expect((await me.json('show', 'a')).value).toMatchObject({
      task: { reason: 'platform-loss', retryable: true, detail: expect.stringContaining(`status ${status}`) },
      cleanup: { status: 'verified' },
    });
  },
);
