import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import Database from 'libsql';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { copyStore, folderBlobs, postgresStore } from '../../../stores/postgres/index.js';
import { sqliteStore } from '../../../stores/sqlite/index.js';
import type { Store } from '../../../stores/store.js';
import { append, chained, chunks, closing, lease, summary, tempFolder } from '../../stores/samples.js';
import { type PostgresServer, startPostgres } from './server.js';

let server: PostgresServer;
beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server.stop());

const idle = { lease: null };
const event = (type: string, sha256: string | null) =>
  `{"type":"${type}",  "data":{"sha256":${JSON.stringify(sha256)}}}`;

/** A history with a closed run that has bytes, a stuck run that was cancelled, a sweep, and enough for two groups. */
async function history() {
  const [path, sharedFolder, url] = [join(tempFolder(), 'runs.db'), tempFolder(), await server.createDatabase()];
  const from = sqliteStore(path);
  const to = postgresStore(url, { blobs: folderBlobs(sharedFolder) });
  for (const store of [from, to]) closing(store);

  const { sha256: saved } = await from.blobs.put('done', chunks('saved'));
  const { sha256: refused } = await from.blobs.put('done', chunks('refused'));
  await from.blobs.putOutput('done', Buffer.from('output'));
  const pruned = '0'.repeat(64);
  const entries = chained([
    ...[saved, pruned].map((sha256) => event('artifacts.collected', sha256)),
    ...[refused, null].map((sha256) => event('artifacts.refused', sha256)),
  ]);
  await from.append(
    append('stuck', 1, { lease: { ...lease, ttlMs: 0 }, summary: summary({ unconfirmedScopes: ['x'] }) }),
  );
  await from.requestCancel('stuck');
  await Promise.all(Array.from({ length: 70 }, (_, index) => from.append(append(`run-${index}`, 1, idle))));
  await from.append({ stream: 'done', entries, summary: summary({ open: false, committedMicros: 7 }), ...idle });
  await from.append(append('$sweep', 1, idle));
  return { from, to, path, saved, refused };
}

async function contents(store: Store) {
  const heads = await store.heads({ of: 'streams', limit: 1000 });
  const streams = heads.map(async (head) => ({ ...head, lease: null, entries: await store.read(head.stream) }));
  return { owner: await store.owner(), streams: await Promise.all(streams) };
}

test('a SQLite history arrives whole, and still decides admission', async () => {
  const { from, to, saved, refused } = await history();
  const copied = await copyStore(from, to);
  expect(copied).toEqual({ streams: 73, entries: 76 });
  expect(await contents(to)).toEqual(await contents(from));
  expect([await text(to.blobs.get('done', saved)), await text(to.blobs.get('done', refused))]).toEqual([
    'saved',
    'refused',
  ]);
  expect(await to.blobs.getOutput('done')).toEqual(Buffer.from('output'));
  const admit = (scopes: string[]) =>
    to.append(append('new', 1, { admission: { scopes, maxUnconfirmed: 0, budgetMicros: 6 } }));
  expect(await admit(['x'])).toMatchObject({ status: 'unconfirmed-create', runIds: ['stuck'] });
  expect(await admit([])).toEqual({ status: 'over-budget', committedMicros: 7 });
});

test('an interrupted copy is finished by the next, with what the source gained meanwhile', async () => {
  const { from, to, saved } = await history();
  const put = () => Promise.reject(new Error('interrupted'));
  await expect(copyStore(from, { ...to, blobs: { ...to.blobs, put } })).rejects.toThrow('interrupted');
  await from.append(append('run-0', 2, idle));
  expect(await copyStore(from, to)).toEqual({ streams: 10, entries: 13 });
  expect(await copyStore(from, to)).toEqual({ streams: 0, entries: 0 });
  expect(await contents(to)).toEqual(await contents(from));
  expect(await text(to.blobs.get('done', saved))).toBe('saved');
});

test('nothing is copied while a run has a live driver, or into another history', async () => {
  const { from, to } = await history();
  await to.append(append('theirs'));
  const before = await contents(to);
  await from.append(append('live'));
  await expect(copyStore(from, to)).rejects.toThrow('live has a live driver');
  await from.release('live', lease.holder);
  await expect(copyStore(from, to)).rejects.toThrow('another history');
  expect(await contents(to)).toEqual(before);
});

test('a source that changes during the copy, or a target that has moved on, is reported', async () => {
  const { from, to } = await history();
  const adoptOwner = (owner: string) => from.append(append('run-1', 2, idle)).then(() => to.adoptOwner(owner));
  await expect(copyStore(from, { ...to, adoptOwner })).rejects.toThrow('changed during the copy');
  await to.append(append('run-0', 2, idle));
  await expect(copyStore(from, to)).rejects.toThrow('run-0 has events in the target');
});

test('a copy never makes damage look sound', async () => {
  const { from, to, path, saved } = await history();
  writeFileSync(join(`${path}.blobs`, 'run-done', saved), 'altered');
  await expect(copyStore(from, to)).rejects.toThrow('does not match its hash');
  new Database(path).exec("DROP TRIGGER events_no_delete; DELETE FROM events WHERE stream = 'done' AND seq = 4");
  await expect(copyStore(from, to)).rejects.toThrow('do not match its head');
  expect(await to.head('done')).toBeNull();
});
