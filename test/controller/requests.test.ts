import { expect, test } from 'vitest';
import { collect, request, setUp } from './set-up.js';

test.each([
  [{ argv: [] }, /argv: is empty/],
  [{ argv: undefined }, /exactly one of argv, phases and task/],
  [{ deadline: 5 }, /Unrecognized key: "deadline"/],
  [{ lifetimeMs: 70_000 }, /does not fit in the lifetime/],
  [{ artifacts: ['a/../../b'] }, /contains "\.\."/],
  [{ artifacts: ['/etc/passwd'] }, /is absolute/],
  [{ artifacts: [{ path: 'a', validator: 'none' }] }, /no validator called "none"/],
  [{ artifacts: Array(257).fill('a') }, /more than 256/],
  [{ argv: ['x'.repeat(2 ** 20)] }, /over the limit of 1 MiB/],
  [{ env: { 'A B': '' } }, /not a name for an environment variable/],
  [{ secrets: ['CLOSEOUT_TEST_UNSET'] }, /CLOSEOUT_TEST_UNSET is not set/],
  [{ id: 'two words' }, /id: must be/],
  [{ backend: 'other' }, /no backend called "other"/],
  [{ params: { disk: {} } }, /no resource called "disk"/],
  [{ pin: { runtimeId: 'other' } }, /pin disagrees with the backend's own/],
  [{ input: { dir: '/no/such/folder' } }, /is not a folder/],
])('a bad request is refused with nothing logged or created (%#)', async (change, message) => {
  const { controller, backend } = setUp();
  await expect(controller.run({ ...request, ...change })).rejects.toMatchObject({
    code: 'bad-request',
    message: expect.stringMatching(message),
  });
  expect(await collect(controller.list())).toEqual([]);
  expect(backend.world().created).toEqual({ key: 0, host: 0, runner: 0 });
});

test('the same id and request join one run, here and from another controller, and each sees every event once', async () => {
  const { controller, another, backend } = setUp();
  const seen = [[], [], []];
  const run = (by, index, artifacts) =>
    by.run({ ...request, id: 'same', artifacts }, { onEvent: ({ seq }) => seen[index].push(seq) });
  const records = await Promise.all([
    run(controller, 0, ['report.json']),
    run(controller, 1, ['./report.json']),
    run(another(), 2, [{ path: 'report.json' }]),
  ]);

  expect(records.map(({ phase }) => phase)).toEqual(['complete', 'complete', 'complete']);
  expect(backend.world()).toMatchObject({ executions: 1, created: { host: 1 } });
  const all = (await controller.events('same')).map(({ seq }) => seq);
  expect(seen).toEqual([all, all, all]);
});

test('the same id with another request is refused', async () => {
  const { controller } = setUp();
  await controller.run({ ...request, id: 'same' });
  await expect(controller.run({ ...request, id: 'same', argv: ['other'] })).rejects.toThrow(
    /exists with a different request/,
  );
});

test('an id must be exact, and only find completes a prefix', async () => {
  const { controller } = setUp();
  await controller.run({ ...request, id: 'job-10' });
  await expect(controller.cancel('job-1')).rejects.toMatchObject({ code: 'not-found' });
  expect(await controller.find('job-1')).toBe('job-10');
  await controller.run({ ...request, id: 'job-11' });
  await expect(controller.find('job-1')).rejects.toThrow(/fits several runs/);
});

test('a signal that has aborted already gives a cancelled record, and creates nothing', async () => {
  const { controller, backend } = setUp();
  const record = await controller.run(request, { signal: AbortSignal.abort() });
  expect(record).toMatchObject({ task: { outcome: 'cancelled' }, cleanup: { status: 'verified' } });
  expect(backend.world().calls['key.create']).toBe(0);
});

test("a caller's hook that throws does not stop the run", async () => {
  const { controller, errors } = setUp({ task: { output: 'hello' } });
  const fail = () => {
    throw new Error('hook');
  };
  expect(await controller.run(request, { onEvent: fail, onOutput: async () => fail() })).toMatchObject({
    phase: 'complete',
  });
  expect(new Set(errors.map(({ message }) => message))).toEqual(new Set(['hook']));
});
