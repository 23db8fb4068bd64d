import { expect, test } from 'vitest';
import { recordOnLeaving } from '../../controller/log/rested.js';
import { ProviderError } from '../../index.js';
import { recordOf } from '../../projections/completion.js';
import { request, setUp, withProvider } from './set-up.js';

/** A run whose runner refuses its delete, after so many cleanups, and a count of the entries read from the store. */
async function stuckAfter(cleanups) {
  const { backend, store, another } = setUp();
  const refusing = withProvider(backend, 'runner', () => ({
    delete: () => Promise.reject(new ProviderError('refused', 'denied')),
  }));
  const controller = another({ backend: refusing });
  const { runId } = await controller.run(request);
  for (let done = 0; done < cleanups; done++) expect((await controller.cleanup()).ok).toBe(false);
  const read = store.read.bind(store);
  const counted = { entries: 0 };
  store.read = async (...args) => {
    const entries = await read(...args);
    counted.entries += entries.length;
    return entries;
  };
  return { controller, runId, counted, another, backend, refusing, store };
}

test('one more cleanup of a long-stuck run does not read its log again, and gives the record of the whole log', async () => {
  const { controller, runId, counted } = await stuckAfter(40);
  const { records } = await controller.cleanup();
  expect(counted.entries).toBe(0);
  expect(records).toEqual([recordOf(await controller.events(runId))]);
});

test('what another process appended to a long-stuck run is seen, and the run still closes', async () => {
  const { controller, runId, another, backend, refusing, store } = await stuckAfter(40);
  await another({
    backend: refusing,
    store: new Proxy(store, { get: (it, key) => it[key]?.bind?.(it) ?? it[key] }),
  }).cleanup();
  const { records, failed } = await controller.cleanup();
  expect({ records, failed }).toEqual({ records: [recordOf(await controller.events(runId))], failed: [] });
  expect((await another().cleanup()).records).toMatchObject([{ cleanup: { status: 'verified' } }]);
  expect(backend.world().alive).toEqual({ key: 0, host: 0, runner: 0 });
});

test('a long-stuck run whose store was put back from a backup gets the record of the log that is there', async () => {
  const { controller, runId, store } = await stuckAfter(40);
  const backup = (await controller.events(runId)).slice(0, -20);
  expect(recordOnLeaving(store, runId, backup, true)).toEqual(recordOf(backup));
});
