import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { inspect } from 'node:util';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { memoryBlobs } from '../../../stores/memory/blobs.js';
import { type PostgresOptions, postgresStore } from '../../../stores/postgres/index.js';
import { append, closing, committed, conflict, entries } from '../../stores/samples.js';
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
const unavailable = (words: string) => ({ code: 'store-unavailable', message: expect.stringContaining(words) });

test('a store outlasts a crash of the database, also one that first opens while it is down', async () => {
  const [store, late] = [open(), open()];
  await store.append(append('a'));
  await store.read('a');
  await server.restart({
    crash: true,
    async whileDown() {
      await expect(store.append(append('a', 2))).rejects.toMatchObject(unavailable('database is up'));
      await expect(late.owner()).rejects.toMatchObject(unavailable('database is up'));
    },
  });
  expect(await store.append(append('a', 2))).toEqual(committed);
  for (const reader of [store, late]) expect(await reader.read('a')).toEqual(entries('a', 1, 2));
});

test.each([
  ['cut', 'closeout-append', {}],
  ['cut, with a hook', 'COMMIT', { inTransaction: async () => {} }],
  ['silent', 'closeout-append', { timeoutMs: 1500 }],
])('an append whose answer is lost claims neither result: %s', async (how, trigger, options) => {
  await open().owner();
  let armed = true;
  const proxy = createServer((client) => {
    const database = connect(Number(new URL(url).port), '127.0.0.1');
    let losing = false;
    client.on('data', (data) => {
      losing ||= armed && data.includes(trigger);
      database.write(data);
    });
    database.on('data', (data) => {
      if (!losing) client.write(data);
      else if (how !== 'silent') client.destroy();
    });
    client.on('error', () => {}).on('close', () => database.end());
    database.on('error', () => {});
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  onTestFinished(() => void proxy.close());
  const store = open(options, Object.assign(new URL(url), { port: (proxy.address() as AddressInfo).port }).href);

  await expect(store.append(append('a', 1, { lease: null }))).rejects.toMatchObject(unavailable('may or may not'));
  armed = false;
  expect(await open().append(append('a'))).toEqual(conflict);
  expect(await store.append(append('a', 2))).toEqual(committed);
});

test('a process that stalls in its transaction is rolled back, and the others carry on', async () => {
  let wake: (() => void) | undefined;
  const other = open();
  await other.owner();
  const stalled = open({ stallTimeoutMs: 1000, inTransaction: () => new Promise((resolve) => (wake = resolve)) });
  const outcome = stalled.append(append('a', 1, { lease: null })).catch((error) => error);
  await vi.waitUntil(() => wake, 30_000);
  expect(await other.append(append('a'))).toEqual(committed);
  wake?.();
  expect(await outcome).toMatchObject({ code: 'store-unavailable' });
});

test('no error shows the password', async () => {
  const { host } = new URL(url);
  for (const password of ['hunter2', 'hunter2%', '1/hunter2', 'x#hunter2', 'x?hunter2', 'x@hunter2']) {
    const error = await (async () => open({}, `postgres://closeout:${password}@${host}/postgres`).owner())().catch(
      (e) => e,
    );
    expect(error.code).toBe(/[/#?]/.test(password) ? 'bad-request' : 'store-unavailable');
    expect(inspect(error, { depth: null, showHidden: true })).not.toContain('hunter2');
  }
});

test('a newer format is refused, and left as it is', async () => {
  await open().owner();
  await sql(url, 'UPDATE closeout.meta SET format = 99');
  await expect(open().append(append('a'))).rejects.toMatchObject({ code: 'store-too-new' });
  expect(await sql(url, 'SELECT format, (SELECT count(*) FROM closeout.events) FROM closeout.meta')).toEqual([
    { format: 99, count: '0' },
  ]);
});

test('a role that owns nothing but an empty schema can make the store', async () => {
  await sql(url, 'CREATE ROLE modest LOGIN PASSWORD \'x\'; CREATE SCHEMA "order" AUTHORIZATION modest');
  const modest = Object.assign(new URL(url), { username: 'modest', password: 'x' }).href;
  expect(await open({ schema: 'order' }, modest).append(append('a'))).toEqual(committed);
  await expect(open({}, modest).owner()).rejects.toMatchObject(unavailable('permission denied'));
  expect(() => open({ schema: 'a"b' })).toThrow('schema name');
});

test('damage to one run hides no other, and stops no other', async () => {
  const store = open();
  await Promise.all(['good', 'garbled', 'headless'].map((id) => store.append(append(id))));
  await sql(url, "UPDATE closeout.heads SET summary = '{' WHERE stream = 'garbled'");
  await sql(url, "DELETE FROM closeout.heads WHERE stream = 'headless'");
  expect(await store.heads({ of: 'open', limit: 9 })).toMatchObject([
    { stream: 'garbled', summary: { open: true, resting: true } },
    { stream: 'good', summary: { backend: 'fake' } },
  ]);
  expect(await store.headless()).toEqual(['headless']);
  const results = await Promise.allSettled([append('headless'), append('good', 2)].map(store.append));
  expect(results).toMatchObject([{ reason: { code: 'damaged' } }, { value: committed }]);
});
