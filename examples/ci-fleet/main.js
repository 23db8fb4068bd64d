// Runs one runner for one job, and proves that its container, its registration and any deploy key are gone.
//   node main.js [COMMAND…]     by default /home/runner/run.sh
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createController } from 'closeout';
import { sqliteStore } from 'closeout/sqlite';

const { default: backend } = await import('./config.js').catch((error) => {
  console.error(error.message);
  process.exit(2);
});

const dir = mkdtempSync(join(tmpdir(), 'closeout-ci-fleet-'));
const file = join(dir, 'runs.db');
console.log(`The log is ${file}. It is kept until the cleanup is verified.`);
const store = sqliteStore(file);
const cancel = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => cancel.abort());

const runner = process.argv.length > 2 ? process.argv.slice(2) : ['/home/runner/run.sh'];
const argv = ['sh', '-c', readFileSync(join(import.meta.dirname, 'one-job.sh'), 'utf8'), 'one-job', ...runner];
const record = await createController({ backend, store }).run(
  { argv, input: null, deadlineMs: 3_600_000 },
  { signal: cancel.signal, onOutput: ({ stream, bytes }) => process[stream].write(bytes) },
);
await store.close();

console.log(`task: ${record.task.outcome} ${record.task.detail ?? ''}`.trim());
for (const [name, { status }] of Object.entries(record.cleanup.resources)) console.log(`${name}: ${status}`);
for (const { command } of record.next) {
  console.log(`Next: ${command} --store ${file} --config ${join(import.meta.dirname, 'config.js')}`);
}
if (record.cleanup.status === 'verified') rmSync(dir, { recursive: true });
process.exitCode = record.phase === 'complete' ? 0 : 1;
