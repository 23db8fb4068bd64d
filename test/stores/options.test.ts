import { expect, test } from 'vitest';
import { memoryBlobs } from '../../stores/memory/blobs.js';
import { memoryStore } from '../../stores/memory/index.js';
import { postgresStore } from '../../stores/postgres/index.js';
import { queuedStore } from '../../stores/postgres/queued.js';
import { s3Blobs } from '../../stores/s3/index.js';
import { sqliteStore } from '../../stores/sqlite/index.js';

// A factory connects to nothing, and makes no file.
const url = 'postgres://store.invalid/runs';
const common = { blobs: memoryBlobs(), onCommit() {} };
const postgres = { ...common, schema: 'runs', timeoutMs: 1, stallTimeoutMs: 1 };
const credentials = { accessKeyId: 'made-up', secretAccessKey: 'made-up' };
const s3 = { endpoint: 'https://s3.invalid', bucket: 'runs', prefix: 'p', region: 'r', credentials, timeoutMs: 1 };

test.each<[string, string, (more: object) => unknown]>([
  ['memoryStore', 'clock', (more) => memoryStore({ now: Date.now, ...more })],
  ['sqliteStore', 'timeoutMs', (more) => sqliteStore('runs.db', { ...common, lockTimeoutMs: 1, ...more })],
  ['postgresStore', 'ssl', (more) => postgresStore(url, { ...postgres, async inTransaction() {}, ...more })],
  ['queuedStore', 'inTransaction', (more) => queuedStore(url, { ...postgres, ...more })],
  ['s3Blobs', 'folder', (more) => s3Blobs({ ...s3, ...more })],
])('%s takes each of its options, and refuses %s', (factory, unknown, make) => {
  expect(() => make({})).not.toThrow();
  const message = expect.stringContaining(`${factory} has no option called "${unknown}"`);
  expect(() => make({ [unknown]: true })).toThrow(expect.objectContaining({ code: 'bad-request', message }));
});
