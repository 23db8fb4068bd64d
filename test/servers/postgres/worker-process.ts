import { openSync, writeSync } from 'node:fs';
import { memoryBlobs } from '../../../stores/memory/blobs.js';
import { messageOf } from '../../../util/message-of.js';
import { queuedStore, startWorker } from '../../../worker.js';
import { overHttp, worldBackend } from './worker-backend.js';
import type { Note, Setup } from './worker-fleet.js';

const { url, port, scopes, traits, options, notes }: Setup = JSON.parse(process.env.SETUP ?? '');
const file = openSync(notes, 'a');
// Written at once, so that a kill loses none.
const note = (line: Note) => void writeSync(file, `${JSON.stringify(line)}\n`);

const [backend, ...backends] = scopes.map((scope) => worldBackend(scope, overHttp(port), traits));
if (backend === undefined) throw new Error('A worker needs a scope.');
const store = queuedStore(url, { blobs: memoryBlobs() });
const worker = await startWorker({
  ...options,
  store,
  backend,
  backends,
  logger: { info() {}, warn() {}, error() {} },
  observers: [() => ({ event: ({ hash }) => note({ committed: hash }) })],
  onAlert: ({ scope, records }) => note({ alert: { scope, runs: records.length } }),
  onError: (error) => note({ error: messageOf(error) }),
});
process.once('SIGTERM', () => void worker.stop().then(() => store.close()));
// A test that dies leaves no worker behind.
process.once('disconnect', () => process.exit(1));
process.send?.('ready');
process.channel?.unref();
