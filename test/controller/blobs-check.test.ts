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
