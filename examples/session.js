// A session outlives the controller that opened it. Here two controllers stand for a service before and after a deploy.
import assert from 'node:assert/strict';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createController } from 'closeout';
import { localBackend } from 'closeout/local';
import { sqliteStore } from 'closeout/sqlite';

const dir = await mkdtemp(join(tmpdir(), 'closeout-session-'));
const options = { backend: localBackend({ root: join(dir, 'sandboxes') }), store: sqliteStore(join(dir, 'runs.db')) };
const [before, after] = [createController(options), createController(options)];
const count = ['sh', '-c', 'echo once >>notes.txt; wc -l <notes.txt'];

const sandbox = await before.open({ id: 'chat-1', input: null, idleMs: 600_000, artifacts: ['notes.txt'] });
const first = await sandbox.exec(count, { id: 'tool-call-1', timeoutMs: 60_000 });
await before.close();

const same = await after.attach('chat-1');
const again = await same.exec(count, { id: 'tool-call-1', timeoutMs: 60_000 }); // The first result. Nothing runs.
const record = await same.finish({ result: { turns: 1 } });

assert.deepEqual(again, first);
console.log(`ran ${again.stdout.trim()} time: ${record.task.outcome}, cleanup ${record.cleanup.status}`);
await options.store.close();
await rm(dir, { recursive: true });
