// Writes the fixtures of the present stored format: a SQLite store and a PostgreSQL dump with every event type, and the
// records that they give. Run it once for each new format, with `npx tsx`. It never replaces a format's fixtures.
// To try it, name a new folder as its argument.
import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventTypes, formatVersion } from '../events/event.js';
import { sweepEventTypes } from '../events/sweep-event.js';
import { fakeBackend, virtualClock } from '../fake-backend/index.js';
import { createController } from '../index.js';
import { copyStore, folderBlobs, postgresStore } from '../stores/postgres/index.js';
import { sqliteStore } from '../stores/sqlite/index.js';
import { startPostgres } from '../test/servers/postgres/server.js';
import { sleep } from '../util/clock.js';
import { simulate } from '../verify/index.js';

const fault = (on, name, more) => ({ on, fault: name, ...more });
const always = { times: 'always' };
const steps = (...names) => names.map((name) => (name === 'wait' ? { do: name, ms: 1_200_000 } : { do: name }));
const once = { host: { idempotentCreate: false } };

// The open runs come last, since an unconfirmed create keeps later runs out.
const scenarios = {
  billed: {
    providers: { host: { microsPerHour: 90_000 } },
    task: { output: 'hello\n' },
    afterwards: [{ do: 'reconcile-usage', micros: 4200 }],
  },
  rough: {
    providers: { key: { idempotentCreate: false }, runner: { readLagMs: 8000 }, staging: { shared: true } },
    task: { exitCode: 1 },
    faults: [
      fault('key.create', 'response-lost'),
      fault('host.execute', 'crash-after'),
      fault('host.delete', 'slow', { ms: 1000 }),
      fault('key.delete', 'vanished'),
      fault('runner.delete', 'request-lost'),
    ],
  },
  agent: { task: { commands: 2, durationMs: 600_000, files: { 'report.json': { bytes: 2 ** 21 } } } },
  ordered: {
    providers: { host: { namesInstance: true }, key: { deleteAfter: ['runner'] } },
    faults: [fault('runner.delete', 'unavailable')],
  },
  streamed: {
    providers: { host: { readsInBulk: true } },
    request: { artifacts: ['d'], keepLinks: true, checkpoint: 'always' },
    task: { files: { 'd/a': 'a', 'd/b': 'b', 'd/link': { symlink: 'a' } } },
    faults: [fault('host.readFiles', 'corrupt')],
  },
  threw: { task: { commands: 1 }, faults: [fault('host.exec', 'unavailable')] },
  returned: { task: { commands: 1 } },
  overran: {
    task: { durationMs: 600_000, overruns: true },
    faults: [fault('host.execute', 'response-lost'), fault('host.report', 'refused')],
  },
  unstarted: { faults: [fault('host.execute', 'request-lost')] },
  cancelled: { faults: [fault('host.execute', 'cancel')] },
  abandoned: {
    task: { exitCode: null },
    faults: [fault('host.readFile', 'unavailable', always)],
    afterwards: steps('cleanup', 'abandon-artifacts'),
  },
  refused: { faults: [fault('host.create', 'refused'), fault('key.delete', 'cancel')] },
  uncovered: {
    providers: once,
    faults: [fault('host.create', 'late', { ms: 600_000 })],
    afterwards: steps('wait', 'resolve-attempt', 'cleanup'),
  },
  swept: {
    faults: [fault('host.delete', 'refused', { times: 2 }), fault('key.delete', 'relabelled')],
    afterwards: steps('write-off', 'wait', 'cleanup', 'cleanup'),
  },
  'open-stuck': { faults: [fault('runner.confirm', 'unavailable', always)] },
  'open-held': { faults: [fault('host.readFile', 'unavailable', always)] },
};

const folder = process.argv[2] ?? `test/fixtures/format-${formatVersion}`;
mkdirSync(folder);
const store = sqliteStore(join(folder, 'runs.db'));
for (const [id, scenario] of Object.entries(scenarios))
  await simulate({ ...scenario, request: { ...scenario.request, id } }, { store });

const clock = virtualClock();
const backend = fakeBackend({ clock, providers: once, faults: [fault('host.create', 'request-lost', { after: 2 })] });
const options = { backend, store: clock.still(store), clock, owner: 'simulation' };
const request = { argv: ['task'], input: null, artifacts: ['report.json'] };
const [leaving, controller] = [createController(options), createController(options)];
const session = await leaving.open({ input: null, id: 'open-parked', idleMs: 60_000 });
await sleep(clock, 5000).then(() => session.listFiles());
await session.exec(['task'], { id: 'step' });
await leaving.start({ ...request, id: 'open-running' }).then(() => sleep(clock, 1000).then(() => leaving.close()));
const { key, runner } = backend.providers;
const hostless = createController({ ...options, backend: { name: 'hostless', providers: { key, runner } } });
await hostless.acquire({ id: 'open-acquired' }).then(() => hostless.close());
await controller.enqueue({ ...request, id: 'open-queued', tags: { team: 'web' } });
await controller.run({ ...request, id: 'open-unconfirmed' });

const { events } = await controller.readLog({ limit: 100_000 });
const missing = Object.keys({ ...eventTypes, ...sweepEventTypes }).filter(
  (one) => !events.some(({ type }) => type === one),
);
if (missing.length > 0) throw new Error(`No scenario gives ${missing.join(', ')}. Add one, and remove ${folder}.`);

const records = [];
for await (const record of controller.list()) records.push(record);
writeFileSync(join(folder, 'records.json'), `${JSON.stringify(records)}\n`);

const server = await startPostgres();
const url = await server.createDatabase();
const postgres = postgresStore(url, { blobs: folderBlobs(join(folder, 'runs.db.blobs')) });
await copyStore(store, postgres);
await Promise.all([postgres.close(), store.close()]);
// The database's file is whole by itself once it is closed.
for (const ending of ['-wal', '-shm', '.reserve']) rmSync(join(folder, `runs.db${ending}`), { force: true });
execFileSync(join(server.bin, 'pg_dump'), ['--no-owner', '--no-privileges', '--file', join(folder, 'runs.sql'), url]);
await server.stop();
