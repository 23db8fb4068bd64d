import { expect, test } from 'vitest';
import { CloseoutError } from '../../index.js';
import { sleep } from '../../util/clock.js';
import { request, setUp, withProvider } from './set-up.js';

const files = Object.fromEntries(Array.from({ length: 100 }, (_, index) => [`d/${index}`, `file ${index}`]));
const all = { ...request, artifacts: ['d'] };
const streaming = (faults = []) => setUp({ providers: { host: { readsInBulk: true } }, task: { files }, faults });
const saved = ({ artifacts }) => artifacts.items.filter(({ status }) => status === 'collected').length;

test.each(['request-lost', 'hang'])('a stream that ends with %s loses only what had not arrived', async (fault) => {
  const { controller, backend } = streaming([{ on: 'host.readFiles', fault, after: 60 }]);
  expect(saved(await controller.run({ ...all, lifetimeMs: 3_600_000 }))).toBe(100);
  expect(backend.world().calls).toMatchObject({ 'host.readFiles': 101, 'host.readFile': 0 });
});

test('what arrived before its controller left is not read again', async () => {
  const { controller, another, backend, clock } = streaming([{ on: 'host.readFiles', fault: 'hang', after: 60 }]);
  const { runId } = await controller.start(all);
  await sleep(clock, 20_000);
  await controller.close();
  expect((await another().resume(runId)).phase).toBe('complete');
  expect(backend.world().calls['host.readFiles']).toBe(101);
});

test('a store that fails under a stream loses no file, and the total limit is kept to the byte', async () => {
  const { another, store } = streaming();
  let puts = 0;
  const put = (...args) =>
    ++puts === 50 ? Promise.reject(new CloseoutError('store-unavailable', 'full')) : store.blobs.put(...args);
  const controller = another({ store: { ...store, blobs: { ...store.blobs, put } } });
  const total = Object.values(files).join('').length;
  expect(saved(await controller.run({ ...all, maxArtifactTotalBytes: total }))).toBe(100);
  expect(saved(await controller.run({ ...all, maxArtifactTotalBytes: total - 1 }))).toBe(99);
});

test.each([
  ['brings nothing', async function* () {}],
  [
    'brings a file that was not asked for',
    async function* () {
      yield { path: 'other', refused: 'not-found' };
    },
  ],
  [
    'brings nonsense',
    async function* () {
      yield undefined;
    },
  ],
  ['is no stream', () => 7],
])('files are read one by one if the stream %s', async (_, readFiles) => {
  const { backend, another } = streaming();
  const record = await another({ backend: withProvider(backend, 'host', () => ({ readFiles })) }).run(all);
  expect([record.phase, backend.world().calls['host.readFile']]).toEqual(['complete', 100]);
});

test('validators see each file of a stream, one at a time', async () => {
  const { another, clock } = streaming();
  let busy = 0;
  async function odd({ path }) {
    busy++;
    await sleep(clock, 100);
    return --busy === 0 && Number(path.slice(2)) % 2 === 1;
  }
  const record = await another({ validators: { odd } }).run({ ...all, artifacts: [{ path: 'd', validator: 'odd' }] });
  expect(saved(record)).toBe(50);
});

test('a host that knows no exclusions has them applied, unless its listing may have been cut', async () => {
  const { controller } = setUp({ task: { files } });
  const artifacts = ['d', '!d/??'];
  expect(saved(await controller.run({ ...all, artifacts }))).toBe(10);
  expect((await controller.run({ ...all, artifacts, maxArtifactFiles: 99 })).artifacts.items).toMatchObject([
    { reason: 'too-large' },
  ]);
});

test('a host that has no checkpoints refuses a request for one, before anything is created', async () => {
  const { backend, another } = setUp();
  const old = withProvider(backend, 'host', () => ({ readWorkspace: undefined }));
  await expect(another({ backend: old }).run({ ...request, checkpoint: 'always' })).rejects.toThrow(
    /support checkpoints/,
  );
  expect(backend.world().created.host).toBe(0);
});

test('prune keeps a checkpoint while an open run needs it', async () => {
  const { controller, clock } = setUp();
  const input = { fromRun: (await controller.run({ ...request, checkpoint: 'always' })).runId };
  const waiting = await controller.enqueue({ ...request, input });
  await sleep(clock, 1000);
  expect(await controller.prune({ olderThanMs: 0 })).toMatchObject({ runs: 0 });
  expect(await controller.resume(waiting)).toMatchObject({ phase: 'complete', task: { input: { files: 1 } } });
  await sleep(clock, 1000);
  expect(await controller.prune({ olderThanMs: 0 })).toMatchObject({ runs: 2 });
  await expect(controller.run({ ...request, input })).rejects.toThrow(/may have been pruned/);
});

test('a task does not start from a checkpoint whose stored bytes have changed', async () => {
  const { controller, another, store, backend } = setUp();
  const input = { fromRun: (await controller.run({ ...request, checkpoint: 'always' })).runId };
  async function* get(...args) {
    for await (const chunk of store.blobs.get(...args))
      yield Buffer.from(Buffer.from(chunk).toString('latin1').replace('{}', '[]'), 'latin1');
  }
  const { task } = await another({ store: { ...store, blobs: { ...store.blobs, get } } }).run({ ...request, input });
  expect(task).toMatchObject({
    reason: 'sandbox-unavailable',
    errors: [{ message: expect.stringMatching(/have changed/) }],
  });
  expect(backend.world().executions).toBe(1);
});
