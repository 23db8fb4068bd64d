// Enqueues a run in PostgreSQL, and has a worker drive it. It needs Node 22.12, pg, pg-boss and DATABASE_URL.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createController } from 'closeout';
import { localBackend } from 'closeout/local';
import { folderBlobs } from 'closeout/postgres';
import { queuedStore, startWorker } from 'closeout/worker';

if (!process.env.DATABASE_URL) {
  console.error('Set DATABASE_URL to a postgres:// URL first.');
  process.exit(2);
}
const dir = mkdtempSync(join(tmpdir(), 'closeout-worker-'));
process.on('exit', () => rmSync(dir, { recursive: true }));

const store = queuedStore(process.env.DATABASE_URL, { blobs: folderBlobs(join(dir, 'blobs')) });

// In each producer:
const producer = createController({ store });
const runId = await producer.enqueue({ backend: 'local', argv: ['echo', 'hello'], input: null });

// In each worker:
const worker = await startWorker({ store, backend: localBackend({ root: join(dir, 'hosts') }), concurrency: 4 });

for await (const _event of producer.follow(runId));
const { task, cleanup } = await producer.record(runId);
console.log(`task ${task.outcome}, cleanup ${cleanup.status}`);

await worker.stop({ graceMs: 20_000 });
await store.close();

assert.deepEqual([task.outcome, cleanup.status], ['success', 'verified']);
