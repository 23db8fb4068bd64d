import { expect, test } from 'vitest';
import { memoryStore } from '../../stores/memory/index.js';
import { sleep } from '../../util/clock.js';
import { request, setUp } from './set-up.js';

const pastExpiry = 16 * 60_000 + 1000;
const statuses = ({ orphans }) => Object.fromEntries(orphans.map(({ resource, status }) => [resource, status]));

/** A run whose controller went away mid-task, and a controller of the same owner whose log has never heard of it. */
async function orphaned(fake = {}) {
  const context = setUp({ providers: { host: { lookalikes: 120 } }, ...fake }, { owner: 'us' });
  await new Promise((resolve) => {
    const onEvent = ({ type }) =>
      type === 'task.executeSent' && resolve(sleep(context.clock, 100).then(() => context.controller.close()));
    context.controller.run(request, { onEvent }).catch(() => {});
  });
  return { ...context, stranger: context.another({ store: memoryStore() }) };
}

test('the sweep keeps what is unexpired, and then removes it, confirms it and logs it', async () => {
  const { stranger, clock, backend } = await orphaned();
  expect(statuses(await stranger.sweep())).toEqual({
    key: 'kept-unexpired',
    host: 'kept-unexpired',
    runner: 'kept-unexpired',
  });
  await sleep(clock, pastExpiry);
  expect(statuses(await stranger.sweep({ dryRun: true }))).toEqual({
    key: 'would-remove',
    host: 'would-remove',
    runner: 'would-remove',
  });
  expect(backend.world().alive).toEqual({ key: 1, host: 1, runner: 1 });

  expect(await stranger.sweep()).toMatchObject({ ok: true, failed: [] });
  expect(backend.world()).toMatchObject({ alive: { key: 0, host: 0, runner: 0 }, foreignDeleted: 0 });
  expect((await stranger.readLog()).events.map(({ type }) => type)).toEqual(
    Array(3).fill(['sweep.deleteSent', 'sweep.removed']).flat(),
  );
  expect(await stranger.audit()).toMatchObject({ ok: true, events: 6 });
});

test("the sweep leaves an open run's resources, and another owner's", async () => {
  const { another, clock, backend } = await orphaned();
  await sleep(clock, pastExpiry);
  expect((await another().sweep()).orphans).toEqual([]);
  expect((await another({ store: memoryStore(), owner: 'them' }).sweep()).orphans).toEqual([]);
  expect(backend.world().alive).toEqual({ key: 1, host: 1, runner: 1 });
});

test('the sweep kills nothing, and reports an expired orphan that still runs', async () => {
  const { stranger, clock, backend } = await orphaned({ task: { durationMs: 86_400_000, overruns: true } });
  await sleep(clock, pastExpiry);
  const report = await stranger.sweep();
  expect([report.ok, statuses(report).host]).toEqual([false, 'kept-running']);
  expect(backend.world().calls).toMatchObject({ 'host.stop': 0, 'host.delete': 0 });
});

test.each([
  [{ on: 'key.delete', fault: 'ignored' }, 'unconfirmed'],
  [{ on: 'key.inspect', fault: 'relabelled' }, 'kept-mismatch'],
  [{ on: 'key.confirm', fault: 'unavailable', times: 'always' }, 'unconfirmed'],
])('with %j, the orphan is %s', async (fault, status) => {
  const { stranger, clock, backend } = await orphaned({ faults: [fault] });
  await sleep(clock, pastExpiry);
  expect(statuses(await stranger.sweep()).key).toBe(status);
  expect(backend.world().foreignDeleted).toBe(0);
});

test('a listing that fails is reported, and not taken for an empty one', async () => {
  const { controller } = setUp({ faults: [{ on: 'host.list', fault: 'incomplete' }] });
  expect(await controller.sweep()).toMatchObject({
    ok: false,
    failed: [{ resource: 'host', message: 'the listing was incomplete' }],
  });
});
