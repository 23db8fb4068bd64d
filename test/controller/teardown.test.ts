import { expect, test } from 'vitest';
import { sleep } from '../../util/clock.js';
import { request, setUp, withProvider } from './set-up.js';

const elapsedMs = ({ requestedAt, updatedAt }) => Date.parse(updatedAt) - Date.parse(requestedAt);

test('a task that ends while its host is out of contact is noticed within a minute of its return', async () => {
  const { another, backend, clock } = setUp({ faults: [{ on: 'host.execute', fault: 'response-lost' }] });
  const backAt = clock.now() + 70_000;
  const away = withProvider(backend, 'host', (host) => ({
    report: (...args) => (clock.now() < backAt ? Promise.reject(new Error('away')) : host.report(...args)),
  }));
  const record = await another({ backend: away }).run({ ...request, deadlineMs: 1_800_000 });
  expect(record.phase).toBe('complete');
  expect(elapsedMs(record)).toBeLessThan(130_000);
});

test('a host that gave no report is asked once more before it goes, and the outcome stands', async () => {
  const faults = [
    { on: 'host.execute', fault: 'response-lost' },
    { on: 'host.report', fault: 'unavailable', times: 12 },
  ];
  expect(await setUp({ faults }).controller.run(request)).toMatchObject({
    task: { outcome: 'unresolved', reason: 'no-report', lateReport: { state: 'ended', result: { exitCode: 0 } } },
    cleanup: { status: 'verified' },
  });
});

const windowed = { host: { idempotentCreate: false, createWindowMs: 2000, microsPerHour: 3_600_000 } };

test('one listing that skips a resource does not settle its unanswered create', async () => {
  const faults = [
    { on: 'host.create', fault: 'hang' },
    { on: 'host.list', fault: 'skipped' },
  ];
  const { controller, backend } = setUp({ providers: windowed, faults });
  expect((await controller.run(request)).cleanup.resources.host.status).toBe('removed');
  expect(backend.world().alive.host).toBe(0);
});

test('a resource that may have existed unseen counts at its modelled maximum', async () => {
  const { controller } = setUp({ providers: windowed, faults: [{ on: 'host.create', fault: 'request-lost' }] });
  const { cleanup, usage } = await controller.run(request);
  expect(cleanup.resources.host.status).toBe('absent-after-expiry');
  expect(usage).toMatchObject({
    missing: ['bill', 'host.lifetime'],
    committedMicros: 960_000,
    resources: { host: { lifetimeMs: null } },
  });
  expect((await controller.audit()).ok).toBe(true);
});

const ordered = {
  runner: null,
  key: null,
  access: { dependsOn: [], deleteAfter: ['volume'] },
  volume: { dependsOn: ['access'] },
};

test('a resource is deleted only once those in its deleteAfter are settled', async () => {
  const { controller } = setUp({ providers: ordered, faults: [{ on: 'volume.delete', fault: 'slow', ms: 20_000 }] });
  const { access, volume } = (await controller.run(request)).cleanup.resources;
  expect([access.status, volume.status]).toEqual(['removed', 'removed']);
  expect(access.attempts.at(-1).at >= volume.observations.at(-1).at).toBe(true);
});

test('it waits visibly for one that is stuck, and only until the lifetime ends', async () => {
  const faults = [{ on: 'volume.delete', fault: 'refused', times: 'always' }];
  const { controller, clock, backend } = setUp({ providers: ordered, faults });
  const waiting = {
    phase: 'needs-reconciliation',
    cleanup: { resources: { access: { status: 'present', waitingFor: ['volume'] } } },
  };
  expect(await controller.run(request)).toMatchObject(waiting);
  expect((await controller.cleanup()).records).toMatchObject([waiting]);
  await sleep(clock, 16 * 60_000);
  expect((await controller.cleanup()).records[0].cleanup.resources.access).toMatchObject({
    status: 'removed',
    waitingFor: [],
  });
  expect(backend.world().alive).toEqual({ host: 0, access: 0, volume: 1 });
});

test.each([
  [{ key: ['host'], host: ['key'] }, /wait for each other in a circle: key → host → key/],
  [{ key: ['disk'] }, /key waits for disk, which does not exist/],
  [{ disk: ['key'] }, /names "disk"/],
])('deleteAfter %j is refused', (deleteAfter, message) => {
  const { another, backend } = setUp();
  expect(() => another({ backend: { ...backend, deleteAfter } })).toThrow(message);
});

test.each(['stage', 'create'])("a cancel does not wait behind other runs' slow %s calls", async (call) => {
  const { another, backend, clock } = setUp({ task: { durationMs: 50_000 } });
  let isSlow = false;
  const slow = withProvider(backend, 'host', (host) => ({
    timeoutsMs: { create: 600_000 },
    [call]: (...args) => sleep(clock, isSlow ? 540_000 : 0).then(() => host[call](...args)),
  }));
  const controller = another({ backend: slow });
  const { runId } = await controller.start(request);
  await sleep(clock, 1000);
  isSlow = true;
  const others = Array.from({ length: 40 }, () => controller.run(request));
  await sleep(clock, 500);
  const record = await controller.cancel(runId);
  expect(record).toMatchObject({ artifacts: { status: 'complete' }, cleanup: { status: 'verified' } });
  expect(elapsedMs(record)).toBeLessThan(10_000);
  await Promise.all(others);
});

test('the teardown goes on when the clock is set back an hour and a delete fails', async () => {
  const { another, clock } = setUp({ faults: [{ on: 'host.delete', fault: 'unavailable', times: 2 }] });
  let offsetMs = 0;
  const controller = another({ clock: { ...clock, now: () => clock.now() - offsetMs } });
  const startedAt = clock.now();
  const onEvent = ({ type }) => {
    if (type === 'task.succeeded') offsetMs = 3_600_000;
  };
  expect((await controller.run(request, { onEvent })).phase).toBe('complete');
  expect(clock.now() - startedAt).toBeLessThan(15_000);
});

test("a stop and a function's finish do not wait behind other runs' slow deletes", async () => {
  const task = ({ runId }) => ({ durationMs: runId === 'long' ? 50_000 : 10 });
  const { another, backend, clock } = setUp({ task }, { maxCallsPerScope: 4 });
  const slow = withProvider(backend, 'host', (host) => ({
    delete: (...args) => sleep(clock, 30_000).then(() => host.delete(...args)),
  }));
  const controller = another({ backend: slow });
  await controller.start({ ...request, id: 'long' });
  const { done } = await controller.start({ input: null, deadlineMs: 15_000, task: () => sleep(clock, 5000) });
  const others = Array.from({ length: 4 }, () => controller.run(request));
  await sleep(clock, 5000);
  const cancelled = controller.cancel('long');
  await sleep(clock, 2000);
  const { calls } = backend.world();
  expect([(await done).task.outcome, calls['host.stop']]).toEqual(['success', 1]);
  await Promise.all([cancelled, ...others]);
});
