import { expect, test } from 'vitest';
import { ProviderError } from '../../index.js';
import { abandon, request, setUp, withProvider } from './set-up.js';

const value = 'hunter2-s3cret';
const secrets = (name) => (name === 'TOKEN' ? value : undefined);
const stored = async (store, runId) => (await store.read(runId)).map(({ body }) => body).join('\n');

test('a secret reaches the task, and neither the log nor the output, however it gets there', async () => {
  let spec = null;
  const task = (given) => {
    spec = given;
    return { output: `token ${value}\n`, files: { 'out/ok': value, [`out/${value}.txt`]: '' } };
  };
  const { backend, store, another } = setUp({ task }, { secrets });
  const key = {
    ...backend.providers.key,
    delete: () => Promise.reject(new ProviderError('refused', `bad token ${value}`)),
  };
  const controller = another({ backend: { ...backend, providers: { ...backend.providers, key } } });
  let streamed = '';
  const record = await controller.run(
    {
      ...request,
      argv: ['curl', `-H Bearer ${value}`],
      env: { URL: `x://${value}@y` },
      tags: { t: value },
      secrets: ['TOKEN'],
      artifacts: ['out'],
    },
    { onOutput: ({ bytes }) => (streamed += Buffer.from(bytes)) },
  );

  expect(spec).toMatchObject({
    phases: [{ argv: ['curl', `-H Bearer ${value}`] }],
    secrets: { env: { TOKEN: value, URL: `x://${value}@y` } },
  });
  expect(spec.env).toEqual({});
  expect(await stored(store, record.runId)).not.toContain(value);
  expect(record.cleanup.resources.key.errors[0].message).toBe('bad token ***');
  expect([streamed, Buffer.from(await controller.output(record.runId)).toString()]).toEqual([
    'token ***\n',
    'token ***\n',
  ]);
  expect(record.artifacts.items).toMatchObject([
    { path: 'out/ok', bytes: value.length },
    { path: 'out/***.txt', status: 'missing' },
  ]);
});

test('a secret in params is refused, since params are logged as they are', async () => {
  const { controller } = setUp({}, { secrets });
  await expect(controller.run({ ...request, secrets: ['TOKEN'], params: { host: { auth: value } } })).rejects.toThrow(
    /value of the secret TOKEN/,
  );
});

test('a controller that lacks the secret does not start the task', async () => {
  const { controller, another, backend } = setUp({}, { secrets });
  const runId = await controller.enqueue({ ...request, secrets: ['TOKEN'] });
  const { task } = await another({ secrets: () => undefined }).resume(runId);
  expect(task).toMatchObject({
    reason: 'sandbox-unavailable',
    detail: expect.stringContaining('The secret TOKEN is not set there'),
  });
  expect(backend.world()).toMatchObject({ executions: 0, alive: { host: 0 } });
});

test('output is kept from its head and its tail, or not at all', async () => {
  const { controller } = setUp({ task: { output: `head-${'x'.repeat(1000)}-tail` } });
  const capped = await controller.run({ ...request, maxOutputBytes: 10 });
  expect(Buffer.from(await controller.output(capped.runId)).toString()).toBe(
    'head-\n[closeout: 1000 bytes of output were not kept]\n-tail',
  );
  expect(await controller.output((await controller.run({ ...request, maxOutputBytes: 0 })).runId)).toBeNull();
});

test.each([
  ['is empty', () => ''],
  ['never comes', () => new Promise(() => {})],
])("a later driver whose secret %s tears the run down, and logs no adapter's text", async (_, later) => {
  const context = setUp({}, { secrets });
  const runId = await abandon(context, { ...request, secrets: ['TOKEN'] });
  const backend = withProvider(context.backend, 'key', () => ({
    delete: () => Promise.reject(new ProviderError('refused', `bad token ${value}`)),
  }));
  const { cleanup } = await context.another({ backend, secrets: later }).resume(runId);
  expect(cleanup.resources).toMatchObject({ host: { status: 'removed' }, key: { errors: [{ kind: 'refused' }] } });
  expect(await stored(context.store, runId)).not.toContain(value);
});
