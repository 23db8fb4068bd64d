import { expect, test } from 'vitest';
import { sleep } from '../../util/clock.js';
import { abandon, collect, request, setUp, withProvider } from './set-up.js';

const bound = { providers: { host: { namesInstance: true } } };

/** The same address, at which an instance with nothing on it answers. */
const elsewhere = (backend) =>
  withProvider(backend, 'host', () => ({ instance: async () => 'another', inspect: async () => null }));

test('a resource is bound when its run begins, and not when it is enqueued', async () => {
  const { controller, another, backend } = setUp(bound);
  const runId = await another({ backend: elsewhere(backend) }).enqueue(request);
  expect((await controller.record(runId)).cleanup.resources.host.instance).toBe(null);
  expect(await controller.resume(runId)).toMatchObject({
    phase: 'complete',
    cleanup: { resources: { host: { instance: 'fake-instance-1' }, key: { instance: null } } },
  });
});

test("another instance at the same address leaves a run alone, and the run's own then finishes it", async () => {
  const context = setUp(bound);
  const runId = await abandon(context);
  const other = context.another({ backend: elsewhere(context.backend) });
  const before = await other.events(runId);

  for (const options of [{}, { quick: true }, { dryRun: true }, { runId }]) {
    expect(await other.cleanup(options)).toMatchObject({
      ok: false,
      failed: [{ runId, message: expect.stringContaining('belongs to fake-instance-1, but another answers') }],
    });
  }
  await expect(other.resume(runId)).rejects.toMatchObject({ code: 'not-allowed' });
  expect(await other.events(runId)).toEqual(before);
  expect(await collect(other.list({ stuck: true }))).toHaveLength(1);
  expect(await context.another().cleanup()).toMatchObject({ ok: true, records: [{ phase: 'complete' }] });
});

test('a run whose instance is gone for good can be written off, and is never called verified', async () => {
  const context = setUp(bound);
  const runId = await abandon(context);
  const record = await context.another({ backend: elsewhere(context.backend) }).writeOff(runId, 'engine remade');
  expect(record.cleanup).toMatchObject({ status: 'written-off', resources: { host: { status: 'written-off' } } });
  expect(context.backend.world().alive.host).toBe(1);
});

test('"not found" from an instance that takes over the address mid-run is unknown', async () => {
  const faults = [{ on: 'host.read', fault: 'other-instance', times: 'always' }];
  const { controller, backend } = setUp({ ...bound, faults });
  expect((await controller.run(request)).cleanup.resources.host).toMatchObject({
    status: 'unconfirmed',
    lastSeen: 'unknown',
  });
  expect(backend.world().alive.host).toBe(1);
});

test('no create goes to another instance than the one that the resource was bound to', async () => {
  const { another, backend } = setUp(bound);
  const names = ['first'];
  const swapping = withProvider(backend, 'host', () => ({ instance: async () => names.shift() ?? 'second' }));
  expect((await another({ backend: swapping }).run(request)).task.reason).toBe('sandbox-unavailable');
  expect(backend.world().calls['host.create']).toBe(0);
});

test('a resource that was never bound is taken up only by an instance that shows it', async () => {
  const context = setUp();
  const runId = await abandon(context);
  const { failed } = await context.another({ backend: elsewhere(context.backend) }).cleanup();
  expect(failed).toEqual([{ runId, message: expect.stringContaining('does not say which instance has the host') }]);
  const own = withProvider(context.backend, 'host', () => ({ instance: async () => 'own' }));
  expect((await context.another({ backend: own }).resume(runId)).phase).toBe('complete');
});

test('a create that waited for a slow instance, and lands late in its window, is not called absent', async () => {
  const { backend, clock, another } = setUp({
    providers: { host: { namesInstance: true, idempotentCreate: false, createWindowMs: 30_000 } },
    faults: [{ on: 'host.create', fault: 'late', ms: 29_500 }],
  });
  const slow = withProvider(backend, 'host', ({ instance }) => ({
    instance: async (context) => (await Promise.all([instance(context), sleep(clock, 4500)]))[0],
  }));
  const record = await another({ backend: slow }).run(request);
  await sleep(clock, 60_000);
  expect(record.cleanup.resources.host.status).toBe('removed');
  expect(backend.world().alive.host).toBe(0);
});

test.for([
  ['a slow answer also serves the create that follows at once', 400, 0, ['instance', 'create']],
  ['an answer is asked for again once it is older than it was slow', 400, 600, ['instance', 'instance', 'create']],
  ['no answer serves for more than a second', 4000, 1000, ['instance', 'instance', 'create']],
] as const)('%s', async ([, answerMs, commitMs, expected]) => {
  const { another, backend, clock, store } = setUp(bound);
  const calls = [];
  const slow = withProvider(backend, 'host', (host) => ({
    async instance(context) {
      calls.push('instance');
      await sleep(clock, answerMs);
      return host.instance(context);
    },
    create: (...args) => calls.push('create') && host.create(...args),
  }));
  const append = async (given) => {
    if (calls.length === 1 && JSON.stringify(given).includes('resource.bound')) await sleep(clock, commitMs);
    return store.append(given);
  };
  expect((await another({ backend: slow, store: { ...store, append } }).run(request)).phase).toBe('complete');
  expect(calls.slice(0, expected.length)).toEqual(expected);
});
