import { expect, test } from 'vitest';
import { sleep } from '../../util/clock.js';
import { request, setUp } from './set-up.js';

const never = () => new Promise(() => {});
const kept = async (controller, runId) => Buffer.from((await controller.output(runId)) ?? '').toString();

/** Starts a run, and closes its controller a little after this event. */
async function leaveAfter({ controller, clock }, type, more = {}) {
  await new Promise((resolve) => {
    const onEvent = (event) => event.type === type && resolve(sleep(clock, 2000).then(() => controller.close()));
    controller.run({ ...request, id: 'r', ...more }, { onEvent }).catch(() => {});
  });
}

test.each([
  [{ on: 'host.output', fault: 'unavailable', times: 4 }],
  [
    { on: 'host.listFiles', fault: 'rate-limited', ms: 10_000 },
    { on: 'host.output', fault: 'unavailable', times: 2 },
  ],
])('the output of a short task survives a passing fault (%#)', async (...faults) => {
  const { controller } = setUp({ faults, task: { durationMs: 1, output: 'hello' } });
  expect(await kept(controller, (await controller.run(request)).runId)).toBe('hello');
});

test('a driver that resumes streams the output, even where none is kept', async () => {
  const context = setUp({ task: { output: 'hello' } });
  await leaveAfter(context, 'task.executeSent', { maxOutputBytes: 0 });
  let streamed = '';
  await context.another().resume('r', { onOutput: ({ bytes }) => (streamed += Buffer.from(bytes)) });
  expect(streamed).toBe('hello');
});

test('a secret that was rotated before a resume does not reach the kept output', async () => {
  const context = setUp({ task: { output: 'token=old-value\n' } }, { secrets: () => 'old-value' });
  await leaveAfter(context, 'task.executeSent', { secrets: ['TOKEN'] });
  expect((await context.another({ secrets: () => 'new-value' }).resume('r')).phase).toBe('complete');
  expect(await kept(context.controller, 'r')).toBe('token=***\n');
});

test('the start of a secret is not kept when the driver leaves in the middle of it', async () => {
  const context = setUp({ task: { output: 'token=old-valu' } }, { secrets: () => 'old-value' });
  await leaveAfter(context, 'task.executeSent', { secrets: ['TOKEN'] });
  expect(await kept(context.controller, 'r')).toBe('token=');
});

test('a short secret costs no artifact', async () => {
  const { controller } = setUp({ task: { files: { 'shard-1.xml': '' } } }, { secrets: () => '1' });
  expect((await controller.run({ ...request, secrets: ['FLAG'], artifacts: ['*.xml'] })).phase).toBe('complete');
});

test('a reader that never reads holds up neither other runs nor, for long, a close', async () => {
  const { controller, clock } = setUp({ task: { output: 'hello' } }, { maxCallsPerScope: 1 });
  await controller.start(request, { onOutput: never });
  await sleep(clock, 10_000);
  const before = clock.now();
  expect((await controller.run(request)).phase).toBe('complete');
  await controller.close();
  expect(clock.now() - before).toBeLessThan(15_000);
});

test('an alert hook that never returns does not hold up the record', async () => {
  const { controller } = setUp({ faults: [{ on: 'key.delete', fault: 'refused' }] }, { onAlert: never });
  expect((await controller.run(request)).phase).toBe('needs-reconciliation');
});

test('a wrong signal is refused before anything is logged', async () => {
  const { controller, store } = setUp();
  await expect(controller.run(request, { signal: new AbortController() })).rejects.toThrow(/must be an AbortSignal/);
  expect(await store.heads({ of: 'runs', limit: 1 })).toEqual([]);
});
