import { hash } from 'node:crypto';
import { PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { createActor } from 'xstate';
import { runLogic } from '../../controller/actor/index.js';
import { copyStore } from '../../stores/copy.js';
import { memoryStore } from '../../stores/memory/index.js';
import { collect, request, setUp, withProvider } from './set-up.js';

const job = { ...request, id: 'job', stdin: 'the input' };

/** Controllers whose host takes standard input, and what each of its tasks got. */
function setUpHost(fake = {}) {
  const context = setUp(fake);
  const got: string[] = [];
  const backend = withProvider(context.backend, 'host', (host) => ({
    features: ['stdin'],
    async execute(id, task, call) {
      got.push(await text(task.stdin.read()));
      return host.execute(id, task, call);
    },
  }));
  const another = (more = {}) => context.another({ backend, ...more });
  return { ...context, got, another, controller: another() };
}

test('a queued run gets its bytes from the store, and the log has only their hash and size', async () => {
  const { controller, another, got } = setUpHost();
  await controller.enqueue({ ...job, stdin: Readable.from(['the ', 'input']) });
  await another().resume('job');
  const events = await controller.events('job');
  expect(got).toEqual(['the input']);
  expect(events[0].data.request.stdin).toEqual({ sha256: hash('sha256', 'the input'), bytes: 9 });
  expect(JSON.stringify(events)).not.toContain('the input');
});

test('a retry gets the same bytes, also in another process', async () => {
  const { controller, another, got } = setUpHost({ faults: [{ on: 'host.create', fault: 'refused' }] });
  await another().resume(await controller.enqueue({ ...job, retry: true }), { maxWaitMs: 5000 });
  expect(await another().resume('job-retry')).toMatchObject({ attempt: 2, phase: 'complete' });
  expect(got).toEqual(['the input']);
});

test('a copy of the store has the bytes', async () => {
  const { controller, another, store, got } = setUpHost();
  await controller.enqueue(job);
  const copy = { ...memoryStore(), adoptOwner: async () => true };
  await copyStore(store, copy);
  await another({ store: copy }).resume('job');
  expect(got).toEqual(['the input']);
});

test('the same bytes join a run, and others are refused and not kept', async () => {
  const { controller, store, got } = setUpHost();
  await controller.run(job);
  expect((await controller.run({ ...job, stdin: Buffer.from('the input') })).phase).toBe('complete');
  await expect(controller.run({ ...job, stdin: 'other' })).rejects.toThrow(/exists with a different request/);
  await expect(text(store.blobs.get('job', hash('sha256', 'other')))).rejects.toMatchObject({ code: 'not-found' });
  expect([got, await text(store.blobs.get('job', hash('sha256', 'the input')))]).toEqual([['the input'], 'the input']);
});

test('a run that is not admitted leaves no bytes', async () => {
  const { another, store } = setUpHost();
  const controller = another({ budgetMicros: 1, lateChargeMicros: 2 });
  await expect(controller.run(job)).rejects.toMatchObject({ code: 'admission-refused' });
  expect(await store.blobs.remove('job')).toBe(0);
});

test.each([
  ['is missing', (blobs) => blobs.get('job', '0'.repeat(64))],
  ['does not match its hash', () => Readable.from([Buffer.from('the inpux')])],
])('the task never starts if its stored input %s', async (message, get) => {
  const { another, store, got } = setUpHost();
  const { task } = await another({ store: { ...store, blobs: { ...store.blobs, get: () => get(store.blobs) } } }).run(
    job,
  );
  expect([got, task.reason]).toEqual([[], 'sandbox-unavailable']);
  expect(task.errors[0].message).toContain(`The standard input of run job ${message}`);
});

test('an abort ends the wait for a stream, and no run is logged', async () => {
  const { controller } = setUpHost();
  const cancel = new AbortController();
  async function* stdin() {
    yield 'half';
    setImmediate(() => cancel.abort());
    yield* new PassThrough();
  }
  const running = controller.run({ ...job, stdin: stdin() }, { signal: cancel.signal });
  await expect(running).rejects.toMatchObject({ name: 'AbortError' });
  expect(await collect(controller.list())).toEqual([]);
});

async function* breaksOff() {
  yield 'half';
  throw new Error('The pipe broke.');
}

test.each([
  [/stdin: must be text, bytes, a stream or true/, { stdin: 5 }],
  [/task function takes no "stdin"/, { argv: undefined, task: async () => {} }],
  [/standard input: The pipe broke\.$/, { stdin: breaksOff() }],
  [/other than text or bytes/, { stdin: Readable.from([{}]) }],
  [/over the limit of 1 GiB/, { stdin: new Uint8Array(2 ** 30 + 1) }],
])('a request is refused with %s', async (message, change) => {
  const { controller } = setUpHost();
  await expect(controller.run({ ...job, ...change })).rejects.toMatchObject({
    code: 'bad-request',
    message: expect.stringMatching(message),
  });
  expect(await collect(controller.list())).toEqual([]);
});

test('a host that takes no standard input refuses the run before any is read', async () => {
  const { another, backend } = setUp();
  const controller = another({ backend: withProvider(backend, 'host', () => ({ features: [] })) });
  await expect(controller.run({ ...job, stdin: new PassThrough() })).rejects.toThrow(/does not support stdin/);
});

test("an actor's snapshot cannot start a run again from a stream that is partly read", () => {
  const logic = runLogic(setUpHost().controller);
  const persisted = (stdin) => createActor(logic, { input: { ...job, stdin } }).getPersistedSnapshot().request;
  expect([persisted('text')?.stdin, persisted(true), persisted(new PassThrough())]).toEqual([
    'text',
    undefined,
    undefined,
  ]);
});
