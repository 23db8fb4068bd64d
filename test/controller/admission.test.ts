import { expect, test } from 'vitest';
import { sleep } from '../../util/clock.js';
import { request, setUp } from './set-up.js';

const priced = { providers: { host: { microsPerHour: 3_600_000 } } };
const tenMinutes = { ...request, lifetimeMs: 600_000 };

test('the maximum, the reservation, the observed cost and the bill are separate figures', async () => {
  const { controller } = setUp(priced, { lateChargeMicros: 500 });
  const { runId, usage } = await controller.run(tenMinutes);
  const { lifetimeMs } = usage.resources.host;
  expect(lifetimeMs).toBeGreaterThan(5000);
  expect(usage).toMatchObject({
    modelledMaxMicros: 600_000,
    reservation: { status: 'released', micros: 600_500 },
    lateCharges: { status: 'held', micros: 500 },
    observedMicros: lifetimeMs,
    committedMicros: lifetimeMs + 500,
    missing: ['bill'],
  });
  expect((await controller.reconcileUsage(runId, 4200)).usage).toMatchObject({
    provisional: false,
    billedMicros: 4200,
    committedMicros: 4200,
    lateCharges: { status: 'released' },
    missing: [],
  });
  await expect(controller.reconcileUsage(runId, 1)).rejects.toThrow(/reconciled already/);
});

test('a budget holds across controllers, and a closed run frees what it did not use', async () => {
  const { another, backend } = setUp(priced, { budgetMicros: 1_300_000 });
  const results = await Promise.allSettled([1, 2, 3, 4].map(() => another().run(tenMinutes)));
  expect(results.map(({ reason }) => reason?.code)).toEqual([
    undefined,
    undefined,
    'admission-refused',
    'admission-refused',
  ]);
  expect(backend.world().created.key).toBe(2);
  expect((await another().run(tenMinutes)).phase).toBe('complete');
});

test('an unconfirmed create keeps new runs out, with the command that settles it, unless the allowance is raised', async () => {
  const { controller, another } = setUp({
    providers: { host: { idempotentCreate: false } },
    faults: [{ on: 'host.create', fault: 'request-lost' }],
  });
  await controller.run({ ...request, id: 'lost' });
  await expect(controller.run(request)).rejects.toThrow('closeout cleanup --resolve-attempt lost');
  expect((await another({ maxUnconfirmedCreates: 1 }).run(request)).phase).toBe('complete');
});

test('a run that comes to rest fires one alert, and waking it again fires no other', async () => {
  const alerts = [];
  const { controller } = setUp(
    { faults: [{ on: 'host.delete', fault: 'refused', times: 'always' }] },
    { onAlert: (alert) => alerts.push(alert) },
  );
  const { runId } = await controller.run(request);
  await controller.cleanup();
  await controller.close();
  expect(alerts).toMatchObject([{ scope: 'fake:host', records: [{ runId, phase: 'needs-reconciliation' }] }]);
});

test('nothing is deleted or called absent through a provider of another scope', async () => {
  const { controller, another, backend } = setUp({ faults: [{ on: 'key.delete', fault: 'refused' }] });
  const { runId } = await controller.run(request);
  const key = { ...backend.providers.key, scope: 'another-account', inspect: async () => null };
  const elsewhere = another({ backend: { ...backend, providers: { ...backend.providers, key } } });

  const events = await controller.events(runId);
  expect((await elsewhere.cleanup()).failed).toEqual([
    { runId, message: expect.stringMatching(/belongs to fake:key, but this backend reaches another-account/) },
  ]);
  expect(await controller.events(runId)).toEqual(events);
  expect((await elsewhere.resume(runId)).cleanup.resources.key).toMatchObject({
    status: 'unconfirmed',
    lastSeen: 'unknown',
  });
});

test('an adapter that answers an inspect with undefined has not shown absence', async () => {
  const { another, backend } = setUp();
  const key = { ...backend.providers.key, inspect: async () => undefined };
  const record = await another({ backend: { ...backend, providers: { ...backend.providers, key } } }).run(request);
  expect(record.cleanup.resources.key).toMatchObject({
    status: 'unconfirmed',
    errors: expect.arrayContaining([expect.objectContaining({ kind: 'unknown' })]),
  });
});

test('a create is not sent by a driver that was held up after logging its intent', async () => {
  const { controller, store, clock, backend } = setUp();
  const append = store.append.bind(store);
  store.append = async (batch) => {
    if (batch.entries[0].seq === 1) await sleep(clock, 20_000);
    return append(batch);
  };
  const { phase, cleanup } = await controller.run(request);
  expect([phase, backend.world().calls['key.create']]).toEqual(['complete', 1]);
  expect(cleanup.resources.key.errors).toMatchObject([
    { kind: 'try-later', message: expect.stringMatching(/^not sent/) },
  ]);
});
