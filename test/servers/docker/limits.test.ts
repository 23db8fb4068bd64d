import { afterAll, describe, expect, type TestContext, test } from 'vitest';
import { dockerHost } from '../../../backends/docker/index.js';
import { user } from '../../cli/home.js';
import { startEngine, type TestEngine } from '../podman/engine.js';
import { openSandbox, taskOf } from '../podman/sandbox.js';

const logOptions = { mode: 'non-blocking', 'max-buffer-size': '1k', 'max-size': '1k', 'max-file': '2' };
const engines = await Promise.all([
  startEngine({ daemon: { 'log-opts': logOptions } }),
  startEngine({ daemon: { 'log-driver': 'local', 'log-opts': logOptions }, withoutMemoryCgroup: true }),
]);
const [engine, withoutMemory] = engines;
afterAll(() => Promise.all(engines.map(({ stop }) => stop())));

/** Asks for a buffer of 200 MiB, and fills it. */
const HOG = 'dd if=/dev/zero of=/dev/null bs=200M count=1';

async function run(t: TestContext, { dockerHost, image }: TestEngine, script: string) {
  const me = user(t, { DOCKER_HOST: dockerHost });
  const flags = ['--id', 'a', '--backend', 'docker', '--image', image, '--memory', '32m'];
  const result = await me.closeout('run', ...flags, 'sh', '-c', script);
  return { ...result, record: (await me.json('show', 'a')).value };
}

describe.concurrent('limits', () => {
  test('a task that outgrows its memory is killed', async (t) => {
    expect(await run(t, engine, `exec ${HOG}`)).toMatchObject({
      code: 137,
      stdout: expect.stringMatching(/task +failure +killed: out of memory/),
      record: { task: { reason: 'killed', outOfMemory: true, signal: 'SIGKILL' }, cleanup: { status: 'verified' } },
    });
  });

  test('a task that exits 0 after a child ran out of memory is no success, and the message says what happened', async (t) => {
    expect(await run(t, engine, `${HOG}; sleep 1; exit 0`)).toMatchObject({
      code: 137,
      stdout: expect.stringContaining('one of its processes was killed: out of memory. The task itself exited 0'),
      record: { task: { outcome: 'failure', reason: 'killed', outOfMemory: true } },
    });
  });

  test('the kernel has both limits, and a task within them passes', async () => {
    const host = dockerHost({ dockerHost: engine.dockerHost, image: engine.image });
    const box = await openSandbox(host, { memoryBytes: 2 ** 25, cpus: 0.5 });
    // Version 1 of cgroups has the first pair of files, and version 2 the second.
    const script = 'cd /sys/fs/cgroup; cat memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us || cat memory.max cpu.max';
    expect(await box.run(taskOf([script]))).toMatchObject({ exitCode: 0, outOfMemory: false });
    expect((await box.output()).stdout).toMatch(/^33554432\n50000\s/);
  });

  test('an engine that cannot limit memory does not start the task', async (t) => {
    expect(await run(t, withoutMemory, 'true')).toMatchObject({
      code: 125,
      stdout: expect.stringContaining('cannot limit memory'),
      record: { task: { reason: 'sandbox-unavailable', startedAt: null }, cleanup: { status: 'verified' } },
    });
  });

  test.for([
    ['json-file', engine],
    ['local', withoutMemory],
  ] as const)(
    'no output is lost to a default %s log that is small and drops lines',
    async ([, { dockerHost: address, image }]) => {
      const box = await openSandbox(dockerHost({ dockerHost: address, image }));
      await box.run(taskOf(['seq 20000']));
      expect((await box.output()).stdout.split('\n')).toHaveLength(20_001);
    },
  );
});
