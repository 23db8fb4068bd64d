import { createHash } from 'node:crypto';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { afterAll, expect, type TestContext, test, vi } from 'vitest';
import { createController } from '../../../index.js';
import { memoryStore } from '../../../stores/memory/index.js';
import { context } from '../../hosted/calls.js';
import { ifThorough } from '../../thorough.js';
import { startEngine } from '../podman/engine.js';
import { deployWorker, importDefaultImage } from './workerd.js';

const engine = await startEngine();
afterAll(engine.stop);
await importDefaultImage(engine);

type Worker = Awaited<ReturnType<typeof deployWorker>>;

const until = (condition: () => unknown) => vi.waitUntil(condition, { timeout: 90_000, interval: 200 });
const starts = ({ proxy }: Worker) => proxy.calls.filter((call) => /^POST \/containers\/.*\/start/.test(call)).length;
const listed = async (worker: Worker) =>
  (await worker.host().list({ labels: { owner: 'tests' } }, null, context())).resources;

function intentFor(name: string, lifetimeMs = 600_000) {
  const expiresAt = Date.now() + lifetimeMs;
  const labels = { owner: 'tests', run: name, expiry: `${Math.floor(expiresAt / 1000)}` };
  return { name, labels, idempotencyKey: `key-${name}`, expiresAt, dependencies: {} };
}

function controlling(t: TestContext, worker: Worker, traits = {}) {
  const backend = { name: 'cloudflare', providers: { host: { ...worker.host(), ...traits } } };
  const controller = createController({ backend, store: memoryStore() });
  t.onTestFinished(() => controller.close());
  return controller;
}

/** Starts a task that waits for the file /tmp/go, and gives its run once the task has begun. */
async function waitingRun(t: TestContext, worker: Worker) {
  let said = '';
  const argv = ['sh', '-c', 'echo started; until [ -e /tmp/go ]; do sleep 0.2; done; echo made >result'];
  const onOutput = ({ bytes }) => {
    said += Buffer.from(bytes);
  };
  const done = controlling(t, worker).run({ argv, input: null, artifacts: ['result'] }, { onOutput });
  await until(() => said !== '');
  const [{ Id, Names }] = await worker.running();
  return { done, container: Id, containerName: Names[0].slice(1), said: () => said };
}

test('with no token, a wrong one, or none set in the Worker, every call is refused', async (t) => {
  const worker = await deployWorker(t, engine);
  await worker.host().create(intentFor('kept'), context());
  const create = JSON.parse(`${worker.gateway.seen.at(-1)?.body}`);
  const calls: [string, string, unknown?][] = [
    ['GET', '/v1/deployment'],
    ['GET', '/v1/sandboxes?owner=tests'],
    ['PUT', '/v1/sandboxes/new', create],
    ['GET', '/v1/sandboxes/kept'],
    ['DELETE', '/v1/sandboxes/kept'],
    ['POST', '/v1/sandboxes/kept/exec', { argv: ['true'] }],
    ['PUT', '/v1/sandboxes/kept/file?path=/tmp/file', 'text'],
    ['GET', '/v1/sandboxes/kept/file?path=/bin/busybox'],
    ['GET', '/'],
  ];
  async function answers(...tokens: (string | null)[]) {
    const seen = new Set<string>();
    for (const token of tokens) {
      for (const [method, path, body] of calls) {
        const headers = token === null ? {} : { authorization: `Bearer ${token}` };
        const response = await fetch(worker.gateway.url + path, { method, headers, body: JSON.stringify(body) });
        seen.add(`${response.status} ${(await response.json()).closeoutError}`);
      }
    }
    return [...seen];
  }
  const before = worker.proxy.calls.filter((call) => !call.startsWith('GET'));

  expect(await answers(null, '', worker.token.slice(0, -1), `${worker.token}0`)).toEqual(['401 wrong-token']);
  for (const secret of [null, ' ']) {
    await worker.redeploy({ secret });
    expect(await answers(null, '', 'undefined', worker.token)).toEqual(['403 token-unset']);
  }
  await expect(worker.host().inspect('kept', context())).rejects.toThrow('wrangler secret put');
  expect(worker.proxy.calls.filter((call) => !call.startsWith('GET'))).toEqual(before);
  expect(await worker.running()).toHaveLength(1);
});

test('a name starts once: under creates at the same time, another key, a delete and a deploy', async (t) => {
  const worker = await deployWorker(t, engine);
  const [host, intent] = [worker.host(), intentFor('once')];
  const other = () => host.create({ ...intent, idempotencyKey: 'another' }, context());
  const taken = { kind: 'refused', message: expect.stringContaining('a name starts only once') };

  expect(await Promise.all([1, 2, 3].map(() => host.create(intent, context())))).toEqual(Array(3).fill({ id: 'once' }));
  await expect(other()).rejects.toMatchObject(taken);
  expect(await host.delete('once', null, context())).toBe('accepted');
  await worker.redeploy();
  expect(await host.create(intent, context())).toEqual({ id: 'once' });
  await expect(other()).rejects.toMatchObject(taken);
  expect([starts(worker), await worker.containers(), await listed(worker)]).toEqual([1, [], []]);
});

test('no call starts a sandbox that has stopped, or one that never was', async (t) => {
  const worker = await deployWorker(t, engine);
  const host = worker.host();
  await host.create(intentFor('stopped'), context());
  await engine.api('POST', `/containers/${(await worker.running())[0].Id}/stop`);
  await until(async () => (await host.inspect('stopped', context())) === null);
  expect(await listed(worker)).toEqual([]);

  for (const name of ['stopped', 'never-was']) {
    expect(await host.inspect(name, context())).toBeNull();
    expect((await host.list({ name, labels: { owner: 'tests' } }, null, context())).resources).toEqual([]);
    await expect(host.report(name, { waitMs: 0 }, context())).rejects.toThrow('No such sandbox is running');
    expect(await host.delete(name, null, context())).toBe('not-found');
  }
  expect([await listed(worker), starts(worker), await worker.running()]).toEqual([[], 1, []]);
});

test('with no call after a deploy, the alarm destroys a sandbox at its expiry, and no other', async (t) => {
  const worker = await deployWorker(t, engine);
  await worker.host().create(intentFor('long'), context());
  const [long] = await worker.running();
  const short = intentFor('short', 12_000);
  await worker.host().create(short, context());
  await worker.redeploy();

  await until(async () => (await worker.containers()).length < 2);
  expect(Date.now()).toBeGreaterThanOrEqual(short.expiresAt);
  expect(await worker.running()).toMatchObject([{ Id: long.Id }]);
  await until(async () => (await listed(worker)).length < 2);
  expect(await listed(worker)).toMatchObject([{ id: 'long', running: true }]);
});

test('a create that arrives after its window, or after its expiry, starts nothing', async (t) => {
  const worker = await deployWorker(t, engine);
  const host = worker.host();
  await expect(host.create(intentFor('expired', -1), context())).rejects.toThrow('The expiry has passed');

  // To the Worker, this is a create that was held up for 31 s after the client had read its clock.
  const body = JSON.stringify({ instance: 'any', now: Date.now() - 31_000 });
  worker.gateway.fault = ({ url }) => url.endsWith('/deployment') && { status: 200, body };
  const late = intentFor('late');
  await expect(host.create(late, context())).rejects.toMatchObject({ kind: 'try-later' });
  expect([starts(worker), await host.inspect('late', context())]).toEqual([0, null]);

  worker.gateway.fault = undefined;
  await host.create(late, context());
  expect([starts(worker), await listed(worker)]).toMatchObject([1, [{ id: 'late' }]]);
});

test('a task goes on through a deploy of the Worker', async (t) => {
  const worker = await deployWorker(t, engine);
  const { done, container, said } = await waitingRun(t, worker);
  await worker.redeploy();
  const { Id } = await engine.api('POST', `/containers/${container}/exec`, { Cmd: ['touch', '/tmp/go'] });
  await engine.api('POST', `/exec/${Id}/start`, { Detach: true });
  expect([await done, said(), starts(worker)]).toMatchObject([{ phase: 'complete' }, 'started\n', 1]);
});

const losses = {
  stops: (container: string) => engine.api('POST', `/containers/${container}/stop`),
  'is restarted on its old disk': (container: string) => engine.api('POST', `/containers/${container}/restart`),
  async 'gives way to a fresh one'(container: string, name: string) {
    const { Config } = await engine.api('GET', `/containers/${container}/json`);
    await engine.api('DELETE', `/containers/${container}?force=true`);
    await engine.api('POST', `/containers/create?name=${name}`, { ...Config, HostConfig: { NetworkMode: 'none' } });
    await engine.api('POST', `/containers/${name}/start`);
  },
};

const tried = ['gives way to a fresh one', 'is restarted on its old disk', ...ifThorough('stops')];

test.for(tried)('if the container %s unseen, the task is lost and not run again', async (loss, t) => {
  const worker = await deployWorker(t, engine);
  const { done, container, containerName, said } = await waitingRun(t, worker);
  // With workerd down, nothing tells the Worker that the first container has ended.
  await worker.redeploy({}, () => losses[loss](container, containerName));

  expect(await done).toMatchObject({
    task: { outcome: 'unresolved', reason: 'platform-loss', trusted: true, retryable: true },
    cleanup: { status: 'verified' },
  });
  expect([said(), starts(worker), await worker.running()]).toEqual(['started\n', 1, []]);
});

test("another Worker at the same address cannot show the first one's sandbox absent", async (t) => {
  const worker = await deployWorker(t, engine);
  const host = worker.host();
  let isFirst = true;
  const controller = controlling(t, worker, {
    tries: 2,
    async delete(...args: Parameters<typeof host.delete>) {
      if (isFirst) await worker.redeploy({ account: 'another' });
      isFirst = false;
      return host.delete(...args);
    },
  });
  const record = await controller.run({ argv: ['true'], input: null });
  expect([record.phase, await worker.running()]).toMatchObject(['needs-reconciliation', [{}]]);

  await worker.redeploy();
  await controller.cleanup();
  expect([(await controller.record(record.runId)).phase, await worker.containers()]).toEqual(['complete', []]);
});

test('a request chooses the image, the user and the network, and large files travel unchanged', async (t) => {
  // Cloudflare's own image has dash as its shell.
  const image = await engine.importImage('tools', { shell: '/bin/dash', files: { '/etc/which': 'tools\n' } });
  const worker = await deployWorker(t, engine, { images: { tools: image } });
  const dir = mkdtempSync(join(engine.dir, 'input-'));
  const bytes = createHash('shake256', { outputLength: 9 * 2 ** 20 }).digest();
  writeFileSync(join(dir, 'a b+é&.bin'), bytes);
  const controller = controlling(t, worker);
  const { runId, phase } = await controller.run({
    argv: ['sh', '-c', '{ cat /etc/which; id -un; } >facts'],
    input: { dir },
    artifacts: ['facts', 'a b+é&.bin'],
    params: { host: { image: 'tools', user: 'app', network: 'none', size: 'lite' } },
  });
  const saved = async (path: string) => buffer(await controller.readArtifact(runId, path));
  expect([phase, `${await saved('facts')}`]).toEqual(['complete', 'tools\napp\n']);
  expect((await saved('a b+é&.bin')).equals(bytes)).toBe(true);

  expect(worker.proxy.egress.at(-1)).toMatchObject({ internet: { enabled: false } });
  await worker.host().create(intentFor('open'), context());
  expect(worker.proxy.egress.at(-1)).toMatchObject({ internet: { enabled: true } });
});

test('an image that is unknown, missing or without a shell is refused with the cause, and nothing is left', async (t) => {
  const images = { missing: 'localhost/missing:latest', bare: await engine.importImage('bare', { without: ['sh'] }) };
  const worker = await deployWorker(t, engine, { images });
  const controller = controlling(t, worker);
  const causes = {
    'node:22': /has no image "node:22", only cloudflare\/debian-trixie, /,
    missing: /The container did not start\. .*Cloudflare said: \w/,
    bare: /The container did not start\. Check that its image has sh/,
  };
  for (const [image, cause] of Object.entries(causes)) {
    const { task, cleanup } = await controller.run({ argv: ['true'], input: null, params: { host: { image } } });
    expect([task.reason, cleanup.status]).toEqual(['sandbox-unavailable', 'verified']);
    expect(cleanup.resources.host.errors.at(-1)?.message).toMatch(cause);
  }
  expect(await worker.running()).toEqual([]);
});
