import { expect, test, vi } from 'vitest';
import { CloseoutError, ProviderError } from '../../index.js';
import { collect, request, setUp, withProvider } from './set-up.js';

const password = 'correct-horse-battery';
const logOf = async (controller) => JSON.stringify((await controller.readLog()).events);
const quoting = () => Promise.reject(new ProviderError('refused', `cannot drop ${password}`));

test('a later driver masks a secret that the provider can give again', async () => {
  const { another, backend } = setUp();
  const leaky = withProvider(backend, 'key', () => ({
    secrets: async () => ({ env: { PASSWORD: password } }),
    delete: quoting,
  }));
  await another({ backend: leaky }).run(request);
  const [{ cleanup }] = (await another({ backend: leaky }).cleanup()).records;
  expect(cleanup.resources.key.errors.map(({ message }) => message)).toEqual(['cannot drop ***', 'cannot drop ***']);
});

test('a driver masks a secret that the task never got', async () => {
  const { another, backend } = setUp({ faults: [{ on: 'host.create', fault: 'refused' }] });
  const leaky = withProvider(backend, 'key', () => ({
    secrets: async () => ({ env: { PASSWORD: password } }),
    delete: quoting,
  }));
  expect((await another({ backend: leaky }).run(request)).cleanup.resources.key.errors).toMatchObject([
    { message: 'cannot drop ***' },
  ]);
});

test.each([
  [
    'a one-time secret',
    (key) => ({ create: async (...args) => ({ ...(await key.create(...args)), secrets: { env: { P: password } } }) }),
    {},
  ],
  [
    'a secret of the key',
    (_, isFirst) => ({ secrets: isFirst ? async () => ({ env: { P: password } }) : quoting }),
    {},
  ],
  ['the secret TOKEN', () => ({}), { secrets: ['TOKEN'] }],
])("a later driver that cannot learn %s logs an error's kind and no text", async (what, change, more) => {
  const { another, backend } = setUp();
  const driver = (isFirst) =>
    another({
      backend: withProvider(backend, 'key', (key) => ({ ...change(key, isFirst), delete: quoting })),
      secrets: () => (isFirst ? password : undefined),
    });
  await driver(true).run({ ...request, ...more });
  const [{ cleanup }] = (await driver(false).cleanup()).records;
  expect(cleanup.resources.key.errors).toMatchObject([
    { message: 'cannot drop ***' },
    { kind: 'refused', message: expect.stringContaining(`withheld, since it may quote ${what}`) },
  ]);
  expect(await logOf(driver(false))).not.toContain(password);
});

test.each([
  ['handshake', () => ({ runtimeId: 'fake-runtime-1', tools: { [password]: password }, assets: {} })],
  ['stage', () => ({ digest: password, files: 0, bytes: 0 })],
  ['execute', () => ({ state: 'invalid', detail: password })],
  [
    'execute',
    () => ({
      state: 'ended',
      result: { signal: password, durationMs: 1, thrown: password, phases: [{ name: password, durationMs: 1 }] },
    }),
  ],
  ['listFiles', () => [{ path: password, plain: true, bytes: 1 }]],
  ['handshake', () => ({ runtimeId: '', tools: { [password]: 1 }, assets: {} })],
])('a secret in the answer to %s stays out of the log', async (call, answer) => {
  const { another, backend } = setUp();
  const controller = another({
    backend: withProvider(backend, 'host', () => ({ [call]: async () => answer() })),
    secrets: () => password,
  });
  await controller.run({ ...request, secrets: ['TOKEN'] });
  expect(await logOf(controller)).toContain('***');
  expect(await logOf(controller)).not.toContain(password);
});

test('a handshake matches its pin when a secret, such as a user name, is part of a pinned word', async () => {
  const { another, backend } = setUp({}, { secrets: () => 'postgres' });
  const pin = { runtimeId: 'postgres:16', tools: { postgres: '16' }, assets: { '/opt/postgres/bin': 'a'.repeat(64) } };
  const pinned = withProvider(backend, 'host', () => ({ pin, handshake: async () => pin }));
  expect((await another({ backend: pinned }).run({ ...request, secrets: ['PGUSER'] })).phase).toBe('complete');
});

test('secrets that are given outside env and files are refused, and stay out of the log', async () => {
  const { another, backend } = setUp();
  const bare = withProvider(backend, 'key', () => ({ secrets: async () => ({ PASSWORD: password }), delete: quoting }));
  const controller = another({ backend: bare });
  expect((await controller.run(request)).task.errors[0].message).toMatch(/put them under env or files/);
  expect(await logOf(controller)).not.toContain(password);
});

const hostile = Object.defineProperty(new Error(), 'message', { get: () => expect.unreachable() });

test.each([
  [
    'a number among the secrets of a create',
    'key',
    (key) => ({ create: async (...args) => ({ ...(await key.create(...args)), secrets: { env: { PORT: 5432 } } }) }),
    /secrets is malformed: env.PORT/,
  ],
  [
    'a number among the secrets that are read',
    'key',
    () => ({ secrets: async () => ({ env: { PORT: 5432 } }) }),
    /secrets is malformed: env.PORT/,
  ],
  [
    'a handshake of 20 MB',
    'host',
    () => ({ handshake: async () => ({ runtimeId: 'x'.repeat(2e7), tools: {}, assets: {} }) }),
    /over the limit of 256 KiB/,
  ],
  [
    'an AggregateError',
    'host',
    () => ({ stage: () => Promise.reject(new AggregateError([new Error('v4'), new Error('v6')])) }),
    /v4; v6/,
  ],
  [
    'a thrown object with a message',
    'host',
    () => ({ stage: () => Promise.reject({ message: 'over quota' }) }),
    /over quota/,
  ],
  ['an error that cannot be read', 'host', () => ({ stage: () => Promise.reject(hostile) }), /cannot be shown/],
  [
    'a thrown object with no prototype',
    'host',
    () => ({ stage: () => Promise.reject(Object.create(null)) }),
    /cannot be shown/,
  ],
])('%s is a recorded error, and leaves nothing behind', async (_, name, change, message) => {
  const { another, backend } = setUp();
  const controller = another({ backend: withProvider(backend, name, change) });
  const { task, cleanup } = await controller.run(request);
  expect([task.reason, cleanup.status]).toEqual(['sandbox-unavailable', 'verified']);
  expect(task.errors[0].message).toMatch(message);
  expect((await logOf(controller)).length).toBeLessThan(50_000);
});

test.each([
  ['is saved beside `refused: undefined`', (read) => ({ refused: undefined, ...read }), 'collected'],
  ['is not given up for a refusal that means nothing', () => ({ refused: 'maybe' }), 'pending'],
  ['is not given up for a stream of text', (read) => ({ ...read, bytes: ['{}'] }), 'pending'],
])('a file %s', async (_, change, status) => {
  const { another, backend } = setUp();
  const odd = withProvider(backend, 'host', (host) => ({ readFile: (...args) => host.readFile(...args).then(change) }));
  expect((await another({ backend: odd }).run(request)).artifacts.items).toMatchObject([{ status }]);
});

test.each([
  ['lets it through', (reading) => reading],
  ['catches it', (reading) => reading.catch(() => false)],
])('a store that fails once under a validator that %s costs no artifact', async (_, handle) => {
  const { another, store } = setUp();
  let reads = 0;
  async function* get(...args) {
    if (reads++ === 0) throw new CloseoutError('store-unavailable', 'the disk is away');
    yield* store.blobs.get(...args);
  }
  const validators = { json: (file) => handle(collect(file.read()).then(() => true)) };
  const controller = another({ store: { ...store, blobs: { ...store.blobs, get } }, validators });
  const { artifacts } = await controller.run({ ...request, artifacts: [{ path: 'report.json', validator: 'json' }] });
  expect(artifacts).toMatchObject({ status: 'complete', errors: [{ message: 'the disk is away' }] });
});

// Vitest fails the file on any unhandled rejection or exception.
test.each([
  ['throws', () => expect.unreachable()],
  ['rejects', () => Promise.reject(new Error('no'))],
])('every hook that %s, onError too, leaves the run and the process alone', async (_, hook) => {
  const faults = [{ on: 'key.delete', fault: 'refused' }];
  const observers = [hook, () => ({ event: hook, call: hook, stopped: hook }), () => ({ call: () => hook })];
  const { controller, another } = setUp(
    { faults, task: { output: 'hi' } },
    { onError: hook, onAlert: hook, onOperation: hook, observers },
  );
  const callbacks = { onEvent: hook, onOutput: hook, onProgress: hook };
  const warnings = vi.spyOn(process, 'emitWarning').mockReturnValue();
  const given = { ...request, id: 'job' };
  await Promise.all([
    controller.run(given, callbacks),
    controller.run(given, callbacks),
    another().run(given, callbacks),
  ]);
  expect((await controller.cleanup({ onEvent: hook })).records).toMatchObject([{ phase: 'complete' }]);
  await controller.close();
  expect(warnings).toHaveBeenCalled();
  warnings.mockRestore();
});

test.each([
  ['createController', ({ another }) => another({ budget: 1 })],
  ['run', ({ controller }) => controller.run(request, { output: 'out' })],
  ['cleanup', ({ controller }) => controller.cleanup({ dryrun: true })],
  ['sweep', ({ controller }) => controller.sweep({ dryrun: true })],
  ['close', ({ controller }) => controller.close({ grace: 1 })],
])('%s refuses an option that it does not have', async (name, act) => {
  await expect(Promise.resolve(setUp()).then(act)).rejects.toThrow(`${name} has no option called`);
});
