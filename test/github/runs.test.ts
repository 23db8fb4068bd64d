import { expect, onTestFinished, test } from 'vitest';
import { githubDeployKey, githubRunner } from '../../backends/github/index.js';
import { fakeBackend, virtualClock } from '../../fake-backend/index.js';
import { createController } from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';
import { sleep } from '../../util/clock.js';
import { losingAnswers } from './loopback.js';
import { notFound, primaryRateLimit, startGithub } from './stand-in.js';

/** A controller with both GitHub providers and a fake host. `duringTask` is called as the task starts. */
async function setUp(duringTask = (_spec) => {}) {
  const github = await startGithub();
  onTestFinished(github.close);
  const { token, baseUrl } = github;
  const providers = {
    runner: githubRunner({ token, baseUrl, repository: 'acme/app', labels: ['self-hosted', 'linux'] }),
    key: githubDeployKey({ token, baseUrl, repository: 'acme/app' }),
  };
  const clock = virtualClock();
  const task = (spec) => {
    duringTask(spec);
    return {};
  };
  const fake = fakeBackend({ clock, providers: { key: null, runner: null }, task });
  const backend = {
    name: 'ci',
    providers: { host: fake.providers.host, runner: clock.still(providers.runner), key: clock.still(providers.key) },
  };
  const newController = () =>
    createController({ backend, store: clock.still(memoryStore({ now: clock.now })), clock, owner: 'Fleet_1' });
  const controller = newController();
  const run = (request = {}) => controller.run({ argv: ['./run.sh'], input: null, ...request });
  return { github, held: github.at('repos/acme/app'), clock, fake, controller, newController, run };
}

test('the task gets both secrets, the log holds neither nor the token, and nothing is left', async () => {
  let given: unknown;
  const { github, held, controller, run } = await setUp((spec) => {
    given = spec.secrets;
  });
  const record = await run();
  expect(record).toMatchObject({
    phase: 'complete',
    cleanup: { resources: { runner: { status: 'removed' }, key: { status: 'removed' } } },
  });
  expect(held).toEqual({ runners: [], keys: [] });
  expect(given.env.ACTIONS_RUNNER_INPUT_JITCONFIG).toBe(github.configs[0]);
  const log = JSON.stringify([record, await controller.readLog()]);
  expect(log).toContain(record.cleanup.resources.runner.id);
  const keyLines = given.files.CLOSEOUT_KEY_FILE.content.trim().split('\n');
  for (const secret of [github.token, github.configs[0], ...keyLines.slice(0, -2)]) expect(log).not.toContain(secret);
});

test('secrets lost with the answers fail the run, and what was made once is found and removed', async () => {
  const { github, held, fake, run } = await setUp();
  github.inject(losingAnswers('POST'));
  expect(await run()).toMatchObject({
    task: { outcome: 'failure', reason: 'sandbox-unavailable' },
    cleanup: { status: 'verified', resources: { runner: { status: 'removed' }, key: { status: 'removed' } } },
  });
  expect(github.received('POST')).toHaveLength(2);
  expect(held).toEqual({ runners: [], keys: [] });
  expect(fake.world().executions).toBe(0);
});

test('a runner that removed itself after its job is absent', async () => {
  const { held, run } = await setUp(() => held.runners.pop());
  expect(await run()).toMatchObject({ phase: 'complete', cleanup: { resources: { runner: { status: 'absent' } } } });
});

test('a busy runner keeps the run open but not its key, until a later cleanup', async () => {
  const { held, controller, run } = await setUp(() => Object.assign(held.runners[0], { busy: true }));
  const { runId, phase, cleanup } = await run();
  expect([phase, cleanup.resources.key.status]).toEqual(['needs-reconciliation', 'removed']);
  expect(JSON.stringify(cleanup.resources.runner.errors)).toContain('still running a job');
  held.runners[0].busy = false;
  await controller.cleanup();
  expect(await controller.record(runId)).toMatchObject({ phase: 'complete' });
  expect(held.runners).toEqual([]);
});

test('revoked permission is never taken for absence', async () => {
  const { github, held, controller, run } = await setUp(() => github.inject(() => notFound));
  const record = await run();
  const open = { status: 'unconfirmed', lastSeen: 'unknown' };
  expect(record).toMatchObject({ phase: 'needs-reconciliation', cleanup: { resources: { runner: open, key: open } } });
  github.inject();
  await controller.cleanup();
  expect(await controller.record(record.runId)).toMatchObject({ phase: 'complete' });
  expect(held).toEqual({ runners: [], keys: [] });
});

test('after the hourly limit, a cleanup makes no call until it resets', async () => {
  const { github, clock, controller, run } = await setUp(() => github.inject(primaryRateLimit(3600)));
  const { runId } = await run();
  github.inject();
  const calls = github.exchanges.length;
  await controller.cleanup();
  expect(github.exchanges).toHaveLength(calls);
  await sleep(clock, 3_600_000);
  await controller.cleanup();
  expect(await controller.record(runId)).toMatchObject({ phase: 'complete' });
});

test('a run closes out its resources in the repository that its params chose', async () => {
  const { github, run } = await setUp();
  const other = { repository: 'acme/other' };
  expect(await run({ params: { runner: other, key: other } })).toMatchObject({ phase: 'complete' });
  expect(github.exchanges.filter(({ request }) => !request.url.pathname.startsWith('/repos/acme/other'))).toEqual([]);
  expect(github.at('repos/acme/other')).toEqual({ runners: [], keys: [] });
});

test("the sweep removes what a lost log left behind, and nothing of anyone else's", async () => {
  const { github, held, clock, newController, run } = await setUp(() => github.inject(() => notFound));
  await run();
  github.inject();
  const theirs = {
    runners: [github.addRunner('repos/acme/app', `${held.runners[0].name}-2`, ['closeout-owner-fleet__1'])],
    keys: [github.addKey('repos/acme/app', 'production')],
  };
  await sleep(clock, 3_600_000);
  const { orphans } = await newController().sweep();
  expect(orphans.map(({ status }) => status)).toEqual(['removed', 'removed']);
  expect(held).toEqual(theirs);
});

test('a new repository under the old name does not show the key and runner of the renamed one absent', async () => {
  const { github, held, controller, run } = await setUp(() => github.rename('repos/acme/app', 'repos/acme/old'));
  const open = { status: 'unconfirmed', lastSeen: 'unknown', instance: 'GitHub id 1' };
  expect((await run()).cleanup.resources).toMatchObject({ runner: open, key: open });
  expect([held.runners.length, held.keys.length]).toEqual([1, 1]);

  github.rename('repos/acme/old', 'repos/acme/app');
  expect(await controller.cleanup()).toMatchObject({ ok: true, records: [{ cleanup: { status: 'verified' } }] });
  expect(held).toEqual({ runners: [], keys: [] });
});
