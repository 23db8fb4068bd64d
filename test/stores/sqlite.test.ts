import { copyFileSync, existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import { expect, test } from 'vitest';
import { selectUnconfirmed } from '../../stores/sqlite/append.js';
import { sqliteStore } from '../../stores/sqlite/index.js';
import { headsQuery, queries } from '../../stores/sqlite/queries.js';
import { script } from './child.js';
import { expectFairRace } from './race.js';
import { append, closing, committed, entries, tempFolder } from './samples.js';

const opening = (path: string) => `
  import { sqliteStore } from './stores/sqlite/index.js';
  const store = sqliteStore(${JSON.stringify(path)});`;

test('the file and its folders are made on first use, privately', async () => {
  const folder = tempFolder();
  const store = closing(sqliteStore(join(folder, 'a ?#%', 'b', 'runs.db')));
  expect(readdirSync(folder)).toEqual([]);
  await store.append(append('a'));
  await store.blobs.putOutput('a', Buffer.from('x'));
  expect(existsSync(join(folder, 'a ?#%', 'b', 'runs.db.blobs'))).toBe(true);
  const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' });
  expect(paths.filter((path) => statSync(join(folder, path)).mode & 0o077)).toEqual([]);
});

test('after closing, the one file holds everything', async () => {
  const folder = tempFolder();
  const store = sqliteStore(join(folder, 'runs.db'));
  await store.append(append('a'));
  const owner = await store.owner();
  await store.close();
  copyFileSync(join(folder, 'runs.db'), join(folder, 'copy.db'));
  const copy = closing(sqliteStore(join(folder, 'copy.db')));
  expect([await copy.owner(), await copy.read('a')]).toEqual([owner, entries('a', 1)]);
});

test('appends from neighbouring callbacks share one commit', async () => {
  const commits: number[] = [];
  const store = closing(sqliteStore(join(tempFolder(), 'runs.db'), { onCommit: (count) => commits.push(count) }));
  const later = (id: string) => new Promise((resolve) => setImmediate(() => resolve(store.append(append(id)))));
  await Promise.all(Array.from({ length: 64 }, (_, index) => later(`run-${index}`)));
  await store.append(append('alone'));
  expect(commits).toEqual([64, 1]);
});

test('twenty processes open one new file at once, and share its streams and budget', async () => {
  const path = join(tempFolder(), 'state', 'runs.db');
  await expectFairRace(20, opening(path), closing(sqliteStore(path)));
});

test('a killed process loses no append that it was told is committed, and leaves none in part', async () => {
  const path = join(tempFolder(), 'runs.db');
  const { child, lines, exited } = script(`${opening(path)}
    for (let seq = 1; ; seq += 2) {
      const entries = [seq, seq + 1].map((seq) => ({ seq, body: 'x', hash: 'x' }));
      await store.append({ stream: '$log', entries, summary: null, lease: null });
      console.log(seq + 1);
    }`)([]);
  let told = 0;
  for await (const line of lines) {
    told = Number(line);
    if (told === 100) child.kill('SIGKILL');
  }
  await exited;
  const store = closing(sqliteStore(path));
  const { length } = await store.read('$log');
  expect(length).toBeGreaterThanOrEqual(Math.max(told, 100));
  expect([length % 2, (await store.head('$log'))?.seq]).toEqual([0, length]);
  expect(await store.append(append('a'))).toEqual(committed);
});

test.each([
  "UPDATE events SET body = 'x'",
  'DELETE FROM events',
  "INSERT OR REPLACE INTO events (stream, seq, body, hash) VALUES ('a', 1, 'x', 'x')",
  "INSERT OR REPLACE INTO events (position, stream, seq, body, hash) VALUES (1, 'b', 1, 'x', 'x')",
  "INSERT INTO events (stream, seq, body, hash) VALUES ('a', 1, 'x', 'x') ON CONFLICT DO UPDATE SET body = 'x'",
])('the database refuses %s', async (sql) => {
  const path = join(tempFolder(), 'runs.db');
  const store = closing(sqliteStore(path));
  await store.append(append('a'));
  expect(() => new Database(path).exec(sql)).toThrow('append-only');
  expect(await store.read('a')).toEqual(entries('a', 1));
});

test('frequent queries read an index that closed runs are not in, or go straight to their rows', async () => {
  const path = join(tempFolder(), 'runs.db');
  await closing(sqliteStore(path)).owner();
  const database = new Database(path);
  // With no statistics gathered, a plan does not depend on the number of rows.
  const plan = (sql: string) => JSON.stringify(database.prepare(`EXPLAIN QUERY PLAN ${sql}`).all());
  const heads = (query: object) => plan(headsQuery({ of: 'runs', limit: 10, ...query })[0]);
  expect(plan(selectUnconfirmed)).toContain('heads_unconfirmed');
  expect(plan(queries.cancelRequests)).toContain('heads_cancel_requested');
  expect(heads({ of: 'open' })).toContain('heads_open');
  expect(heads({ of: 'open', prefix: 'a', after: 'a' })).toContain('heads_open');
  expect(heads({ prefix: 'a' })).toContain('(stream>? AND stream<?)');
  expect(heads({ prefix: 'a', after: 'a' })).toContain('(stream>? AND stream<?)');
  expect(heads({ after: 'a' })).toContain('(rowid<?)');
  expect(heads({})).not.toContain('TEMP B-TREE');

  const tags = { team: 'web' };
  for (const filter of [{ failed: true }, { tags, after: 'a' }, { tags, failed: true, since: 1 }, { since: 1 }])
    expect(heads(filter)).not.toMatch(/SCAN (heads|marks|w)\b/);
  expect(heads({ tags, since: 1, after: 'a' })).toContain('SEARCH w USING PRIMARY KEY (mark=? AND run>? AND run<?)');
  expect(heads({ tags })).not.toContain('TEMP B-TREE');
  expect(heads({ tags, of: 'open' })).toContain('heads_open');
});
