import { expect, test } from 'vitest';
import { CloseoutError } from '../../index.js';
import { sleep } from '../../util/clock.js';
import { abandon, collect, request, setUp } from './set-up.js';

const stuck = async (controller) => (await collect(controller.list({ stuck: true }))).length;
const outage = () => Promise.reject(new CloseoutError('store-unavailable', 'the store is out'));

test('runs that a close caught at the gate are stuck, and the next cleanup closes them all', async () => {
  const { controller, another, backend } = setUp({ latenciesMs: [100] });
  await Promise.all(Array.from({ length: 40 }, () => controller.start(request)));
  await controller.close();
  const next = another();
  expect(await stuck(next)).toBe(40);
  expect((await next.cleanup()).ok).toBe(true);
  expect(await collect(next.list({ open: true }))).toEqual([]);
  expect(backend.world().alive).toEqual({ key: 0, host: 0, runner: 0 });
});

test('a run that a close left mid-task is stuck at once', async () => {
  const context = setUp({ task: { durationMs: 50_000 } });
  await abandon(context);
  expect(await stuck(context.another())).toBe(1);
});

test('an enqueued run is left to a worker while it can still start, and is stuck after that', async () => {
  const { controller, clock } = setUp();
  await controller.enqueue(request);
  expect([await stuck(controller), await controller.cleanup()]).toMatchObject([0, { ok: true, records: [] }]);
  await sleep(clock, 15 * 60_000);
  expect(await stuck(controller)).toBe(1);
  expect((await controller.cleanup()).records).toMatchObject([{ task: { reason: 'sandbox-unavailable' } }]);
});

test('a run that a worker put off is queued until that worker is a minute late', async () => {
  const { controller, clock } = setUp({ faults: [{ on: 'key.create', fault: 'rate-limited', ms: 100_000 }] });
  await controller.resume(await controller.enqueue(request), { maxWaitMs: 5000 });
  await sleep(clock, 150_000);
  expect(await stuck(controller)).toBe(0);
  await sleep(clock, 20_000);
  expect(await stuck(controller)).toBe(1);
});

test('a quick pass that skips a resting run is not ok', async () => {
  const { controller } = setUp({ faults: [{ on: 'key.delete', fault: 'refused' }] });
  const { runId } = await controller.run(request);
  expect(await controller.cleanup({ quick: true })).toMatchObject({ ok: false, skipped: [runId] });
});

test('a run whose controller closed while the store was out is cleaned up by the same process', async () => {
  const { store, another, clock, backend } = setUp();
  let isOut = false;
  const flaky = {
    ...store,
    append: (append) => (isOut ? outage() : store.append(append)),
    release: (...args) => (isOut ? outage() : store.release(...args)),
  };
  const first = another({ store: flaky });
  await first.start(request);
  await sleep(clock, 1000);
  isOut = true;
  await first.close();
  isOut = false;

  const next = another();
  expect(await stuck(next)).toBe(1);
  expect(await next.cleanup()).toMatchObject({ ok: true, driven: [], records: [{ phase: 'complete' }] });
  expect(backend.world().alive).toEqual({ key: 0, host: 0, runner: 0 });
});

test('a controller that closes during the last read of a teardown still closes the run', async () => {
  const { controller, another } = setUp({ providers: { key: null, runner: null } });
  let isDeleted = false;
  const onEvent = ({ type }) => {
    isDeleted ||= type === 'resource.deleteAccepted';
    if (isDeleted && type === 'resource.readSent') void controller.close();
  };
  expect((await controller.run(request, { onEvent })).phase).toBe('complete');
  expect(await stuck(another())).toBe(0);
});
