import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../../controller/runtime/system-clock.js';
import { createController, type Intent } from '../../../index.js';
import { memoryBlobs } from '../../../stores/memory/blobs.js';
import { queuedStore } from '../../../worker.js';
import { closing } from '../../stores/samples.js';
import { type PostgresServer, sql, startPostgres } from './server.js';
import { job, worldBackend } from './worker-backend.js';
import { count, forkWorker, openRuns, runJobs, until, type WorkerProcess } from './worker-fleet.js';
import { repeated, World } from './worker-world.js';

let server: PostgresServer;
beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server.stop());

/** Stops a worker in the middle of its work, and gives the time until other workers had every run that it held. */
async function takeover(worker: WorkerProcess, signal: NodeJS.Signals): Promise<{ ms: number; held: string[] }> {
  await until(async () => expect((await worker.held()).length).toBeGreaterThan(10));
  worker.signal(signal);
  const stoppedAt = performance.now();
  const held = await worker.held();
  expect(held).not.toEqual([]);
  // With the engine's default settings this takes minutes. How close it comes to 15 s depends on the machine's load.
  await until(async () => expect(await worker.held()).toEqual([]), 55_000);
  return { ms: Math.round(performance.now() - stoppedAt), held };
}

test('1,000 runs close, each done once, though workers die, one sleeps past its lease and the database crashes', {
  timeout: 300_000,
}, async ({ annotate }) => {
  const { url } = server;
  const world = new World();
  world.latencyMs = 10;
  // These tasks are running when their worker goes, and have to be found again.
  world.holds = (runId) => runId.endsWith('0');
  const { port, close } = await world.serve();
  onTestFinished(close);
  const traits = { tries: 3, createWindowMs: 5000 };
  const options = { concurrency: 100 };
  const workers: WorkerProcess[] = [];
  const addWorker = async () => {
    const worker = await forkWorker({ url, port, scopes: ['cloud'], traits, options });
    workers.push(worker);
    return worker;
  };
  const store = closing(queuedStore(url, { blobs: memoryBlobs() }));
  const backend = worldBackend('cloud', world.send, traits);
  const producer = createController({ store, backend, maxUnconfirmedCreates: Infinity });
  const enqueue = (wave: string) =>
    Promise.all(Array.from({ length: 500 }, (_, n) => producer.enqueue({ ...job, id: `${wave}-${n}` })));

  const [killed, paused, killedLater] = await Promise.all([addWorker(), addWorker(), addWorker()]);
  await enqueue('first');
  await until(() => expect(world.started.length).toBeGreaterThan(100));
  const [afterKill, afterPause] = await Promise.all([
    takeover(killed, 'SIGKILL'),
    takeover(paused, 'SIGSTOP'),
    addWorker(),
  ]);
  await annotate(`takeover: ${afterKill.ms} ms after a kill, ${afterPause.ms} ms after a pause`);
  const callsBeforeWake = world.calls.length;
  paused.signal('SIGCONT');

  await enqueue('second');
  await until(() => expect(world.started.length).toBeGreaterThan(600));
  await server.restart({ crash: true, whileDown: async () => killedLater.signal('SIGKILL') });
  world.endTasks();
  await until(async () => expect(await count(url, openRuns)).toBe(0));
  await until(async () => expect(await count(url, runJobs)).toBe(0));

  expect(repeated(world.made)).toEqual([]);
  expect(repeated(world.started)).toEqual([]);
  // A create that the sleeper had committed can go out after its window, when its run is closed. That is the sweep's.
  const sentOnWaking = world.calls
    .slice(callsBeforeWake)
    .filter(({ caller, call }) => caller === paused.pid && call === 'create')
    .map(({ argument }) => argument as Intent)
    .flatMap(({ name, labels }) => (afterPause.held.includes(labels.run) ? name : []));
  expect([...world.resources.values()].filter(({ name }) => !sentOnWaking.includes(name))).toEqual([]);
  await annotate(`${world.resources.size} creates landed after their run was closed`);
  const pastExpiry = { ...systemClock, now: () => Date.now() + 86_400_000 };
  await createController({ store, backend, clock: pastExpiry }).sweep();
  expect([...world.resources.values()]).toEqual([]);
  const stored = new Set((await sql(url, 'SELECT hash FROM closeout.events')).map(({ hash }) => hash));
  const acknowledged = workers.flatMap((worker) => worker.notes().flatMap(({ committed }) => committed ?? []));
  expect(acknowledged.length).toBeGreaterThan(20_000);
  expect(acknowledged.filter((hash) => !stored.has(hash))).toEqual([]);
  expect((await producer.audit()).problems).toEqual([]);
  expect(await count(url, 'closeout.heads WHERE summary IS NOT NULL')).toBe(1000);

  const succeeded: string[] = [];
  for await (const { runId, task, cleanup } of producer.list()) {
    expect(cleanup.status).toBe('verified');
    if (task.outcome === 'success') succeeded.push(runId);
    // A run whose execute went unsent with its worker is shut out, and never started again.
    else expect(task).toMatchObject({ reason: 'sandbox-unavailable' });
  }
  expect(succeeded.sort()).toEqual(world.started.toSorted());
  await annotate(`${succeeded.length} of 1,000 tasks ran`);

  const survivors = workers.filter((worker) => worker !== killed && worker !== killedLater);
  for (const worker of survivors) worker.signal('SIGTERM');
  for (const worker of survivors) expect(await worker.exited).toEqual([0, null]);
});
