import { chmodSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import { expect, test } from 'vitest';
import { formatVersion } from '../../events/event.js';
import { sqliteStore } from '../../stores/sqlite/index.js';
import { migrations } from '../../stores/sqlite/schema.js';
import { script } from '../stores/child.js';
import { append, closing, committed, tempFolder } from '../stores/samples.js';
import { expectFilters } from './filters.js';
import { copyOfFixtures, expectWhole } from './fixtures.js';
import { expectMigrationByAppend, expectOneMigrationOfMany } from './migration.js';

function oldStore() {
  const folder = copyOfFixtures();
  const path = join(folder, 'runs.db');
  const select = (sql: string) => new Database(path).prepare(sql).raw().all();
  return {
    folder,
    path,
    select,
    open: () => closing(sqliteStore(path)),
    opening: `
      import { sqliteStore } from './stores/sqlite/index.js';
      const store = sqliteStore(${JSON.stringify(path)});`,
    format: async () => Number(select('PRAGMA user_version')),
    rows: async () => select('SELECT position, stream, seq, body, hash FROM events ORDER BY position'),
  };
}

test('a SQLite store of format 1 opens whole', async () => {
  const old = oldStore();
  await expectWhole(old.open(), old.folder);
  expect(await old.format()).toBe(formatVersion);
});

test('a SQLite store of format 2 opens whole', async () => {
  const folder = copyOfFixtures(2);
  await expectWhole(closing(sqliteStore(join(folder, 'runs.db'))), folder, 2);
});

test('reading leaves format 1 as it is, and the first append migrates it and keeps its events and cursors', () =>
  expectMigrationByAppend(oldStore()));

test('filters find the runs of format 1, before and after the migration', () => {
  const old = oldStore();
  const database = new Database(old.path);
  const rows = {
    events: '(stream, seq, body, hash) VALUES (?, ?, ?, ?)',
    heads: '(stream, seq, hash, summary, open, unconfirmed, committed_micros) VALUES (?, ?, ?, ?, 0, 0, 0)',
  };
  return expectFilters(old, async (into, values) => database.prepare(`INSERT INTO ${into} ${rows[into]}`).run(values));
});

test('several processes migrate one file at once', () => expectOneMigrationOfMany(oldStore()));

test('a migrated file has the schema of a new one', async () => {
  const [old, fresh] = [oldStore(), join(tempFolder(), 'new.db')];
  for (const store of [old.open(), closing(sqliteStore(fresh))]) await store.append(append('new'));
  const schema = 'SELECT name, sql FROM sqlite_schema ORDER BY name';
  expect(old.select(schema)).toEqual(new Database(fresh).prepare(schema).raw().all());
  expect(migrations).toHaveLength(formatVersion);
});

test('a process that is killed just before it commits the migration leaves format 1 whole', async () => {
  const old = oldStore();
  const before = [await old.rows(), old.select('SELECT sql FROM sqlite_schema')];
  const { exited } = script(`${old.opening}
    import { Connection } from './stores/sqlite/connection.js';
    const { exec } = Connection.prototype;
    let hasMigrated = false;
    Connection.prototype.exec = function (sql) {
      hasMigrated ||= sql.includes('user_version =');
      if (hasMigrated && sql === 'COMMIT') process.kill(process.pid, 'SIGKILL');
      exec.call(this, sql);
    };
    await store.append({ stream: '$x', entries: [{ seq: 1, body: '', hash: '' }], summary: null, lease: null });`)([]);
  expect(await exited).toEqual([null, 'SIGKILL']);
  expect([await old.format(), await old.rows(), old.select('SELECT sql FROM sqlite_schema')]).toEqual([1, ...before]);
  await expectWhole(old.open(), old.folder);
});

test('a writer of format 1 that has the file open is told to upgrade once it is migrated', async () => {
  const old = oldStore();
  const insert = new Database(old.path).prepare(
    "INSERT INTO events (stream, seq, body, hash) VALUES ('$x', ?, '', '')",
  );
  insert.run([1]);
  await old.open().append(append('new'));
  // Format 1 reports SQLITE_CONSTRAINT as a damaged run.
  const refusal = { code: 'SQLITE_ERROR', message: expect.stringContaining('Upgrade closeout') };
  expect(() => insert.run([2])).toThrow(expect.objectContaining(refusal));
});

test('a store that a newer version migrates while it is open here takes no more appends', async () => {
  const old = oldStore();
  const store = old.open();
  expect(await store.append(append('new'))).toEqual(committed);
  new Database(old.path).exec(`PRAGMA user_version = ${formatVersion + 1}`);
  await expect(store.append(append('new', 2))).rejects.toMatchObject({ code: 'store-too-new' });
  expect(await store.read('new')).toHaveLength(1);
});

test('a store of format 1 that can only be read is read, and keeps every byte', async () => {
  const { folder, path, opening } = oldStore();
  // A process that ends leaves the write-ahead log and its index, which a reader cannot make for itself.
  await script(`${opening} await store.owner(); await store.close(); process.exit();`)([]).exited;
  const start = script(`${opening}
    // Root can write anywhere.
    if (process.getuid() === 0) process.setuid('nobody');
    const runs = await store.heads({ of: 'runs', limit: 100 });
    const entries = [{ seq: 1, body: '', hash: '' }];
    const { code } = await store.append({ stream: '$x', entries, summary: null, lease: null }).catch((error) => error);
    console.log(JSON.stringify([runs.length, code, (await store.read('billed')).length > 0]));
    await store.close();`);
  for (const name of readdirSync(folder)) if (/\.db(-|$)/.test(name)) chmodSync(join(folder, name), 0o444);
  chmodSync(folder, 0o555);
  const before = readFileSync(path);
  const reader = start([]);
  const answer = await reader.next();
  await reader.exited;
  chmodSync(folder, 0o700);
  const records = JSON.parse(readFileSync(join(folder, 'records.json'), 'utf8'));
  expect([answer, readFileSync(path).equals(before)]).toEqual([[records.length, 'store-unavailable', true], true]);
});
