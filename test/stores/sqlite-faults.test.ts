import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import Database from 'libsql';
import { expect, test } from 'vitest';
import { sqliteStore } from '../../stores/sqlite/index.js';
import { script } from './child.js';
import { append, closing, committed, entries, scanAll, tempFolder } from './samples.js';

const unavailable = (words: string) => ({ code: 'store-unavailable', message: expect.stringContaining(words) });

async function fileWith(...streams: string[]) {
  const path = join(tempFolder(), 'runs.db');
  const store = sqliteStore(path);
  for (const stream of streams) await store.append(append(stream));
  await store.close();
  return path;
}

test('a locked database is waited for, can still be read, and gives a clear error in the end', async () => {
  const path = await fileWith('a');
  const other = new Database(path);
  other.exec('BEGIN IMMEDIATE');
  const patient = closing(sqliteStore(path)).append(append('b'));
  const impatient = closing(sqliteStore(path, { lockTimeoutMs: 50 }));
  await expect(impatient.append(append('c'))).rejects.toMatchObject(unavailable('kept it locked'));
  expect(await impatient.read('a')).toEqual(entries('a', 1));
  other.exec('COMMIT');
  expect([await patient, await impatient.append(append('c'))]).toEqual([committed, committed]);
});

test('when the file cannot grow, the append fails whole, and the store works again once there is room', async () => {
  const path = await fileWith('a');
  const { next } = script(`
    import { sqliteStore } from './stores/sqlite/index.js';
    const store = sqliteStore(process.argv[2]);
    const append = (body) => store.append({ stream: '$big', entries: [{ seq: 1, body, hash: '' }], summary: null, lease: null });
    const failure = ({ code, message }) => ({ code, message });
    const big = 'x'.repeat(4e6);
    const blob = await store.blobs.put('a', [Buffer.from(big)]).catch(failure);
    console.log(JSON.stringify([await append(big).catch(failure), blob, await append('small')]));
  `)([path], 'ulimit -f 1000');
  expect(await next()).toEqual([unavailable('has room'), unavailable('has room'), committed]);
  const store = closing(sqliteStore(path));
  expect(await store.read('$big')).toMatchObject([{ body: 'small' }]);
  expect(await store.blobs.remove('a')).toBe(0);
});

test('a read-only folder gives a clear error', async () => {
  const path = await fileWith('a');
  const folder = dirname(path);
  const start = script(`
    import { sqliteStore } from './stores/sqlite/index.js';
    // Root can write anywhere.
    if (process.getuid() === 0) process.setuid('nobody');
    const append = (path) => sqliteStore(path)
      .append({ stream: '$x', entries: [{ seq: 1, body: '', hash: '' }], summary: null, lease: null })
      .catch(({ code, message }) => ({ code, message }));
    console.log(JSON.stringify(await Promise.all(process.argv.slice(2).map(append))));`);
  chmodSync(path, 0o444);
  chmodSync(folder, 0o555);
  const answers = await start([path, join(folder, 'new.db'), join(folder, 'new', 'new.db')]).next();
  chmodSync(folder, 0o700);
  expect(answers).toEqual([unavailable('writable'), unavailable('writable'), unavailable('writable')]);
});

test.each([
  ['closed', "database.exec('PRAGMA journal_mode = DELETE')"],
  ['left with its write-ahead log', "process.kill(process.pid, 'SIGKILL')"],
])('a newer store, %s, is refused and keeps every byte', async (_, ending) => {
  const path = join(tempFolder(), 'runs.db');
  writeFileSync(path, readFileSync(await fileWith('a')));
  await script(`
    import Database from 'libsql';
    const database = new Database(process.argv[2]);
    database.exec('PRAGMA user_version = 99');
    ${ending}`)([path]).exited;
  const before = readFileSync(path);
  const refusing = script(`
    import { sqliteStore } from './stores/sqlite/index.js';
    const store = sqliteStore(process.argv[2]);
    console.log(JSON.stringify(await store.renew({ holder: 'x', ttlMs: 1 }).catch(({ code, message }) => ({ code, message }))));
    await store.close();`)([path]);
  expect(await refusing.next()).toEqual({ code: 'store-too-new', message: expect.stringContaining('Upgrade') });
  await refusing.exited;
  expect(readFileSync(path).equals(before)).toBe(true);
});

test('a file that is not a store is refused and keeps every byte', async () => {
  const [notes, foreign] = [join(tempFolder(), 'notes.txt'), join(tempFolder(), 'app.db')];
  writeFileSync(notes, 'Some notes, and no database. '.repeat(10));
  new Database(foreign).exec('CREATE TABLE users (name)');
  for (const path of [notes, foreign]) {
    const before = readFileSync(path);
    await expect(closing(sqliteStore(path)).append(append('a'))).rejects.toMatchObject(unavailable('another path'));
    expect(readFileSync(path).equals(before)).toBe(true);
  }
  await expect(closing(sqliteStore(tempFolder())).owner()).rejects.toMatchObject({ code: 'store-unavailable' });
});

test('damage to one run hides no other, and stops no other', async () => {
  const path = await fileWith('good', 'garbled', 'headless');
  new Database(path).exec(`
    DROP TRIGGER events_no_update;
    UPDATE events SET body = CAST(x'61ff62' AS TEXT) WHERE stream = 'garbled';
    UPDATE heads SET summary = CAST(x'7bff' AS TEXT), unconfirmed = 1 WHERE stream = 'garbled';
    DELETE FROM heads WHERE stream = 'headless'`);
  const store = closing(sqliteStore(path));
  expect(await store.heads({ of: 'open', limit: 9 })).toMatchObject([
    { stream: 'garbled', summary: { open: true, resting: true } },
    { stream: 'good', summary: { backend: 'fake' } },
  ]);
  expect(await store.read('garbled')).toMatchObject([{ body: 'a\uFFFDb' }]);
  expect(await scanAll(store)).toHaveLength(3);
  expect(await store.headless()).toEqual(['headless']);
  const admission = { scopes: ['x'], maxUnconfirmed: 0, budgetMicros: null };
  const results = await Promise.allSettled([append('headless'), append('new', 1, { admission })].map(store.append));
  expect(results).toMatchObject([{ reason: { code: 'damaged' } }, { value: committed }]);
});
