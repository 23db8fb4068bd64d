import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { marksWanted } from '../../../stores/marks.js';
import { memoryBlobs } from '../../../stores/memory/blobs.js';
import { type PostgresOptions, postgresStore } from '../../../stores/postgres/index.js';
import { headsQuery, plannerSettings, queries } from '../../../stores/postgres/queries.js';
import { expectFairRace } from '../../stores/race.js';
import { append, closing, committed, conflict, entries, scanAll, summary } from '../../stores/samples.js';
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
const queued = (stream: string, seq = 1) => append(stream, seq, { lease: null });

test('processes open one new database at once, and share its streams and budget, whatever its defaults', async () => {
  await sql(url, `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET default_transaction_isolation = 'serializable'`);
  const opening = `
    import { postgresStore } from './stores/postgres/index.js';
    const store = postgresStore(${JSON.stringify(url)}, {});`;
  await expectFairRace(8, opening, open());
});

test('commits wait for the disk even where the default is not to', async () => {
  await sql(url, `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET synchronous_commit = off`);
  let settings: unknown;
  const inTransaction: PostgresOptions['inTransaction'] = async (client) => {
    settings = (await client.query('SHOW synchronous_commit')).rows;
  };
  await open({ inTransaction }).append(queued('a'));
  expect(settings).toEqual([{ synchronous_commit: 'on' }]);
});

test("the hook's queries are planned by the database's own settings", async () => {
  let settings: unknown;
  const inTransaction: PostgresOptions['inTransaction'] = async (client) => {
    settings = (
      await client.query('SELECT name FROM pg_settings WHERE setting <> reset_val AND category ~ $1', ['^Query Tuning'])
    ).rows;
  };
  await open({ inTransaction }).append(queued('a'));
  expect(settings).toEqual([]);
});

test('lone appends scan no table, even one that was tiny when they were planned', async () => {
  const scans = "SELECT seq_scan, n_tup_upd FROM pg_stat_user_tables WHERE relname = 'heads'";
  async function scansAfter(seqs: number[], updates: number) {
    const store = open();
    for (const seq of seqs) await store.append(append('a', seq));
    // A connection reports its counts when it ends.
    await store.close();
    await vi.waitUntil(async () => Number((await sql(url, scans))[0]?.n_tup_upd) === updates, 30_000);
    return (await sql(url, scans))[0]?.seq_scan;
  }
  const before = await scansAfter([1, 2], 1);
  await sql(url, 'ANALYZE closeout.heads');
  expect(await scansAfter([3, 4], 3)).toBe(before);
});

test('appends from neighbouring callbacks share one commit', async () => {
  const commits: number[] = [];
  const store = open({ onCommit: (count) => commits.push(count) });
  const later = (id: string) => new Promise((resolve) => setImmediate(() => resolve(store.append(append(id)))));
  await Promise.all(Array.from({ length: 64 }, (_, index) => later(`run-${index}`)));
  expect(commits).toEqual([64]);
  expect(await sql(url, 'SELECT DISTINCT xmin::text FROM closeout.events')).toHaveLength(1);
});

test('the database refuses to change or remove an event', async () => {
  const store = open();
  await store.append(append('a'));
  for (const change of [
    "UPDATE closeout.events SET body = ''",
    'DELETE FROM closeout.events',
    'TRUNCATE closeout.events',
  ]) {
    await expect(sql(url, change)).rejects.toThrow('append-only');
  }
  expect(await store.read('a')).toEqual(entries('a', 1));
});

test("the hook's writes commit with the appends that leave a run open with no driver, or neither does", async () => {
  await sql(url, "CREATE TABLE jobs (run text CHECK (run NOT LIKE 'bad%'))");
  const store = open({
    async inTransaction(client, appends) {
      for (const { stream } of appends) {
        const insert = client.query('INSERT INTO jobs VALUES ($1)', [stream]);
        await (stream === 'bad-caught' ? insert.catch(() => {}) : insert);
      }
    },
  });
  const closed = append('closed', 1, { lease: null, summary: summary({ open: false }) });
  const batch = [queued('a'), queued('stale', 2), append('driven'), closed, queued('bad'), queued('bad-caught')];
  const failed = { reason: { code: 'store-unavailable', message: expect.stringContaining('nothing was appended') } };
  const answers = [committed, conflict, committed, committed].map((value) => ({ value }));
  expect(await Promise.allSettled(batch.map(store.append))).toMatchObject([...answers, failed, failed]);
  expect(await sql(url, 'SELECT run FROM jobs')).toEqual([{ run: 'a' }]);
  expect((await scanAll(store)).map(({ stream }) => stream)).toEqual(['a', 'driven', 'closed']);
});

test('a dump restored into another cluster keeps its cursors, its budget and its protection', async ({
  onTestFinished,
}) => {
  const store = open();
  for (const seq of [1, 2]) await store.append(append('a', seq, { summary: summary({ committedMicros: 5 }) }));
  const { cursor } = await store.scan(null, 1);
  const other = await startPostgres();
  onTestFinished(other.stop);
  const input = execFileSync(join(server.bin, 'pg_dump'), [url]);
  execFileSync(join(server.bin, 'psql'), ['-X', '-v', 'ON_ERROR_STOP=1', other.url], { input });
  const restored = open({}, other.url);
  const admission = { scopes: [], maxUnconfirmed: null, budgetMicros: 4 };
  expect(await restored.append(append('b', 1, { admission }))).toEqual({ status: 'over-budget', committedMicros: 5 });
  await restored.append(append('a', 3));
  expect(await scanAll(restored, cursor)).toMatchObject(entries('a', 2, 3));
  expect(await scanAll(restored)).toMatchObject(entries('a', 1, 3));
  expect(await restored.owner()).toBe(await store.owner());
  await expect(sql(other.url, 'DELETE FROM closeout.events')).rejects.toThrow('append-only');
});

test('frequent calls read a few pages of a store with 100,000 closed runs, with or without statistics', async () => {
  let rowsRead: number | undefined;
  const store = open({
    async inTransaction(client) {
      const text = "SELECT seq_tup_read + idx_tup_fetch AS rows FROM pg_stat_xact_user_tables WHERE relname = 'heads'";
      rowsRead = Number((await client.query(text)).rows[0]?.rows);
    },
  });
  const admission = { scopes: ['x'], maxUnconfirmed: 0, budgetMicros: 1e9 };
  await store.append(append('live', 1, { admission }));
  await store.requestCancel('live');
  await sql(
    url,
    `ALTER TABLE closeout.heads SET (autovacuum_enabled = off);
    INSERT INTO closeout.heads (stream, seq, hash, summary, open, committed_micros)
    SELECT 'run-' || n, 1, '', '{}', false, 1 FROM generate_series(1, 100000) n`,
  );
  // Every run has the common tag and one of the first 100,000 seconds, and three have failed.
  const tags = { team: 'common' };
  const [failed, common] = marksWanted({ of: 'runs', limit: 1, failed: true, tags }).marks;
  await sql(
    url,
    `ALTER TABLE closeout.marks SET (autovacuum_enabled = off);
    INSERT INTO closeout.marks SELECT '${common}', id FROM closeout.heads
    UNION ALL SELECT 'at:' || to_char('epoch'::timestamp + id * interval '1 s', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'), id
      FROM closeout.heads
    UNION ALL SELECT '${failed}', id FROM closeout.heads WHERE id IN (5, 50000, 99999)`,
  );
  async function pagesRead(text: string, values: unknown[]) {
    const literal = text.replace(/\$(\d+)/g, (_, n) => `'${values[n - 1]}'`);
    const [row] = await sql(url, `${plannerSettings}; EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ${literal}`);
    const Plan = row?.['QUERY PLAN'][0].Plan;
    return Plan['Shared Hit Blocks'] + Plan['Shared Read Blocks'];
  }
  const heads = (query: object) => headsQuery('closeout', { of: 'runs', limit: 10, ...query });
  const calls: [string, unknown[]][] = [
    ...[{}, { of: 'open' }, { of: 'open', after: 'run-99999' }, { after: 'run-500' }].map(heads),
    ...[{ prefix: 'liv' }, { prefix: 'run-777', after: 'run-99999' }, { of: 'open', prefix: 'run' }].map(heads),
    [queries.cancelRequests('closeout'), ['driver']],
    [queries.renew('closeout'), ['driver', 1000]],
  ];
  const since = 99_995_000;
  const filters = [
    ...[{ tags }, { tags, after: 'run-500' }, { tags: { team: 'none' } }, { tags, of: 'open' }, { failed: true }],
    ...[{ tags, failed: true }, { since }, { tags, since }, { tags, failed: true, since }],
  ].map(heads);
  for (const statistics of ['SELECT', 'ANALYZE']) {
    await sql(url, statistics);
    for (const call of calls) expect(await pagesRead(...call), call[0]).toBeLessThan(50);
    for (const call of filters) expect(await pagesRead(...call), call[0]).toBeLessThan(150);
  }

  // This connection planned its appends while the table was empty.
  await store.append({ ...queued('new'), admission });
  expect(rowsRead).toBeLessThan(10);
});
