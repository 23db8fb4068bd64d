import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../../controller/runtime/system-clock.js';
import { CloseoutError, type ControllerOptions, createController } from '../../../index.js';
import { memoryBlobs } from '../../../stores/memory/blobs.js';
import { postgresStore } from '../../../stores/postgres/index.js';
import { messageOf } from '../../../util/message-of.js';
import { queuedStore, startWorker, type WorkerOptions } from '../../../worker.js';
import { closing } from '../../stores/samples.js';
import { freePort, type PostgresServer, sql, startPostgres } from './server.js';
import { job, worldBackend } from './worker-backend.js';
import { count, openRuns, runJobs, until, workerNode } from './worker-fleet.js';
import { World } from './worker-world.js';

let server: PostgresServer;
let url: string;
let world: World;
let errors: string[];
let lines: Record<string, unknown>[];
beforeAll(async () => {
  server = await startPostgres();
});
beforeEach(async () => {
  [url, world, errors, lines] = [await server.createDatabase(), new World(), [], []];
});
afterAll(() => server.stop());

const backend = (name = 'cloud') => worldBackend(name, world.send, { tries: 1 });
const open = () => closing(queuedStore(url, { blobs: memoryBlobs() }));
const producer = (options: Partial<ControllerOptions> = {}) =>
  createController({ store: open(), backend: backend(), ...options });
const allClosed = () => until(async () => expect(await count(url, openRuns)).toBe(0));
const jobOf = async (runId: string) => (await sql(url, `SELECT * FROM ${runJobs} AND singleton_key = $1`, [runId]))[0];

const note = (fields: Record<string, unknown>) => lines.push(fields);
const logger = { info: note, warn: note, error: note };
const logged = (event: string) => lines.filter((line) => line.event === event);

async function work(options: Partial<WorkerOptions> = {}) {
  const onError = (error: unknown) => errors.push(messageOf(error));
  const worker = await startWorker({ store: open(), backend: backend(), onError, logger, ...options });
  onTestFinished(() => worker.stop());
  return worker;
}

test('a run and its job are stored together or not at all', async () => {
  const controller = producer();
  await controller.enqueue({ ...job, id: 'kept' });
  await controller.enqueue({ ...job, id: 'kept' });
  await sql(url, "ALTER TABLE closeout_queue.job ADD CHECK (singleton_key <> 'refused')");
  await expect(controller.enqueue({ ...job, id: 'refused' })).rejects.toMatchObject({ code: 'store-unavailable' });
  expect(await sql(url, 'SELECT stream FROM closeout.events')).toEqual([{ stream: 'kept' }]);
  expect(await sql(url, `SELECT singleton_key FROM ${runJobs}`)).toEqual([{ singleton_key: 'kept' }]);
});

test('a budget holds across producers, and a refused run gets no job', async () => {
  // Each run reserves the host's price for its lifetime of an hour.
  const producers = [1, 2, 3].map(() => producer({ budgetMicros: 5_000_000 }));
  const request = { ...job, lifetimeMs: 3_600_000 };
  const answers = await Promise.allSettled(producers.flatMap((one) => [1, 2, 3, 4].map(() => one.enqueue(request))));
  const refusals = answers.flatMap((answer) => (answer.status === 'rejected' ? answer.reason.code : []));
  expect(refusals).toEqual(Array(7).fill('admission-refused'));
  expect(await count(url, runJobs)).toBe(5);
});

test("one worker's unconfirmed create keeps every producer out, until the worker resolves it", async () => {
  const lossy = worldBackend(
    'cloud',
    (request) =>
      request.call === 'create' && request.resource === 'host' ? Promise.reject('reset') : world.send(request),
    { tries: 1 },
  );
  const controller = producer({ backend: lossy });
  const runId = await controller.enqueue(job);
  let aheadMs = 0;
  await work({ backend: lossy, clock: { ...systemClock, now: () => Date.now() + aheadMs } });
  await until(async () => expect(await count(url, `${runJobs} AND data ? 'scopes'`)).toBe(1));
  await expect(controller.enqueue(job)).rejects.toMatchObject({ code: 'admission-refused' });
  aheadMs = 86_400_000;
  await sql(url, "UPDATE closeout_queue.job SET start_after = now() WHERE name = 'runs'");
  await allClosed();
  expect((await controller.record(runId)).cleanup.resources.host?.status).toBe('absent-after-expiry');
  await controller.enqueue(job);
});

test('a worker that stops hands its running tasks on, and keeps to its concurrency', async () => {
  world.holds = () => true;
  const controller = producer();
  const runIds = await Promise.all([1, 2, 3].map(() => controller.enqueue(job)));
  const first = await work({ concurrency: 2 });
  await until(() => expect(world.started).toHaveLength(2));
  await first.stop();
  expect(await count(url, `${runJobs} AND state = 'created'`)).toBe(3);
  expect(await count(url, 'closeout.heads WHERE seq = 1')).toBe(1);

  await work();
  world.endTasks();
  await allClosed();
  expect(world.started.toSorted()).toEqual(runIds.toSorted());
  for (const runId of runIds) expect((await controller.record(runId)).task.outcome).toBe('success');
  expect(errors).toEqual([]);
});

test('a worker that stops with a grace period finishes what it has begun', async () => {
  world.holds = () => true;
  await producer().enqueue(job);
  const worker = await work();
  await until(() => expect(world.started).toHaveLength(1));
  const stopped = worker.stop({ graceMs: 100_000 });
  world.endTasks();
  await stopped;
  expect([await count(url, openRuns), await count(url, runJobs), world.resources.size]).toEqual([0, 0, 0]);
});

test('a run that was started directly is left to its driver, and picked up once that is gone', async () => {
  world.holds = () => true;
  const store = postgresStore(url, { blobs: memoryBlobs() });
  const { runId } = await createController({
    store,
    backend: backend(),
    leaseMs: 3000,
    yieldExpiredLeases: true,
    onError() {},
  }).start(job);
  await until(() => expect(world.started).toHaveLength(1));
  const { controller } = await work();
  expect(await jobOf(runId)).toBeUndefined();
  await store.close();
  world.endTasks();
  await allClosed();
  expect(await controller.record(runId)).toMatchObject({
    task: { outcome: 'success' },
    cleanup: { status: 'verified' },
  });
});

test('a damaged run and an unknown backend are reported once, and hold nothing up', async () => {
  const controller = producer({ backends: [backend('other')] });
  await controller.enqueue({ ...job, id: 'damaged' });
  await controller.enqueue({ ...job, id: 'foreign', backend: 'other' });
  await sql(url, "UPDATE closeout.heads SET hash = 'wrong' WHERE stream = 'damaged'");
  await work();
  await until(async () => expect((await jobOf('damaged'))?.data).toEqual({ failures: 1 }));
  const parked = await jobOf('foreign');
  await controller.enqueue({ ...job, id: 'sound' });
  await until(async () => expect(await count(url, openRuns)).toBe(2));
  expect(await jobOf('foreign')).toMatchObject({ id: parked?.id, state: 'created' });
  expect(errors.filter((error) => error.includes('"other"'))).toHaveLength(1);
  expect(errors).toContainEqual(expect.stringContaining('cannot drive run damaged'));
  const pause = await jobOf('damaged');
  expect(pause?.start_after - pause?.created_on).toBeGreaterThan(3000);

  await work({ backend: backend('other') });
  await until(async () => expect((await controller.record('foreign')).task.outcome).toBe('success'));
});

test('where only deletes fail, the first resting run to close wakes the others', async () => {
  world.fails = ({ call }) => call === 'delete';
  const controller = producer();
  for (const id of ['a', 'b']) await controller.enqueue({ ...job, id });
  await work();
  await until(async () => expect(await count(url, `${runJobs} AND data ? 'scopes'`)).toBe(2));
  await sql(url, "UPDATE closeout_queue.job SET start_after = now() + interval '1 day' WHERE name = 'runs'");
  world.fails = () => false;
  await sql(url, "UPDATE closeout_queue.job SET start_after = now() WHERE singleton_key = 'a'");
  await allClosed();
  expect(world.resources.size).toBe(0);
  for (const event of ['run.begun', 'run.stuck', 'run.ended'])
    expect(
      logged(event)
        .map(({ runId }) => runId)
        .sort(),
      event,
    ).toEqual(['a', 'b']);
  expect(logged('run.stuck')[0]).toMatchObject({
    cause: '503',
    next: expect.stringMatching(/^closeout cleanup [ab]$/),
  });
});

test('the job of a cancelled run goes without a word, even if no worker has its backend', async () => {
  const controller = producer({ backend: backend('misspelt') });
  await controller.cancel(await controller.enqueue(job));
  await work();
  await until(async () => expect(await count(url, runJobs)).toBe(0));
  expect(errors).toEqual([]);
});

test('the health check and the log follow an outage of the database', async () => {
  const { healthUrl, health, stop } = await work({ health: { port: 0 } });
  expect(healthUrl).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/health$/);
  const ask = () => fetch(`${healthUrl}`).then(async (response) => [response.status, await response.json()]);
  await until(async () => expect(await ask()).toEqual([200, { status: 'ok', outages: [] }]));
  const taken = { port: Number(new URL(`${healthUrl}`).port) };
  await expect(work({ health: taken })).rejects.toThrow(/health check cannot listen.*EADDRINUSE/);

  lines = [];
  await server.restart({
    whileDown: () => until(async () => expect(await ask()).toMatchObject([503, { outages: [{ of: 'database' }] }])),
  });
  await until(() => expect(logged('outage.ended')).toHaveLength(1));
  expect(lines).toMatchObject([{ event: 'outage.began', of: 'database' }, { event: 'outage.ended' }]);
  expect((await ask())[0]).toBe(200);
  expect(JSON.stringify(lines)).not.toContain(new URL(url).password);

  await stop();
  expect((await health()).status).toBe('stopping');
  await expect(ask()).rejects.toThrow();
});

test("a bucket that fails under a run's output is an outage of the blobs, and never of the database", async () => {
  const kept = memoryBlobs();
  let isDown = true;
  const putOutput: typeof kept.putOutput = (...args) =>
    isDown ? Promise.reject(new CloseoutError('store-unavailable', 'no bucket')) : kept.putOutput(...args);
  const { providers, ...rest } = backend();
  const output = async (_id: string, { cursor }: { cursor: string | null }) => ({
    chunks: cursor ? [] : [{ stream: 'stdout' as const, bytes: Buffer.from('text') }],
    cursor: 'end',
  });
  const { health } = await work({
    store: closing(queuedStore(url, { blobs: { ...kept, putOutput } })),
    backend: { ...rest, providers: { ...providers, host: { ...providers.host, output } } },
  });
  await producer().enqueue({ ...job, maxOutputBytes: 100 });
  await allClosed();
  expect(await health()).toMatchObject({ status: 'outage', outages: [{ of: 'blobs', cause: 'no bucket' }] });
  isDown = false;
  await until(async () => expect((await health()).status).toBe('ok'));
  expect([logged('outage.began').map(({ of }) => of), errors]).toEqual([['blobs'], ['no bucket']]);
});

test('a worker whose engine or bucket is down leaves the queue to the others', async () => {
  const down = () => Promise.reject(new Error('down'));
  const { providers, ...rest } = backend();
  const host = { ...providers.host, instance: down, check: down };
  const controller = producer();
  const isHandedBack = (runId: string) =>
    until(async () => expect((await jobOf(runId))?.group_id).toContain('unbegun'));
  for (const [id, options] of Object.entries({
    'backend cloud': { backend: { ...rest, providers: { ...providers, host } } },
    blobs: { store: closing(queuedStore(url, { blobs: { ...memoryBlobs(), check: down } })) },
  })) {
    const worker = await work(options);
    await isHandedBack(await controller.enqueue(job));
    expect((await worker.health()).outages).toMatchObject([{ of: id }]);
    await worker.stop();
  }
  expect(await count(url, 'closeout.heads WHERE seq = 1')).toBe(2);
  await work({ concurrency: 1 });
  await allClosed();
  expect(logged('run.ended')).toMatchObject([{ outcome: 'success' }, { outcome: 'success' }]);
});

test('a logger that throws stops nothing, and one that lacks a method is refused', async () => {
  await expect(work({ logger: { info() {} } as never })).rejects.toThrow('info, warn and error');
  const warnings = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warnings.mockRestore());
  await work({ logger: { ...logger, info: () => Promise.reject(new Error('no disk')) } });
  await producer().enqueue(job);
  await allClosed();
  expect(warnings).toHaveBeenCalledWith(new Error('no disk'));
});

test('examples/worker.js passes its own checks', async () => {
  const example = fileURLToPath(new URL('../../../examples/worker.js', import.meta.url));
  const { stdout } = await promisify(execFile)(workerNode(), [example], { env: { ...process.env, DATABASE_URL: url } });
  expect(stdout).toBe('task success, cleanup verified\n');
});

test('a worker says what is wrong with its store, and never shows the password', async () => {
  const plain = closing(postgresStore(url, { blobs: memoryBlobs() }));
  await expect(work({ store: plain as never })).rejects.toThrow('queuedStore');
  url = `postgres://user:hunter2@127.0.0.1:${await freePort()}/none`;
  for (const attempt of [work, () => producer({ owner: 'us' }).enqueue(job)]) {
    const error = await attempt().catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'store-unavailable', message: expect.not.stringContaining('hunter2') });
  }
});
