import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, rmSync, symlinkSync, truncateSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { describe, expect, type TestContext, test } from 'vitest';
import { localBackend } from '../../backends/local/index.js';
import { initialState, step } from '../../core.js';
import { createController } from '../../index.js';
import { folderBlobs } from '../../stores/blobs/folder.js';
import { copyStore } from '../../stores/copy.js';
import { memoryStore } from '../../stores/memory/index.js';
import { sleep } from '../../util/clock.js';
import { user } from '../cli/home.js';
import { collect, request, setUp, withProvider } from './set-up.js';

const queued = { ...request, backend: 'fake' };
const asWorker = { maxWaitMs: 5000 };
const down = () => Promise.reject(new Error('connection refused'));

describe('a producer with no backend', () => {
  const withProducer = (...given) => {
    const context = setUp(...given);
    return { ...context, producer: createController({ store: context.store, clock: context.clock }) };
  };

  test("enqueues a run, which gets its worker's resources, prices and machine", async () => {
    const { producer, another, backend } = withProducer();
    const runId = await producer.enqueue(queued);
    expect(await producer.record(runId)).toMatchObject({ machine: null, usage: { modelledMaxMicros: 0 } });
    await another({ backend: { ...backend, microsPerHour: { host: 3_600_000 } } }).resume(runId, asWorker);

    const record = await producer.record(runId);
    expect(record).toMatchObject({ phase: 'complete', machine: hostname(), usage: { modelledMaxMicros: 960_000 } });
    expect(Object.keys(record.cleanup.resources).sort()).toEqual(['host', 'key', 'runner']);
    expect((await producer.audit()).ok).toBe(true);
    // A program that steps the log by itself follows the run too.
    const events = await producer.events(runId);
    const end = events.reduce((state, one) => step(state, one, Date.parse(one.at)).state, initialState(events[0].data));
    expect(end.position.value).toMatchObject({ runner: 'gone', usage: 'released' });
  });

  test('closes a run that never began, whether it is cancelled or too late', async () => {
    const { producer, clock } = withProducer();
    expect((await producer.cancel(await producer.enqueue(queued))).task.outcome).toBe('cancelled');
    await producer.enqueue(queued);
    await sleep(clock, 3_600_000);
    expect(await producer.cleanup()).toMatchObject({
      ok: true,
      records: [{ task: { reason: 'sandbox-unavailable', detail: 'no worker for fake began it in time' } }],
    });
  });

  test('waits for the worker to cancel a run that has begun, and its cleanup leaves that run alone', async () => {
    const { producer, controller, clock } = withProducer({ faults: [{ on: 'host.create', fault: 'busy', times: 1 }] });
    const runId = await producer.enqueue(queued);
    await controller.resume(runId, { maxWaitMs: 0 });
    expect(await producer.cleanup()).toMatchObject({ ok: true, failed: [], records: [] });
    const cancelling = producer.cancel(runId);
    await sleep(clock, 1000);
    await controller.resume(runId, asWorker);
    expect(await cancelling).toMatchObject({ task: { outcome: 'cancelled' }, cleanup: { status: 'verified' } });
  });

  test('says what it cannot do', async () => {
    const { producer, store } = withProducer();
    await expect(producer.run(queued)).rejects.toThrow('can only enqueue');
    await expect(producer.enqueue(request)).rejects.toThrow("Name the workers' backend");
    await expect(createController({ store, budgetMicros: 1 }).enqueue(queued)).rejects.toThrow('needs the prices');
    expect(await collect(producer.list())).toEqual([]);
  });
});

describe('a worker that cannot begin a run', () => {
  const bound = { providers: { host: { namesInstance: true } } };

  test.for([
    ['its host refuses the params', {}, 'no image'],
    ['it lacks the resource', { with: ['gpu'] }, 'no resource called "gpu"'],
    ['it lacks the validator', { artifacts: [{ path: 'a', validator: 'signed' }] }, 'no validator called "signed"'],
  ])('ends it with the cause, and creates nothing, if %s', async ([, more, cause]) => {
    const { another, backend, store, clock } = setUp(bound);
    const runId = await createController({ store, clock }).enqueue({ ...queued, ...more });
    const strict = withProvider(backend, 'host', () => ({ check: () => Promise.reject(new Error('no image')) }));
    expect(await another({ backend: strict }).resume(runId, asWorker)).toMatchObject({
      task: { reason: 'sandbox-unavailable', detail: expect.stringContaining(cause) },
      cleanup: { status: 'verified' },
    });
    expect(backend.world().created).toEqual({ host: 0, key: 0, runner: 0 });
  });

  test('leaves it queued in an outage, and records the outage once it is too late', async () => {
    const { another, backend, clock } = setUp(bound);
    const worker = another({ backend: withProvider(backend, 'host', () => ({ check: down, instance: down })) });
    const runId = await worker.enqueue(request);
    await expect(worker.resume(runId, asWorker)).rejects.toThrow(/stays queued.*connection refused/);
    expect(await worker.events(runId)).toHaveLength(1);
    await sleep(clock, 3_600_000);
    expect((await worker.resume(runId, asWorker)).task.detail).toMatch(/does not answer: connection refused/);
  });

  test('says that the wait was too long, if nothing else is wrong', async () => {
    const { controller, clock } = setUp();
    const runId = await controller.enqueue(request);
    await sleep(clock, 3_600_000);
    expect((await controller.resume(runId, asWorker)).task.detail).toBe('no worker for fake began it in time');
  });

  test("leaves it queued while its instance has an unconfirmed create, which stops no other instance's", async () => {
    const { controller, another, backend } = setUp({
      providers: { host: { namesInstance: true, idempotentCreate: false } },
      faults: [{ on: 'host.create', fault: 'request-lost' }],
    });
    expect((await controller.run({ ...request, id: 'lost' })).phase).toBe('needs-reconciliation');
    const runId = await controller.enqueue(request);
    await expect(controller.resume(runId, asWorker)).rejects.toThrow('Run lost has an unconfirmed create');
    const elsewhere = another({ backend: withProvider(backend, 'host', () => ({ instance: async () => 'another' })) });
    expect((await elsewhere.resume(runId, asWorker)).task.outcome).toBe('success');
  });
});

test('a price that the producer gave stands', async () => {
  const { controller, another, backend } = setUp();
  const runId = await another({ backend: { ...backend, microsPerHour: { host: 3_600_000 } } }).enqueue(request);
  expect((await controller.resume(runId, asWorker)).usage.modelledMaxMicros).toBe(960_000);
});

test('one id joins the same request, whether it is enqueued or run, before and after a worker has pinned it', async (t) => {
  const { worker, producer } = withFolders(t);
  const job = { id: 'job', backend: 'local', argv: ['true'], input: null };
  await producer.enqueue(job);
  expect((await worker.run(job)).phase).toBe('complete');
  expect([await producer.enqueue(job), await worker.enqueue(job)]).toEqual(['job', 'job']);
  await expect(producer.enqueue({ ...job, argv: ['false'] })).rejects.toThrow('different request');
});

/** A producer and a worker with local sandboxes, which share only a store. */
function withFolders(t: TestContext, change = () => ({})) {
  const me = user(t);
  const blobs = join(me.dir, 'blobs');
  const store = { ...memoryStore(), blobs: folderBlobs(blobs) };
  const backend = withProvider(localBackend({ root: me.sandboxes }), 'host', change);
  const worker = createController({ store, backend });
  const producer = createController({ store, backend: localBackend({ root: join(me.dir, 'unused'), runtimeId: 'a' }) });
  const outputOf = async (runId) => `${Buffer.from(await worker.output((await worker.resume(runId)).runId))}`;
  const stored = () => (existsSync(blobs) ? readdirSync(blobs) : []);
  return { me, store, backend, worker, producer, outputOf, stored };
}

describe("a queued run's input", () => {
  test.for([
    ['takes an archive', () => ({})],
    ['takes only a folder', () => ({ writeWorkspace: undefined })],
  ] as const)('is what a run would have copied when it was enqueued, on a host that %s', async ([, change], t) => {
    const { me, worker, producer, outputOf } = withFolders(t, change);
    const files = { 'é a.txt': 'old', '.gitignore': '*.env\n', 'my.env': 'x', 'wanted.env': 'x', 'big/file': 'x' };
    for (const [path, text] of Object.entries(files)) me.write(path, text);
    chmodSync(me.write('run', 'exit'), 0o751);
    symlinkSync('../outside', join(me.cwd, 'link'));
    const commit = 'git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm first';
    execFileSync('sh', ['-c', commit], { cwd: me.cwd });
    const script = 'cat é*; echo; LC_ALL=C ls; stat -c %a run; readlink link; git log --format=%s';
    const job = {
      argv: ['sh', '-c', script],
      input: { dir: me.cwd, git: true, include: ['wanted.env'], exclude: ['big'] },
    };
    const direct = await worker.run(job);
    const runId = await producer.enqueue(job);
    rmSync(me.cwd, { recursive: true });

    expect(await outputOf(runId)).toBe('old\nlink\nrun\nwanted.env\né a.txt\n751\n../outside\nfirst\n');
    expect((await worker.record(runId)).task.input?.files).toBe(direct.task.input?.files);
  });

  test("leaves out the folder of stored bytes, which holds other runs' files", async (t) => {
    const { me, producer, outputOf } = withFolders(t);
    const job = { argv: ['ls'], input: { dir: me.dir, exclude: ['state'] } };
    await producer.enqueue(job);
    expect(await outputOf(await producer.enqueue(job))).toBe('my project é\n');
  });

  test('is kept for a retry, moves with the store, and goes with a prune', async (t) => {
    let handshakes = 0;
    const { me, store, backend, worker, producer, stored } = withFolders(t, ({ handshake }) => ({
      handshake: (...args) => (handshakes++ === 0 ? { runtimeId: 'wrong', tools: {}, assets: {} } : handshake(...args)),
    }));
    me.write('file', 'old');
    await producer.enqueue({ id: 'job', argv: ['cat', 'file'], input: { dir: me.cwd }, retry: true });
    me.write('file', 'new');
    expect((await worker.resume('job', asWorker)).task.reason).toBe('sandbox-unavailable');
    expect(await worker.prune({ olderThanMs: 0 })).toMatchObject({ runs: 1 });
    expect(stored()).toEqual(['run-job-retry']);

    const target = memoryStore();
    await copyStore(store, { ...target, adoptOwner: async () => true });
    const moved = createController({ store: target, backend });
    await moved.resume('job-retry', asWorker);
    expect(`${Buffer.from(await moved.output('job-retry'))}`).toBe('old');
  });

  test('is refused at once if it is missing or too large, or the enqueue is aborted, and nothing stays', async (t) => {
    const { me, producer, stored } = withFolders(t);
    const job = { argv: ['true'], input: { dir: me.cwd } };
    await expect(producer.enqueue({ ...job, input: { dir: join(me.cwd, 'no') } })).rejects.toThrow('is not a folder');
    await expect(producer.enqueue({ ...job, input: { dir: me.cwd, git: true } })).rejects.toThrow('--git needs');
    const abort = new AbortController();
    async function* stdin() {
      yield 'some';
      abort.abort(new Error('stop'));
      yield 'more';
    }
    await expect(producer.enqueue({ ...job, stdin: stdin() }, { signal: abort.signal })).rejects.toThrow('stop');
    truncateSync(me.write('huge', ''), 9 * 2 ** 30);
    await expect(producer.enqueue(job)).rejects.toMatchObject({
      code: 'bad-request',
      message: expect.stringContaining('huge takes it over the limit of 8 GiB'),
    });
    expect([stored(), await collect(producer.list())]).toEqual([[], []]);
  });

  test('that a worker does not find, or finds changed, ends the run with the cause', async (t) => {
    const { me, store, backend, producer } = withFolders(t);
    me.write('file', 'old text');
    async function* changed(...args) {
      for await (const piece of store.blobs.get(...args))
        yield Buffer.from(Buffer.from(piece).toString('latin1').replace('old text', 'new text'), 'latin1');
    }
    async function taskWith(blobs) {
      const runId = await producer.enqueue({ argv: ['true'], input: { dir: me.cwd } });
      return (await createController({ store: { ...store, blobs }, backend }).resume(runId)).task;
    }
    expect((await taskWith(memoryStore().blobs)).detail).toMatch(/captured input .* is missing.*--blobs/);
    expect(await taskWith({ ...store.blobs, get: changed })).toMatchObject({
      startedAt: null,
      errors: [{ message: expect.stringContaining('have changed') }],
    });
  });
});
