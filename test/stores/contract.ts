import { expect, test, vi } from 'vitest';
import type { Admission, HeadQuery, Store } from '../../stores/store.js';
import { append, chained, committed, conflict, entries, lease, scanAll, summary } from './samples.js';

const admission = (rules: Partial<Admission>) => ({ scopes: [], maxUnconfirmed: null, budgetMicros: null, ...rules });
const closed = { summary: summary({ open: false }), lease: null };

/** What every store promises. `open` gives an empty store that is closed after the test. */
export function storeContract(open: () => Store) {
  async function storeWith(...streams: string[]) {
    const store = open();
    for (const stream of streams) await store.append(append(stream));
    const list = async (query: Partial<HeadQuery>) =>
      (await store.heads({ of: 'streams', limit: 100, ...query })).map((head) => head.stream);
    return { store, list };
  }

  test('an empty store has an owner and nothing else', async () => {
    const store = open();
    expect(await store.owner()).toMatch(/^[0-9a-f-]{36}$/);
    expect(await store.owner()).toBe(await store.owner());
    expect(await store.owner()).not.toBe(await open().owner());
    expect([await store.read('a'), await store.head('a'), await store.headless()]).toEqual([[], null, []]);
    expect(await store.scan(null, 10)).toEqual({ entries: [], cursor: null });
  });

  test('entries come back exactly as they were written', async () => {
    const store = open();
    const odd = ['{"b":1,  "a":1.0,"a":"\\u0000"}', '\uFEFFé😀\r\n\t\x01\x1f', `'"\\{},`, 'NULL', '', 'x'.repeat(1e6)];
    const written = chained([...odd, ...Array(70).fill('{}')]);
    expect(await store.append(append('a', 1, { entries: written }))).toEqual(committed);
    expect(await store.read('a')).toEqual(written);
    expect(await store.read('a', 74)).toEqual(written.slice(74));
    expect(await scanAll(store)).toEqual(written.map((entry) => ({ stream: 'a', ...entry })));
  });

  test('the head has the last entry, summary and lease', async () => {
    const { store } = await storeWith('a');
    const last = summary({ dueAt: 1_800_000_000_000.125, unconfirmedScopes: ['x "y", é'], committedMicros: 2 ** 52 });
    const added = entries('a', 2, 3);
    await store.append({ stream: 'a', entries: added, summary: last, lease: { ...lease, holder: 'next' } });
    expect(await store.head('a')).toEqual({
      stream: 'a',
      seq: 3,
      hash: added[1]?.hash,
      summary: last,
      lease: { holder: 'next', expired: false },
      cancelRequested: false,
    });
  });

  test('an append that does not follow the head is a conflict, and changes nothing', async () => {
    const { store } = await storeWith('a');
    const before = await store.head('a');
    for (const stale of [append('a', 1, closed), append('a', 3, closed), append('b', 2), append('a', 1, closed)]) {
      expect(await store.append(stale)).toEqual(conflict);
    }
    expect(await store.heads({ of: 'streams', limit: 9 })).toEqual([before]);
    expect(await scanAll(store)).toHaveLength(1);
  });

  test('appends of one tick are judged in order, each by itself', async () => {
    const store = open();
    const batch = [append('a'), append('a'), append('a', 2), append('b', 2), append('b')];
    expect(await Promise.all(batch.map(store.append))).toEqual([committed, conflict, committed, conflict, committed]);
    expect(await store.read('a')).toEqual(entries('a', 1, 2));
  });

  test('a malformed append is refused, and its neighbours are stored', async () => {
    const { store, list } = await storeWith();
    const malformed = [
      ...['', 'a/b', 'x'.repeat(64), 'a\n'].map((id) => append(id)),
      append('a', 1, { entries: [] }),
      append('a', 1, { entries: [...entries('a', 1), ...entries('a', 3)] }),
      append('a', 1, { entries: chained(['\0']) }),
      append('a', 1, { entries: chained(['\ud800']) }),
      append('a', 1, { summary: summary({ committedMicros: 0.5 }) }),
      append('a', 1, { lease: { holder: 'x', ttlMs: Number.NaN } }),
    ];
    const results = await Promise.allSettled([...malformed, append('good')].map(store.append));
    expect(results).toMatchObject([
      ...malformed.map(() => ({ reason: { code: 'bad-request' } })),
      { value: committed },
    ]);
    expect(await list({})).toEqual(['good']);
  });

  test('heads are listed newest first, by kind and in pages', async () => {
    const { store, list } = await storeWith('m', 'z', '$sweep', 'a', 'k');
    await store.append(append('z', 2, closed));
    expect(await list({})).toEqual(['k', 'a', '$sweep', 'z', 'm']);
    expect(await list({ of: 'runs' })).toEqual(['k', 'a', 'z', 'm']);
    expect(await list({ of: 'open' })).toEqual(['k', 'a', 'm']);
    expect(await list({ of: 'runs', after: 'k', limit: 2 })).toEqual(['a', 'z']);
    expect(await list({ of: 'open', after: 'z' })).toEqual(['m']);
    expect(await list({ after: 'unknown' })).toEqual([]);
    await expect(list({ limit: -1 })).rejects.toMatchObject({ code: 'bad-request' });
  });

  test('a prefix is plain text, and case matters', async () => {
    const { list } = await storeWith('a_b', 'axb', 'A_b', 'a_', 'a.b', '$é😀');
    expect(await list({ prefix: 'a_' })).toEqual(['a_', 'a_b']);
    expect(await list({ prefix: 'a', after: 'a_', limit: 1 })).toEqual(['axb']);
    expect(await list({ of: 'open', prefix: 'a_' })).toEqual(['a_', 'a_b']);
    expect(await list({ prefix: '$é' })).toEqual(['$é😀']);
    for (const prefix of ['%', '*', '\\', "'", 'a\0']) expect(await list({ prefix })).toEqual([]);
  });

  test('a scan goes on from its cursor, missing and repeating nothing', async () => {
    const { store } = await storeWith('a', '$sweep', 'b');
    const first = await store.scan(null, 2);
    const second = await store.scan(first.cursor, 2);
    expect(await store.scan(second.cursor, 2)).toEqual({ entries: [], cursor: second.cursor });
    await store.append(append('a', 2));
    const all = [...first.entries, ...second.entries, ...(await scanAll(store, second.cursor))];
    expect(all.map(({ stream, seq }) => `${stream} ${seq}`)).toEqual(['a 1', '$sweep 1', 'b 1', 'a 2']);
    await expect(store.scan('nonsense', 1)).rejects.toMatchObject({ code: 'bad-request' });
  });

  test('unconfirmed creates keep new runs out of their scope, until they are settled', async () => {
    const store = open();
    const stuck = { summary: summary({ unconfirmedScopes: ['x "1"', 'x "1"', 'y'] }) };
    await Promise.all([store.append(append('b', 1, stuck)), store.append(append('a', 1, stuck))]);
    const admit = (id: string, scopes: string[], maxUnconfirmed: number | null) =>
      store.append(append(id, 1, { admission: admission({ scopes, maxUnconfirmed }) }));
    const refusal = { status: 'unconfirmed-create', scope: 'x "1"', runIds: ['a', 'b'] };
    expect(await admit('c', ['free', 'x "1"', 'y'], 1)).toEqual(refusal);
    expect([await store.head('c'), await store.read('c')]).toEqual([null, []]);
    expect(await admit('a', ['y'], 0)).toEqual(conflict);
    expect(await admit('c', ['x "1"'], 2)).toEqual(committed);
    expect(await admit('d', ['y'], null)).toEqual(committed);
    expect(await admit('e', ['x'], 0)).toEqual(committed);
    const settled = [store.append(append('a', 2)), store.append(append('b', 2)), admit('f', ['y'], 0)];
    expect(await Promise.all(settled)).toEqual([committed, committed, committed]);
  });

  test('the budget counts every run at its latest figure, closed ones too', async () => {
    const store = open();
    const admit = (id: string, committedMicros: number) => {
      const rules = { admission: admission({ budgetMicros: 100 }), summary: summary({ committedMicros }) };
      return store.append(append(id, 1, rules));
    };
    const over = (committedMicros: number) => ({ status: 'over-budget', committedMicros });
    expect(await Promise.all([admit('a', 60), admit('b', 41), admit('c', 40)])).toEqual([
      committed,
      over(60),
      committed,
    ]);
    expect(await admit('a', 60)).toEqual(conflict);
    await store.append(append('a', 2, { summary: summary({ open: false, committedMicros: 10 }) }));
    expect(await admit('b', 51)).toEqual(over(50));
    expect(await admit('b', 50)).toEqual(committed);
  });

  test("a lease expires, and renewing extends that holder's leases only", async () => {
    const store = open();
    const brief = (id: string, holder: string) => store.append(append(id, 1, { lease: { holder, ttlMs: 1 } }));
    await Promise.all([brief('a', 'one'), brief('b', 'one'), brief('c', 'two')]);
    const expired = async () => (await store.heads({ of: 'open', limit: 9 })).map((head) => head.lease?.expired);
    await store.renew({ holder: 'two', ttlMs: 1 });
    await vi.waitFor(async () => expect(await expired()).toEqual([true, true, true]), 30_000);
    await store.renew({ holder: 'one', ttlMs: 600_000 });
    expect(await expired()).toEqual([true, false, false]);
  });

  test('only its holder releases a lease, and renewing does not bring it back', async () => {
    const { store } = await storeWith('a', 'b');
    await store.release('a', 'someone else');
    expect((await store.head('a'))?.lease).toEqual({ holder: lease.holder, expired: false });
    await store.release('a', lease.holder);
    await store.append(append('b', 2, { lease: null }));
    await store.renew(lease);
    expect(await store.heads({ of: 'open', limit: 9 })).toMatchObject([{ lease: null }, { lease: null }]);
  });

  test('a cancel note follows the run from holder to holder, until it closes', async () => {
    const { store } = await storeWith('a', 'b');
    await store.requestCancel('a');
    await store.requestCancel('unknown');
    expect(await store.cancelRequests(lease.holder)).toEqual(['a']);
    await store.append(append('a', 2, { lease: { ...lease, holder: 'next' } }));
    expect([await store.cancelRequests(lease.holder), await store.cancelRequests('next')]).toEqual([[], ['a']]);
    expect((await store.head('a'))?.cancelRequested).toBe(true);
    await store.append(append('a', 3, closed));
    await store.requestCancel('a');
    expect((await store.head('a'))?.cancelRequested).toBe(false);
  });

  test('closing waits for appends under way, and later calls throw', async () => {
    const store = open();
    let result: unknown;
    void store.append(append('a')).then((answer) => {
      result = answer;
    });
    await Promise.all([store.close(), store.close()]);
    expect(result).toEqual(committed);
    for (const call of [
      () => store.append(append('b')),
      () => store.read('a'),
      store.owner,
      () => store.renew(lease),
    ]) {
      await expect(call()).rejects.toMatchObject({ code: 'store-unavailable' });
    }
  });
}
