import { expect, test } from 'vitest';
import { abandon, request, setUp } from './set-up.js';

const unavailable = { faults: [{ on: 'host.create', fault: 'refused' }] };

test.each([true, false])("cancel leaves alone a run that only has the retry's name (retry: %s)", async (retry) => {
  const { controller } = setUp(unavailable);
  const namesake = await controller.enqueue({ ...request, id: 'job-retry' });
  await controller.run({ ...request, id: 'job', retry });
  expect((await controller.cancel('job')).runId).toBe('job');
  expect((await controller.resume(namesake)).phase).toBe('complete');
});

test('a cancel after the first attempt has closed keeps the retry from ever running', async () => {
  const context = setUp({ faults: [{ on: 'host.report', fault: 'vanished' }] });
  await abandon(context, { ...request, id: 'job', retry: true });
  const controller = context.another();
  expect((await controller.cleanup()).records).toMatchObject([{ task: { retryable: true } }]);
  await controller.cancel('job');
  expect(await controller.resume('job')).toMatchObject({ retryOf: 'job', task: { outcome: 'cancelled' } });
  expect(context.backend.world().created.host).toBe(1);
});

test.each([
  ['run', (controller, given) => controller.run(given)],
  ['resume', async (controller, given) => controller.resume(await controller.enqueue(given))],
  [
    "a worker's turn",
    async (controller, given) => {
      await controller.resume(await controller.enqueue(given), { maxWaitMs: 5000 });
      return controller.resume('job-retry');
    },
  ],
])('%s makes the one retry', async (_, drive) => {
  const { controller } = setUp(unavailable);
  expect(await drive(controller, { ...request, id: 'job', retry: true })).toMatchObject({
    attempt: 2,
    phase: 'complete',
  });
});

test.each([{}, { maxWaitMs: 5000 }])('a retry keeps the rates of its run, which its driver lacks (%j)', async (how) => {
  const { backend, controller, another } = setUp(unavailable);
  const producer = another({ backend: { ...backend, microsPerHour: { host: 7_000_000 } } });
  const first = await producer.enqueue({ ...request, id: 'job', retry: true });
  await controller.resume(first, how);
  const [{ usage }, second] = [await controller.record(first), await controller.resume('job-retry')];
  expect(second.usage.modelledMaxMicros).toBe(usage.modelledMaxMicros);
});
