import { expect, test } from 'vitest';
import { CloseoutError } from '../../events/errors.js';
import { sleep } from '../../util/clock.js';
import { abandon, request, setUp } from './set-up.js';

const unavailable = { code: 'store-unavailable', message: 'no bucket' };

/** Beside the usual controller, one whose place for bytes fails its check. */
function withBrokenBlobs() {
  const given = setUp();
  const check = () => Promise.reject(new CloseoutError('store-unavailable', 'no bucket'));
  return { ...given, broken: given.another({ store: { ...given.store, blobs: { ...given.store.blobs, check } } }) };
}

test('a run or a session whose bytes could not be kept is refused, and nothing is logged', async () => {
  const { broken, store } = withBrokenBlobs();
  await expect(broken.run(request)).rejects.toMatchObject(unavailable);
  await expect(broken.open({ input: null })).rejects.toMatchObject(unavailable);
  expect(await store.heads({ of: 'streams', limit: 1 })).toEqual([]);
});

test('a queued run is left untouched for a worker that can keep its bytes', async () => {
  const { broken, controller, store } = withBrokenBlobs();
  const runId = await broken.enqueue(request);
  await expect(broken.resume(runId)).rejects.toMatchObject(unavailable);
  expect(await store.read(runId)).toHaveLength(1);
  expect((await controller.resume(runId)).phase).toBe('complete');
});

test('the check keeps no run from being closed', async () => {
  const given = withBrokenBlobs();
  const { broken, clock } = given;
  const closed = { cleanup: { status: 'verified' } };
  expect(await broken.resume(await abandon(given))).toMatchObject(closed);
  expect(await broken.cancel(await broken.enqueue(request))).toMatchObject(closed);
  const late = await broken.enqueue({ ...request, lifetimeMs: 600_000 });
  await sleep(clock, 600_000);
  expect(await broken.resume(late)).toMatchObject(closed);
});

test('a run that exists is joined although the check fails', async () => {
  const { broken, controller } = withBrokenBlobs();
  const record = await controller.run({ ...request, id: 'job' });
  expect(await broken.run({ ...request, id: 'job' })).toEqual(record);
  await expect(broken.run({ ...request, id: 'new' })).rejects.toMatchObject(unavailable);
});

test('a check that hangs does not hold up a cancellation', async () => {
  const { another, store } = setUp();
  const cancel = new AbortController();
  const check = () => new Promise(() => queueMicrotask(() => cancel.abort()));
  const controller = another({ store: { ...store, blobs: { ...store.blobs, check } } });
  const record = await controller.run(request, { signal: cancel.signal });
  expect(record).toMatchObject({ task: { outcome: 'cancelled' }, cleanup: { status: 'verified' } });
});
