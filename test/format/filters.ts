import { expect } from 'vitest';
import { fakeBackend, virtualClock } from '../../fake-backend/index.js';
import { createController } from '../../index.js';
import { collect } from '../controller/set-up.js';
import { oddTags } from '../stores/filters.js';
import { append, chained } from '../stores/samples.js';
import type { OldStore } from './migration.js';

/**
 * Filters give the same runs of format 1 before and after the migration, which indexes them. The fixtures have no tags,
 * so `insert` adds a tagged run to their copy, as a writer of format 1 would.
 */
export async function expectFilters(
  old: OldStore,
  insert: (into: 'events' | 'heads', values: unknown[]) => Promise<unknown>,
) {
  const store = old.open();
  const tags = { team: 'web', ...oddTags };
  const bodies = (await store.read('billed')).map(({ body }) =>
    body.replaceAll('"billed"', '"tagged"').replace('"tags":{}', () => `"tags":${JSON.stringify(tags)}`),
  );
  const summary = JSON.stringify((await store.head('billed'))?.summary);
  for (const [stream, entries] of [['tagged', chained(bodies)] as const, ['damaged', chained(['{"at":'])] as const]) {
    for (const { seq, body, hash } of entries) await insert('events', [stream, seq, body, hash]);
    await insert('heads', [stream, entries.length, entries.at(-1)?.hash, summary]);
  }

  const clock = virtualClock(Date.UTC(2026, 0, 5, 10, 0, 2));
  const controller = createController({ backend: fakeBackend({ clock }), store, clock, onError() {} });
  const ids = async (options: object) => (await collect(controller.list(options))).map(({ runId }) => runId).join(' ');
  for (const format of [1, 2]) {
    expect([
      await ids({ failed: true }),
      await ids({ sinceMs: 1500 }),
      await ids({ tags }),
      await old.format(),
    ]).toEqual([
      'open-unconfirmed swept uncovered refused abandoned unstarted overran agent rough',
      'open-unconfirmed open-queued',
      'tagged',
      format,
    ]);
    await store.append(append('$new', format));
  }
  expect(await store.heads({ of: 'runs', tags, limit: 100 })).toHaveLength(1);
  expect(await store.heads({ of: 'runs', failed: true, limit: 100 })).toHaveLength(9);
}
