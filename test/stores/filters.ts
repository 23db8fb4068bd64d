import { expect, test } from 'vitest';
import { fakeBackend, virtualClock } from '../../fake-backend/index.js';
import { createController } from '../../index.js';
import type { Store } from '../../stores/store.js';
import { sleep } from '../../util/clock.js';
import { collect, request } from '../controller/set-up.js';
import { append, chained, conflict, summary } from './samples.js';

export const hourMs = 3_600_000;
/** Tags that an index, a database's JSON or a pattern could get wrong. */
export const oddTags = { 'a=b': 'c', nul: '\0\ud800', long: 'é'.repeat(9000), 'x"%_\'': '' };

/** The controller's filters on one store. `isIndexed` says that the store must spare it the runs that do not fit. */
export function filterContract(open: () => Store, isIndexed: boolean) {
  test('list filters by tag, failure and age, alone and together', async () => {
    const clock = virtualClock(Date.UTC(2026, 0, 1));
    const store = open();
    const read: string[] = [];
    const counting = clock.still({
      ...store,
      read(id, ...rest) {
        read.push(id);
        return store.read(id, ...rest);
      },
    } as Store);
    const on = (fake = {}) => createController({ backend: fakeBackend({ clock, ...fake }), store: counting, clock });
    const web = { team: 'web' };

    await on({ task: { exitCode: 3 } }).run({ ...request, id: 'old-failure', tags: web });
    await on().run({ ...request, id: 'odd', tags: oddTags });
    await on().run({ ...request, id: 'lookalike', tags: { a: 'b=c', team: 'Web' } });
    await sleep(clock, 2 * hourMs);
    await on().run({ ...request, id: 'pass', tags: { ...web, pr: '7' } });
    await on({ task: { durationMs: hourMs } }).run({ ...request, id: 'timeout', tags: { team: 'ops' } });
    await on({ task: { files: {} } }).run({ ...request, id: 'no-file', tags: web });
    await on().run({ ...request, id: 'cancelled' }, { signal: AbortSignal.abort() });
    await on().enqueue({ ...request, id: 'queued', tags: web });

    const ids = async (options: object) => (await collect(on().list(options))).map(({ runId }) => runId);
    expect(await ids({ failed: true })).toEqual(['no-file', 'timeout', 'old-failure']);
    expect(await ids({ failed: true, limit: 1 })).toEqual(['no-file']);
    expect(await ids({ sinceMs: hourMs })).toEqual(['queued', 'cancelled', 'no-file', 'timeout', 'pass']);
    expect(await ids({ sinceMs: Number.MAX_SAFE_INTEGER, tags: {}, failed: false })).toHaveLength(8);
    expect(await ids({ tags: web, open: true })).toEqual(['queued']);
    expect(await ids({ tags: { team: 'nobody' } })).toEqual([]);
    for (const [name, value] of Object.entries(oddTags))
      expect(await ids({ tags: { [name]: value } })).toEqual(['odd']);

    read.length = 0;
    expect(await ids({ tags: { ...web, pr: '7' } })).toEqual(['pass']);
    expect(await ids({ tags: web, failed: true, sinceMs: hourMs })).toEqual(['no-file']);
    expect(read.length).toBe(isIndexed ? 2 : 16);
  });

  test('a task that passed is listed as failed once an operator gives up its files or its host', async () => {
    const clock = virtualClock(Date.UTC(2026, 0, 1));
    const store = clock.still(open());
    const refusing = (on: 'host.readFile' | 'host.delete') =>
      createController({
        backend: fakeBackend({ clock, faults: [{ on, fault: 'refused', times: 'always' }] }),
        store,
        clock,
      });
    const [reading, deleting] = [refusing('host.readFile'), refusing('host.delete')];
    await reading.run({ ...request, id: 'abandoned' });
    await deleting.run({ ...request, id: 'written-off' });
    expect(await collect(reading.list({ failed: true }))).toEqual([]);
    const closed = [await reading.abandonArtifacts('abandoned'), await deleting.writeOff('written-off', 'gone')];
    expect(await collect(reading.list({ failed: true }))).toEqual(closed.reverse());
  });

  if (!isIndexed) return;
  const requested = (id: string, at: number, tags: object) => {
    const body = JSON.stringify({ at: new Date(at), type: 'run.requested', data: { request: { tags } } });
    return append(id, 1, { entries: chained([body]), summary: summary({ open: false }) });
  };

  test('a narrowed listing has pages, and keeps a run that was committed before runs from a slower clock', async () => {
    const store = open();
    const times = [1000, 9000, 2000, 9000, 9000];
    await Promise.all(times.map((at, n) => store.append(requested(`r${n}`, at, { odd: String(n % 2) }))));
    // An append that is refused indexes nothing.
    expect(await store.append(requested('r0', 9000, { odd: '1' }))).toEqual(conflict);
    const ids = async (query: object) =>
      (await store.heads({ of: 'runs', limit: 9, ...query })).map(({ stream }) => stream);
    expect(await ids({ since: 9000 })).toEqual(['r4', 'r3', 'r2', 'r1']);
    expect(await ids({ since: 9001 })).toEqual([]);
    expect(await ids({ tags: { odd: '1' } })).toEqual(['r3', 'r1']);
    expect(await ids({ tags: { odd: '0' }, after: 'r4', limit: 1 })).toEqual(['r2']);
    expect(await ids({ tags: { odd: '0' }, prefix: 'r2' })).toEqual(['r2']);
  });
}
