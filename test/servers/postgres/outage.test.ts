import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { createController } from '../../../index.js';
import { memoryBlobs } from '../../../stores/memory/blobs.js';
import { queuedStore } from '../../../worker.js';
import { closing } from '../../stores/samples.js';
import { type PostgresServer, sql, startPostgres } from './server.js';
import { job, worldBackend } from './worker-backend.js';
import { count, forkWorker, openRuns, runJobs, until } from './worker-fleet.js';
import { World } from './worker-world.js';

let server: PostgresServer;
beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server.stop());

test('an outage with 500 open runs makes few calls and one alert in each worker, and ends with no operator', async ({
  annotate,
}) => {
  const { url } = server;
  const world = new World();
  world.latencyMs = 5;
  world.holds = (runId) => runId.startsWith('failing');
  const { port, close } = await world.serve();
  onTestFinished(close);
  const traits = { tries: 3 };
  const options = { concurrency: 250, maxCallsPerScope: 8, sweepEveryMs: 2000 };
  const scopes = ['failing', 'steady'];
  const workers = await Promise.all([1, 2].map(() => forkWorker({ url, port, scopes, traits, options })));
  const producer = createController({
    store: closing(queuedStore(url, { blobs: memoryBlobs() })),
    backend: worldBackend('failing', world.send, traits),
    backends: [worldBackend('steady', world.send, traits)],
  });
  const enqueue = (backend: string, length: number) =>
    Promise.all(Array.from({ length }, (_, n) => producer.enqueue({ ...job, backend, id: `${backend}-${n}` })));

  await enqueue('failing', 500);
  await until(() => expect(world.started).toHaveLength(500));
  world.fails = ({ scope }) => scope === 'failing';
  world.endTasks();
  // Both workers are full of runs of the failing scope by now.
  await enqueue('steady', 50);
  await until(async () => expect(await count(url, `${openRuns} AND stream LIKE 'steady%'`)).toBe(0));
  await until(async () => expect(await count(url, `${openRuns} AND (summary::json->>'resting')::boolean`)).toBe(500));

  const alerts = () => workers.map((worker) => worker.notes().flatMap(({ alert }) => alert ?? []));
  await until(() => expect(alerts().flat()).not.toHaveLength(0));
  // The sweep's listings are not the runs' calls.
  const failed = world.calls.filter(({ failed, call }) => failed && call !== 'list').length;
  await annotate(`${failed} calls failed, where runs that retried alone would make ${500 * 3 * traits.tries}`);
  expect(failed).toBeLessThan(100);
  expect(world.resources.size).toBe(1500);

  await until(async () => expect(await count(url, "closeout_queue.job WHERE data->'failing' ? 'failing'")).toBe(1));
  // The runs' own timers are put off, so only the sweep's good news can wake them.
  await sql(url, "UPDATE closeout_queue.job SET start_after = now() + '1 hour' WHERE data ? 'scopes'");
  world.fails = () => false;
  const backAt = performance.now();
  await until(async () => expect(await count(url, openRuns)).toBe(0));
  await annotate(`all closed ${Math.round(performance.now() - backAt)} ms after the provider was back`);
  await until(async () => expect(await count(url, runJobs)).toBe(0));

  expect(world.resources.size).toBe(0);
  // The sweep makes one call at a time, beside the gate.
  expect(Math.max(...world.mostAtOnce.values())).toBeLessThanOrEqual(options.maxCallsPerScope + 1);
  for await (const { task, cleanup } of producer.list()) {
    expect([task.outcome, cleanup.status]).toEqual(['success', 'verified']);
  }
  for (const worker of workers) worker.signal('SIGTERM');
  for (const worker of workers) expect(await worker.exited).toEqual([0, null]);
  expect(alerts()).toMatchObject(workers.map(() => [{ scope: 'failing' }]));
  expect(
    alerts()
      .flat()
      .reduce((sum, { runs }) => sum + runs, 0),
  ).toBe(500);
  expect(workers.flatMap((worker) => worker.notes().flatMap(({ error }) => error ?? []))).toEqual([]);
});
