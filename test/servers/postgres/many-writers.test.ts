import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { memoryBlobs } from '../../../stores/memory/blobs.js';
import { type PostgresOptions, postgresStore } from '../../../stores/postgres/index.js';
import { queuedStore } from '../../../stores/postgres/queued.js';
import type { Append, LogPage, Store } from '../../../stores/store.js';
import { append, closing, committed, conflict, scanAll, summary } from '../../stores/samples.js';
import { type PostgresServer, sql, startPostgres } from './server.js';

let server: PostgresServer;
let url: string;
beforeAll(async () => {
  server = await startPostgres();
});
beforeEach(async () => {
  url = await server.createDatabase();
});
afterAll(() => server.stop());

const open = (options: Partial<PostgresOptions> = {}, at = url) =>
  closing(postgresStore(at, { blobs: memoryBlobs(), ...options }));
const streams = (entries: LogPage['entries']) => entries.map(({ stream }) => stream);
const costing = (committedMicros: number) => ({ summary: summary({ committedMicros }) });
const paid = (id: string, micros: number, budgetMicros = 100) =>
  append(id, 1, { ...costing(micros), admission: { scopes: ['x'], maxUnconfirmed: 0, budgetMicros } });
const waiters = (count: number) =>
  vi.waitUntil(async () => (await sql(url, 'SELECT FROM pg_locks WHERE NOT granted')).length === count, 30_000);

/** Leaves the transaction of these appends open, as a paused process does, until it is told how to end. */
async function paused(...appends: Append[]) {
  let end: ((error?: Error) => void) | undefined;
  const store = open({
    stallTimeoutMs: 600_000,
    inTransaction: async () => {
      if (!end) await new Promise<void>((resolve, reject) => (end = (error) => (error ? reject(error) : resolve())));
    },
  });
  const results = Promise.all(appends.map((one) => store.append({ ...one, lease: null }).catch((error) => error)));
  await vi.waitUntil(() => end, 30_000);
  const ending = (error?: Error) => {
    end?.(error);
    return results;
  };
  onTestFinished(async () => void (await ending()));
  return { commit: () => ending(), rollBack: () => ending(new Error('no')) };
}

/** `reader` must give up soon at a gap, and may lag behind. */
async function expectNoGap(reader: Store) {
  const caughtUp = (stream: string) => vi.waitUntil(() => reader.head(stream), 30_000);
  const writer = open();
  await writer.append(append('first'));
  const [late, lost] = [await paused(append('late')), await paused(append('lost'))];
  await writer.append(append('next'));
  await caughtUp('next');
  const page = await reader.scan(null, 10);
  expect(streams(page.entries)).toEqual(['first']);
  expect(await reader.scan(page.cursor, 10)).toEqual({ entries: [], cursor: page.cursor });

  await late.commit();
  await caughtUp('late');
  expect(streams(await scanAll(reader, page.cursor))).toEqual(['late']);

  // A writer that began after the gap was seen cannot have drawn it.
  const later = await paused(append('later'));
  await lost.rollBack();
  await writer.append(append('last'));
  await caughtUp('last');
  const rest = await reader.scan(page.cursor, 10);
  expect(streams(rest.entries)).toEqual(['late', 'next']);
  await later.commit();
  await caughtUp('later');
  expect(streams(await scanAll(reader, rest.cursor))).toEqual(['later', 'last']);
}

// This test comes first, since a standby copies every database.
test('a scan of a standby misses no entry that commits late, even that of the newest transaction', async () => {
  const writer = open();
  await writer.owner();
  const standby = await startPostgres(server.url);
  onTestFinished(standby.stop);
  const reader = open({ stallTimeoutMs: 50 }, Object.assign(new URL(url), { port: new URL(standby.url).port }).href);
  await expectNoGap(reader);

  // The older transaction draws the higher position, so a snapshot does not list the one that is open.
  const { cursor } = await reader.scan(null, 10);
  const blocker = await paused(append('older'));
  const older = Promise.all([writer.append(append('begun')), writer.append(append('older'))]);
  await waiters(1);
  const newest = await paused(append('newest'));
  await blocker.commit();
  await older;
  await vi.waitUntil(() => reader.head('begun'), 30_000);
  expect(streams(await scanAll(reader, cursor))).toEqual(['older']);
  await newest.commit();
});

test('a scan misses no entry that commits late, and passes one that is rolled back, as a role that only reads', async () => {
  await open().owner();
  await sql(url, "CREATE ROLE reader LOGIN PASSWORD 'made-up' IN ROLE pg_read_all_data");
  const readOnly = Object.assign(new URL(url), { username: 'reader', password: 'made-up' }).href;
  await expectNoGap(open({ stallTimeoutMs: 50 }, readOnly));
});

test('a scan waits for a late commit, and then has all that was answered before it began', async () => {
  const reader = open({ stallTimeoutMs: 600_000 });
  await reader.owner();
  const late = await paused(append('late'));
  await reader.append(append('next'));
  const page = reader.scan(null, 10);
  const polling = "SELECT FROM pg_stat_activity WHERE query LIKE '%WHERE position >%' AND pid <> pg_backend_pid()";
  await vi.waitUntil(async () => (await sql(url, polling)).length > 0, 30_000);
  await late.commit();
  expect(streams((await page).entries)).toEqual(['late', 'next']);
});

test('a paused writer keeps no other run from being admitted, going on or closing', async () => {
  const other = open();
  await other.append(paid('old', 10));
  const late = await paused(paid('late', 10));
  const closed = append('old', 2, { summary: summary({ open: false, committedMicros: 1 }) });
  for (const one of [paid('new', 10), append('new', 2, costing(20)), closed, append('$sweep')]) {
    expect(await other.append(one)).toEqual(committed);
  }
  expect(await late.commit()).toEqual([committed]);
  expect(await other.append(paid('dear', 70))).toEqual({ status: 'over-budget', committedMicros: 31 });
});

test("a producer that is paused before its COMMIT holds up no other's runs or jobs", async () => {
  let resume: (() => void) | undefined;
  const proxy = createServer((client) => {
    const database = connect(Number(new URL(url).port), '127.0.0.1');
    let hasAppended = false;
    client.on('data', (data) => {
      hasAppended ||= data.includes('closeout-append');
      if (hasAppended && data.includes('COMMIT')) resume = () => void database.write(data);
      else database.write(data);
    });
    client.on('error', () => {}).on('close', () => database.end());
    database.on('error', () => {}).pipe(client);
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  onTestFinished(() => void proxy.close());
  const producer = (at: string) => closing(queuedStore(at, { blobs: memoryBlobs(), stallTimeoutMs: 600_000 }));
  const other = producer(url);
  const enqueue = (store: Store, id: string) => store.append({ ...paid(id, 10), lease: null });
  const claimed = async () => (await other.queue('runs').claim(9, [])).map(({ key }) => key);

  const late = enqueue(
    producer(Object.assign(new URL(url), { port: (proxy.address() as AddressInfo).port }).href),
    'late',
  );
  await vi.waitUntil(() => resume, 30_000);
  expect([await enqueue(other, 'next'), await claimed()]).toEqual([committed, ['next']]);
  resume?.();
  expect([await late, await claimed()]).toEqual([committed, ['late']]);
});

test('a run whose budget is taken before it commits is refused, and the rest of its batch is stored', async () => {
  const other = open();
  await other.owner();
  const late = await paused(paid('small', 10), paid('large', 50), append('free'));
  expect(await other.append(paid('first', 41))).toEqual(committed);
  expect(await late.commit()).toEqual([committed, { status: 'over-budget', committedMicros: 51 }, committed]);
  expect(streams(await scanAll(other))).toEqual(['first', 'small', 'free']);
});

test('commits under a budget see each other, however slow the first is', async () => {
  const [first, second] = [open(), open()];
  await first.owner();
  // This trigger fires after the budget's own, and holds the commit for as long as the table `hold` has a row.
  await sql(
    url,
    `CREATE TABLE hold AS SELECT 1;
    CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN WHILE EXISTS (SELECT FROM hold) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN NULL; END $$;
    CREATE CONSTRAINT TRIGGER zz AFTER UPDATE ON closeout.totals INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION hold()`,
  );
  onTestFinished(async () => void (await sql(url, 'DELETE FROM hold')));
  const results = [first.append(paid('a', 60))];
  const sleeping = "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
  await vi.waitUntil(async () => (await sql(url, sleeping)).length > 0, 30_000);
  results.push(second.append(paid('b', 60)));
  await waiters(1);
  await sql(url, 'DELETE FROM hold');
  expect(await Promise.all(results)).toEqual([committed, { status: 'over-budget', committedMicros: 60 }]);
});

test('of runs that begin at once with an unconfirmed create, only as many as are allowed get in', async () => {
  const stuck = (id: string) => ({ ...paid(id, 0), summary: summary({ unconfirmedScopes: ['x'] }) });
  const late = await paused(stuck('a'));
  const second = open().append(stuck('b'));
  await waiters(1);
  await late.commit();
  expect(await second).toEqual({ status: 'unconfirmed-create', scope: 'x', runIds: ['a'] });
});

test('batches that begin the same runs in opposite orders store each of them once', async () => {
  const middle = await paused(append('m'));
  const batches = ['amb', 'bma'].map((ids) => {
    const store = open();
    return Promise.all([...ids].map((id) => store.append(append(id))));
  });
  await waiters(2);
  await middle.commit();
  const results = (await Promise.all(batches)).flat();
  expect(results.filter(({ status }) => status === 'committed')).toHaveLength(2);
  expect(streams(await scanAll(open())).sort()).toEqual(['a', 'b', 'm']);
});

test('batches that go on with the same runs in opposite orders take turns, with no deadlock', async () => {
  const first = open();
  await Promise.all([...'amz'].map((id) => first.append(append(id))));
  const middle = await paused(append('m', 2));
  const commits: number[] = [];
  const batches = [];
  for (const ids of ['amz', 'zma']) {
    const store = open({ onCommit: (count) => commits.push(count) });
    batches.push(Promise.all([...ids].map((id) => store.append(append(id, 2)))));
    await waiters(batches.length);
  }
  await middle.rollBack();
  expect(await Promise.all(batches)).toEqual([Array(3).fill(committed), Array(3).fill(conflict)]);
  expect(commits).toEqual([3]);
});

test('eight writers that race for a budget fill it exactly, and a reader beside them gets the whole log', async () => {
  const writers = Array.from({ length: 8 }, (_, index) => open(index % 2 ? { inTransaction: async () => {} } : {}));
  const reader = open();
  const seen: LogPage['entries'][number][] = [];
  let cursor: string | null = null;
  async function readOn() {
    const page = await reader.scan(cursor, 1000);
    seen.push(...page.entries);
    cursor = page.cursor;
  }
  let isWriting = true;
  const reading = (async () => {
    while (isWriting) await readOn();
  })();

  // In each round the budget grows by what three runs reserve, and those three then give half of it back.
  for (let round = 0; round < 25; round++) {
    const ids = writers.map((_, index) => `run-${round}-${index}`);
    const budget = 15 * round + 30;
    const results = await Promise.all(
      writers.map((store, index) => store.append({ ...paid(`${ids[index]}`, 10, budget), lease: null })),
    );
    const refusals = results.filter(({ status }) => status !== 'committed');
    expect(refusals).toEqual(Array(5).fill({ status: 'over-budget', committedMicros: budget }));
    await Promise.all(writers.map((store, index) => store.append(append(`${ids[index]}`, 2, costing(5)))));
  }
  isWriting = false;
  await reading;
  await readOn();
  expect(seen).toHaveLength(25 * 3 * 2);
  expect(seen).toEqual(await sql(url, 'SELECT stream, seq, body, hash FROM closeout.events ORDER BY position'));
});
