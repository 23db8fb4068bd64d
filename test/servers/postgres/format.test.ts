import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { formatVersion } from '../../../events/event.js';
import { fakeBackend, virtualClock } from '../../../fake-backend/index.js';
import { createController } from '../../../index.js';
import { copyStore, folderBlobs, postgresStore } from '../../../stores/postgres/index.js';
import { migrations } from '../../../stores/postgres/migrate.js';
import { sqliteStore } from '../../../stores/sqlite/index.js';
import { expectFilters } from '../../format/filters.js';
import { copyOfFixtures, expectWhole } from '../../format/fixtures.js';
import { appender, expectMigrationByAppend, expectOneMigrationOfMany } from '../../format/migration.js';
import { append, closing, committed, summary } from '../../stores/samples.js';
import { type PostgresServer, sql, startPostgres } from './server.js';

let server: PostgresServer;
beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server.stop());

async function oldStore(format = 1) {
  const folder = copyOfFixtures(format);
  const url = await server.createDatabase();
  execFileSync(join(server.bin, 'psql'), ['--quiet', '--set=ON_ERROR_STOP=1', '--file', join(folder, 'runs.sql'), url]);
  return {
    folder,
    url,
    open: (at = url) => closing(postgresStore(at, { blobs: folderBlobs(join(folder, 'runs.db.blobs')) })),
    opening: `
      import { postgresStore } from './stores/postgres/index.js';
      const store = postgresStore(${JSON.stringify(url)}, {});`,
    format: async () => (await sql(url, 'SELECT format FROM closeout.meta'))[0]?.format,
    rows: () => sql(url, 'SELECT position, stream, seq, body, hash FROM closeout.events ORDER BY position'),
  };
}

async function connect(url: string) {
  const client = new pg.Client(url);
  await client.connect();
  onTestFinished(() => client.end());
  return client;
}

test.each([1, 2])('a PostgreSQL dump of format %i opens whole', async (format) => {
  const old = await oldStore(format);
  await expectWhole(old.open(), old.folder, format);
  expect([await old.format(), migrations('s').length]).toEqual([formatVersion, formatVersion]);
});

test('reading leaves format 1 as it is, and the first append migrates it and keeps its events and cursors', async () =>
  expectMigrationByAppend(await oldStore()));

test('filters find the runs of format 1, before and after the migration', async () => {
  const old = await oldStore();
  const client = await connect(old.url);
  const rows = {
    events: '(stream, seq, body, hash) VALUES ($1, $2, $3, $4)',
    heads: '(stream, seq, hash, summary, open, committed_micros) VALUES ($1, $2, $3, $4, false, 0)',
  };
  await expectFilters(old, (into, values) => client.query(`INSERT INTO closeout.${into} ${rows[into]}`, values));
});

test('several processes migrate one schema at once', async () => expectOneMigrationOfMany(await oldStore()));

test('a process that is killed in the middle of the migration leaves a store that opens whole', async () => {
  const old = await oldStore();
  const before = await old.rows();
  // The migration stops at its last statement, which sets the format.
  const blocker = await connect(old.url);
  await blocker.query('BEGIN; SELECT FROM closeout.meta FOR UPDATE');
  const { child, next, exited } = appender(old)(['$x']);
  await next();
  child.stdin.end();
  const waiting = 'SELECT pid FROM pg_locks WHERE NOT granted';
  await vi.waitUntil(async () => (await sql(old.url, waiting)).length > 0, 60_000);
  child.kill('SIGKILL');
  await exited;
  await sql(old.url, `SELECT pg_terminate_backend(pid, 60000) FROM (${waiting}) AS waiting`);
  await blocker.query('ROLLBACK');
  expect([await old.format(), await old.rows()]).toEqual([1, before]);
  await expectWhole(old.open(), old.folder);
});

test('a writer of format 1 that is connected is told to upgrade once the schema is migrated', async () => {
  const old = await oldStore();
  const client = await connect(old.url);
  const write = (stream: string) =>
    client.query({
      name: 'append',
      text: "SELECT FROM closeout.append($1, '{1}', '{1}', '{x}', '{x}')",
      values: [JSON.stringify([{ n: 1, stream, expected: 0, seq: 1, hash: 'x', open: false, micros: 0 }])],
    });
  await write('$before');
  const store = old.open();
  await store.append(append('new'));
  await expect(write('$after')).rejects.toThrow('Upgrade closeout');
  expect([await store.head('$before'), await store.head('$after')]).toMatchObject([{ seq: 1 }, null]);
});

test('a store that a newer version migrates while it is open here takes no more appends', async () => {
  const old = await oldStore();
  const store = old.open();
  expect(await store.append(append('new'))).toEqual(committed);
  await sql(old.url, 'UPDATE closeout.meta SET format = format + 1');
  await expect(store.append(append('new', 2))).rejects.toMatchObject({ code: 'store-too-new' });
  expect(await sql(old.url, "SELECT seq FROM closeout.events WHERE stream = 'new'")).toEqual([{ seq: 1 }]);
});

test('a role that may only read reads format 1, and its append says who can migrate', async () => {
  const old = await oldStore();
  await sql(old.url, "CREATE ROLE reader LOGIN PASSWORD 'made-up' IN ROLE pg_read_all_data");
  const store = old.open(Object.assign(new URL(old.url), { username: 'reader', password: 'made-up' }).href);
  const refusal = { code: 'store-unavailable', message: expect.stringContaining('the role that owns the schema') };
  await expect(store.append(append('new'))).rejects.toMatchObject(refusal);
  expect([await store.read('billed'), await old.format()]).toEqual([await old.open().read('billed'), 1]);
});

test('a role with the grants that the manual lists appends to a migrated store, under its budget', async () => {
  const old = await oldStore();
  const grant = 'GRANT SELECT, INSERT, UPDATE ON';
  await sql(
    old.url,
    `CREATE ROLE writer LOGIN PASSWORD 'made-up'; GRANT USAGE ON SCHEMA closeout TO writer;
    ${grant} ALL TABLES IN SCHEMA closeout TO writer`,
  );
  const before = Number((await sql(old.url, 'SELECT committed_micros FROM closeout.meta'))[0]?.committed_micros);
  await old.open().append(append('$migrate'));
  await sql(old.url, `${grant} closeout.marks, closeout.totals TO writer`);
  const store = old.open(Object.assign(new URL(old.url), { username: 'writer', password: 'made-up' }).href);
  const admission = { scopes: [], maxUnconfirmed: null, budgetMicros: before + 1 };
  const paid = (id: string) => store.append(append(id, 1, { admission, summary: summary({ committedMicros: 1 }) }));
  expect(before).toBeGreaterThan(0);
  expect([await paid('a'), await paid('b')]).toEqual([
    committed,
    { status: 'over-budget', committedMicros: before + 1 },
  ]);
});

test('a copy leaves a source of format 1 as it is, and migrates a target before it adds newer events', async () => {
  const old = await oldStore();
  const from = closing(sqliteStore(join(old.folder, 'runs.db')));
  const fresh = old.open(await server.createDatabase());
  expect((await copyStore(old.open(), fresh)).entries).toBe((await old.rows()).length);
  expect(await old.format()).toBe(1);

  const controller = createController({
    backend: fakeBackend({ clock: virtualClock() }),
    store: from,
    maxUnconfirmedCreates: Infinity,
  });
  await controller.enqueue({ id: 'newer', argv: ['task'], input: null });
  expect(await copyStore(from, old.open())).toMatchObject({ streams: 1 });
  const [first] = await old.open().read('newer');
  expect([JSON.parse(first?.body ?? '').v, await old.format()]).toEqual([formatVersion, formatVersion]);
});
