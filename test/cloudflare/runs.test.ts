import { expect, onTestFinished, test } from 'vitest';
import { cloudflareStaging } from '../../backends/cloudflare/index.js';
import { fakeBackend, virtualClock } from '../../fake-backend/index.js';
import { createController } from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';
import { answering, losingAnswers } from '../github/loopback.js';
import { denied, startCloudflare } from './stand-in.js';

/** A controller with a staging Worker and a fake host. `duringTask` is called as each task starts. */
async function setUp(duringTask = () => {}, durationMs = 5000) {
  const cloudflare = await startCloudflare();
  onTestFinished(cloudflare.close);
  const { token, accountId, baseUrl } = cloudflare.options;
  const staging = cloudflareStaging({ token, accountId, baseUrl, worker: 'app-staging' });
  const clock = virtualClock();
  /** What the Worker served as each task started. */
  const served = [];
  const task = () => {
    served.push(...cloudflare.active());
    duringTask();
    return { durationMs };
  };
  const { host } = fakeBackend({ clock, providers: { key: null, runner: null }, task }).providers;
  const backend = { name: 'staging', providers: { host, staging: clock.still(staging) } };
  const controller = createController({ backend, store: clock.still(memoryStore({ now: clock.now })), clock });
  const run = (version = cloudflare.candidate) =>
    controller.run({ argv: ['npm', 'run', 'smoke'], input: null, params: { staging: { version } } });
  return { cloudflare, served, controller, run };
}

const restored = { phase: 'complete', cleanup: { resources: { staging: { status: 'restored' } } } };
const unavailable = { phase: 'failed', task: { reason: 'sandbox-unavailable' }, cleanup: { status: 'verified' } };

test.each([
  ['a healthy API', null],
  ['the answer to each deployment lost', losingAnswers('POST')],
])('with %s, the task meets the new version and the old one comes back', async (_, fault) => {
  const { cloudflare, served, controller, run } = await setUp();
  cloudflare.inject(fault);
  expect(await run()).toMatchObject(restored);
  expect([served, cloudflare.active()]).toEqual([[cloudflare.candidate], [cloudflare.baseline]]);
  expect(cloudflare.received('POST')).toHaveLength(2);
  expect(JSON.stringify(await controller.readLog())).not.toContain(cloudflare.options.token);
});

test('a split rollout is refused, and nothing is deployed', async () => {
  const { cloudflare, run } = await setUp();
  cloudflare.deploy(cloudflare.baseline, cloudflare.upload());
  const record = await run();
  expect(record).toMatchObject(unavailable);
  expect(JSON.stringify(record.cleanup.resources.staging.errors)).toContain('at 50%');
  expect(cloudflare.received('POST')).toEqual([]);
});

test.each([
  [90, 'has 90 newer ones'],
  [100, 'can no longer be deployed'],
])('a baseline with %i newer versions is not staged over, until its code is deployed again', async (newer, words) => {
  const { cloudflare, run } = await setUp();
  const version = Array.from({ length: newer - 1 }, () => cloudflare.upload()).at(-1);
  const record = await run(version);
  expect(record).toMatchObject(unavailable);
  expect(JSON.stringify(record.cleanup.resources.staging.errors)).toContain(`${cloudflare.baseline} ${words}`);
  expect(cloudflare.received('POST')).toEqual([]);
  cloudflare.deploy(cloudflare.upload());
  expect(await run(version)).toMatchObject(restored);
});

test('the oldest baseline that is staged over outlasts ten uploads during the run', async () => {
  const upload = (length) => Array.from({ length }, () => cloudflare.upload());
  const { cloudflare, run } = await setUp(() => upload(10));
  upload(88);
  expect(await run()).toMatchObject(restored);
});

test('a failed restore shows the manual command, and cleanup closes the run once that is done', async () => {
  const { cloudflare, controller, run } = await setUp(() => cloudflare.inject(answering('POST', denied)));
  const { runId, phase, cleanup } = await run();
  expect(phase).toBe('needs-reconciliation');
  expect(cleanup.resources.staging.manualRestore).toContain(`rollback ${cloudflare.baseline} --name app-staging`);
  cloudflare.deploy(cloudflare.baseline);
  await controller.cleanup();
  expect(await controller.record(runId)).toMatchObject(restored);
});

test("someone else's deployment during the task stays, and the run stays open", async () => {
  const { cloudflare, run } = await setUp(() => cloudflare.deploy(theirs));
  const theirs = cloudflare.upload();
  const open = { phase: 'needs-reconciliation', cleanup: { resources: { staging: { foreign: true } } } };
  expect(await run()).toMatchObject(open);
  expect(cloudflare.active()).toEqual([theirs]);
});

test('a run that starts while another has the Worker fails, and the true baseline comes back', async () => {
  let second: unknown;
  const { cloudflare, served, run } = await setUp(() => {
    second ??= run(cloudflare.upload());
  }, 600_000);
  expect(await run()).toMatchObject(restored);
  expect(await second).toMatchObject(unavailable);
  expect([served, cloudflare.active()]).toEqual([[cloudflare.candidate], [cloudflare.baseline]]);
});

test('of two runs that start together, one gets the Worker and both close', async () => {
  const { cloudflare, served, run } = await setUp(() => {}, 600_000);
  const records = await Promise.all([run(), run(cloudflare.upload())]);
  expect(records.map(({ phase }) => phase).sort()).toEqual(['complete', 'failed']);
  expect([served.length, cloudflare.active()]).toEqual([1, [cloudflare.baseline]]);
});
